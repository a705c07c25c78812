/* The element-wise operators of two operands, with broadcasting and a fused clamp. */
#include "models/names.h"
#include "models/operators/clamp.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <math.h>

static bool is_product(const struct cb_op *op)
{
    return op->type == CB_MULTIPLY || op->type == CB_BROADCAST_MULTIPLY;
}

/* CB_ADD and CB_MULTIPLY have no parameters. */
static bool has_parameters(const struct cb_op *op)
{
    return op->type != CB_ADD && op->type != CB_MULTIPLY;
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    bool has_second_input = field_get(json, "in2") || json_array_size(field_get(json, "from")) > 1;
    op->binary.has_constant =
        field_get(json, "constant") || (op->type == CB_PRELU && !has_second_input);
    if (op->binary.has_constant && has_second_input)
        return cb_fail(error, "constant: the second operand is a constant or an input, not both");
    if (!field_read_shape(json, op->binary.has_constant ? "constant" : "in2", &op->input_shapes[1],
                          error) ||
        !field_read_boolean(json, "reversed", &op->binary.is_reversed, error))
        return false;
    if (op->binary.is_reversed && !op->binary.has_constant)
        return cb_fail(error, "reversed: needs a constant; without one, swap the inputs");
    return clamp_read_json(json, layer, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_op *op = &layer->op;
    if (!has_parameters(op))
        return true;
    return field_add_all(json, json_pack("{so so*}", op->binary.has_constant ? "constant" : "in2",
                                         value_from_shape(op->input_shapes[1]), "reversed",
                                         op->binary.is_reversed ? json_true() : nullptr)) &&
           clamp_write_json(layer, json);
}

static struct cb_shape get_default_operand_shape(const struct cb_op *op)
{
    if (op->type == CB_PRELU)
        return (struct cb_shape){1, 1, 1, op->input.c};
    return is_product(op) ? (struct cb_shape){op->input.n, 1, 1, op->input.c} : op->input;
}

static void choose_type(struct cb_op *op)
{
    bool is_plain = !op->binary.has_constant && isinf(op->min) && isinf(op->max) &&
                    shapes_are_equal(op->input_shapes[1], get_default_operand_shape(op));
    if (is_product(op))
        op->type = is_plain ? CB_MULTIPLY : CB_BROADCAST_MULTIPLY;
    else if (op->type == CB_ADD || op->type == CB_BROADCAST_ADD)
        op->type = is_plain ? CB_ADD : CB_BROADCAST_ADD;
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    if (op->input_shapes[1].n == 0)
        op->input_shapes[1] = get_default_operand_shape(op);
    struct cb_shape a = op->input, b = op->input_shapes[1];
    const char *key = op->binary.has_constant              ? "constant"
                      : op->inputs[1] == CB_GRAPH_INPUT(1) ? "in2"
                                                           : "from";
    int32_t sizes[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t a_size = shape_get_size(a, axis), b_size = shape_get_size(b, axis);
        if (a_size != b_size && a_size != 1 && b_size != 1)
            return cb_fail(error, "%s: %dx%dx%dx%d does not broadcast with the input, %dx%dx%dx%d",
                           key, b.n, b.h, b.w, b.c, a.n, a.h, a.w, a.c);
        sizes[axis] = MAX(a_size, b_size);
    }
    op->output = shape_from_sizes(sizes);
    choose_type(op);
    return true;
}

static void append_shape(const struct cb_op *op, char *text, size_t size)
{
    struct cb_shape b = op->input_shapes[1];
    if (has_parameters(op) && (op->binary.has_constant || !shapes_are_equal(op->input, b)))
        buffer_append(text, size, " %s%dx%dx%d", op->binary.has_constant ? "const" : "", b.h, b.w,
                      b.c);
}

static size_t count_constant_bytes(const struct cb_op *op, enum cb_dtype dtype)
{
    return op_count_weights(op) * dtype_bytes(dtype);
}

const struct op_definition binary_definition = {
    .keys = {"in2", "constant", "reversed", CLAMP_KEYS},
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = append_shape,
    .count_constant_bytes = count_constant_bytes,
};
