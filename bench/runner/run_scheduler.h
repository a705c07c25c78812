/* Schedules `run`. In each round, a new worker samples the cases in a new order. */
#ifndef BENCH_RUNNER_RUN_SCHEDULER_H
#define BENCH_RUNNER_RUN_SCHEDULER_H

#include "bench/runner/budget.h"
#include "bench/runner/case_verification.h"

#define RUN_DEFAULT_BUDGET_S 7.7

case_calibrator calibrate_for_run;

/* Opens the case, adds one sample, and closes it. */
void sample_case_once(struct case_runner *runner, size_t index);

/* Call it after verify_cases. An explicit budget is used up and not exceeded. The default one ends
 * early when more samples would add little, and late if a case still lacks an interval. */
void sample_in_rounds(struct case_runner *runner, struct budget *budget,
                      progress_callback *progress);

#endif
