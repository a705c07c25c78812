/* A grouped 2-D convolution with a bias and a fused clamp. */
#include "models/operators/conv.h"

#include "models/names.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

bool conv_read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_conv *conv = &layer->op.conv;
    if (!field_get(json, "out"))
        return cb_fail(error, "out: is missing; it is the number of output channels");
    return field_read_integer(json, "out", 1, LIMIT_DIMENSION, &layer->op.output.c, error) &&
           window_read_json(json, layer, error) &&
           field_read_pair(json, "dilation", 1, LIMIT_WINDOW, &conv->dilation_h, &conv->dilation_w,
                           error) &&
           field_read_integer(json, "groups", 1, LIMIT_DIMENSION, &conv->groups, error) &&
           clamp_read_json(json, layer, error);
}

bool conv_write_json(const struct layer *layer, json_t *json)
{
    const struct cb_op *op = &layer->op;
    if (json_object_set_new(json, "out", json_integer(op->output.c)) ||
        !window_write_json(layer, json))
        return false;
    return field_add_all(json, json_pack("{s[ii] si}", "dilation", op->conv.dilation_h,
                                         op->conv.dilation_w, "groups", op->conv.groups)) &&
           clamp_write_json(layer, json);
}

bool conv_check_groups(const struct cb_op *op, struct cb_error *error)
{
    if (op->input.c % op->conv.groups)
        return cb_fail(error, "groups: %d does not divide the %d input channels", op->conv.groups,
                       op->input.c);
    if (op->output.c % op->conv.groups)
        return cb_fail(error, "groups: %d does not divide the %d output channels", op->conv.groups,
                       op->output.c);
    return true;
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    return conv_check_groups(&layer->op, error) && window_infer_shapes(layer, error);
}

bool conv_check_limits(const struct cb_op *op, struct cb_error *error)
{
    double depth = (double)op_get_depth(op);
    struct cb_shape pixels = op->type == CB_CONV ? op->output : op->input;
    double pixel_count = (double)pixels.n * pixels.h * pixels.w;
    return field_check_limit("k", depth, LIMIT_DEPTH, "products for one output", error) &&
           field_check_limit("k and out", depth * op->output.c, LIMIT_ELEMENTS, "weights", error) &&
           field_check_limit("in, k and out", depth * pixel_count * op->output.c, LIMIT_MACS,
                             "multiply-adds", error);
}

static enum layer_kind get_kind(const struct cb_op *op)
{
    if (op->conv.groups > 1)
        return op->conv.groups == op->input.c ? KIND_DEPTHWISE : KIND_GROUPED;
    if (op->conv.kernel_h > 1 || op->conv.kernel_w > 1)
        return KIND_DENSE;
    return op->output.h == 1 && op->output.w == 1 ? KIND_ONE_PIXEL : KIND_POINTWISE;
}

static void append_class(const struct cb_op *op, char *text, size_t size)
{
    enum layer_kind kind = get_kind(op);
    if (kind != KIND_POINTWISE && kind != KIND_ONE_PIXEL)
        window_append_class(op, text, size);
}

static void append_shape(const struct cb_op *op, char *text, size_t size)
{
    buffer_append(text, size, ">%d", op->output.c);
    window_append_shape(op, text, size);
    if (get_kind(op) == KIND_GROUPED)
        buffer_append(text, size, " g%d", op->conv.groups);
}

static uint64_t count_macs(const struct cb_op *op)
{
    return window_count_input_pixels(op) * (uint64_t)op->output.n * (uint64_t)op->output.c *
           (uint64_t)(op->input.c / op->conv.groups);
}

size_t conv_count_constant_bytes(const struct cb_op *op, enum cb_dtype dtype)
{
    return op_count_weights(op) * dtype_bytes(dtype) +
           (size_t)op->output.c * dtype_bias_bytes(dtype);
}

const struct op_definition conv_definition = {
    .keys = {CONV_KEYS},
    .set_defaults = window_set_defaults,
    .read_json = conv_read_json,
    .write_json = conv_write_json,
    .infer_shapes = infer_shapes,
    .check_limits = conv_check_limits,
    .get_kind = get_kind,
    .selected_by_default = true,
    .append_class = append_class,
    .append_shape = append_shape,
    .count_macs = count_macs,
    .count_constant_bytes = conv_count_constant_bytes,
};
