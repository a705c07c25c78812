/* A one-pixel layer uses each weight once, so in a network whose weights do not stay in L3 it runs
 * at the rate of DRAM. The compute-bound GEMMs before it leave most of that bandwidth idle, and
 * prefetch its weights instead. */
#include "kernels/driver/prefetch.h"

#include "kernels/core_model.h"

enum { MAX_PENDING_RANGES = 8 };

/* Consecutive weights that no step prefetches yet. */
struct pending_range {
    const char *start;
    size_t bytes;
    size_t reuse_distance; /* the bytes that are read between the current step and these */
};

/* The last range is the one that is read first. */
struct pending_stack {
    struct pending_range ranges[MAX_PENDING_RANGES];
    size_t count;
};

static void push_weights(struct pending_stack *stack, const struct conv *conv)
{
    struct pending_range *top = stack->count ? &stack->ranges[stack->count - 1] : nullptr;
    if (top && top->start == conv->weights + conv->weight_bytes) {
        top->start = conv->weights;
        top->bytes += conv->weight_bytes;
    } else if (stack->count < MAX_PENDING_RANGES) {
        stack->ranges[stack->count++] = (struct pending_range){conv->weights, conv->weight_bytes};
    }
}

/* Assigns up to `max_bytes` to `conv`, unless they would be evicted from L3 before their use. */
static void pop_weights(struct pending_stack *stack, struct conv *conv, size_t max_bytes,
                        size_t max_reuse_distance)
{
    while (stack->count && stack->ranges[stack->count - 1].reuse_distance >= max_reuse_distance)
        stack->count--;
    if (!stack->count)
        return;
    struct pending_range *top = &stack->ranges[stack->count - 1];
    size_t bytes = MIN(MIN(top->bytes, max_bytes), max_reuse_distance - top->reuse_distance);
    top->bytes -= bytes;
    conv->later_weights = top->start + top->bytes;
    conv->later_weight_bytes = bytes;
    if (!top->bytes)
        stack->count--;
}

void plan_weight_prefetch(struct program *program)
{
    struct pending_stack stack = {};
    for (struct step *step = program->steps + program->step_count; step-- > program->steps;) {
        struct conv *conv = &step->conv;
        if (!is_conv_step(step))
            continue;
        const struct core_model *core = get_core_model(conv->selection.problem.midr);
        double dram_bytes = step->cycles * core->read_bytes[LEVEL_DRAM];
        double idle_bytes = dram_bytes - (double)conv->weight_bytes;
        /* With over half of the idle bandwidth, prefetches would delay the step's own reads. */
        if (idle_bytes > dram_bytes / 2 && conv->selection.kernel->family == FAMILY_GEMM)
            pop_weights(&stack, conv, (size_t)(idle_bytes * 0.75), core->cache_bytes[LEVEL_L3] / 2);
        for (size_t i = 0; i < stack.count; i++)
            stack.ranges[i].reuse_distance +=
                conv->weight_bytes + conv->later_weight_bytes +
                count_elements(step->op->output) * conv->element_bytes;
        if (idle_bytes < 0)
            push_weights(&stack, conv);
    }
}
