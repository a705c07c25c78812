/* A permutation of the four axes. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static void set_defaults(struct layer *layer)
{
    layer->op.transpose = (struct cb_transpose){{CB_AXIS_N, CB_AXIS_C, CB_AXIS_H, CB_AXIS_W}};
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    int32_t axes[CB_AXIS_COUNT];
    if (!field_get(json, "axes"))
        return true;
    if (!field_read_axes(json, "axes", 0, CB_AXIS_COUNT - 1, axes, error))
        return false;
    bool is_used[CB_AXIS_COUNT] = {};
    for (size_t i = 0; i < CB_AXIS_COUNT; i++) {
        if (is_used[axes[i]])
            return cb_fail(error, "axes: %d is given twice", axes[i]);
        is_used[axes[i]] = true;
        layer->op.transpose.axes[i] = (enum cb_axis)axes[i];
    }
    return true;
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const enum cb_axis *axes = layer->op.transpose.axes;
    return field_add_all(json, json_pack("{s[iiii]}", "axes", axes[0], axes[1], axes[2], axes[3]));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    int64_t sizes[CB_AXIS_COUNT];
    for (size_t i = 0; i < CB_AXIS_COUNT; i++)
        sizes[i] = shape_get_size(layer->op.input, layer->op.transpose.axes[i]);
    return layer_set_output_shape(layer, sizes, "axes", error);
}

const struct op_definition transpose_definition = {
    .keys = {"axes"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
};
