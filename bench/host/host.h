/* What machine this is. The kernel's files are read below $CONVBENCH_SYSROOT if that is set. */
#ifndef BENCH_HOST_HOST_H
#define BENCH_HOST_HOST_H

#include <jansson.h>
#include <sched.h>

#include "convbench.h"

#define HOST_UNKNOWN "unknown"

enum { HOST_MAX_CLUSTERS = 8, HOST_MAX_CACHES = 6, HOST_MAX_NOTES = 5 };

struct cache {
    char type[16]; /* Data, Instruction or Unified */
    int level;
    size_t bytes;
    int sharing; /* logical CPUs */
};

/* Cores of one kind and speed. */
struct cluster {
    char name[16]; /* prime; then mid, mid2, ...; the last of several is little */
    char core[64]; /* as in Cortex-A76, or HOST_UNKNOWN */
    cpu_set_t cpus;
    uint32_t midr; /* this and the next two are 0 if unknown */
    long max_khz;
    long capacity;
    bool known_to_cpuinfo;  /* by which peer libraries select kernels */
    bool has_unsized_cache; /* `caches` may lack a data cache level */
    size_t cache_count;
    struct cache caches[HOST_MAX_CACHES]; /* of one core, innermost first */
};

struct host {
    char name[64];
    const char *architecture;
    uint32_t features; /* cb_feature bits as the system claims them; trust only a selection's */
    bool emulated;
    cpu_set_t allowed;                          /* online and in our affinity mask, idle ones too */
    size_t cluster_count;                       /* at least 1 */
    struct cluster clusters[HOST_MAX_CLUSTERS]; /* fastest first */
    size_t note_count;
    char notes[HOST_MAX_NOTES][256]; /* what a reader of the results should know, a line each */
};

/* Call before pinning. Never fails: the notes say what is unknown. */
void host_detect(struct host *host);

/* A new object with a report's host_name, num_cpus, mhz_per_cpu, cpu_scaling_enabled, caches,
 * load_avg and cpu. */
json_t *host_json(const struct host *host);

/* A new array with the names of cb_feature bits. */
json_t *host_features_json(uint32_t features);

#endif
