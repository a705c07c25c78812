/* The weights and the bias of a model's layer: their real values, and their conversion to the type
 * of a case. */
#ifndef MODELS_DATA_CONSTANTS_H
#define MODELS_DATA_CONSTANTS_H

#include "models/data/element.h"

/* The real value of element k of row r is factor * scales[r % scale_count] * (stored - zero). A row
 * is an output channel; a constant operand is one row. */
struct constant_source {
    enum scalar_type type;
    const void *data; /* not necessarily aligned */
    size_t row_count, row_length;
    const float *scales; /* this and the rest: for the integer types */
    size_t scale_count;
    int32_t zero;
    double factor;
};

struct layer_source {
    struct constant_source weights, bias; /* a constant operand has an empty bias */
};

/* Where a layer's constants go. They are zeroed, and `scales` is nullptr for float types. */
struct constants {
    void *weights, *bias;
    float *scales; /* one for each output channel */
};

/* Floats that are stored as `type`, with the shapes that `op` needs. */
struct layer_source layer_source_init(const struct cb_op *op, enum scalar_type type,
                                      const void *weights, const void *bias);

/* The root mean square of the real values. Not finite if one of them is not. */
double constant_get_rms(const struct constant_source *source);

/* For a quantised `dtype`, `op` has the scales of its activations, and gets those of its weights:
 * the source's where `dtype` can hold them, so that no value changes. With `keeps_weight_zero`,
 * signed weights may be asymmetric. */
void constants_convert(const struct layer_source *source, enum cb_dtype dtype,
                       bool keeps_weight_zero, struct cb_op *op, struct constants constants);

#endif
