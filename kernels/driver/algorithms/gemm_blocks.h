/* Shared by the algorithms that call GEMM kernels, with one GEMM row per output pixel. */
#ifndef KERNELS_DRIVER_ALGORITHMS_GEMM_BLOCKS_H
#define KERNELS_DRIVER_ALGORITHMS_GEMM_BLOCKS_H

#include "kernels/driver/algorithms/algorithm.h"
#include "kernels/driver/memory.h"

/* Splits m evenly into blocks of whole tiles, of about INPUT_COPY_BYTES of input each. */
static inline size_t get_gemm_block_rows(const struct conv *conv)
{
    enum { MAX_BLOCK_TILES = 32 };
    const struct problem *problem = &conv->selection.problem;
    size_t mr = problem->tile.mr, row_bytes = problem->k * conv->element_bytes;
    size_t tile_count = MIN(divide_up(INPUT_COPY_BYTES, row_bytes * mr), MAX_BLOCK_TILES);
    size_t block_count = MAX(problem->m / (tile_count * mr), 1);
    return MIN(round_up(divide_up(problem->m, block_count), mr), problem->m);
}

/* Completes algorithm.plan. The algorithm uses `buffer_bytes`, and the packed input follows. */
static inline size_t plan_gemm_calls(struct conv *conv, size_t buffer_bytes)
{
    const struct kernel *kernel = conv->selection.kernel;
    const struct problem *problem = &conv->selection.problem;
    conv->pixel_step = problem->tile.mr;
    if (!kernel->pack_input)
        return buffer_bytes;
    conv->block_size = get_gemm_block_rows(conv);
    buffer_bytes = round_up(buffer_bytes, CACHE_LINE_BYTES);
    conv->packed_input_offset = conv->buffer_offset + buffer_bytes;
    struct gemm_call largest_call = {.m = conv->block_size, .k = problem->k};
    return buffer_bytes + kernel->pack_input(&largest_call, nullptr);
}

/* Returns the fields that are the same for every block. */
static inline struct gemm_call init_gemm_call(const struct conv *conv, const struct conv_task *task,
                                              struct range channels, const void *weights,
                                              size_t input_stride)
{
    return (struct gemm_call){
        .n = get_range_size(channels),
        .k = conv->selection.problem.k,
        .input_stride = input_stride,
        .weights = weights,
        .panel_bytes = conv->panel_bytes,
        .output_stride = conv->output_stride,
        .epilogue = conv->epilogue,
        .scratch = task->scratch,
    };
}

/* The m of the block that starts at `pixel`. */
static inline size_t count_block_rows(const struct conv *conv, const struct conv_task *task,
                                      size_t pixel)
{
    size_t remaining = task->pixels.end - pixel;
    return conv->block_size ? MIN(remaining, conv->block_size) : remaining;
}

/* Gives `call` a part of conv.later_weights that is proportional to its part of the output. */
static inline void set_later_weights(const struct conv *conv, struct gemm_call *call, size_t pixel,
                                     size_t column)
{
    struct cb_shape output = conv->selection.problem.op->output;
    double bytes_per_output = (double)conv->later_weight_bytes / (double)count_elements(output);
    size_t first_output = pixel * (size_t)output.c + column * call->m;
    call->later_weights = conv->later_weights + (size_t)((double)first_output * bytes_per_output);
    call->later_weight_bytes = (size_t)((double)(call->m * call->n) * bytes_per_output);
}

/* Runs the block that starts at `pixel` and at `channel` of `group`. The caller has set the `m` and
 * `input` of `call`. */
static inline void run_gemm_block(const struct conv *conv, const struct conv_task *task,
                                  struct gemm_call *call, size_t pixel, size_t group,
                                  size_t channel)
{
    const struct kernel *kernel = conv->selection.kernel;
    size_t column = group * conv->selection.problem.n + channel, bytes = conv->element_bytes;
    call->output =
        task->output + ((pixel - task->output_origin) * call->output_stride + column) * bytes;
    if (task->residual)
        call->residual = task->residual + (pixel * call->output_stride + column) * bytes;
    if (pixel + call->m == task->pixels.end && group + 1 == conv->selection.group_count) {
        call->next_weights = task->next_weights;
        call->next_weight_bytes = task->next_weight_bytes;
    }
    if (conv->later_weight_bytes)
        set_later_weights(conv, call, pixel, column);
    if (kernel->pack_input) {
        char *packed = task->scratch + conv->packed_input_offset;
        kernel->pack_input(call, packed);
        call->input = packed;
    }
    kernel->run_gemm(call);
}

#endif
