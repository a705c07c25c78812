/* A layer: one named operator with its shapes, and no data. Error messages start with the name of
 * the field, as a SPEC or a network file spells it. */
#ifndef MODELS_OPERATORS_LAYER_H
#define MODELS_OPERATORS_LAYER_H

#include "convbench.h"

#include <jansson.h>

/* Refers to the network's input in a file's "from", so no layer has this name. */
#define NETWORK_INPUT_NAME "@input"

struct layer {
    char *name;  /* unique in its network; valid UTF-8 */
    char *label; /* the name of its weights in the model; may be nullptr */
    /* The weights and the bias are nullptr. So are the weight scales, unless the user gave them. */
    struct cb_op op;
    bool same_padding;         /* the padding is derived from the input's size */
    size_t weight_scale_count; /* 0 unless the user gave scales; else 1 or op.output.c */
    /* The parameters from which the output's shape follows, as written: a reshape's "shape", a
     * slice's "end", a resize's "size" or negated "scale", or "output_padding". */
    int32_t output_parameters[CB_AXIS_COUNT];
};

/* The operator's default parameters, an unbounded clamp, and the graph's inputs as its inputs. */
struct layer layer_get_default(enum cb_op_type type);
void layer_free(struct layer *layer);

/* Derives the padding and the output's shape from the inputs, and checks them against
 * size_limits.h. Another input's shape gets its default if it is all zero. Each field is already
 * within its own range. */
bool layer_infer_shapes(struct layer *layer, struct cb_error *error);
/* Sets op.input. Each size of another input that equalled the first input's follows it. */
void layer_resize_inputs(struct layer *layer, struct cb_shape shape);
/* For infer_shapes: sets op.output, unless a size is past the limit. `key` is blamed. */
bool layer_set_output_shape(struct layer *layer, const int64_t sizes[CB_AXIS_COUNT],
                            const char *key, struct cb_error *error);

/* Reads every field but "name" and "from". Without "in", the input's shape is all zero. The caller
 * frees the layer even on failure. */
bool layer_from_json(const json_t *json, struct layer *layer, struct cb_error *error);
/* The layer as a network file has it, without "from". */
json_t *layer_to_json(const struct layer *layer);

/* Also rejects the reserved names. */
bool layer_check_name(const char *name, struct cb_error *error);

#endif
