/* The reply to `describe`:
 *
 *     build         version, commit, compiler, flags, type and code_id
 *     libraries     version or build ID, by backend or library
 *     architecture  with `features`, its cb_feature bits, and `emulated`
 *     network_version  optional: the newest network file that it reads, with all of its features
 *     backends      by name: `plugin`, and `kernels` with name, summary and features;
 *                   optional: `role`, `default`, `optional`, `load_error`, and the `module` that
 *                   replaces it
 */
#ifndef BENCH_WORKER_DESCRIPTION_H
#define BENCH_WORKER_DESCRIPTION_H

#include <jansson.h>

/* Loads every backend. `modules` is that of struct worker_config. Returns a new object. */
json_t *create_description(const json_t *modules);

#endif
