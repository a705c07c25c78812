#include "kernels/driver/geometry.h"

struct conv_axis get_y_axis(const struct cb_op *op)
{
    return (struct conv_axis){op->input.h,       op->output.h,        op->conv.kernel_h,
                              op->conv.stride_h, op->conv.dilation_h, op->conv.pad_top};
}

struct conv_axis get_x_axis(const struct cb_op *op)
{
    return (struct conv_axis){op->input.w,       op->output.w,        op->conv.kernel_w,
                              op->conv.stride_w, op->conv.dilation_w, op->conv.pad_left};
}

size_t get_input_extent(const struct conv_axis *axis, size_t output_count)
{
    return (output_count - 1) * (size_t)axis->stride +
           (size_t)((axis->kernel_size - 1) * axis->dilation) + 1;
}

struct range get_input_range(const struct conv_axis *axis, struct range outputs)
{
    ptrdiff_t first = (ptrdiff_t)outputs.first * axis->stride - axis->padding;
    ptrdiff_t end = first + (ptrdiff_t)get_input_extent(axis, get_range_size(outputs));
    return (struct range){(size_t)MIN(MAX(first, 0), axis->input_size),
                          (size_t)MIN(MAX(end, 0), axis->input_size)};
}

struct range map_output_rows(const struct cb_op *op, struct range pixels,
                             struct range (*get_input_rows)(const struct cb_op *, size_t))
{
    size_t output_height = (size_t)op->output.h, input_height = (size_t)op->input.h;
    struct range rows = get_outer_range(pixels, (size_t)op->output.w);
    size_t last = rows.end - 1;
    size_t first_input = rows.first / output_height * input_height +
                         get_input_rows(op, rows.first % output_height).first;
    size_t end_input =
        last / output_height * input_height + get_input_rows(op, last % output_height).end;
    return multiply_range((struct range){MIN(first_input, end_input), end_input},
                          (size_t)op->input.w);
}

struct range get_window_rows(const struct cb_op *op, size_t row)
{
    struct conv_axis y = get_y_axis(op);
    return get_input_range(&y, (struct range){row, row + 1});
}

static ptrdiff_t compute_gcd(ptrdiff_t a, ptrdiff_t b)
{
    while (b) {
        ptrdiff_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

size_t get_phase_stride(ptrdiff_t stride, ptrdiff_t dilation)
{
    return (size_t)(stride / compute_gcd(stride, dilation));
}

size_t count_phases(const struct conv_axis *axis)
{
    return (size_t)(axis->dilation / compute_gcd(axis->stride, axis->dilation));
}

struct axis get_phase_axis(const struct conv_axis *axis, struct range outputs, size_t input_step,
                           size_t output_step, size_t *first_input)
{
    size_t phase_count = count_phases(axis), dilation = (size_t)axis->dilation;
    ptrdiff_t start = (ptrdiff_t)outputs.first * axis->stride - axis->padding;
    struct axis phase = {
        .output_size = divide_up(get_range_size(outputs), phase_count),
        .kernel_size = (size_t)axis->kernel_size,
        .stride = get_phase_stride(axis->stride, axis->dilation),
        .padding = start < 0 ? divide_up((size_t)-start, dilation) : 0,
        .input_step = input_step * dilation,
        .output_step = output_step * phase_count,
    };
    start += (ptrdiff_t)(phase.padding * dilation);
    size_t extent = (phase.output_size - 1) * phase.stride + phase.kernel_size;
    if (start < axis->input_size && extent > phase.padding)
        phase.input_size =
            MIN(divide_up((size_t)(axis->input_size - start), dilation), extent - phase.padding);
    *first_input = (size_t)start;
    return phase;
}

bool is_pointwise(const struct cb_op *op)
{
    const struct cb_conv *conv = &op->conv;
    return conv->kernel_h == 1 && conv->kernel_w == 1 && conv->stride_h == 1 &&
           conv->stride_w == 1 && !conv->pad_top && !conv->pad_left &&
           op->input.h == op->output.h && op->input.w == op->output.w;
}
