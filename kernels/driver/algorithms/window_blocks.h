/* Shared by the algorithms that call window kernels, once per block of rows and dilation phase. */
#ifndef KERNELS_DRIVER_ALGORITHMS_WINDOW_BLOCKS_H
#define KERNELS_DRIVER_ALGORITHMS_WINDOW_BLOCKS_H

#include "kernels/driver/algorithms/algorithm.h"

/* Consecutive output rows of one image. */
struct window_block {
    struct range rows;       /* indices within the image */
    struct range input_rows; /* the rows that they read */
    const char *input;       /* at input_rows.first */
    size_t input_step;       /* elements per input pixel */
    char *output;            /* at rows.first, channel 0 */
};

static inline void plan_window_calls(struct conv *conv)
{
    const struct problem *problem = &conv->selection.problem;
    conv->row_step = problem->tile.mr;
    conv->pixel_step = problem->tile.mr * (size_t)problem->op->output.w;
}

/* Returns the fields that are the same for every block. */
static inline struct window_call init_window_call(const struct conv *conv,
                                                  const struct conv_task *task,
                                                  struct range channels, const void *weights)
{
    return (struct window_call){
        .channels = get_range_size(channels),
        .input_channels = (size_t)conv->selection.problem.op->input.c,
        .weights = weights,
        .panel_bytes = conv->panel_bytes,
        .epilogue = conv->epilogue,
        .padding_pixel = conv->padding_pixel,
        .scratch = task->scratch,
    };
}

/* The output rows of `task`. Indices run through the whole batch. */
static inline struct range get_task_rows(const struct conv *conv, const struct conv_task *task)
{
    size_t width = (size_t)conv->selection.problem.op->output.w;
    return (struct range){task->pixels.first / width, task->pixels.end / width};
}

/* Removes the first block from `rows`, and returns it. */
static inline struct window_block pop_window_block(const struct conv *conv,
                                                   const struct conv_task *task, struct range *rows)
{
    const struct cb_op *op = conv->selection.problem.op;
    struct conv_axis y = get_y_axis(op);
    size_t height = (size_t)op->output.h, image = rows->first / height, row = rows->first % height;
    size_t row_count = MIN(get_range_size(*rows), height - row);
    if (conv->block_size)
        row_count = MIN(row_count, conv->block_size);
    size_t output_pixel = rows->first * (size_t)op->output.w - task->output_origin;
    struct window_block block = {
        .rows = {row, row + row_count},
        .input = task->input,
        .input_step = conv->input_stride,
        .output = task->output + output_pixel * conv->output_stride * conv->element_bytes,
    };
    block.input_rows = get_input_range(&y, block.rows);
    size_t input_pixel =
        (image * (size_t)op->input.h + block.input_rows.first) * (size_t)op->input.w;
    if (block.input_rows.first < block.input_rows.end)
        block.input += (input_pixel - task->input_origin) * block.input_step * conv->element_bytes;
    rows->first += row_count;
    return block;
}

/* Calls the kernel for each dilation phase of `block`, with output channels from `channel`. */
static inline void run_window_block(const struct conv *conv, struct window_call *call,
                                    const struct window_block *block, size_t channel)
{
    const struct cb_op *op = conv->selection.problem.op;
    struct conv_axis y = get_y_axis(op), x = get_x_axis(op);
    size_t width = (size_t)x.output_size, output_step = conv->output_stride;
    size_t input_row_step = (size_t)x.input_size * block->input_step,
           output_row_step = width * output_step;
    size_t y_phases = MIN(count_phases(&y), get_range_size(block->rows));
    size_t x_phases = MIN(count_phases(&x), width);
    for (size_t i = 0; i < y_phases; i++) {
        size_t top, left;
        struct range rows = {block->rows.first + i, block->rows.end};
        call->y = get_phase_axis(&y, rows, input_row_step, output_row_step, &top);
        for (size_t j = 0; j < x_phases; j++) {
            call->x =
                get_phase_axis(&x, (struct range){j, width}, block->input_step, output_step, &left);
            size_t input_offset =
                (top - block->input_rows.first) * input_row_step + left * block->input_step;
            call->input = call->y.input_size && call->x.input_size
                              ? block->input + input_offset * conv->element_bytes
                              : conv->padding_pixel;
            call->output = block->output +
                           (i * output_row_step + j * output_step + channel) * conv->element_bytes;
            conv->selection.kernel->run_window(call);
        }
    }
}

#endif
