/* Which cores a run uses. */
#ifndef BENCH_HOST_CPU_SELECTION_H
#define BENCH_HOST_CPU_SELECTION_H

#include "bench/host/host.h"

enum { MAX_THREAD_COUNT = 256 };

struct cpu_selection {
    const struct cluster *cluster; /* of cpus[0]: its name, core and midr stand for the whole */
    uint32_t features;             /* that every one of these cores was seen to run */
    bool contended;                /* another convbench had claimed one of them */
    size_t cpu_count;
    int cpus[MAX_THREAD_COUNT]; /* one for each thread; fewer threads take the first ones */
    cpu_set_t spare_cpus;       /* one on each other core of the cluster that --cpu allows */
};

struct cpu_selections {
    size_t count;
    struct cpu_selection at[HOST_MAX_CLUSTERS];
};

/* Finds cores for up to `threads` threads. `request` is what --cpu takes: a cluster's name, "each",
 * a list such as "4,6-7", or nullptr for the fastest allowed cores. Only "each" gives more than one
 * selection, and only there may a small cluster's have fewer than `threads` cores.
 *
 * Among equal cores it prefers those that no other convbench has claimed, and claims its own until
 * the process ends: so call it once, with the largest thread count. `host` must outlive the result.
 * Failure is bad usage, and the message has the choices. */
bool cpu_selections_create(const struct host *host, const char *request, size_t threads,
                           struct cpu_selections *cpu_selections, struct cb_error *error);

/* Whether another convbench has claimed the core of `cpu`, one of a selection's spare_cpus. */
bool is_cpu_claimed(int cpu);

/* A new object with cluster, core and cpus: the start of an entry of a report's context.cores. */
json_t *cpu_selection_to_json(const struct cpu_selection *cpu_selection);

#endif
