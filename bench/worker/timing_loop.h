/* Google Benchmark's timing loop, callable from C. */
#ifndef BENCH_WORKER_TIMING_LOOP_H
#define BENCH_WORKER_TIMING_LOOP_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "bench/worker/probe_state.h"

struct timing_loop {
    bool (*body)(void *state);
    void *state;
    struct probe_state *probe; /* optional: applied around each iteration */
    /* Optional: runs before each iteration, untimed. */
    bool (*prepare_iteration)(void *context);
    void *context;
};

/* Of one iteration. */
struct loop_time {
    double real_ns, cpu_ns;
};

/* Returns false if any call in the loop did. */
bool measure_loop(const struct timing_loop *loop, int64_t iteration_count, struct loop_time *time);

#ifdef __cplusplus
}
#endif
#endif
