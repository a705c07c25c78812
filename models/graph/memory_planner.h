/* Assigns tensors offsets in one arena. Each takes the lowest offset that is free when it is
 * written (first fit), so a whole network reuses the same cache lines. Link with graph_dep.
 *
 * - kernels/driver plans fused steps: it calls memory_planner_add for each tensor that it stores.
 * - bench/backends plans operators: arena.c and reference.c call memory_plan_create.
 * - bench/verify allocates each tensor separately, and needs only lifetimes.h. */
#ifndef MODELS_GRAPH_MEMORY_PLANNER_H
#define MODELS_GRAPH_MEMORY_PLANNER_H

#include "convbench.h"

enum { MEMORY_BLOCK_ALIGNMENT = 64 };

/* The caller provides the storage; memory_planner_add sets every field. */
struct memory_block {
    size_t offset, bytes; /* multiples of MEMORY_BLOCK_ALIGNMENT */
    size_t last_step;

    /* Private: a node of the tree of live blocks. */
    struct memory_block *left, *right;
    uint64_t priority;
    struct {
        size_t begin, end, max_gap, min_last_step;
    } subtree;
};

/* Initialise to zero. */
struct memory_planner {
    size_t arena_bytes; /* what the blocks added so far need */
    struct memory_block *root;
    uint64_t random_state;
};

/* Allocates `bytes` from `first_step` to `last_step` inclusive. `first_step` must not decrease
 * between calls, and `block` must stay at its address until the last call. n calls take an expected
 * O(n log n) time. */
void memory_planner_add(struct memory_planner *planner, struct memory_block *block, size_t bytes,
                        size_t first_step, size_t last_step);

struct memory_options {
    bool in_place;         /* an elementwise operator overwrites a first input that it reads last */
    bool includes_outputs; /* the graph's outputs are in the arena too, not in cb_buffers */
};

struct memory_plan {
    size_t arena_bytes;
    size_t *offsets; /* of each operator's output; 0 if it is not in the arena */
};

/* Plans a graph that executes one operator per step. False, and an empty plan, if out of memory. */
bool memory_plan_create(const struct cb_graph *graph, struct memory_options options,
                        struct memory_plan *plan);
void memory_plan_free(struct memory_plan *plan);

#endif
