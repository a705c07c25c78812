/* Assigns the tensors between steps to one arena.
 *
 * Within a segment, threads may be at different steps. Memory that they have released is therefore
 * reused there only by a tensor of the same size, whose shares coincide with the old ones. Any
 * other reuse would make a thread wait for distant threads, and write lines in their caches. */
#include <stdlib.h>

#include "kernels/driver/plan.h"
#include "models/graph/memory_planner.h"

/* Sets last_steps[id] to the first step of the last group that accesses the storage `id`. */
static void find_last_steps(const struct program *program, size_t *last_steps)
{
    for (size_t i = 0, group = 0; i < program->step_count; i++) {
        const struct step *step = &program->steps[i];
        group = step->group_size ? i : group;
        for (size_t input = 0; input < CB_MAX_INPUTS; input++)
            last_steps[get_storage_id(program, step->inputs[input])] = group;
        for (size_t stage = 0; stage < step->stage_count; stage++)
            for (size_t j = 0; j < COUNT_OF(step->stages->operands); j++)
                last_steps[get_storage_id(program, step->stages[stage].operands[j].tensor)] = group;
        last_steps[get_storage_id(program, step->scale)] = group;
        last_steps[get_storage_id(program, step->residual)] = group;
        last_steps[get_storage_id(program, step->output)] = group;
    }
}

static size_t get_output_storage_id(const struct program *program, size_t group)
{
    return get_storage_id(program,
                          program->steps[group + program->steps[group].group_size - 1].output);
}

/* Returns the tensor of the size of `id` whose block was released last in `steps`, if any. */
static size_t find_released_block(const struct program *program, const size_t *last_steps,
                                  size_t id, struct range steps)
{
    const struct tensor *tensors = program->tensors;
    size_t best = NO_TENSOR;
    for (size_t i = steps.end - MIN(steps.end, MAX_SEGMENT_STEPS); i < steps.end; i++) {
        if (!program->steps[i].group_size)
            continue;
        size_t other = get_block_id(program, get_output_storage_id(program, i));
        if (!tensors[other].is_external && last_steps[other] >= steps.first &&
            last_steps[other] < steps.end && (!best || last_steps[other] > last_steps[best]) &&
            count_elements(tensors[other].shape) == count_elements(tensors[id].shape))
            best = other;
    }
    return best;
}

/* Sets block_owner of each stored tensor, to itself if it needs a new block, and extends
 * last_steps of the owners. */
static void assign_block_owners(struct program *program, size_t *last_steps)
{
    for (size_t i = 0, segment = 0; i < program->step_count; i += program->steps[i].group_size) {
        segment = program->steps[i].starts_segment ? i : segment;
        size_t id = get_output_storage_id(program, i), owner = NO_TENSOR;
        struct tensor *tensor = &program->tensors[id];
        if (tensor->is_external || tensor->block_owner)
            continue;
        if (segment < i)
            owner = find_released_block(program, last_steps, id, (struct range){segment, i});
        tensor->block_owner = owner ? owner : id;
        last_steps[tensor->block_owner] = last_steps[id];
    }
}

/* The first step of the last group of the segment that contains `group`. */
static size_t find_segment_end(const struct program *program, size_t group)
{
    for (size_t next; (next = group + program->steps[group].group_size) < program->step_count &&
                      !program->steps[next].starts_segment;)
        group = next;
    return group;
}

/* Sets blocks[id] if the storage `id` owns a block. Returns the size of the arena. */
static size_t plan_blocks(const struct program *program, const size_t *last_steps,
                          struct memory_block *blocks)
{
    struct memory_planner planner = {};
    for (size_t first = 0; first < program->step_count; first += program->steps[first].group_size) {
        size_t id = get_output_storage_id(program, first);
        const struct tensor *tensor = &program->tensors[id];
        if (tensor->block_owner == id && !blocks[id].bytes)
            memory_planner_add(&planner, &blocks[id],
                               count_elements(tensor->shape) * program->element_bytes, first,
                               find_segment_end(program, last_steps[id]));
    }
    return planner.arena_bytes;
}

static void bind_tensors(struct program *program, const struct cb_graph *graph,
                         const struct cb_buffers *buffers, const struct memory_block *blocks)
{
    struct tensor *tensors = program->tensors;
    for (size_t i = 0; i < program->tensor_count; i++)
        if (tensors[i].block_owner)
            tensors[i].data = program->arena.data + blocks[tensors[i].block_owner].offset;
    for (int i = 0; i < CB_MAX_INPUTS; i++)
        tensors[get_tensor_id(CB_GRAPH_INPUT(i))].data = (char *)buffers->inputs[i];
    for (size_t i = 0; i < cb_get_output_count(graph); i++)
        tensors[FIRST_OP_TENSOR + cb_get_output_op_index(graph, i)].data = buffers->outputs[i];
    for (struct tensor *view = tensors; view < tensors + program->tensor_count; view++)
        if (view->parent && tensors[view->parent].data)
            view->data = tensors[view->parent].data + view->offset * program->element_bytes;
}

bool plan_arena(struct program *program, const struct cb_graph *graph,
                const struct cb_buffers *buffers)
{
    size_t *last_steps = calloc(program->tensor_count, sizeof *last_steps);
    struct memory_block *blocks = calloc(program->tensor_count, sizeof *blocks);
    bool ok = last_steps && blocks;
    if (ok) {
        find_last_steps(program, last_steps);
        assign_block_owners(program, last_steps);
        ok = large_buffer_allocate(&program->arena, plan_blocks(program, last_steps, blocks));
    }
    if (ok)
        bind_tensors(program, graph, buffers, blocks);
    free(blocks);
    free(last_steps);
    return ok;
}
