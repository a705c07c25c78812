/* Reads an executable's description of itself: the reply to the worker request `describe`. */
#ifndef BENCH_RESULTS_DESCRIPTION_H
#define BENCH_RESULTS_DESCRIPTION_H

#include <jansson.h>

#include "convbench.h"

bool description_is_emulated(const json_t *description);
/* Its cb_feature bits. */
uint32_t description_get_features(const json_t *description);
/* The newest format version of a network file that it reads. */
int description_get_network_version(const json_t *description);

/* Returns the object that has an entry for each backend, by name. */
json_t *description_get_backends(const json_t *description);
/* Returns the canonical spelling of `name`, ignoring letter case, or nullptr. */
const char *description_find_backend(const json_t *description, const char *name);

/* `flag` is "plugin", "default" or "optional". */
bool description_has_flag(const json_t *description, const char *backend, const char *flag);
enum cb_role description_get_role(const json_t *description, const char *backend);
/* Returns the first default backend that is a peer, or nullptr. */
const char *description_get_default_peer(const json_t *description);

json_t *description_get_kernels(const json_t *description, const char *backend);
bool description_has_kernel(const json_t *description, const char *backend, const char *kernel);

#endif
