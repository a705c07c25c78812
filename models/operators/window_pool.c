/* The maximum or the mean of each channel over a sliding window. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/operators/window.h"
#include "models/size_limits.h"
#include "tensor.h"

/* A window without input pixels has no value. If any is such, the first or the last is. */
static bool check_axis(const char *unit, int32_t input_size, int32_t output_size,
                       int32_t kernel_size, int32_t stride, int32_t padding, struct cb_error *error)
{
    if (padding < kernel_size && (output_size - 1) * stride - padding < input_size)
        return true;
    return cb_fail(error, "pad: the window of the %s output %s lies wholly in the padding",
                   padding < kernel_size ? "last" : "first", unit);
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    const struct cb_conv *window = &op->conv;
    op->output.c = op->input.c;
    return window_infer_shapes(layer, error) &&
           check_axis("row", op->input.h, op->output.h, window->kernel_h, window->stride_h,
                      window->pad_top, error) &&
           check_axis("column", op->input.w, op->output.w, window->kernel_w, window->stride_w,
                      window->pad_left, error);
}

static bool check_limits(const struct cb_op *op, struct cb_error *error)
{
    double window_size = (double)op->conv.kernel_h * op->conv.kernel_w;
    return field_check_limit("k", window_size, LIMIT_DEPTH, "pixels in one window", error) &&
           field_check_limit("in and k", window_size * (double)count_elements(op->output),
                             LIMIT_MACS, "comparisons or additions", error);
}

const struct op_definition max_pool_definition = {
    .keys = {WINDOW_KEYS},
    .set_defaults = window_set_defaults,
    .read_json = window_read_json,
    .write_json = window_write_json,
    .infer_shapes = infer_shapes,
    .check_limits = check_limits,
    .append_class = window_append_class,
    .append_shape = window_append_shape,
};

static bool read_average_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    return window_read_json(json, layer, error) &&
           field_read_boolean(json, "count_padding", &layer->op.average_pool.counts_padding, error);
}

static bool write_average_json(const struct layer *layer, json_t *json)
{
    return window_write_json(layer, json) &&
           field_add_all(json,
                         json_pack("{sb}", "count_padding", layer->op.average_pool.counts_padding));
}

const struct op_definition average_pool_definition = {
    .keys = {WINDOW_KEYS, "count_padding"},
    .set_defaults = window_set_defaults,
    .read_json = read_average_json,
    .write_json = write_average_json,
    .infer_shapes = infer_shapes,
    .check_limits = check_limits,
    .append_class = window_append_class,
    .append_shape = window_append_shape,
};
