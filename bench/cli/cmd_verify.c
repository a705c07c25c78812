#include "bench/cli/console.h"
#include "bench/cli/job.h"
#include "bench/runner/case_verification.h"

enum status cmd_verify(const struct arguments *arguments, struct cb_error *error)
{
    struct job job;
    enum status status = STATUS_USAGE;
    if (job_open(arguments, 0, &job, error) && job_create_single_plan(&job, true, error)) {
        verify_cases(job.runners, nullptr, console_progress);
        json_t *report = create_report(&job.runners->results, job_finish(&job), false);
        status = job_output_report(&job, report, print_errors, error);
    }
    job_close(&job);
    return status;
}
