/* Memory for the tensors between a graph's operators, for backends that chain a library's. */
#ifndef BENCH_BACKENDS_ARENA_H
#define BENCH_BACKENDS_ARENA_H

#include "convbench.h"

struct arena {
    const struct cb_buffers *buffers;
    void **outputs; /* of each operator */
    void *memory;
};

/* Allocates the intermediate tensors at the offsets of models/graph/memory_planner.h. An
 * elementwise operator overwrites its first input if it is the last reader. At least
 * `overread_bytes` can be read after each intermediate tensor. `buffers` must outlive the arena. */
bool arena_create(struct arena *arena, const struct cb_graph *graph,
                  const struct cb_buffers *buffers, size_t overread_bytes, struct cb_error *error);
/* The same, but no operator overwrites its input. */
bool arena_create_out_of_place(struct arena *arena, const struct cb_graph *graph,
                               const struct cb_buffers *buffers, size_t overread_bytes,
                               struct cb_error *error);
void arena_destroy(struct arena *arena);

/* The address of the tensor that a value of cb_op.inputs[] refers to. */
const void *arena_get_input(const struct arena *arena, int32_t source);

/* Zeroed and aligned to a cache line; nullptr if out of memory. Release it with free. */
void *tensor_allocate(size_t bytes);

#endif
