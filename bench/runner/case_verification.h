/* Verifies the cases of a runner. */
#ifndef BENCH_RUNNER_CASE_VERIFICATION_H
#define BENCH_RUNNER_CASE_VERIFICATION_H

#include "bench/runner/case_runner.h"
#include "bench/runner/progress.h"

/* The calls that `verify` checks before the input changes, and again after. A case that is timed
 * needs fewer, because the input probe checks each timed iteration. */
enum { VERIFY_CALL_COUNT = 8 };

/* Times the open case, in the instance that was just verified. Unless the plan has only one case,
 * other threads may be verifying other cases meanwhile, so no such timing may become a sample. */
typedef void case_calibrator(struct case_runner *runner, size_t index);

/* `calibrate` is nullptr if the cases will not be timed. Uses the spare CPUs too, and leaves no
 * worker running. */
void verify_cases(struct case_runner *runner, case_calibrator *calibrate,
                  progress_callback *progress);

#endif
