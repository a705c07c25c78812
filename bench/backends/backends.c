#include "bench/backends/backends.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/module.h"
#include "bench/backends/module_config.h"
#include "bench/backends/plugin.h"
#include "tensor.h"

struct table_row {
    struct backend_entry entry;
    const struct cb_backend *backend; /* nullptr until it is loaded */
    bool is_enabled;                  /* an optional peer whose module may be loaded */
    const char *build_hint;           /* how to get an optional peer that is missing */
    struct plugin plugin;             /* stays loaded until the process ends */
    struct table_row *next_plugin;
};

/* meson.build lists the optional peers, and defines OPTIONAL_PEERS as one of these for each. */
#define OPTIONAL_PEER(name, enabled, hint)                                                         \
    {{name, CB_ROLE_PEER, .is_optional = true}, .is_enabled = (enabled), .build_hint = (hint)},

static struct table_row table[] = {
    {{"reference", CB_ROLE_REFERENCE}, &reference_backend},
    {{"xnnpack", CB_ROLE_PEER, .is_default = true}, &xnnpack_backend},
    {{"native", CB_ROLE_OWN, .is_default = true}, &native_backend},
    OPTIONAL_PEERS};

static const char *const fallback_names[] = {"native", "xnnpack", "reference"};

static struct table_row *first_plugin;

/* Returns nullptr if the backend is available. */
static const char *get_row_hint(const struct table_row *row)
{
    char path[PATH_MAX];
    if (row->backend || (row->is_enabled && module_find_file(row->entry.name, ".so", path)))
        return nullptr;
    return row->build_hint;
}

/* Returns row `index` of the backends that are available, or nullptr past the last. */
static struct table_row *get_row(size_t index)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (!get_row_hint(&table[i]) && index-- == 0)
            return &table[i];
    for (struct table_row *row = first_plugin; row; row = row->next_plugin)
        if (index-- == 0)
            return row;
    return nullptr;
}

static struct table_row *find_row(const char *name)
{
    struct table_row *row;
    for (size_t i = 0; (row = get_row(i)); i++)
        if (strcmp(row->entry.name, name) == 0)
            break;
    return row;
}

/* Returns the row of a backend that is not a plug-in, even if this build lacks it. */
static struct table_row *find_known_row(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(table[i].entry.name, name) == 0)
            return &table[i];
    return nullptr;
}

static bool load_module(struct table_row *row, const char *path, int dlopen_flags,
                        struct cb_error *error)
{
    struct plugin plugin;
    struct cb_error reason;
    if (!plugin_open(&plugin, path, dlopen_flags, &reason))
        return cb_fail(error, "cannot load backend '%s' from %s: %s", row->entry.name, path,
                       reason.text);
    if (strcmp(plugin.backend.name, row->entry.name) != 0) {
        cb_fail(error, "%s has the backend '%s', not '%s'", path, plugin.backend.name,
                row->entry.name);
        plugin_close(&plugin);
        return false;
    }
    row->plugin = plugin;
    row->backend = &row->plugin.backend;
    return true;
}

const struct backend_entry *backend_get_entry(size_t index)
{
    const struct table_row *row = get_row(index);
    return row ? &row->entry : nullptr;
}

const struct cb_backend *backend_load(const char *name, struct cb_error *error)
{
    struct table_row *row = find_row(name);
    if (!row) {
        const char *hint = backend_get_build_hint(name);
        cb_fail(error, "this build has no backend '%s'%s%s", name, hint ? "; " : "",
                hint ? hint : "");
        return nullptr;
    }
    char path[PATH_MAX];
    if (!row->backend) {
        module_find_file(name, ".so", path); /* find_row has found it */
        load_module(row, path, 0, error);
    }
    return row->backend;
}

const struct cb_backend *backend_load_plugin(const char *path, struct cb_error *error)
{
    struct plugin plugin;
    struct cb_error reason;
    if (!plugin_open(&plugin, path, 0, &reason)) {
        cb_fail(error, "plug-in %s: %s", path, reason.text);
        return nullptr;
    }

    struct table_row **end = &first_plugin;
    for (; *end; end = &(*end)->next_plugin) {
        if ((*end)->plugin.library == plugin.library) {
            plugin_close(&plugin);
            return (*end)->backend;
        }
    }
    if (find_row(plugin.backend.name)) {
        cb_fail(error, "plug-in %s: there already is a backend named '%s'", path,
                plugin.backend.name);
    } else if ((*end = malloc(sizeof **end))) {
        **end = (struct table_row){
            {plugin.backend.name, plugin.backend.role, .is_default = true, .is_plugin = true},
            .backend = &(*end)->plugin.backend,
            .plugin = plugin,
        };
        return (*end)->backend;
    } else {
        cb_fail(error, "plug-in %s: out of memory", path);
    }
    plugin_close(&plugin);
    return nullptr;
}

const struct cb_backend *backend_get_fallback(size_t index)
{
    return index < COUNT_OF(fallback_names) ? find_row(fallback_names[index])->backend : nullptr;
}

const char *backend_get_build_hint(const char *name)
{
    const struct table_row *row = find_known_row(name);
    return row ? get_row_hint(row) : nullptr;
}

char *backend_build_module(const char *name, const char *directory, struct cb_error *error)
{
    return module_build(name, directory, error);
}

bool backend_override(const char *name, const char *module_path, struct cb_error *error)
{
    struct table_row *row = find_known_row(name);
    if (!row)
        return cb_fail(error, "there is no backend '%s' for %s to replace", name, module_path);
#ifdef RTLD_DEEPBIND
    /* The module's own libraries must precede those of the same names in the executable. */
    return load_module(row, module_path, row->entry.is_optional ? 0 : RTLD_DEEPBIND, error);
#else
    return cb_fail(error, "replacing backend '%s' needs glibc's RTLD_DEEPBIND", name);
#endif
}
