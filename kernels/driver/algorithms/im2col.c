/* Any convolution as a GEMM: copies the window of each output pixel into one row of a buffer, a
 * block of rows at a time. */
#include <string.h>

#include "kernels/common/macros.h"
#include "kernels/core_model.h"
#include "kernels/driver/algorithms/gemm_blocks.h"

enum { MAX_INLINE_SEGMENT_BYTES = 64 };

/* Equally spaced segments. All fields are in bytes. */
struct segments {
    size_t size, dst_stride, src_stride;
};

struct im2col_layout {
    struct conv_axis x;
    size_t pixel_bytes;  /* of an input pixel */
    size_t tap_bytes;    /* of one group's channels */
    size_t window_bytes; /* of a row of the buffer */
    uint8_t padding_byte;
};

/* True if the taps of a window row are contiguous in the input. */
static bool has_contiguous_taps(const struct cb_op *op)
{
    return op->conv.groups == 1 && op->conv.dilation_w == 1;
}

/* Copies segments of `move_bytes` to 2 * `move_bytes` with two moves, which may overlap. */
INLINE void copy_with_moves(char *dst, const char *src, size_t count, struct segments segments,
                            size_t move_bytes)
{
    size_t tail = segments.size - move_bytes;
    for (size_t i = 0; i < count; i++) {
        memcpy(dst + i * segments.dst_stride, src + i * segments.src_stride, move_bytes);
        if (tail)
            memcpy(dst + i * segments.dst_stride + tail, src + i * segments.src_stride + tail,
                   move_bytes);
    }
}

/* Specialised by size, because a call to memcpy costs several times the copy of a short segment. */
static void copy_segments(char *dst, const char *src, size_t count, struct segments segments)
{
    if (segments.size < 4) {
        if (segments.size == 1)
            copy_with_moves(dst, src, count, segments, 1);
        else
            copy_with_moves(dst, src, count, segments, 2);
    } else if (segments.size < 8) {
        copy_with_moves(dst, src, count, segments, 4);
    } else if (segments.size < 16) {
        copy_with_moves(dst, src, count, segments, 8);
    } else if (segments.size < 32) {
        copy_with_moves(dst, src, count, segments, 16);
    } else if (segments.size <= MAX_INLINE_SEGMENT_BYTES) {
        copy_with_moves(dst, src, count, segments, 32);
    } else {
        copy_with_moves(dst, src, count, segments, segments.size);
    }
}

/* Writes `bytes` of padding to each of `count` consecutive windows. */
static void fill_padding(const struct im2col_layout *layout, char *dst, size_t count, size_t bytes)
{
    for (size_t i = 0; i < count; i++)
        memset(dst + i * layout->window_bytes, layout->padding_byte, bytes);
}

/* Returns the part of `outputs` for which none of the taps [first_tap, last_tap] is padding. */
static struct range find_unpadded_outputs(const struct conv_axis *x, ptrdiff_t first_tap,
                                          ptrdiff_t last_tap, struct range outputs)
{
    size_t lower = (size_t)MAX(x->padding - first_tap * x->dilation, 0);
    size_t upper = (size_t)MAX(x->input_size + x->padding - last_tap * x->dilation, 0);
    size_t end = MIN(MAX(divide_up(upper, (size_t)x->stride), outputs.first), outputs.end);
    return (struct range){MIN(MAX(divide_up(lower, (size_t)x->stride), outputs.first), end), end};
}

/* Copies `tap_count` contiguous taps, none of them padding. `dst` is at tap 0 of outputs.first. */
static void copy_taps(const struct im2col_layout *layout, char *dst, const char *row,
                      struct range outputs, ptrdiff_t first_tap, size_t tap_count)
{
    if (outputs.first == outputs.end)
        return;
    const struct conv_axis *x = &layout->x;
    ptrdiff_t column = (ptrdiff_t)outputs.first * x->stride + first_tap * x->dilation - x->padding;
    struct segments segments = {tap_count * layout->tap_bytes, layout->window_bytes,
                                (size_t)x->stride * layout->pixel_bytes};
    copy_segments(dst + (size_t)first_tap * layout->tap_bytes,
                  row + (size_t)column * layout->pixel_bytes, get_range_size(outputs), segments);
}

static void copy_each_tap(const struct im2col_layout *layout, char *dst, const char *row,
                          struct range outputs)
{
    size_t stride = layout->window_bytes, tap_bytes = layout->tap_bytes;
    for (ptrdiff_t tap = 0; tap < layout->x.kernel_size && outputs.first < outputs.end; tap++) {
        struct range unpadded = find_unpadded_outputs(&layout->x, tap, tap, outputs);
        char *tap_dst = dst + (size_t)tap * tap_bytes;
        fill_padding(layout, tap_dst, unpadded.first - outputs.first, tap_bytes);
        copy_taps(layout, dst + (unpadded.first - outputs.first) * stride, row, unpadded, tap, 1);
        fill_padding(layout, tap_dst + (unpadded.end - outputs.first) * stride,
                     outputs.end - unpadded.end, tap_bytes);
    }
}

