/* Times the open case of a runner, and retakes timings that the system disturbed. */
#ifndef BENCH_RUNNER_CASE_TIMING_H
#define BENCH_RUNNER_CASE_TIMING_H

#include "bench/runner/case_runner.h"

/* Whether the case is timed in back-to-back iterations. */
bool is_case_warm(const struct case_runner *runner, size_t index);

/* Retakes the timing if the thread migrated, was throttled or was off its CPU. Returns false if the
 * case failed or never stayed on its CPU. */
bool time_case(struct case_runner *runner, size_t index, struct timing_params params,
               struct timing *timing);

/* Times one loop of a long sample. Time off the CPU causes no retake, since a retake would hide a
 * backend that occasionally blocks. */
bool time_long_sample_loop(struct case_runner *runner, size_t index, int64_t warmup_count,
                           int64_t iteration_count, struct timing *timing);

/* Estimates the time of an iteration, and finds the iteration count for a loop of `loop_ns`. */
void calibrate_case(struct case_runner *runner, size_t index, double loop_ns);

void add_sample(struct case_result *result, struct timing timing);

/* Sets long_iteration_count and appends `mean_ns` to long_sample_ns. */
void add_long_sample(struct case_result *result, double mean_ns, int64_t iteration_count);

#endif
