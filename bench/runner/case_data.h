/* The network and the data that the `open` request of a case carries. */
#ifndef BENCH_RUNNER_CASE_DATA_H
#define BENCH_RUNNER_CASE_DATA_H

#include "bench/protocol/protocol.h"
#include "bench/results/result_set.h"

/* Network files and calibrated ranges, each created when a case first needs it. */
struct case_data_cache;

/* `plan` is borrowed. */
struct case_data_cache *case_data_cache_create(const struct plan *plan);
void case_data_cache_free(struct case_data_cache *cache);

/* Sets the request's network, layer, data and ranges for case `index`; they stay the cache's.
 * OUTCOME_SKIPPED if the executable of `results` is too old for the case. */
enum outcome set_case_data(struct case_data_cache *cache, const struct result_set *results,
                           size_t index, struct case_request *request, struct cb_error *error);

#endif
