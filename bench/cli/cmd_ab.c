#include "bench/cli/backend_options.h"
#include "bench/cli/console.h"
#include "bench/cli/paired_plan.h"
#include "bench/report/paired_report.h"
#include "bench/report/resume.h"
#include "bench/runner/ab_scheduler.h"
#include "bench/runner/event_counting.h"
#include "bench/runner/pair_sampler.h"

static constexpr double layer_threshold = 0.015;
static constexpr double total_threshold = 0.01;

/* Sets `*report` to that of --resume, or to nullptr without that option. */
static bool load_earlier_report(struct job *job, json_t **report, struct cb_error *error)
{
    const char *path = get_option_value(job->arguments, OPTION_RESUME);
    *report = path ? load_resumable_report(path, &job->runners[SIDE_BASE].results,
                                           &job->runners[SIDE_NEW].results, &job->metadata, error)
                   : nullptr;
    job->metadata.duration_s =
        json_number_value(json_object_get(json_object_get(*report, "context"), "duration_s"));
    return !path || *report;
}

static void append_decision_note(const struct paired_comparison *comparison, bool is_decided,
                                 json_t *notes)
{
    json_array_append_new(
        notes,
        json_sprintf(
            "%s at %g%% for a layer and %g%% for a total. `convbench compare` gives the verdict.",
            is_decided ? "Every measured case is decided"
                       : "The budget ended before everything was decided",
            100 * comparison->threshold, 100 * comparison->total_threshold));
}

/* `threshold` is 0 for the defaults. Returns the report. */
static json_t *measure_sides(struct job *job, double threshold, const json_t *earlier_report)
{
    struct result_set *base = &job->runners[SIDE_BASE].results;
    struct result_set *new = &job->runners[SIDE_NEW].results;
    json_t *notes = job->metadata.notes;
    if (have_same_code(base, new))
        json_array_append_new(
            notes, json_string("Both sides load the same code, so any change is noise."));
    machine_probe(&job->machine);
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        verify_cases(&job->runners[side], calibrate_for_ab, console_progress);
        count_events(&job->runners[side], get_option_value(job->arguments, OPTION_COUNTERS),
                     side == SIDE_NEW ? notes : nullptr, console_progress);
    }

    struct paired_comparison comparison;
    paired_comparison_create(base, new, threshold ? threshold : layer_threshold,
                             threshold ? threshold : total_threshold, &comparison);
    if (earlier_report)
        restore_samples(earlier_report, &comparison);
    bool is_decided = sample_in_pairs(job->runners, &comparison, &job->budget, console_progress);
    if (comparison.round_count)
        append_decision_note(&comparison, is_decided, notes);
    json_t *report = create_paired_report(&comparison, is_decided, job_finish(job));
    paired_comparison_free(&comparison);
    return report;
}

enum status cmd_ab(const struct arguments *arguments, struct cb_error *error)
{
    double percent = 0;
    if (!parse_number_option(arguments, OPTION_THRESHOLD, 99, &percent, error))
        return STATUS_USAGE;
    if (has_kernel_keyword(arguments, "fastest")) {
        cb_fail(error, "--kernel fastest is for run; ab takes a kernel's name, or all");
        return STATUS_USAGE;
    }
    struct job job;
    struct backend_spec base_backend;
    json_t *earlier_report = nullptr;
    enum status status = STATUS_USAGE;
    if (job_open(arguments, AB_DEFAULT_BUDGET_S, &job, error) &&
        create_paired_plan(&job, &base_backend, error) &&
        load_earlier_report(&job, &earlier_report, error)) {
        json_t *report = measure_sides(&job, percent / 100, earlier_report);
        status = job_output_report(&job, report, print_changes, error);
    }
    json_decref(earlier_report);
    job_close(&job);
    return status;
}
