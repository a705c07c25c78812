/* The checks of a graph of several operators. Its outputs are compared with the error model, and a
 * failure stands only after up to seven more predictions. Pooling averages away a local fault, so
 * the graph is also cut at up to four points, where every live tensor is checked. A quantised graph
 * gets its intermediate tensors as further outputs, up to 15 at a time: see step_check.h. */
#ifndef BENCH_VERIFY_NETWORK_CHECK_H
#define BENCH_VERIFY_NETWORK_CHECK_H

#include "bench/verify/probe.h"

/* Compares every output with the error model for `inputs`, which are those of `data_set`. The
 * accuracy is the worst of any output. */
enum outcome check_network_outputs(const struct backend_instance *instance,
                                   struct oracle_cache *cache, enum data_set data_set,
                                   const void *const *inputs, struct accuracy *accuracy,
                                   struct cb_error *error);

/* Sets `*bound` to the RMS error that the output of operator `op_index`, a graph output, may have
 * on the primary inputs; in steps for a quantised type. An `rms_error` above it refines it. False
 * if memory runs out. */
bool get_max_rms_error(const struct backend_instance *instance, struct oracle_cache *cache,
                       size_t op_index, double rms_error, double *bound, struct cb_error *error);

/* Probes each prefix of the graph that the backend accepts, with a guard page before the input.
 * OUTCOME_SKIPPED if there is none. */
enum outcome check_network_prefixes(const struct probe_context *context, struct cb_error *error);

#endif
