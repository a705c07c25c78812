/* The plan of a job with a base side and a new side. */
#ifndef BENCH_CLI_PAIRED_PLAN_H
#define BENCH_CLI_PAIRED_PLAN_H

#include "bench/cli/job.h"

/* Call it after job_open. `base_backend` must outlive the job. */
bool create_paired_plan(struct job *job, struct backend_spec *base_backend, struct cb_error *error);

#endif
