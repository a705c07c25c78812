/* A depthwise convolution. With a depth multiplier, each input channel is first repeated into a
 * buffer, a block of rows at a time, so that the kernel sees one input per output channel. */
#include <string.h>

#include "kernels/common/macros.h"
#include "kernels/driver/algorithms/window_blocks.h"

INLINE void repeat_elements(char *restrict dst, const char *restrict src, size_t count,
                            size_t multiplier, size_t element_bytes)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < multiplier; j++)
            memcpy(dst + (i * multiplier + j) * element_bytes, src + i * element_bytes,
                   element_bytes);
}

/* Specialised for the common constants, so that the loops vectorise. */
static void repeat_channels(char *dst, const char *src, size_t count, size_t multiplier,
                            size_t element_bytes)
{
    if (element_bytes == 1)
        repeat_elements(dst, src, count, multiplier, 1);
    else if (element_bytes == 2 && multiplier == 2)
        repeat_elements(dst, src, count, 2, 2);
    else if (element_bytes == 2 && multiplier == 4)
        repeat_elements(dst, src, count, 4, 2);
    else if (element_bytes == 2)
        repeat_elements(dst, src, count, multiplier, 2);
    else if (multiplier == 2)
        repeat_elements(dst, src, count, 2, 4);
    else
        repeat_elements(dst, src, count, multiplier, 4);
}

static bool is_depthwise(const struct cb_op *op)
{
    return op->conv.groups == op->input.c;
}

static bool has_depth_multiplier(const struct cb_op *op)
{
    return op->output.c != op->input.c;
}

/* Repeating the channels takes about one cycle per element written. */
static double estimate_depthwise_cycles(const struct selection *selection)
{
    const struct cb_op *op = selection->problem.op;
    double cycles = estimate_kernel_cycles(selection);
    if (has_depth_multiplier(op))
        cycles += (double)count_elements(op->input) * op->output.c / op->input.c;
    return cycles;
}

static size_t plan_depthwise(struct conv *conv)
{
    const struct cb_op *op = conv->selection.problem.op;
    plan_window_calls(conv);
    if (!has_depth_multiplier(op))
        return 0;
    struct conv_axis y = get_y_axis(op);
    size_t row_bytes = (size_t)op->input.w * (size_t)op->output.c * conv->element_bytes;
    /* Consecutive blocks copy the same rows at their boundary, so a block spans several windows. */
    size_t min_rows = 2 * get_input_extent(&y, 1);
    conv->block_size =
        round_up(MAX(INPUT_COPY_BYTES / row_bytes / (size_t)y.stride, min_rows), conv->row_step);
    return MIN(get_input_extent(&y, conv->block_size), (size_t)y.input_size) * row_bytes;
}

static void run_depthwise(const struct conv *conv, const struct conv_task *task, size_t,
                          struct range channels, const void *weights)
{
    const struct cb_op *op = conv->selection.problem.op;
    struct window_call call = init_window_call(conv, task, channels, weights);
    for (struct range rows = get_task_rows(conv, task); rows.first < rows.end;) {
        struct window_block block = pop_window_block(conv, task, &rows);
        if (has_depth_multiplier(op)) {
            char *buffer = task->scratch + conv->buffer_offset;
            size_t pixel_count = get_range_size(block.input_rows) * (size_t)op->input.w;
            size_t input_channels = (size_t)op->input.c, bytes = conv->element_bytes;
            size_t run_length = block.input_step == input_channels ? pixel_count : 1;
            for (size_t i = 0; i < pixel_count; i += run_length)
                repeat_channels(buffer + i * (size_t)op->output.c * bytes,
                                block.input + i * block.input_step * bytes,
                                run_length * input_channels, (size_t)op->output.c / input_channels,
                                bytes);
            block.input = buffer;
            block.input_step = (size_t)op->output.c;
        }
        block.input += channels.first * conv->element_bytes;
        run_window_block(conv, &call, &block, channels.first);
    }
}

const struct algorithm depthwise_algorithm = {
    .family = FAMILY_DEPTHWISE,
    .is_channelwise = true,
    .strides_input = true,
    .supports = is_depthwise,
    .estimate_cycles = estimate_depthwise_cycles,
    .plan = plan_depthwise,
    .pack_weights = pack_filter_panels,
    .run = run_depthwise,
};
