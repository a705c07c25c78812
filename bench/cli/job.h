/* What `run`, `verify` and `ab` share: from the options to a plan, and from a report to the user.
 */
#ifndef BENCH_CLI_JOB_H
#define BENCH_CLI_JOB_H

#include "bench/cli/commands.h"
#include "bench/report/report.h"
#include "bench/report/tables.h"
#include "bench/results/paired_comparison.h"
#include "bench/runner/budget.h"
#include "bench/runner/case_runner.h"

struct job {
    const struct arguments *arguments;
    struct network network;
    struct selection selection;
    struct machine machine;
    struct plan plan;
    struct budget budget;
    char *output_path; /* nullptr for none */
    struct run_metadata metadata;
    size_t runner_count;
    struct case_runner runners[SIDE_COUNT];
};

/* Reads the options, and checks that the report can be written. Without -o there is a report only
 * if `default_budget_s` is positive. The caller closes `job`, whatever the result. */
bool job_open(const struct arguments *arguments, double default_budget_s, struct job *job,
              struct cb_error *error);
void job_close(struct job *job);

/* Call it after the runners' clients are open and the backends are selected. */
bool job_create_plan(struct job *job, struct cb_error *error);
/* Opens one client for this program, and selects its backends. */
bool job_select_backends(struct job *job, bool with_reference, struct cb_error *error);
/* Calls job_select_backends and job_create_plan. */
bool job_create_single_plan(struct job *job, bool with_reference, struct cb_error *error);

/* Ends the progress bar, and returns the metadata with the time until now added to its duration. */
const struct run_metadata *job_finish(struct job *job);

/* Writes `report`, prints it, names the cases that failed, and frees it. */
enum status job_output_report(struct job *job, json_t *report, section_printer *print_section,
                              struct cb_error *error);

#endif
