/* Runs one verified case back to back, for a profiler. */
#ifndef BENCH_RUNNER_CASE_LOOP_H
#define BENCH_RUNNER_CASE_LOOP_H

#include "bench/runner/case_runner.h"

/* Starts zeroed. */
struct loop_totals {
    int64_t iteration_count;
    double iteration_ns; /* the sum over all iterations */
    double elapsed_ns;   /* the same, with untimed work such as cache eviction */
};

/* These add to `totals`. They return false if the case failed. */

bool loop_case_for_iterations(struct case_runner *runner, size_t index, int64_t iteration_count,
                              struct loop_totals *totals);
/* Runs at least one iteration. */
bool loop_case_for_duration(struct case_runner *runner, size_t index, double duration_s,
                            struct loop_totals *totals);

#endif
