/* A grouped 2-D transposed convolution with a bias and a fused clamp. Its padding crops the output.
 */
#include "models/names.h"
#include "models/operators/conv.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    int32_t *extra = layer->output_parameters;
    if (!conv_read_json(json, layer, error) ||
        !field_read_pair(json, "output_padding", 0, LIMIT_WINDOW, &extra[CB_AXIS_H],
                         &extra[CB_AXIS_W], error))
        return false;
    if (layer->same_padding && (extra[CB_AXIS_H] || extra[CB_AXIS_W]))
        return cb_fail(
            error, "output_padding: needs a pad other than same, which fixes the output's size");
    return true;
}

static bool write_json(const struct layer *layer, json_t *json)
{
    return conv_write_json(layer, json) &&
           !json_object_set_new(json, "output_padding",
                                value_from_integers(&layer->output_parameters[CB_AXIS_H], 2));
}

/* Returns the output's size along `axis`. */
static int64_t infer_axis(struct layer *layer, enum cb_axis axis)
{
    struct cb_conv *conv = &layer->op.conv;
    bool is_height = axis == CB_AXIS_H;
    int32_t *before = is_height ? &conv->pad_top : &conv->pad_left,
            *after = is_height ? &conv->pad_bottom : &conv->pad_right;
    int32_t stride = is_height ? conv->stride_h : conv->stride_w;
    int32_t extent = is_height ? (conv->kernel_h - 1) * conv->dilation_h + 1
                               : (conv->kernel_w - 1) * conv->dilation_w + 1;
    int64_t input_size = shape_get_size(layer->op.input, axis);
    if (!layer->same_padding)
        return (input_size - 1) * stride + extent - *before - *after +
               layer->output_parameters[axis];
    int32_t total = MAX(0, extent - stride);
    *before = total / 2;
    *after = total - total / 2;
    return input_size * stride;
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    const struct cb_op *op = &layer->op;
    int64_t sizes[] = {op->input.n, infer_axis(layer, CB_AXIS_H), infer_axis(layer, CB_AXIS_W),
                       op->output.c};
    return conv_check_groups(op, error) &&
           field_check_limit("pad", MAX(op->conv.pad_bottom, op->conv.pad_right), LIMIT_PADDING,
                             "rows or columns", error) &&
           layer_set_output_shape(layer, sizes, "s and pad", error);
}

static void append_shape(const struct cb_op *op, char *text, size_t size)
{
    buffer_append(text, size, ">%d", op->output.c);
    window_append_shape(op, text, size);
    if (op->conv.groups > 1)
        buffer_append(text, size, " g%d", op->conv.groups);
}

/* Without the products that are cropped. These are the products of the convolution that maps the
 * output back to the input. */
static uint64_t count_macs(const struct cb_op *op)
{
    struct cb_op reversed = {.input = op->output, .output = op->input, .conv = op->conv};
    return window_count_input_pixels(&reversed) * (uint64_t)op->output.n * (uint64_t)op->output.c *
           (uint64_t)(op->input.c / op->conv.groups);
}

const struct op_definition transposed_conv_definition = {
    .keys = {CONV_KEYS, "output_padding"},
    .set_defaults = window_set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .check_limits = conv_check_limits,
    .selected_by_default = true,
    .append_class = window_append_class,
    .append_shape = append_shape,
    .count_macs = count_macs,
    .count_constant_bytes = conv_count_constant_bytes,
};
