#include "bench/cli/job.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "bench/cli/backend_options.h"
#include "bench/cli/client_options.h"
#include "bench/cli/console.h"
#include "bench/cli/output_path.h"
#include "bench/cli/selection.h"
#include "bench/cli/sweep_options.h"
#include "bench/host/counters.h"
#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/output.h"

static bool check_counters(const char *names, struct cb_error *error)
{
    struct counters *counters = names ? counters_open(names, error) : nullptr;
    if (counters)
        counters_close(counters);
    return counters || !names;
}

static bool choose_output_path(struct job *job, bool by_default, struct cb_error *error)
{
    const char *path = get_option_value(job->arguments, OPTION_OUTPUT);
    if (path)
        job->output_path = text_format("%s", path);
    else if (by_default)
        job->output_path = output_default_path(job->arguments->command);
    return !job->output_path || check_output_path(job->arguments, job->output_path, error);
}

/* With the defaults that decide what the figures mean. */
static json_t *create_options(const struct job *job)
{
    const struct selection *selection = &job->selection;
    json_t *options = json_pack(
        "{ss ss ss sI}", "command", job->arguments->command, "cache", cache_names[selection->cache],
        "layout", layout_names[selection->data.layout], "seed", (json_int_t)selection->data.seed);
    json_object_update_missing_new(options, options_to_json(job->arguments));
    return options;
}

bool job_open(const struct arguments *arguments, double default_budget_s, struct job *job,
              struct cb_error *error)
{
    *job = (struct job){arguments};
    double budget_s = default_budget_s;
    if (!parse_number_option(arguments, OPTION_BUDGET, MAX_OPTION_SECONDS, &budget_s, error) ||
        !load_swept_model(arguments, &job->network, &job->selection.sweep, error))
        return false;
    job->budget = budget_start(budget_s, arguments->values[OPTION_BUDGET], &job->machine);
    if (!selection_parse(arguments, &job->network, &job->selection, error) ||
        !check_counters(get_option_value(arguments, OPTION_COUNTERS), error) ||
        !choose_output_path(job, default_budget_s > 0, error))
        return false;
    job->metadata = (struct run_metadata){get_option_value(arguments, OPTION_LABEL),
                                          create_options(job), json_array()};
    return machine_open(&job->machine, get_option_value(arguments, OPTION_CPU),
                        get_option_value(arguments, OPTION_ISA),
                        selection_get_max_threads(&job->selection),
                        budget_get_cooling_limit_s(&job->budget), error);
}

void job_close(struct job *job)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        case_runner_free(&job->runners[side]);
    plan_free(&job->plan);
    machine_close(&job->machine);
    sweep_free(&job->selection.sweep);
    selection_free(&job->selection);
    network_free(&job->network);
    json_decref(job->metadata.options);
    json_decref(job->metadata.notes);
    free(job->output_path);
}

static void note_small_clusters(const struct job *job)
{
    for (size_t i = 0; i < job->machine.cpu_selections.count; i++) {
        const struct cpu_selection *cpu_selection = &job->machine.cpu_selections.at[i];
        if (cpu_selection->cpu_count < selection_get_max_threads(&job->selection))
            json_array_append_new(job->metadata.notes,
                                  json_sprintf("Thread counts above %zu are left out on the %s "
                                               "cluster, which has no more cores.",
                                               cpu_selection->cpu_count,
                                               cpu_selection->cluster->name));
    }
}

bool job_create_plan(struct job *job, struct cb_error *error)
{
    plan_create(&job->network, &job->selection, &job->machine, &job->plan);
    if (!job->plan.count)
        return reject_empty_selection(job->arguments, &job->network, &job->selection, error);
    note_small_clusters(job);
    for (size_t i = 0; i < job->runner_count; i++)
        case_runner_set_plan(&job->runners[i], &job->plan, &job->machine);
    console_begin_progress(job->arguments->values[OPTION_PROGRESS]);
    return true;
}

bool job_select_backends(struct job *job, bool with_reference, struct cb_error *error)
{
    struct worker_client *client = &job->runners->client;
    job->runner_count = 1;
    return open_client(job->arguments, client, error) &&
           select_backends(job->arguments, client->description, with_reference, &job->selection,
                           error);
}

bool job_create_single_plan(struct job *job, bool with_reference, struct cb_error *error)
{
    return job_select_backends(job, with_reference, error) && job_create_plan(job, error);
}

const struct run_metadata *job_finish(struct job *job)
{
    console_end_progress();
    job->metadata.duration_s += (clock_ns() - job->budget.start_ns) * 1e-9;
    return &job->metadata;
}

/* Prints a message for each row of `not_measured` that was not just skipped. Returns the status
 * that these rows call for. */
static enum status print_failures(const json_t *rows)
{
    enum status status = STATUS_OK;
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row) {
        const char *key = is_fault(row, "status") ? "status" : "base_status";
        const char *outcome = get_text(row, key);
        if (is_fault(row, key)) {
            status = STATUS_FAULT;
        } else if (has_text(row, "status", "no_memory") || has_text(row, key, "no_memory")) {
            outcome = "no_memory";
            status = status == STATUS_FAULT ? status : STATUS_NO_RESULT;
        } else {
            continue;
        }
        console_message("%s: %s: %s", get_text(row, "name"), outcome, get_text(row, "reason"));
    }
    return status;
}

static bool has_contents(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0;
}

enum status job_output_report(struct job *job, json_t *report, section_printer *print_section,
                              struct cb_error *error)
{
    *error->text = '\0';
    const char *path = job->output_path;
    const json_t *unmeasured = json_object_get(report, "not_measured");
    size_t measured_count = json_array_size(json_object_get(report, "benchmarks"));
    bool to_stdout = path && output_is_stdout(path);
    bool keeps_file = path && !to_stdout && !measured_count && has_contents(path);
    /* The file comes first, so that a closed pipe cannot lose it, nor a full disk the table. */
    bool is_written = !path || keeps_file || output_write(path, report, error);
    if (!to_stdout) {
        print_report(stdout, report, print_section);
        printf("%zu of %zu cases verified, in %.1f s.\n", measured_count,
               measured_count + json_array_size(unmeasured), job->metadata.duration_s);
        fflush(stdout);
    }
    enum status status = print_failures(unmeasured);
    if (keeps_file)
        console_message("left %s unchanged, because the new report has no result", path);
    else if (is_written && path && !to_stdout)
        console_message("wrote %s", path);
    if (!is_written && status != STATUS_FAULT) {
        status = STATUS_USAGE;
    } else if (status == STATUS_OK && !measured_count) {
        const json_t *first = json_array_get(unmeasured, 0);
        cb_fail(error, "nothing could be measured; %s: %s", get_text(first, "name"),
                get_text(first, "reason"));
        status = STATUS_NO_RESULT;
    }
    json_decref(report);
    return status;
}