/* Copies one row of the windows of `outputs`, which are columns of one output row. */
static void copy_window_row(const struct im2col_layout *layout, char *dst, const char *row,
                            struct range outputs, bool is_contiguous)
{
    struct range interior = {outputs.end, outputs.end};
    if (is_contiguous)
        interior = find_unpadded_outputs(&layout->x, 0, layout->x.kernel_size - 1, outputs);
    copy_each_tap(layout, dst, row, (struct range){outputs.first, interior.first});
    copy_taps(layout, dst + (interior.first - outputs.first) * layout->window_bytes, row, interior,
              0, (size_t)layout->x.kernel_size);
    copy_each_tap(layout, dst + (interior.end - outputs.first) * layout->window_bytes, row,
                  (struct range){interior.end, outputs.end});
}

/* Writes the windows of `group` for the output `pixels` to `dst`. */
NOINLINE void copy_windows(const struct conv *conv, const struct conv_task *task, size_t group,
                           struct range pixels, char *dst)
{
    const struct cb_op *op = conv->selection.problem.op;
    struct conv_axis y = get_y_axis(op);
    size_t pixel_bytes = conv->input_stride * conv->element_bytes, width = (size_t)op->output.w;
    struct im2col_layout layout = {
        get_x_axis(op), pixel_bytes, (size_t)(op->input.c / op->conv.groups) * conv->element_bytes,
        conv->selection.problem.k * conv->element_bytes, conv->padding_byte};
    const char *input = task->input + group * layout.tap_bytes;
    size_t input_origin = task->input_origin;
    bool is_contiguous = has_contiguous_taps(op) && layout.tap_bytes == pixel_bytes;
    size_t row_bytes = (size_t)layout.x.kernel_size * layout.tap_bytes;
    for (size_t pixel = pixels.first; pixel < pixels.end;) {
        size_t column = pixel % width, count = MIN(pixels.end - pixel, width - column);
        ptrdiff_t batch_row = (ptrdiff_t)(pixel / width), image = batch_row / y.output_size;
        ptrdiff_t input_row = batch_row % y.output_size * y.stride - y.padding;
        for (size_t tap = 0; tap < (size_t)y.kernel_size; tap++, input_row += y.dilation) {
            size_t input_pixel = (size_t)((image * y.input_size + input_row) * layout.x.input_size);
            if (input_row < 0 || input_row >= y.input_size)
                fill_padding(&layout, dst + tap * row_bytes, count, row_bytes);
            else
                copy_window_row(&layout, dst + tap * row_bytes,
                                input + (input_pixel - input_origin) * pixel_bytes,
                                (struct range){column, column + count}, is_contiguous);
        }
        pixel += count;
        dst += count * layout.window_bytes;
    }
}

static bool needs_im2col(const struct cb_op *op)
{
    return !is_pointwise(op);
}

/* The copy moves each byte through L2 three times: a read, an allocation and a write-back. */
static double estimate_im2col_cycles(const struct selection *selection)
{
    enum { INLINE_SEGMENT_CYCLES = 4, MEMCPY_CALL_CYCLES = 12, WINDOW_ROW_CYCLES = 60 };
    const struct problem *problem = &selection->problem;
    const struct cb_op *op = problem->op;
    double segment_count = op->conv.kernel_h * (has_contiguous_taps(op) ? 1.0 : op->conv.kernel_w);
    double window_bytes = (double)(problem->k * dtype_bytes(selection->set->dtype));
    bool calls_memcpy = window_bytes / segment_count > MAX_INLINE_SEGMENT_BYTES;
    double window_cycles =
        segment_count * (calls_memcpy ? MEMCPY_CALL_CYCLES : INLINE_SEGMENT_CYCLES) +
        3 * window_bytes / get_core_model(problem->midr)->read_bytes[LEVEL_L2] +
        (double)WINDOW_ROW_CYCLES * op->conv.kernel_h / op->output.w;
    return estimate_kernel_cycles(selection) +
           (double)(selection->group_count * problem->m) * window_cycles;
}

static size_t plan_im2col(struct conv *conv)
{
    conv->block_size = get_gemm_block_rows(conv);
    return plan_gemm_calls(conv,
                           conv->block_size * conv->selection.problem.k * conv->element_bytes);
}

static void run_im2col(const struct conv *conv, const struct conv_task *task, size_t group,
                       struct range channels, const void *weights)
{
    char *buffer = task->scratch + conv->buffer_offset;
    struct gemm_call call =
        init_gemm_call(conv, task, channels, weights, conv->selection.problem.k);
    for (size_t pixel = task->pixels.first; pixel < task->pixels.end; pixel += call.m) {
        call.m = count_block_rows(conv, task, pixel);
        call.input = buffer;
        copy_windows(conv, task, group, (struct range){pixel, pixel + call.m}, buffer);
        run_gemm_block(conv, task, &call, pixel, group, channels.first);
    }
}

const struct algorithm im2col_algorithm = {
    .family = FAMILY_GEMM,
    .fuses_residual = true,
    .strides_input = true,
    .supports = needs_im2col,
    .estimate_cycles = estimate_im2col_cycles,
    .plan = plan_im2col,
    .pack_weights = pack_filter_panels,
    .run = run_im2col,
};
