/* Schedules `ab`. In each round, new workers of the two sides sample some of the cases in pairs. */
#ifndef BENCH_RUNNER_AB_SCHEDULER_H
#define BENCH_RUNNER_AB_SCHEDULER_H

#include "bench/results/paired_comparison.h"
#include "bench/runner/budget.h"
#include "bench/runner/case_runner.h"
#include "bench/runner/progress.h"

#define AB_DEFAULT_BUDGET_S 30

/* Every case gets at least one pair. Extends `budget` if verification left too little of it.
 * Returns whether every case and total is decided. */
bool sample_in_pairs(struct case_runner runners[SIDE_COUNT], struct paired_comparison *comparison,
                     struct budget *budget, progress_callback *progress);

#endif
