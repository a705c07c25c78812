/* The checks of a graph of one operator. */
#ifndef BENCH_VERIFY_LAYER_CHECK_H
#define BENCH_VERIFY_LAYER_CHECK_H

#include "bench/verify/probe.h"
#include "bench/verify/rounding.h"

/* Compares the output with the oracle's result for `inputs`, which are those of `data_set`, within
 * the error bound. For DATA_PRIMARY, also with the workload's expected tensor if it has one. */
enum outcome check_layer_output(const struct backend_instance *instance, struct oracle_cache *cache,
                                enum data_set data_set, const void *const *inputs,
                                struct accuracy *accuracy, struct cb_error *error);

/* Compares a quantised output with `result`: within one step, or exactly where a reference must be.
 */
enum outcome check_quantised_output(const struct backend_instance *instance, size_t output_index,
                                    const struct oracle_result *result, struct cb_error *error);

/* Compares a float output with `stream` within a fixed tolerance, which may be zero. */
enum outcome check_with_tolerance(const struct backend_instance *instance,
                                  struct oracle_stream *stream, struct precision tolerance,
                                  struct cb_error *error);
/* run_probe_once, then check_with_tolerance against a result that is not cached. */
enum outcome run_with_tolerance(struct backend_instance *instance, struct precision tolerance,
                                struct cb_error *error);

#endif
