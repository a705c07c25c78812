#include "bench/backends/arena.h"

#include <stdlib.h>
#include <string.h>

#include "models/graph/memory_planner.h"
#include "tensor.h"

void *tensor_allocate(size_t bytes)
{
    void *memory;
    if (posix_memalign(&memory, MEMORY_BLOCK_ALIGNMENT, MAX(bytes, 1)))
        return nullptr;
    return memset(memory, 0, bytes);
}

static bool create_arena(struct arena *arena, const struct cb_graph *graph,
                         const struct cb_buffers *buffers, size_t overread_bytes, bool in_place,
                         struct cb_error *error)
{
    struct memory_options options = {.in_place = in_place};
    struct memory_plan plan = {};
    *arena = (struct arena){buffers, (void **)calloc(graph->op_count, sizeof *arena->outputs)};
    if (arena->outputs && memory_plan_create(graph, options, &plan))
        arena->memory = tensor_allocate(plan.arena_bytes + overread_bytes);
    if (arena->memory) {
        for (size_t i = 0; i < graph->op_count; i++)
            arena->outputs[i] = (char *)arena->memory + plan.offsets[i];
        for (size_t i = 0; i < cb_get_output_count(graph); i++)
            arena->outputs[cb_get_output_op_index(graph, i)] = buffers->outputs[i];
    }
    memory_plan_free(&plan);
    return arena->memory || cb_fail(error, "out of memory for the intermediate tensors");
}

bool arena_create(struct arena *arena, const struct cb_graph *graph,
                  const struct cb_buffers *buffers, size_t overread_bytes, struct cb_error *error)
{
    return create_arena(arena, graph, buffers, overread_bytes, true, error);
}

bool arena_create_out_of_place(struct arena *arena, const struct cb_graph *graph,
                               const struct cb_buffers *buffers, size_t overread_bytes,
                               struct cb_error *error)
{
    return create_arena(arena, graph, buffers, overread_bytes, false, error);
}

void arena_destroy(struct arena *arena)
{
    free((void *)arena->outputs);
    free(arena->memory);
}

const void *arena_get_input(const struct arena *arena, int32_t source)
{
    return source >= 0 ? arena->outputs[source] : arena->buffers->inputs[CB_GRAPH_INPUT(source)];
}
