#include "models/data/arena.h"

#include "tensor.h"

#include <stdlib.h>

enum { ALIGNMENT = 64 };

/* The header of each allocation. */
struct data_arena {
    struct data_arena *previous;
};

void *data_arena_allocate(struct data_arena **arena, size_t bytes, struct cb_error *error)
{
    struct data_arena *block = calloc(1, ALIGNMENT + bytes);
    if (!block) {
        cb_fail(error, "out of memory for a tensor of %zu bytes", bytes);
        return nullptr;
    }
    block->previous = *arena;
    *arena = block;
    return (char *)block + (ALIGNMENT - (uintptr_t)block % ALIGNMENT);
}

void data_arena_free(struct data_arena *arena)
{
    while (arena) {
        struct data_arena *previous = arena->previous;
        free(arena);
        arena = previous;
    }
}
