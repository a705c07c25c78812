#include "bench/cli/backend_options.h"

#include <stdlib.h>

#include "bench/backends/backends.h"
#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/results/description.h"

/* Replaces `*name` with its canonical spelling. */
static bool resolve_backend(const json_t *description, const char **name, struct cb_error *error)
{
    json_t *backends = description_get_backends(description), *entry;
    const char *known = description_find_backend(description, *name);
    if (known) {
        const char *load_error = get_text(json_object_get(backends, known), "load_error");
        *name = known;
        return !*load_error || cb_fail(error, "%s", load_error);
    }
    char *names = nullptr;
    json_object_foreach (backends, known, entry)
        text_append(&names, ", ", "%s", known);
    const char *hint = backend_get_build_hint(*name);
    cb_fail(error, "unknown backend '%.*s'; choose from %s%s%s", quoted_length(*name), *name, names,
            hint ? ", or " : "", hint ? hint : "");
    free(names);
    return false;
}

static bool reject_kernel(const char *name, struct cb_error *error)
{
    return cb_fail(
        error, "the chosen backends have no kernel '%.*s'; choose from `convbench list kernels`",
        quoted_length(name), name);
}

static void append_spec(struct selection *selection, struct backend_spec spec)
{
    selection->backends =
        reallocate(selection->backends, selection->backend_count + 1, sizeof spec);
    selection->backends[selection->backend_count++] = spec;
}

bool has_kernel_keyword(const struct arguments *arguments, const char *keyword)
{
    const char *kernel = get_option_value(arguments, OPTION_KERNEL);
    return kernel && strcasecmp(kernel, keyword) == 0;
}

/* --kernel fastest searches a peer's variants only if --backend names it. */
static bool selects_all_kernels(const struct arguments *arguments, const json_t *description,
                                const char *backend)
{
    return has_kernel_keyword(arguments, "all") ||
           (has_kernel_keyword(arguments, "fastest") &&
            (arguments->values[OPTION_BACKEND] ||
             description_get_role(description, backend) == CB_ROLE_OWN));
}

/* Returns whether --kernel applies to this backend. */
static bool append_backend(const struct arguments *arguments, const json_t *description,
                           const char *backend, struct selection *selection)
{
    const char *kernel = get_option_value(arguments, OPTION_KERNEL);
    for (size_t i = 0; i < selection->backend_count; i++)
        if (strcmp(selection->backends[i].name, backend) == 0)
            return false;
    bool selects_all = selects_all_kernels(arguments, description, backend);
    bool has_kernel = kernel && description_has_kernel(description, backend, kernel);
    append_spec(selection, (struct backend_spec){backend, has_kernel ? kernel : nullptr});
    size_t i;
    json_t *entry;
    json_array_foreach (selects_all ? description_get_kernels(description, backend) : nullptr, i,
                        entry)
        append_spec(selection, (struct backend_spec){backend, get_text(entry, "name"), true});
    return selects_all || has_kernel;
}

static bool is_default(const json_t *description, const char *backend, bool with_reference)
{
    return description_has_flag(description, backend, "plugin") ||
           description_has_flag(description, backend, "default") ||
           (with_reference && description_get_role(description, backend) == CB_ROLE_REFERENCE);
}

bool select_backends(const struct arguments *arguments, const json_t *description,
                     bool with_reference, struct selection *selection, struct cb_error *error)
{
    const char *kernel = get_option_value(arguments, OPTION_KERNEL), *backend;
    bool is_kernel_used = !kernel;
    for (size_t i = 0; (backend = get_option_item(arguments, OPTION_BACKEND, i)); i++) {
        if (!resolve_backend(description, &backend, error))
            return false;
        is_kernel_used |= append_backend(arguments, description, backend, selection);
    }
    json_t *entry;
    json_object_foreach (description_get_backends(description), backend, entry)
        if (!arguments->values[OPTION_BACKEND] && is_default(description, backend, with_reference))
            is_kernel_used |= append_backend(arguments, description, backend, selection);
    return is_kernel_used || reject_kernel(kernel, error);
}

