/* Verifies and loops one case in this process, so that a profiler or a debugger sees all of it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/cli/console.h"
#include "bench/cli/single_case.h"
#include "bench/memory.h"
#include "bench/report/grid.h"
#include "bench/runner/case_loop.h"
#include "bench/runner/case_verification.h"
#include "bench/worker/worker.h"
#include "tensor.h"

/* By default the loop takes this many times the CPU time of the setup and the verification, within
 * these limits, so that those get about 3% of a profile's samples at most. */
static constexpr double setup_time_factor = 30;
static constexpr double min_default_duration_s = 3;
static constexpr double max_default_duration_s = 120;

/* A case_calibrator has no context argument. */
static struct {
    long long iteration_count; /* 0 if not given */
    double duration_s;         /* likewise */
    struct loop_totals totals;
} loop;

/* A profiler samples CPU time, of which a busy machine gives less than the duration. */
static void loop_past_setup_time(struct case_runner *runner, size_t index)
{
    double end_cpu_ns = (1 + setup_time_factor) * read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    bool ok = loop_case_for_duration(runner, index, min_default_duration_s, &loop.totals);
    while (ok && read_clock_ns(CLOCK_PROCESS_CPUTIME_ID) < end_cpu_ns &&
           loop.totals.elapsed_ns < max_default_duration_s * 1e9)
        ok = loop_case_for_duration(runner, index, 0.2, &loop.totals);
}

static void loop_verified_case(struct case_runner *runner, size_t index)
{
    char *name = format_result_name(&runner->results, index);
    console_message("verified %s; process %d now loops it", name, getpid());
    free(name);
    if (loop.iteration_count)
        loop_case_for_iterations(runner, index, loop.iteration_count, &loop.totals);
    else if (loop.duration_s)
        loop_case_for_duration(runner, index, loop.duration_s, &loop.totals);
    else
        loop_past_setup_time(runner, index);
}

static void print_totals(const struct case_runner *runner)
{
    const char *kernel = runner->results.cases->choice.kernel;
    char *name = format_result_name(&runner->results, 0);
    char *line = text_format("%s%s%s: %" PRId64 " iterations in %.2f s, %.2f us each", name,
                             *kernel ? " on " : "", kernel, loop.totals.iteration_count,
                             loop.totals.elapsed_ns * 1e-9,
                             loop.totals.iteration_ns * 1e-3 / (double)loop.totals.iteration_count);
    print_plain(stdout, line, strlen(line));
    putchar('\n');
    free(line);
    free(name);
}

enum status cmd_profile(const struct arguments *arguments, struct cb_error *error)
{
    if (arguments->values[OPTION_ITERATIONS] && arguments->values[OPTION_BUDGET]) {
        cb_fail(error, "give --iterations or --budget, not both");
        return STATUS_USAGE;
    }
    if (!parse_integer_option(arguments, OPTION_ITERATIONS, 1, 1'000'000'000'000,
                              &loop.iteration_count, error) ||
        !parse_number_option(arguments, OPTION_BUDGET, MAX_OPTION_SECONDS, &loop.duration_s, error))
        return STATUS_USAGE;

    start_in_process_worker();
    process_redirect_calls(answer_in_process_request);
    struct job job;
    enum status status = STATUS_USAGE;
    if (job_open(arguments, 0, &job, error) && job_create_single_plan(&job, false, error) &&
        select_single_case(&job, error)) {
        console_end_progress();
        verify_cases(job.runners, loop_verified_case, console_progress);
        status = get_single_case_status(job.runners, error);
    }
    if (status == STATUS_OK)
        print_totals(job.runners);
    job_close(&job);
    stop_in_process_worker();
    return status;
}
