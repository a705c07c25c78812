#include "models/operators/window.h"

#include "models/names.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <strings.h>

void window_set_defaults(struct layer *layer)
{
    layer->op.conv = (struct cb_conv){.kernel_h = 1,
                                      .kernel_w = 1,
                                      .stride_h = 1,
                                      .stride_w = 1,
                                      .dilation_h = 1,
                                      .dilation_w = 1,
                                      .groups = 1};
    layer->same_padding = true;
}

static bool read_padding(const json_t *json, struct layer *layer, struct cb_error *error)
{
    const json_t *value = field_get(json, "pad");
    const char *mode = json_string_value(value);
    layer->same_padding = !value || (mode && strcasecmp(mode, "same") == 0);
    if (layer->same_padding || (mode && strcasecmp(mode, "valid") == 0))
        return true;
    size_t count = value_get_length(value);
    if (mode || (count != 1 && count != 4))
        return value_reject_type(
            value, "pad", "same, valid, one number, or four (top, right, bottom, left)", error);
    struct cb_conv *conv = &layer->op.conv;
    int32_t *pads[] = {&conv->pad_top, &conv->pad_right, &conv->pad_bottom, &conv->pad_left};
    for (size_t i = 0; i < COUNT_OF(pads); i++)
        if (!value_to_integer(value_get_item(value, i % count), "pad", 0, LIMIT_PADDING, pads[i],
                              error))
            return false;
    return true;
}

bool window_read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_conv *conv = &layer->op.conv;
    return field_read_pair(json, "k", 1, LIMIT_WINDOW, &conv->kernel_h, &conv->kernel_w, error) &&
           field_read_pair(json, "s", 1, LIMIT_WINDOW, &conv->stride_h, &conv->stride_w, error) &&
           read_padding(json, layer, error);
}

bool window_write_json(const struct layer *layer, json_t *json)
{
    const struct cb_conv *conv = &layer->op.conv;
    json_t *padding = layer->same_padding ? json_string("same")
                                          : json_pack("[iiii]", conv->pad_top, conv->pad_right,
                                                      conv->pad_bottom, conv->pad_left);
    json_t *fields = json_pack("{s[ii] s[ii] so}", "k", conv->kernel_h, conv->kernel_w, "s",
                               conv->stride_h, conv->stride_w, "pad", padding);
    return field_add_all(json, fields);
}

struct axis {
    const char *unit;
    int32_t input, kernel, stride, dilation;
    int32_t *pad_before, *pad_after, *output;
};

static bool infer_axis(struct axis axis, bool same_padding, struct cb_error *error)
{
    int32_t extent = (axis.kernel - 1) * axis.dilation + 1;
    if (same_padding) {
        int32_t last_start = (axis.input - 1) / axis.stride * axis.stride;
        int32_t total = MAX(0, last_start + extent - axis.input);
        *axis.pad_before = total / 2;
        *axis.pad_after = total - total / 2;
        if (!field_check_limit("pad", *axis.pad_after, LIMIT_PADDING, axis.unit, error))
            return false;
    }
    int32_t padded = axis.input + *axis.pad_before + *axis.pad_after;
    if (padded < extent)
        return cb_fail(
            error, "k: the output is empty: the kernel spans %d %s, but the padded input has %d",
            extent, axis.unit, padded);
    *axis.output = (padded - extent) / axis.stride + 1;
    return true;
}

bool window_infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    struct cb_conv *conv = &op->conv;
    struct axis rows = {"rows",           op->input.h,    conv->kernel_h,    conv->stride_h,
                        conv->dilation_h, &conv->pad_top, &conv->pad_bottom, &op->output.h};
    struct axis columns = {"columns",        op->input.w,     conv->kernel_w,   conv->stride_w,
                           conv->dilation_w, &conv->pad_left, &conv->pad_right, &op->output.w};
    op->output.n = op->input.n;
    if (!infer_axis(rows, layer->same_padding, error) ||
        !infer_axis(columns, layer->same_padding, error))
        return false;
    struct cb_shape padded = op->input;
    padded.h += conv->pad_top + conv->pad_bottom;
    padded.w += conv->pad_left + conv->pad_right;
    return field_check_elements("pad", padded, LIMIT_PADDED_ELEMENTS, "padded input elements",
                                error);
}

void window_append_class(const struct cb_op *op, char *text, size_t size)
{
    buffer_append(text, size, "-%dx%d", op->conv.kernel_h, op->conv.kernel_w);
}

static void append_pair(char *text, size_t size, char prefix, int32_t h, int32_t w)
{
    if (h != w)
        buffer_append(text, size, " %c%dx%d", prefix, h, w);
    else if (h != 1)
        buffer_append(text, size, " %c%d", prefix, h);
}

void window_append_shape(const struct cb_op *op, char *text, size_t size)
{
    append_pair(text, size, 'k', op->conv.kernel_h, op->conv.kernel_w);
    append_pair(text, size, 's', op->conv.stride_h, op->conv.stride_w);
    append_pair(text, size, 'd', op->conv.dilation_h, op->conv.dilation_w);
}

static uint64_t count_along_axis(int64_t input_size, int64_t output_size, int64_t kernel_size,
                                 int64_t stride, int64_t dilation, int64_t padding)
{
    uint64_t count = 0;
    for (int64_t offset = -padding; kernel_size-- > 0; offset += dilation) {
        int64_t begin = offset < 0 ? (stride - 1 - offset) / stride : 0;
        int64_t end = MIN(output_size, (input_size - offset + stride - 1) / stride);
        count += (uint64_t)MAX(end - begin, 0);
    }
    return count;
}

uint64_t window_count_input_pixels(const struct cb_op *op)
{
    const struct cb_conv *conv = &op->conv;
    return count_along_axis(op->input.h, op->output.h, conv->kernel_h, conv->stride_h,
                            conv->dilation_h, conv->pad_top) *
           count_along_axis(op->input.w, op->output.w, conv->kernel_w, conv->stride_w,
                            conv->dilation_w, conv->pad_left);
}
