#include "bench/cli/backend_options.h"
#include "bench/cli/console.h"
#include "bench/cli/job.h"
#include "bench/runner/event_counting.h"
#include "bench/runner/kernel_search.h"
#include "bench/runner/paced_scheduler.h"
#include "bench/runner/run_scheduler.h"

/* An application calls its whole network, so that is what --rate selects by default. */
static bool parse_rate(struct job *job, struct cb_error *error)
{
    const struct arguments *arguments = job->arguments;
    struct selection *selection = &job->selection;
    if (!arguments->values[OPTION_RATE])
        return true;
    if (!parse_number_option(arguments, OPTION_RATE, MAX_RATE_HZ, &selection->rate_hz, error))
        return false;
    if (selection->cache != CACHE_WARM)
        return cb_fail(error,
                       "--rate excludes --cache %s, whose untimed work would fill the period",
                       cache_names[selection->cache]);
    if (has_kernel_keyword(arguments, "fastest"))
        return cb_fail(error, "give either --rate or --kernel fastest, not both");
    if (selection->rate_hz * budget_get_total_ns(&job->budget) / 1e9 > MAX_PACED_CALLS + 1)
        return cb_fail(error, "--rate times --budget is past the limit of %d calls",
                       MAX_PACED_CALLS);
    if (!arguments->values[OPTION_KIND] && !arguments->values[OPTION_FILTER] &&
        job->network.whole && job->network.count > 1)
        selection->kinds = (kind_mask)1 << KIND_NETWORK;
    return true;
}

static bool create_run_plan(struct job *job, struct cb_error *error)
{
    const struct arguments *arguments = job->arguments;
    bool is_paced = arguments->values[OPTION_RATE];
    if (!parse_choice_option(arguments, OPTION_SORT, &(int){SORT_NETWORK}, error) ||
        !parse_rate(job, error) ||
        !job_select_backends(job, !is_paced && !has_kernel_keyword(arguments, "fastest"), error))
        return false;
    append_f32_baselines(arguments, job->runners->client.description, &job->selection);
    return job_create_plan(job, error);
}

static enum status run_job(struct job *job, struct cb_error *error)
{
    struct case_runner *runner = job->runners;
    double rate_hz = job->selection.rate_hz;
    machine_probe(&job->machine);
    verify_cases(runner, calibrate_for_run, console_progress);
    count_events(runner, get_option_value(job->arguments, OPTION_COUNTERS), job->metadata.notes,
                 console_progress);
    if (rate_hz > 0)
        sample_at_rate(runner, &job->budget, rate_hz, console_progress);
    else if (has_kernel_keyword(job->arguments, "fastest"))
        search_fastest_kernels(runner, &job->budget, console_progress);
    else
        sample_in_rounds(runner, &job->budget, console_progress);
    json_t *report = create_report(&runner->results, job_finish(job), true);
    return job_output_report(job, report, rate_hz > 0 ? print_paced_times : print_times, error);
}

enum status cmd_run(const struct arguments *arguments, struct cb_error *error)
{
    struct job job;
    enum status status = STATUS_USAGE;
    if (job_open(arguments, RUN_DEFAULT_BUDGET_S, &job, error) && create_run_plan(&job, error))
        status = run_job(&job, error);
    job_close(&job);
    return status;
}
