/* Allocators for the driver. All memory is zeroed and aligned to a cache line. */
#ifndef KERNELS_DRIVER_MEMORY_H
#define KERNELS_DRIVER_MEMORY_H

#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

/* Returns nullptr if out of memory. Release with free. */
void *allocate_aligned(size_t bytes);

/* A buffer that requests transparent huge pages if it is large enough to cause TLB misses. */
struct large_buffer {
    char *data;
    void *mapping; /* nullptr if `data` is on the heap */
    size_t mapped_bytes;
};

/* Returns false if out of memory. */
bool large_buffer_allocate(struct large_buffer *buffer, size_t bytes);
/* Accepts a zero-initialised buffer. */
void large_buffer_free(struct large_buffer *buffer);

#endif