void append_f32_baselines(const struct arguments *arguments, const json_t *description,
                          struct selection *selection)
{
    size_t backend_count = selection->backend_count;
    bool has_own_backend = false;
    for (size_t i = 0; i < backend_count; i++)
        has_own_backend |=
            description_get_role(description, selection->backends[i].name) == CB_ROLE_OWN;
    /* An expected output may hold for f16 alone. */
    if (!has_own_backend || arguments->values[OPTION_DTYPE] || selection->dtypes[0] != CB_F16 ||
        arguments->values[OPTION_EXPECTED])
        return;
    for (size_t i = 0; i < backend_count; i++) {
        struct backend_spec spec = selection->backends[i];
        spec.is_f32_baseline = true;
        if (!spec.is_from_kernel_all &&
            description_get_role(description, spec.name) == CB_ROLE_PEER)
            append_spec(selection, spec);
    }
}

/* Reads the options of one side. A field is nullptr if they do not determine it. */
static bool read_side_options(const struct arguments *arguments, const json_t *description,
                              int side, struct backend_spec *spec, struct cb_error *error)
{
    *spec = (struct backend_spec){get_option_value(arguments, OPTION_BASE_BACKEND + side),
                                  get_option_value(arguments, OPTION_BASE_KERNEL + side)};
    if (spec->name)
        return resolve_backend(description, &spec->name, error);
    /* A side's own plug-in is loaded last, so the last match is the right one. */
    const char *backend;
    json_t *entry;
    json_object_foreach (description_get_backends(description), backend, entry)
        if (arguments->values[OPTION_BASE_PLUGIN + side] ||
            (spec->kernel ? description_has_kernel(description, backend, spec->kernel)
                          : json_object_get(entry, "module") && !arguments->values[OPTION_BACKEND]))
            spec->name = backend;
    return spec->name || !spec->kernel || reject_kernel(spec->kernel, error);
}

/* Fills in `spec` from --backend and --kernel, or else from the other side's backend. */
static bool apply_shared_options(const struct arguments *arguments, const json_t *description,
                                 const char *other_backend, struct backend_spec *spec,
                                 struct cb_error *error)
{
    if (!spec->name)
        spec->name = get_option_value(arguments, OPTION_BACKEND);
    if (!spec->name)
        spec->name = other_backend;
    if (!resolve_backend(description, &spec->name, error))
        return false;
    const char *kernel = get_option_value(arguments, OPTION_KERNEL);
    if (!spec->kernel && kernel && description_has_kernel(description, spec->name, kernel))
        spec->kernel = kernel;
    return !spec->kernel || description_has_kernel(description, spec->name, spec->kernel) ||
           reject_kernel(spec->kernel, error);
}

bool select_paired_backends(const struct arguments *arguments,
                            const json_t *const descriptions[SIDE_COUNT], struct backend_spec *base,
                            struct selection *selection, struct cb_error *error)
{
    struct backend_spec new;
    if (!read_side_options(arguments, descriptions[SIDE_BASE], SIDE_BASE, base, error) ||
        !read_side_options(arguments, descriptions[SIDE_NEW], SIDE_NEW, &new, error))
        return false;
    if (!base->name && !new.name) {
        /* A default backend that the new side has lost is selected too, and so reported as skipped.
         */
        return select_backends(arguments, descriptions[SIDE_NEW], false, selection, error) &&
               (arguments->values[OPTION_BACKEND] || arguments->values[OPTION_KERNEL] ||
                select_backends(arguments, descriptions[SIDE_BASE], false, selection, error));
    }

    if (get_option_item(arguments, OPTION_BACKEND, 1))
        return cb_fail(error,
                       "with a backend, kernel or plug-in for one side, --backend takes one name");
    bool has_one_backend =
        !arguments->values[OPTION_BASE_BACKEND] != !arguments->values[OPTION_NEW_BACKEND];
    if (has_one_backend && !(base->name && new.name) && !arguments->values[OPTION_BACKEND])
        return cb_fail(error, "give both --base-backend and --new-backend");
    if (!apply_shared_options(arguments, descriptions[SIDE_BASE], new.name, base, error) ||
        !apply_shared_options(arguments, descriptions[SIDE_NEW], base->name, &new, error))
        return false;
    const char *kernel = get_option_value(arguments, OPTION_KERNEL);
    if (kernel && base->kernel != kernel && new.kernel != kernel)
        return cb_fail(error, "neither side can take --kernel %.*s", quoted_length(kernel), kernel);
    append_spec(selection, new);
    return true;
}
