/* What the scheduler did to the calling thread during a timing. */
#ifndef BENCH_WORKER_THREAD_USAGE_H
#define BENCH_WORKER_THREAD_USAGE_H

#include <sys/resource.h>

#include "bench/protocol/protocol.h"

struct thread_usage {
    int cpu;
    long voluntary_switch_count;
};

static inline struct thread_usage read_thread_usage(void)
{
    struct rusage usage = {};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct thread_usage){sched_getcpu(), usage.ru_nvcsw};
}

/* Sets first_cpu, last_cpu and never_blocked for a timing that began at `start` and ends now. */
static inline void record_thread_usage(struct thread_usage start, struct timing *timing)
{
    struct thread_usage end = read_thread_usage();
    timing->first_cpu = start.cpu;
    timing->last_cpu = end.cpu;
    timing->never_blocked = end.voluntary_switch_count == start.voluntary_switch_count;
}

#endif
