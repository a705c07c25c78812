/* For the commands that take one case: `profile` and `annotate`. */
#ifndef BENCH_CLI_SINGLE_CASE_H
#define BENCH_CLI_SINGLE_CASE_H

#include "bench/cli/job.h"

/* Reduces the plan to one case, or fails with the options that would do so. Without --backend, it
 * takes the backend that has the --kernel, else a plug-in, else the project's own. */
bool select_single_case(struct job *job, struct cb_error *error);

/* Returns the exit status for the outcome of the plan's first case, and describes a failure. */
enum status get_single_case_status(const struct case_runner *runner, struct cb_error *error);

#endif
