#include "bench/host/cpu_selection.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "bench/host/capabilities.h"
#include "bench/host/cpus.h"
#include "bench/host/sysfs.h"
#include "tensor.h"

static cpu_set_t get_allowed_cpus(const struct host *host, const struct cluster *cluster)
{
    cpu_set_t cpus;
    CPU_AND(&cpus, &cluster->cpus, &host->allowed);
    return cpus;
}

/* Hardware threads of one core go by the first of them. */
static int get_physical_core(int cpu)
{
    cpu_set_t siblings;
    return sysfs_cpus(&siblings, SYSFS_CPU "/topology/thread_siblings_list", cpu)
               ? cpus_next(&siblings, 0)
               : cpu;
}

/* A lock on the core's own directory needs no writable path and ends with the process. Unless
 * `keeps_lock`, it is released at once. False only if another process holds it. */
static bool lock_core(int core, bool keeps_lock)
{
    int directory = sysfs_open(SYSFS_CPU, core);
    if (directory < 0)
        return true;
    bool is_locked = flock(directory, LOCK_EX | LOCK_NB) == 0;
    bool is_held = !is_locked && errno == EWOULDBLOCK;
    if (!is_locked || !keeps_lock)
        close(directory);
    return !is_held;
}

bool is_cpu_claimed(int cpu)
{
    return !lock_core(get_physical_core(cpu), false);
}

enum preference { UNCLAIMED_CORE, CLAIMED_CORE, ANY_THREAD };

struct search {
    cpu_set_t candidates;
    cpu_set_t used_cores;
    size_t requested_count;
    struct cpu_selection *cpu_selection;
};

/* From the top down, because CPU 0 handles most interrupts. */
static void take_from(const struct cluster *cluster, enum preference preference,
                      struct search *search)
{
    struct cpu_selection *cpu_selection = search->cpu_selection;
    for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && cpu_selection->cpu_count < search->requested_count;
         cpu--) {
        if (!CPU_ISSET(cpu, &cluster->cpus) || !CPU_ISSET(cpu, &search->candidates))
            continue;
        int core = get_physical_core(cpu);
        if (preference != ANY_THREAD && CPU_ISSET(core, &search->used_cores))
            continue;
        if (preference == UNCLAIMED_CORE && !lock_core(core, true))
            continue;
        cpu_selection->contended |= preference == CLAIMED_CORE;
        if (!cpu_selection->cpu_count)
            cpu_selection->cluster = cluster;
        cpu_selection->cpus[cpu_selection->cpu_count++] = cpu;
        CPU_CLR(cpu, &search->candidates);
        CPU_SET(core, &search->used_cores);
    }
}

static void find_spare_cpus(struct search *search)
{
    struct cpu_selection *cpu_selection = search->cpu_selection;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &cpu_selection->cluster->cpus) || !CPU_ISSET(cpu, &search->candidates))
            continue;
        int core = get_physical_core(cpu);
        if (!CPU_ISSET(core, &search->used_cores))
            CPU_SET(cpu, &cpu_selection->spare_cpus);
        CPU_SET(core, &search->used_cores);
    }
}

static bool place(const struct host *host, const cpu_set_t *candidates, size_t threads,
                  struct cpu_selections *cpu_selections, struct cb_error *error)
{
    struct cpu_selection *cpu_selection = &cpu_selections->at[cpu_selections->count++];
    struct search search = {
        .candidates = *candidates, .requested_count = threads, .cpu_selection = cpu_selection};
    for (size_t i = 0; i < host->cluster_count; i++) {
        take_from(&host->clusters[i], UNCLAIMED_CORE, &search);
        take_from(&host->clusters[i], CLAIMED_CORE, &search);
    }
    for (size_t i = 0; i < host->cluster_count; i++)
        take_from(&host->clusters[i], ANY_THREAD, &search);
    find_spare_cpus(&search);
    return features_probe(host->features, cpu_selection->cpus, cpu_selection->cpu_count,
                          &cpu_selection->features, error);
}

