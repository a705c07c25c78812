#include "bench/host/isolation.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "bench/clock.h"
#include "bench/host/cpus.h"
#include "bench/host/sysfs.h"
#include "tensor.h"

/* core_ctl evaluates the load in windows of 20 ms at most, and needs several of them. */
static constexpr double RELEASE_TIMEOUT_NS = 1e9;
/* For a CPU that stayed isolated through the last attempt, as under thermal mitigation. */
static constexpr double REPEATED_TIMEOUT_NS = 200e6;
static constexpr double POLL_INTERVAL_NS = 1e6;

enum { MAX_LOAD_THREADS = 16 };

struct cpu_load {
    const cpu_set_t *cpus;
    atomic_bool stop;
};

static void *run_load_thread(void *context)
{
    struct cpu_load *load = context;
    /* The inherited affinity may be one little core, whose load never reaches the prime cluster. */
    sched_setaffinity(0, sizeof *load->cpus, load->cpus);
    while (!atomic_load_explicit(&load->stop, memory_order_relaxed))
        continue;
    return nullptr;
}

/* Polls `predicate` until it holds or `timeout_ns` passes. Meanwhile one thread spins for each
 * online CPU, because the prime core may be released only once the mid cluster is oversubscribed.
 */
static bool poll_under_load(const cpu_set_t *online, double timeout_ns, bool (*predicate)(void *),
                            void *context)
{
    struct cpu_load load = {.cpus = online};
    pthread_t threads[MAX_LOAD_THREADS];
    int thread_count = 0;
    while (thread_count < MIN(CPU_COUNT(online), MAX_LOAD_THREADS) &&
           pthread_create(&threads[thread_count], nullptr, run_load_thread, &load) == 0)
        thread_count++;

    bool satisfied = false;
    for (double deadline_ns = clock_ns() + timeout_ns; !satisfied && clock_ns() < deadline_ns;) {
        for (double poll_ns = clock_ns() + POLL_INTERVAL_NS; clock_ns() < poll_ns;)
            continue;
        satisfied = predicate(context);
    }

    atomic_store(&load.stop, true);
    while (thread_count > 0)
        pthread_join(threads[--thread_count], nullptr);
    return satisfied;
}

struct cpu_search {
    cpu_set_t expected;
    cpu_set_t found;
};

static bool update_cpu_search(void *context)
{
    struct cpu_search *search = context;
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) == 0)
        CPU_OR(&search->found, &search->found, &cpus);
    CPU_AND(&search->found, &search->found, &search->expected);
    return CPU_EQUAL(&search->found, &search->expected);
}

void isolation_add_idle_cpus(const cpu_set_t *online, cpu_set_t *allowed)
{
    /* This file shows the task's own mask, from which isolated CPUs are not removed. */
    struct cpu_search search = {.found = *allowed};
    char list[4096];
    if (!sysfs_find_value(list, sizeof list, "Cpus_allowed_list:", "/proc/self/status") ||
        !cpus_parse(list, &search.expected))
        search.expected = *online;
    CPU_AND(&search.expected, &search.expected, online);

    if (!update_cpu_search(&search))
        poll_under_load(online, RELEASE_TIMEOUT_NS, update_cpu_search, &search);
    CPU_OR(allowed, allowed, &search.found);
}

static bool try_set_affinity(void *cpus)
{
    return sched_setaffinity(0, sizeof(cpu_set_t), cpus) == 0;
}

int isolation_pin_thread(int cpu)
{
    static atomic_bool timed_out[CPU_SETSIZE];
    if (cpu < 0 || cpu >= CPU_SETSIZE)
        return EINVAL;
    cpu_set_t target, online;
    CPU_ZERO(&target);
    CPU_SET(cpu, &target);
    if (try_set_affinity(&target))
        return 0;
    if (errno != EINVAL)
        return errno;
    if (!sysfs_cpus(&online, SYSFS_CPUS "/online") || !CPU_ISSET(cpu, &online))
        return EINVAL;

    double timeout_ns = timed_out[cpu] ? REPEATED_TIMEOUT_NS : RELEASE_TIMEOUT_NS;
    bool pinned = poll_under_load(&online, timeout_ns, try_set_affinity, &target);
    timed_out[cpu] = !pinned;
    return pinned ? 0 : EINVAL;
}
