/* Threads that stay on their cores. */
#ifndef BENCH_HOST_POOL_H
#define BENCH_HOST_POOL_H

#include <pthreadpool.h>
#include <sched.h>

#include "convbench.h"

/* Pins the calling thread. Costs one system call, so it may be repeated before every sample. If the
 * kernel has isolated `cpu` for idling, generates load for up to a second until it is released. */
bool pin_thread(int cpu, struct cb_error *error);

/* Pins the calling thread for a while: pin_restore undoes a call that succeeded. */
bool pin_briefly(int cpu, cpu_set_t *before);
void pin_restore(const cpu_set_t *before);

/* A parked pool of `threads` >= 2, with the caller pinned to cpus[0] and thread i to cpus[i].
 * nullptr on failure. Free it with pthreadpool_destroy. */
pthreadpool_t pool_create(const int *cpus, size_t threads, struct cb_error *error);

/* Calls `function` once on every thread of `pool`, with its index. The caller is thread 0, and the
 * only one if `pool` is nullptr. `error` gets the first failure. Parks the pool if `park` is set.
 */
bool pool_run_on_each_thread(pthreadpool_t pool, bool park,
                             bool (*function)(const void *context, size_t index, struct cb_error *),
                             const void *context, struct cb_error *error);

/* Pins thread i to cpus[i] again, as pin_thread does; the caller is thread 0, and the only one if
 * `pool` is nullptr. Call it before each sample's warm-up: it leaves the pool parked. */
bool pool_repin(pthreadpool_t pool, const int *cpus, struct cb_error *error);

/* Whether thread i is pinned to cpus[i] and runs there, for every thread. Call it after each
 * sample. It leaves the pool parked. `pool` may be nullptr, as for pool_repin. */
bool pool_is_on_cpus(pthreadpool_t pool, const int *cpus);

/* Sends the threads to sleep: after other work they would spin for milliseconds. The next work
 * wakes them, slowly, so run once before timing. `pool` may be nullptr. */
void pool_park(pthreadpool_t pool);

#endif
