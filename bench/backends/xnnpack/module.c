/* The xnnpack backend as a module, which scripts/build_module.py compiles against another build of
 * XNNPACK. The module contains that build's pthreadpool, whose pools may have another layout than
 * the executable's. It therefore runs on pools of its own, pinned to the same CPUs. */
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "bench/backends/module.h"
#include "bench/host/pool.h"

/* Pools last until the process ends. */
static struct private_pool {
    struct private_pool *next;
    pthreadpool_t pool;
    size_t thread_count;
    int cpus[];
} *private_pools;

static int get_first_cpu(const cpu_set_t *affinity)
{
    int cpu = 0;
    while (cpu < CPU_SETSIZE && !CPU_ISSET(cpu, affinity))
        cpu++;
    return cpu;
}

/* Returns a pool on the CPUs of target->pool, or nullptr on failure. */
static pthreadpool_t get_private_pool(const struct cb_target *target, struct cb_error *error)
{
    size_t cpus_bytes = target->threads * sizeof(int);
    struct private_pool *entry = calloc(1, sizeof *entry + cpus_bytes);
    cpu_set_t *affinities = calloc(target->threads, sizeof *affinities);
    if (!entry || !affinities) {
        free(entry);
        free(affinities);
        cb_fail(error, "out of memory");
        return nullptr;
    }
    convbench_get_thread_affinities(target, affinities);
    for (size_t i = 0; i < target->threads; i++)
        entry->cpus[i] = get_first_cpu(&affinities[i]);
    free(affinities);

    for (const struct private_pool *known = private_pools; known; known = known->next) {
        if (known->thread_count == target->threads &&
            memcmp(known->cpus, entry->cpus, cpus_bytes) == 0) {
            free(entry);
            return known->pool;
        }
    }
    entry->pool = pool_create(entry->cpus, target->threads, error);
    if (!entry->pool) {
        free(entry);
        return nullptr;
    }
    entry->thread_count = target->threads;
    entry->next = private_pools;
    private_pools = entry;
    return entry->pool;
}

static void park(void *)
{
    for (const struct private_pool *entry = private_pools; entry; entry = entry->next)
        pool_park(entry->pool);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    struct cb_target private_target = *target;
    if (target->pool && !(private_target.pool = get_private_pool(target, error)))
        return nullptr;
    void *state = xnnpack_backend.prepare(graph, buffers, &private_target, choice, error);
    park(state);
    return state;
}

struct cb_backend convbench_backend;

[[gnu::constructor]] static void define_backend(void)
{
    convbench_backend = xnnpack_backend;
    convbench_backend.prepare = prepare;
    convbench_backend.park = park;
}
