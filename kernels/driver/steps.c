/* Converts operators to steps. Until the end, steps[i] belongs to operator i, and a removed step
 * has no `op`. A fused step moves to the index of its last operator, where all of its inputs are
 * available. */
#include <string.h>

#include "kernels/driver/operators/operator.h"
#include "kernels/driver/views.h"

struct step *find_fusable_producer(const struct program *program, size_t tensor)
{
    if (tensor < FIRST_OP_TENSOR || program->tensors[tensor].reader_count != 1)
        return nullptr;
    return &program->steps[tensor - FIRST_OP_TENSOR];
}

void remove_step(struct step *step)
{
    step->op = nullptr;
}

void fuse_into_producer(struct step *producer, struct step *step)
{
    producer->output = step->output;
    *step = *producer;
    remove_step(producer);
}

static void create_steps(struct program *program, const struct cb_graph *graph,
                         const struct selector *selector)
{
    struct tensor *tensors = program->tensors;
    for (size_t i = 0; i < graph->op_count; i++) {
        struct cb_op *op = &program->ops[i];
        struct step *step = &program->steps[i];
        *op = *graph->ops[i];
        step_init(step, op, selector, &(struct cb_error){});
        step->output = FIRST_OP_TENSOR + i;
        tensors[step->output].shape = op->output;
        for (int input = 0; input < op_count_inputs(op); input++) {
            size_t id = step->inputs[input] = get_tensor_id(op->inputs[input]);
            tensors[id].shape = op->input_shapes[input];
            tensors[id].is_external = op->inputs[input] < 0;
            tensors[id].reader_count++;
        }
    }
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        struct tensor *output = &tensors[FIRST_OP_TENSOR + cb_get_output_op_index(graph, i)];
        output->is_external = true;
        output->reader_count++;
    }
}

/* Moves the steps up by the most that can be added, and then back down as it splits them. */
static void split_steps(struct program *program)
{
    struct step *steps = program->steps;
    size_t count = program->step_count, gap = 0;
    for (size_t i = 0; i < count; i++)
        gap += steps[i].functions->split != nullptr;
    if (!gap)
        return;
    memmove(steps + gap, steps, count * sizeof *steps);
    program->step_count = 0;
    for (size_t i = gap; i < gap + count; i++) {
        struct step *step = memmove(&steps[program->step_count++], &steps[i], sizeof *steps);
        if (step->functions->split && step->functions->split(program, step, step + 1))
            program->step_count++;
    }
}

void plan_steps(struct program *program, const struct cb_graph *graph,
                const struct selector *selector)
{
    struct step *const steps = program->steps, *const end = steps + graph->op_count;
    create_steps(program, graph, selector);
    for (struct step *step = steps; step < end; step++)
        if (step->functions->fuse)
            step->functions->fuse(program, step, selector);
    for (struct step *step = steps; step < end; step++)
        if (step->op && step->functions->require_dense_tensors)
            step->functions->require_dense_tensors(program, step);
    for (struct step *step = steps; step < end; step++) {
        if (!step->op)
            continue;
        if (!step->functions->create_views || !step->functions->create_views(program, step))
            steps[program->step_count++] = *step;
    }
    resolve_views(program);
    split_steps(program);
}
