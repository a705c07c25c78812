#include "kernels/driver/program.h"

#include <stdlib.h>

#include "kernels/driver/operators/quantised.h"
#include "kernels/driver/prefetch.h"
#include "kernels/driver/schedule.h"

static bool check_graph(const struct selector *selector, const struct cb_graph *graph,
                        struct cb_error *reason)
{
    if (graph->layout != CB_NHWC)
        return cb_fail(reason, "its kernels read and write NHWC only");
    if (!graph_check_uniform_dtype(graph, reason))
        return false;
    bool uses_requested_kernel = false;
    for (size_t i = 0; i < graph->op_count; i++) {
        struct step step;
        if (!step_init(&step, graph->ops[i], selector, reason))
            return false;
        uses_requested_kernel |= step.conv.selection.is_requested;
    }
    return !selector->target->kernel || uses_requested_kernel ||
           decline_requested_kernel(selector, reason);
}

bool program_supports(const struct kernel_set *const *sets, const struct cb_graph *graph,
                      const struct cb_target *target, struct cb_error *reason)
{
    struct selector selector;
    return selector_init(&selector, sets, graph->dtype, target, reason) &&
           check_graph(&selector, graph, reason);
}

/* The largest tile on each axis has the largest error bound and the fewest multiplications. */
static void declare_winograd_tile(struct tile tile, struct cb_choice *choice)
{
    choice->algorithm = CB_ALGORITHM_WINOGRAD;
    choice->tile_h = MAX(choice->tile_h, (int32_t)tile.mr);
    choice->tile_w = MAX(choice->tile_w, (int32_t)tile.width);
}

/* Reports the least precise accumulator of any step, and the set of the most expensive convolution.
 */
static void describe_program(const struct program *program, const struct cb_target *target,
                             struct cb_choice *choice)
{
    const struct step *largest_conv = nullptr;
    choice->accumulator = program->steps->accumulator;
    for (const struct step *step = program->steps; step < program->steps + program->step_count;
         step++) {
        if (step->accumulator == CB_ACCUMULATE_F16)
            choice->accumulator = CB_ACCUMULATE_F16;
        if (is_conv_step(step) && (!largest_conv || step->cycles > largest_conv->cycles))
            largest_conv = step;
        if (is_conv_step(step) && step->conv.selection.kernel->family == FAMILY_WINOGRAD)
            declare_winograd_tile(step->conv.selection.problem.tile, choice);
    }
    const struct kernel_set *set = largest_conv ? largest_conv->set : program->steps->set;
    const struct kernel_set *gemm_set =
        largest_conv ? largest_conv->conv.selection.gemm.set : nullptr;
    const char *isa_name = (gemm_set ? gemm_set : set)->isa->name;
    snprintf(choice->isa, sizeof choice->isa, "%s", isa_name);
    bool has_several_operators = program->steps->op != program->steps[program->step_count - 1].op;
    if (target->kernel || (largest_conv && program->step_count == 1))
        snprintf(choice->kernel, sizeof choice->kernel, "%s",
                 target->kernel ? target->kernel : largest_conv->conv.selection.kernel->info.name);
    else
        snprintf(choice->kernel, sizeof choice->kernel, "%s-%s-%s",
                 get_dtype_prefix(program->ops->output_dtype),
                 has_several_operators ? "graph" : program->steps->kernel->name, isa_name);
}

static bool prepare_steps(struct program *program, const struct selector *selector)
{
    for (struct step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->functions->prepare && !step->functions->prepare(program, step, selector))
            return false;
        if (dtype_is_quantised(selector->dtype) && !prepare_quantised_stages(step, selector))
            return false;
        for (size_t i = 0; i < step->stage_count; i++)
            if (!prepare_stage(&step->stages[i], program->element_bytes))
                return false;
    }
    return true;
}

/* Packs all weights into one buffer, in execution order. */
static bool pack_weights(struct program *program)
{
    const struct step *end = program->steps + program->step_count;
    size_t weight_bytes = 0;
    for (struct step *step = program->steps; step < end; step++)
        weight_bytes += step->conv.weight_bytes;
    if (!large_buffer_allocate(&program->weights, weight_bytes))
        return false;
    char *weights = program->weights.data;
    for (struct step *step = program->steps; step < end; step++) {
        if (is_conv_step(step))
            conv_pack_weights(&step->conv, weights);
        weights += step->conv.weight_bytes;
    }
    return true;
}

static bool plan_program(struct program *program, const struct selector *selector,
                         const struct cb_graph *graph, const struct cb_buffers *buffers)
{
    const struct cb_target *target = selector->target;
    *program = (struct program){
        .pool = target->pool,
        .thread_count = target->pool ? target->threads : 1,
        .element_bytes = dtype_bytes(graph->dtype),
        .ops = calloc(graph->op_count, sizeof *program->ops),
        /* Each operator may be split into two steps, with a tensor between them. */
        .tensors = calloc(FIRST_OP_TENSOR + 2 * graph->op_count, sizeof *program->tensors),
        .tensor_count = FIRST_OP_TENSOR + graph->op_count,
        .steps = calloc(2 * graph->op_count, sizeof *program->steps),
    };
    if (!program->tensors || !program->steps || !program->ops)
        return false;
    plan_steps(program, graph, selector);
    if (!prepare_steps(program, selector) || !pack_weights(program))
        return false;
    plan_weight_prefetch(program);
    plan_fused_groups(program);
    if (!plan_threads(program))
        return false;
    plan_scratch(program);
    program->scratch = allocate_aligned(program->thread_count * program->scratch_bytes);
    if (!program->scratch || !plan_arena(program, graph, buffers))
        return false;
    if (program->thread_count == 1)
        return true;
    program->schedule = schedule_create(program);
    return program->schedule;
}

struct program *program_create(const struct kernel_set *const *sets, const struct cb_graph *graph,
                               const struct cb_buffers *buffers, const struct cb_target *target,
                               struct cb_choice *choice, struct cb_error *error)
{
    struct selector selector;
    if (!selector_init(&selector, sets, graph->dtype, target, error) ||
        !check_graph(&selector, graph, error))
        return nullptr;
    struct program *program = malloc(sizeof *program);
    if (!program || !plan_program(program, &selector, graph, buffers)) {
        program_free(program);
        cb_fail(error, "out of memory for packed weights and buffers");
        return nullptr;
    }
    describe_program(program, target, choice);
    return program;
}

static void free_step(struct step *step)
{
    if (step->state && step->functions->release)
        step->functions->release(step);
    free(step->state);
    for (size_t i = 0; i < step->stage_count; i++)
        free(step->stages[i].repeated_constants);
    conv_free(&step->conv);
}

void program_free(struct program *program)
{
    if (!program)
        return;
    for (size_t i = 0; i < program->step_count; i++)
        free_step(&program->steps[i]);
    schedule_free(program->schedule);
    free(program->steps);
    free(program->ops);
    free(program->tensors);
    free(program->scratch);
    large_buffer_free(&program->weights);
    large_buffer_free(&program->arena);
    free(program);
}