static bool refuse(const struct host *host, const char *request, const char *problem,
                   struct cb_error *error)
{
    char names[HOST_MAX_CLUSTERS * (sizeof host->clusters->name + 2)] = "";
    for (size_t i = 0; i < host->cluster_count; i++) {
        cpu_set_t is_usable = get_allowed_cpus(host, &host->clusters[i]);
        size_t used = strlen(names);
        if (CPU_COUNT(&is_usable))
            snprintf(names + used, sizeof names - used, "%s, ", host->clusters[i].name);
    }
    return cb_fail(error, "--cpu '%.64s' %s; choose from %seach, or a list of the CPUs %s", request,
                   problem, names, cpus_format(&host->allowed).text);
}

static bool find_candidates(const struct host *host, const char *request, cpu_set_t *candidates,
                            struct cb_error *error)
{
    for (size_t i = 0; i < host->cluster_count; i++) {
        if (strcmp(request, host->clusters[i].name) == 0) {
            *candidates = get_allowed_cpus(host, &host->clusters[i]);
            return CPU_COUNT(candidates) ||
                   refuse(host, request, "is offline or not allowed to this process", error);
        }
    }
    if (!cpus_parse(request, candidates))
        return refuse(host, request, "is no cluster or list of CPUs of this machine", error);
    cpu_set_t is_usable;
    CPU_AND(&is_usable, candidates, &host->allowed);
    return CPU_EQUAL(&is_usable, candidates) ||
           refuse(host, request, "names a CPU that is absent, offline or not allowed", error);
}

static bool enough(const cpu_set_t *cpus, size_t threads, const char *whose, struct cb_error *error)
{
    int count = CPU_COUNT(cpus);
    return threads <= (size_t)count ||
           cb_fail(error, "%zu threads need a CPU each, but %s only %d (CPU %s)", threads, whose,
                   count, cpus_format(cpus).text);
}

static bool place_on_each(const struct host *host, size_t threads,
                          struct cpu_selections *cpu_selections, struct cb_error *error)
{
    cpu_set_t largest = {};
    for (size_t i = 0; i < host->cluster_count; i++) {
        cpu_set_t is_usable = get_allowed_cpus(host, &host->clusters[i]);
        if (CPU_COUNT(&is_usable) > CPU_COUNT(&largest))
            largest = is_usable;
        if (CPU_COUNT(&is_usable) && !place(host, &is_usable, threads, cpu_selections, error))
            return false;
    }
    return enough(&largest, threads, "the largest cluster has", error);
}

bool cpu_selections_create(const struct host *host, const char *request, size_t threads,
                           struct cpu_selections *cpu_selections, struct cb_error *error)
{
    memset(cpu_selections, 0, sizeof *cpu_selections);
    if (threads < 1 || threads > MAX_THREAD_COUNT)
        return cb_fail(error, "the number of threads must be from 1 to %d", MAX_THREAD_COUNT);
    if (!enough(&host->allowed, threads, "this process is allowed", error))
        return false;
    if (!request)
        return place(host, &host->allowed, threads, cpu_selections, error);
    if (strcmp(request, "each") == 0)
        return place_on_each(host, threads, cpu_selections, error);
    cpu_set_t candidates;
    return find_candidates(host, request, &candidates, error) &&
           enough(&candidates, threads, "--cpu gives", error) &&
           place(host, &candidates, threads, cpu_selections, error);
}

json_t *cpu_selection_to_json(const struct cpu_selection *cpu_selection)
{
    json_t *cpus = json_array();
    for (size_t i = 0; i < cpu_selection->cpu_count; i++)
        json_array_append_new(cpus, json_integer(cpu_selection->cpus[i]));
    return json_pack("{ss ss so so}", "cluster", cpu_selection->cluster->name, "core",
                     cpu_selection->cluster->core, "cpus", cpus, "features",
                     host_features_json(cpu_selection->features));
}
