/* Prints a job's plan for a driver that talks to the workers itself, as `convbench cycles` does:
 *
 *     context    as in a report
 *     networks   the network files that the cases open
 *     cases      for each: its report `row`, and its `unmeasured_row` without status and reason;
 *                its `start` and `open` requests; the index of its `network`; whether it runs a
 *                `plugin`; and the `kernels` that its backend would choose between by timing them
 */
#include "bench/cli/single_case.h"
#include "bench/report/output.h"
#include "bench/report/rows.h"
#include "bench/results/description.h"

/* A peer's kernels are its APIs, which it times on a whole network unless one is requested. */
static json_t *list_timed_kernels(const struct result_set *results, size_t index)
{
    const struct backend_spec *backend = get_backend_spec(results, index);
    json_t *names = json_array(), *kernel;
    size_t i;
    if (results->plan->cases[index].layer == WHOLE_NETWORK && !backend->kernel &&
        description_get_role(results->description, backend->name) == CB_ROLE_PEER)
        json_array_foreach (description_get_kernels(results->description, backend->name), i, kernel)
            json_array_append(names, json_object_get(kernel, "name"));
    return names;
}

/* Appends the case's network to `networks`, unless it is the last one there. */
static json_t *describe_case(struct case_runner *runner, size_t index, json_t *networks,
                             struct cb_error *error)
{
    const struct result_set *results = &runner->results;
    struct request open;
    if (create_open_request(runner, index, &open, error) != OUTCOME_OK)
        return nullptr;
    if (json_array_get(networks, json_array_size(networks) - 1) != open.open.network)
        json_array_append(networks, open.open.network);
    open.open.network = nullptr;
    struct worker_config config =
        worker_client_get_config(&runner->client, open.open.backend, runner->machine,
                                 results->plan->cases[index].variant->cpu_target);
    return json_pack("{so so so so sI sb so}", "row", create_measured_row(results, index, 0),
                     "unmeasured_row", create_unmeasured_row(results, index, ""), "start",
                     encode_request(&(struct request){REQUEST_START, &config}), "open",
                     encode_request(&open), "network", (json_int_t)json_array_size(networks) - 1,
                     "plugin",
                     description_has_flag(results->description, open.open.backend, "plugin"),
                     "kernels", list_timed_kernels(results, index));
}

static bool print_plan(struct job *job, struct cb_error *error)
{
    json_t *report = create_empty_report(&job->runners->results, job_finish(job));
    json_t *plan = json_pack("{sO s[] s[]}", "context", json_object_get(report, "context"),
                             "networks", "cases");
    bool ok = true;
    for (size_t i = 0; ok && i < job->plan.count; i++)
        ok = json_array_append_new(
                 json_object_get(plan, "cases"),
                 describe_case(job->runners, i, json_object_get(plan, "networks"), error)) == 0;
    ok = ok && output_write("-", plan, error);
    json_decref(plan);
    json_decref(report);
    return ok;
}

enum status cmd_plan(const struct arguments *arguments, struct cb_error *error)
{
    struct job job;
    bool ok = job_open(arguments, 0, &job, error) && job_create_single_plan(&job, false, error) &&
              (!arguments->values[OPTION_SINGLE_CASE] || select_single_case(&job, error)) &&
              print_plan(&job, error);
    job_close(&job);
    return ok ? STATUS_OK : STATUS_USAGE;
}
