/* The table of backends: those of this build, then the plug-ins in the order of loading. */
#ifndef BENCH_BACKENDS_BACKENDS_H
#define BENCH_BACKENDS_BACKENDS_H

#include "convbench.h"

extern const struct cb_backend reference_backend, xnnpack_backend, native_backend;

struct backend_entry {
    const char *name;
    enum cb_role role;
    bool is_default; /* selected without --backend */
    bool is_plugin;
    bool is_optional; /* a peer that is loaded on first use */
};

/* Returns entry `index`, or nullptr past the last. Loads nothing. */
const struct backend_entry *backend_get_entry(size_t index);

/* Returns the backend `name`, and loads it on first use. Returns nullptr with a message if this
 * build lacks it or it cannot be loaded. */
const struct cb_backend *backend_load(const char *name, struct cb_error *error);

/* Adds the backend in the shared library `path`. This runs the plug-in's code: workers only. */
const struct cb_backend *backend_load_plugin(const char *path, struct cb_error *error);

/* Returns backend `index` of those that run a layer which the timed backend declines, best first,
 * or nullptr past the last. */
const struct cb_backend *backend_get_fallback(size_t index);

/* Returns how to get a known backend that this build lacks, such as "build with -DNAME=system".
 * Returns nullptr for any other `name`. */
const char *backend_get_build_hint(const char *name);

/* For the parent: compiles the adapter of backend `name` against the build or installation of its
 * library in `directory`. Returns the path of a loadable module, which the caller frees. */
char *backend_build_module(const char *name, const char *directory, struct cb_error *error);

/* For a worker, before the first backend_load(name): replaces the built-in backend `name` with the
 * one in `module_path`. */
bool backend_override(const char *name, const char *module_path, struct cb_error *error);

#endif
