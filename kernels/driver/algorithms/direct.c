/* A dense convolution that reads its input in place. It is fastest for few input channels. */
#include "kernels/driver/algorithms/window_blocks.h"

static bool is_dense_and_undilated(const struct cb_op *op)
{
    return op->conv.groups == 1 && op->conv.dilation_h == 1 && op->conv.dilation_w == 1;
}

static size_t plan_direct(struct conv *conv)
{
    plan_window_calls(conv);
    return 0;
}

static void run_direct(const struct conv *conv, const struct conv_task *task, size_t,
                       struct range channels, const void *weights)
{
    struct window_call call = init_window_call(conv, task, channels, weights);
    for (struct range rows = get_task_rows(conv, task); rows.first < rows.end;) {
        struct window_block block = pop_window_block(conv, task, &rows);
        run_window_block(conv, &call, &block, channels.first);
    }
}

const struct algorithm direct_algorithm = {
    .family = FAMILY_DIRECT,
    .supports = is_dense_and_undilated,
    .estimate_cycles = estimate_kernel_cycles,
    .plan = plan_direct,
    .pack_weights = pack_filter_panels,
    .run = run_direct,
};
