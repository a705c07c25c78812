#include "bench/cli/single_case.h"

#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/results/description.h"
#include "tensor.h"

enum { MAX_LISTED_VALUES = 4 };

static int rank_backend(const json_t *description, const struct backend_spec *backend)
{
    if (backend->kernel && !backend->is_from_kernel_all)
        return 3;
    if (description_has_flag(description, backend->name, "plugin"))
        return 2;
    return description_get_role(description, backend->name) == CB_ROLE_OWN;
}

static void keep_preferred_backends(struct plan *plan, const json_t *description)
{
    int best_rank = 0;
    for (size_t i = 0; i < plan->count; i++)
        best_rank = MAX(best_rank, rank_backend(description, plan->cases[i].variant->backend));
    size_t kept_count = 0;
    for (size_t i = 0; i < plan->count; i++)
        if (rank_backend(description, plan->cases[i].variant->backend) == best_rank)
            plan->cases[kept_count++] = plan->cases[i];
    plan->count = kept_count;
}

/* Returns a new object with the value of each option that selects this case. */
static json_t *get_selecting_options(const struct plan *plan, const struct bench_case *item)
{
    const struct variant *variant = item->variant;
    return json_pack("{so ss ss* ss so ss}", "filter", json_text(get_case_layer_name(plan, item)),
                     "backend", variant->backend->name, "kernel", variant->backend->kernel, "dtype",
                     dtype_names[variant->dtype], "threads", json_sprintf("%zu", variant->threads),
                     "cpu", variant->cpu_target->cpu_selection->cluster->name);
}

/* Returns a new object that has, by option, an object whose keys are the option's values. */
static json_t *collect_option_values(const struct plan *plan)
{
    json_t *values_by_option = json_object(), *value;
    for (size_t i = 0; i < plan->count; i++) {
        json_t *options = get_selecting_options(plan, &plan->cases[i]);
        const char *option;
        json_object_foreach (options, option, value)
            json_object_set_new(json_object_ensure(values_by_option, option),
                                json_string_value(value), json_null());
        json_decref(options);
    }
    return values_by_option;
}

static bool reject_several_cases(const struct plan *plan, struct cb_error *error)
{
    json_t *values_by_option = collect_option_values(plan), *values, *unused;
    char *advice = nullptr;
    const char *option, *value;
    json_object_foreach (values_by_option, option, values) {
        if (json_object_size(values) < 2)
            continue;
        size_t listed_count = 0;
        bool is_filter = strcmp(option, "filter") == 0;
        text_append(&advice, "; and ", "--%s", option);
        json_object_foreach (values, value, unused)
            if (listed_count++ < MAX_LISTED_VALUES)
                text_append(&advice, listed_count == 1 ? " " : " or ",
                            is_filter ? "'^%.*s$'" : "%.*s", quoted_length(value), value);
        if (listed_count > MAX_LISTED_VALUES)
            text_append(&advice, " ", "or one of %zu more", listed_count - MAX_LISTED_VALUES);
        if (is_filter)
            text_append(&advice, " ", "(see `convbench list layers`%s)",
                        plan->network->whole ? "; --kind network is the whole network" : "");
    }
    cb_fail(error, "the selection has %zu cases, and this command takes one; narrow it with %s",
            plan->count, advice ? advice : "--filter or --kernel");
    free(advice);
    json_decref(values_by_option);
    return false;
}

bool select_single_case(struct job *job, struct cb_error *error)
{
    if (!job->arguments->values[OPTION_BACKEND])
        keep_preferred_backends(&job->plan, job->runners[job->runner_count - 1].client.description);
    return job->plan.count == 1 || reject_several_cases(&job->plan, error);
}

enum status get_single_case_status(const struct case_runner *runner, struct cb_error *error)
{
    const struct case_result *result = runner->results.cases;
    if (result->outcome == OUTCOME_OK)
        return STATUS_OK;
    char *name = format_result_name(&runner->results, 0);
    cb_fail(error, "%s: %s: %s", name, outcome_names[result->outcome], result->reason);
    free(name);
    return result->outcome == OUTCOME_SKIPPED || result->outcome == OUTCOME_NO_MEMORY
               ? STATUS_NO_RESULT
               : STATUS_FAULT;
}
