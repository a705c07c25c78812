/* Schedules `run --rate`: one call in each period, with the core idle between calls. Throttled and
 * preempted calls are kept, because an application would meet them too. */
#ifndef BENCH_RUNNER_PACED_SCHEDULER_H
#define BENCH_RUNNER_PACED_SCHEDULER_H

#include "bench/runner/budget.h"
#include "bench/runner/case_verification.h"

enum { MAX_RATE_HZ = 1000, MAX_PACED_CALLS = 1'000'000 };

/* Call it after verify_cases. The cases run one after another, and share the whole budget
 * equally. A case's samples are its latencies, and its row gets the field `paced`. */
void sample_at_rate(struct case_runner *runner, const struct budget *budget, double rate_hz,
                    progress_callback *progress);

#endif
