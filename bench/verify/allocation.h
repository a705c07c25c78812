/* Allocations whose size the user chooses. A failure ends the case, not the process. */
#ifndef BENCH_VERIFY_ALLOCATION_H
#define BENCH_VERIFY_ALLOCATION_H

#include <stdlib.h>

#include "convbench.h"

/* Uninitialised. On failure nullptr, and `error` gives the size. */
static inline void *allocate_array(size_t count, size_t element_bytes, struct cb_error *error)
{
    void *array = malloc(count * element_bytes);
    if (!array)
        cb_fail(error, "out of memory: verification needs another %zu bytes",
                count * element_bytes);
    return array;
}

#endif
