/* The concatenation of up to CB_MAX_INPUTS tensors along one axis. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static const char *const axis_names[] = {"n", "h", "w", "c", nullptr};

#define OTHER_INPUT_KEYS "in2", "in3", "in4", "in5", "in6", "in7", "in8"
static const char *const input_keys[] = {"in", OTHER_INPUT_KEYS};
static_assert(COUNT_OF(input_keys) == CB_MAX_INPUTS);

static void set_defaults(struct layer *layer)
{
    layer->op.concat = (struct cb_concat){.axis = CB_AXIS_C, .input_count = 2};
    for (int input = 0; input < CB_MAX_INPUTS; input++)
        layer->op.inputs[input] = CB_GRAPH_INPUT(input);
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_concat *concat = &layer->op.concat;
    size_t source_count = json_array_size(field_get(json, "from"));
    if (!field_check_limit("from", (double)source_count, CB_MAX_INPUTS, "inputs", error))
        return false;
    concat->input_count = MAX(concat->input_count, (int32_t)source_count);
    for (int input = 1; input < CB_MAX_INPUTS; input++) {
        if (field_get(json, input_keys[input]))
            concat->input_count = MAX(concat->input_count, input + 1);
        if (!field_read_shape(json, input_keys[input], &layer->op.input_shapes[input], error))
            return false;
    }
    int axis = CB_AXIS_C;
    bool ok = field_read_choice(json, "axis", axis_names, &axis, error);
    concat->axis = (enum cb_axis)axis;
    return ok;
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_op *op = &layer->op;
    for (int input = 1; input < op->concat.input_count; input++)
        if (json_object_set_new(json, input_keys[input], value_from_shape(op->input_shapes[input])))
            return false;
    return field_add_all(json, json_pack("{ss}", "axis", axis_names[op->concat.axis]));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    int64_t sizes[] = {op->input.n, op->input.h, op->input.w, op->input.c};
    for (int input = 1; input < op->concat.input_count; input++) {
        if (op->input_shapes[input].n == 0)
            op->input_shapes[input] = op->input;
        for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
            int32_t size = shape_get_size(op->input_shapes[input], axis);
            if (axis == op->concat.axis)
                sizes[axis] += size;
            else if (size != sizes[axis])
                return cb_fail(error, "%s: has %d along axis %s, but the first input has %d",
                               input_keys[input], size, axis_names[axis], (int)sizes[axis]);
        }
    }
    return layer_set_output_shape(layer, sizes, "axis", error);
}

const struct op_definition concat_definition = {
    .keys = {"axis", OTHER_INPUT_KEYS},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
};
