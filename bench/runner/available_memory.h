#ifndef BENCH_RUNNER_AVAILABLE_MEMORY_H
#define BENCH_RUNNER_AVAILABLE_MEMORY_H

#include <stddef.h>

/* The memory that a worker can use before the kernel kills it: the least of the system's available
 * memory with its free swap, and the limits of this process's cgroups. A resource limit is not
 * among them, since passing one only makes an allocation fail. */
size_t get_available_memory_bytes(void);

#endif
