/* A strided part of a tensor. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static void set_defaults(struct layer *layer)
{
    layer->op.slice = (struct cb_slice){.step = {1, 1, 1, 1}};
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_slice *slice = &layer->op.slice;
    return field_read_axes(json, "begin", 0, LIMIT_DIMENSION, slice->begin, error) &&
           field_read_axes(json, "end", 0, INT32_MAX, layer->output_parameters, error) &&
           field_read_axes(json, "step", 1, LIMIT_DIMENSION, slice->step, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_slice *slice = &layer->op.slice;
    return field_add_all(
        json, json_pack("{so so so}", "begin", value_from_integers(slice->begin, CB_AXIS_COUNT),
                        "end", value_from_integers(layer->output_parameters, CB_AXIS_COUNT), "step",
                        value_from_integers(slice->step, CB_AXIS_COUNT)));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    const struct cb_slice *slice = &layer->op.slice;
    int64_t sizes[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t size = shape_get_size(layer->op.input, axis), end = layer->output_parameters[axis];
        end = end ? MIN(end, size) : size;
        sizes[axis] = (end - slice->begin[axis] + slice->step[axis] - 1) / slice->step[axis];
    }
    return layer_set_output_shape(layer, sizes, "begin and end", error);
}

const struct op_definition slice_definition = {
    .keys = {"begin", "end", "step"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
    .reads_output_size = true,
};
