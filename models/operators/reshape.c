/* The same elements in another shape. A size of 0 copies the input's, and -1 is inferred. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static void set_defaults(struct layer *layer)
{
    layer->output_parameters[CB_AXIS_H] = layer->output_parameters[CB_AXIS_W] = 1;
    layer->output_parameters[CB_AXIS_C] = -1;
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    return field_read_axes(json, "shape", -1, LIMIT_DIMENSION, layer->output_parameters, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    return !json_object_set_new(json, "shape",
                                value_from_integers(layer->output_parameters, CB_AXIS_COUNT));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    const int32_t *written = layer->output_parameters;
    int64_t sizes[CB_AXIS_COUNT], *inferred = nullptr;
    int64_t remaining = (int64_t)count_elements(layer->op.input);
    bool divides = true;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        sizes[axis] = written[axis] ? written[axis] : shape_get_size(layer->op.input, axis);
        if (sizes[axis] > 0) {
            divides &= remaining % sizes[axis] == 0;
            remaining /= sizes[axis];
        } else if (inferred) {
            return cb_fail(error, "shape: only one size can be -1");
        } else {
            inferred = &sizes[axis];
        }
    }
    if (!divides || (!inferred && remaining != 1))
        return cb_fail(error, "shape: %dx%dx%dx%d does not hold the input's %zu elements",
                       written[0], written[1], written[2], written[3],
                       count_elements(layer->op.input));
    if (inferred)
        *inferred = remaining;
    return layer_set_output_shape(layer, sizes, "shape", error);
}

const struct op_definition reshape_definition = {
    .keys = {"shape"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
};
