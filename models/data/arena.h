/* Allocations that are freed together. An empty arena is a null pointer. */
#ifndef MODELS_DATA_ARENA_H
#define MODELS_DATA_ARENA_H

#include "convbench.h"

struct data_arena;

/* Zeroed, and aligned to 64 bytes. nullptr if out of memory. */
void *data_arena_allocate(struct data_arena **arena, size_t bytes, struct cb_error *error);
void data_arena_free(struct data_arena *arena);

#endif
