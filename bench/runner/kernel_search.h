/* --kernel fastest. The least of many noisy times is biased low, so the samples that select a
 * layer's fastest variant are discarded, and new ones measure it against the default choice. */
#ifndef BENCH_RUNNER_KERNEL_SEARCH_H
#define BENCH_RUNNER_KERNEL_SEARCH_H

#include "bench/runner/budget.h"
#include "bench/runner/case_verification.h"

/* Call it after verify_cases, in place of sample_in_rounds. Skips every variant except the one that
 * beat its layer's default choice, and gives each default's row the field `fastest`. */
void search_fastest_kernels(struct case_runner *runner, struct budget *budget,
                            progress_callback *progress);

#endif
