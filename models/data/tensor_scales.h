/* The scales and zero points of a model's activations: its own, or else calibrated from ranges. */
#ifndef MODELS_DATA_TENSOR_SCALES_H
#define MODELS_DATA_TENSOR_SCALES_H

#include "models/data/element.h"
#include "models/networks/network.h"

#include <math.h>

struct value_range {
    float min, max;
};

/* real = scale * (stored - zero). A scale of 0 is none. */
struct tensor_scale {
    float scale;
    int32_t zero;
};

/* The tensors of a network are indexed: first CB_MAX_INPUTS inputs, then each layer's output.
 * `source` is a value of cb_op.inputs[]. */
static inline size_t get_tensor_index(int32_t source)
{
    return (size_t)(source < 0 ? CB_GRAPH_INPUT(source) : CB_MAX_INPUTS + source);
}

static inline size_t network_count_tensors(const struct network *network)
{
    return CB_MAX_INPUTS + network->count;
}

/* The nearest stored value of an 8-bit `type`. A NaN gives the lowest. */
static inline double quantise_value(double value, struct tensor_scale scale, enum scalar_type type)
{
    double min = element_get_min(type), stored = rint(value / scale.scale) + scale.zero;
    return stored > min ? MIN(stored, min + UINT8_MAX) : min;
}

/* Spreads the 256 values of `type` over `range`, widened to include zero. */
struct tensor_scale scale_from_range(struct value_range range, enum scalar_type type);

/* The scale that runtimes require for the output of a sigmoid, a softmax or a tanh; else none. */
struct tensor_scale get_fixed_output_scale(const struct cb_op *op, enum cb_dtype dtype);
/* Whether runtimes require the operator's inputs and its output to have one scale. */
bool op_shares_scale(const struct cb_op *op);

/* What to add to a zero point of `network` in order to use it with `dtype`. */
int32_t network_get_zero_shift(const struct network *network, enum cb_dtype dtype);
/* The network's own scale for the tensor `source`, or the one that it inherits; else none. Linear
 * in the layer count. */
struct tensor_scale network_find_scale(const struct network *network, int32_t source);
/* Whether a quantised type needs data_spec.ranges: some tensor has no scale of its own. */
bool network_needs_ranges(const struct network *network);

/* Sets the scales of the inputs and the output of each of `ops`, the copies of the network's.
 * `ranges` has one element for each tensor, and may be nullptr unless network_needs_ranges. */
bool assign_tensor_scales(const struct network *network, enum cb_dtype dtype,
                          const struct value_range *ranges, struct cb_op *ops,
                          struct cb_error *error);

/* For a quantised model in a float type. Converters omit a ReLU or a clip that the range of the
 * output's scale implies, so this narrows the clamp of `op` to that range. */
void restore_implied_clamp(enum cb_dtype model_dtype, struct cb_op *op);

/* Checks the zero points of a quantised operator, and the multipliers of a convolution. */
bool check_quantisation(const struct cb_op *op, enum cb_dtype dtype, struct cb_error *error);

#endif
