/* Modules: backends of convbench's own that are shared libraries, loaded as plug-ins are. */
#ifndef BENCH_BACKENDS_MODULE_H
#define BENCH_BACKENDS_MODULE_H

#include <limits.h>
#include <sched.h>

#include "convbench.h"

/* Looks for the file NAME + SUFFIX of this executable's build directory or installation. */
bool module_find_file(const char *name, const char *suffix, char path[static PATH_MAX]);

/* Runs the Python archive NAME.pyz, which compiles the adapter of backend `name` against the
 * library in `directory`. Returns the module's path, which the caller frees, or nullptr. */
char *module_build(const char *name, const char *directory, struct cb_error *error);

/* For a backend with threads of its own: sets affinities[i] to that of thread i of the target, and
 * leaves the pool parked. The executable exports it to modules. */
void convbench_get_thread_affinities(const struct cb_target *target, cpu_set_t *affinities);

#endif
