/* What one core can do at best, and the least time that leaves for a case. */
#ifndef BENCH_HOST_PEAKS_H
#define BENCH_HOST_PEAKS_H

#include "bench/host/cpu_selection.h"

enum { PEAKS_MAX_RATES = 4, PEAKS_MAX_SIZES = 8 };

struct peaks {
    uint32_t features;                   /* that were probed */
    double trial_ns;                     /* how long each attempt at a rate is */
    double macs_per_ns[PEAKS_MAX_RATES]; /* by dtype and accumulator; 0 without instructions */
    size_t size_count;
    struct bandwidth {
        size_t bytes;       /* the working set that was read */
        size_t holds_bytes; /* the largest one that may be read as fast */
        double bytes_per_ns;
    } bandwidth[PEAKS_MAX_SIZES]; /* rising; the last is main memory */
};

/* Probes the selection's first core with the instructions in `features`, in about 0.1 s. The
 * caller's affinity is put back. */
void peaks_measure(const struct host *host, const struct cpu_selection *cpu_selection,
                   uint32_t features, struct peaks *peaks);

/* Probes again, for a third of the time, and keeps the better figures. Calling it now and then
 * during a run keeps one slow moment of a shared machine from setting the limit. */
void peaks_refresh(const struct cpu_selection *cpu_selection, uint32_t features,
                   struct peaks *peaks);

/* A new object: a report's context.cores[].peaks. */
json_t *peaks_json(const struct peaks *peaks);

struct roofline_work {
    uint64_t macs;
    uint64_t bytes; /* inputs, weights and output, each counted once */
    enum cb_dtype dtype;
    enum cb_accumulator accumulator;
    size_t threads;
    bool cold;             /* after evict_caches */
    uint64_t output_bytes; /* the part of `bytes` that need not come from memory when cold */
};

struct roofline_bound {
    double time_ns; /* 0 if no peak is known for this arithmetic */
    bool by_memory;
};

struct roofline_bound get_roofline_bound(const struct peaks *peaks, struct roofline_work work);

#endif
