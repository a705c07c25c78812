#include "bench/cli/paired_plan.h"

#include "bench/cli/backend_options.h"
#include "bench/cli/client_options.h"
#include "bench/results/description.h"

/* A side without a type of its own has that of --dtype. */
static bool select_paired_dtypes(struct job *job, struct cb_error *error)
{
    const struct arguments *arguments = job->arguments;
    struct selection *selection = &job->selection;
    if (!arguments->values[OPTION_BASE_DTYPE] && !arguments->values[OPTION_NEW_DTYPE])
        return true;
    if (selection->dtype_count > 1)
        return cb_fail(error, "with --base-dtype or --new-dtype, --dtype takes one type");
    int base = (int)selection->dtypes[0], new = base;
    if (!parse_choice_option(arguments, OPTION_BASE_DTYPE, &base, error) ||
        !parse_choice_option(arguments, OPTION_NEW_DTYPE, &new, error))
        return false;
    selection->dtypes[0] = (enum cb_dtype)new;
    job->runners[SIDE_BASE].results.has_dtype_override = true;
    job->runners[SIDE_BASE].results.dtype_override = (enum cb_dtype)base;
    return true;
}

static void note_version_1_side(struct job *job, const struct worker_client *client)
{
    if (description_get_network_version(client->description) > 1)
        return;
    if (network_has_weights(&job->network) && !job->selection.has_version_1_side)
        json_array_append_new(
            job->metadata.notes,
            json_string(
                "One side is too old to read weights files, so both run on seeded weights."));
    job->selection.has_version_1_side = true;
}

bool create_paired_plan(struct job *job, struct backend_spec *base_backend, struct cb_error *error)
{
    const struct arguments *arguments = job->arguments;
    if (get_operand(arguments, 0) && !get_operand(arguments, 1))
        return cb_fail(error, "%s takes two executables, BASE and NEW, or none",
                       arguments->command);
    const json_t *descriptions[SIDE_COUNT];
    job->runner_count = SIDE_COUNT;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (!open_side_client(arguments, side, &job->runners[side].client, error))
            return false;
        descriptions[side] = job->runners[side].client.description;
        note_version_1_side(job, &job->runners[side].client);
    }
    if (!select_paired_dtypes(job, error) ||
        !select_paired_backends(arguments, descriptions, base_backend, &job->selection, error))
        return false;
    job->runners[SIDE_BASE].results.backend_override = base_backend->name ? base_backend : nullptr;
    job->runners[SIDE_NEW].kernel_source = &job->runners[SIDE_BASE];
    return job_create_plan(job, error);
}
