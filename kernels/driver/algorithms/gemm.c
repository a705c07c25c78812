/* A pointwise convolution as a GEMM on its input, without a copy. */
#include "kernels/driver/algorithms/gemm_blocks.h"

static size_t get_image_pixels(const struct cb_op *op)
{
    return (size_t)op->output.h * (size_t)op->output.w;
}

/* A fused scale is applied by the kernel, to a copy of the weights, or to a copy of the input. */
static size_t plan_gemm(struct conv *conv)
{
    const struct kernel *kernel = conv->selection.kernel;
    const struct problem *problem = &conv->selection.problem;
    if (!conv->scale_kernel || kernel->scales_input)
        return plan_gemm_calls(conv, 0);
    conv->scales_weights = kernel->scale_weights && problem->n < get_image_pixels(problem->op);
    if (conv->scales_weights)
        return plan_gemm_calls(conv, conv->panel_count * conv->panel_bytes);
    conv->block_size = get_gemm_block_rows(conv);
    return plan_gemm_calls(conv, conv->block_size * problem->k * conv->element_bytes);
}

static void scale_input(const struct conv *conv, const struct gemm_call *call, const void *scale,
                        void *output)
{
    if (conv->scale_kernel->run_broadcast) {
        conv->scale_kernel->run_broadcast(output, call->input, scale, call->m, call->k);
        return;
    }
    struct elementwise_call product = {.rows = call->m,
                                       .columns = call->k,
                                       .a = {call->input, call->k},
                                       .b = {scale},
                                       .output = output,
                                       .output_stride = call->k,
                                       .constants = &conv->scale_constants};
    conv->scale_kernel->run_elementwise(&product);
}

/* Each image has its own scale, so this also ends the block at the end of the image. */
static void apply_scale(const struct conv *conv, const struct conv_task *task,
                        struct gemm_call *call, size_t pixel, const void *weights)
{
    const struct kernel *kernel = conv->selection.kernel;
    size_t image_pixels = get_image_pixels(conv->selection.problem.op);
    const char *scale = task->scale + pixel / image_pixels * call->k * conv->element_bytes;
    char *buffer = task->scratch + conv->buffer_offset;
    call->m = MIN(call->m, image_pixels - pixel % image_pixels);
    if (kernel->scales_input) {
        call->scale = scale;
    } else if (conv->scales_weights) {
        call->weights = weights;
        kernel->scale_weights(buffer, call, scale);
        call->weights = buffer;
    } else {
        scale_input(conv, call, scale, buffer);
        call->input = buffer;
    }
}

static void run_gemm(const struct conv *conv, const struct conv_task *task, size_t group,
                     struct range channels, const void *weights)
{
    struct gemm_call call = init_gemm_call(conv, task, channels, weights, conv->input_stride);
    for (size_t pixel = task->pixels.first; pixel < task->pixels.end; pixel += call.m) {
        size_t offset = (pixel - task->input_origin) * conv->input_stride + group * call.k;
        call.m = count_block_rows(conv, task, pixel);
        call.input = task->input + offset * conv->element_bytes;
        if (task->scale)
            apply_scale(conv, task, &call, pixel, weights);
        run_gemm_block(conv, task, &call, pixel, group, channels.first);
    }
}

const struct algorithm gemm_algorithm = {
    .family = FAMILY_GEMM,
    .fuses_scale = true,
    .fuses_residual = true,
    .strides_input = true,
    .supports = is_pointwise,
    .estimate_cycles = estimate_kernel_cycles,
    .plan = plan_gemm,
    .pack_weights = pack_filter_panels,
    .run = run_gemm,
};
