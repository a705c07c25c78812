/* Samples one case on both sides of `ab`, which alternate on one CPU. */
#ifndef BENCH_RUNNER_PAIR_SAMPLER_H
#define BENCH_RUNNER_PAIR_SAMPLER_H

#include "bench/results/paired_comparison.h"
#include "bench/runner/case_verification.h"

struct pair_sampler {
    struct case_runner *runners; /* indexed by enum side */
    struct paired_comparison *comparison;
    unsigned short *random_state;
};

case_calibrator calibrate_for_ab;

/* Call it once, before sampling: makes the timed loops of the two sides alike. */
void match_sides(const struct pair_sampler *sampler);

/* The time that one iteration takes on the two sides together, with its untimed work. */
double get_iteration_cost_ns(const struct pair_sampler *sampler, size_t index);

/* The least number of calls that a pair makes on each side. */
enum { MIN_CALL_COUNT = 2 };

/* Adds a pair to the current round, from as many instances as fit in `duration_ns`, and at least
 * one on each side. Returns the time of that minimum. */
double sample_pair(const struct pair_sampler *sampler, size_t index, double duration_ns);

/* Adds a long pair with `iteration_count` consecutive iterations on each side, or as many more as
 * fit in `duration_ns`. Returns the time of that minimum. */
double sample_long_pair(const struct pair_sampler *sampler, size_t index, int64_t iteration_count,
                        double duration_ns);

#endif
