/* The internals of the oracle_cache of check.h: derived workloads, and results by data set. */
#ifndef BENCH_VERIFY_ORACLE_CACHE_H
#define BENCH_VERIFY_ORACLE_CACHE_H

#include "bench/verify/check.h"
#include "bench/verify/error_model.h"
#include "bench/verify/oracle_stream.h"

/* Beyond this total, a new result evicts the others. */
enum { MAX_CACHED_BYTES = 256 << 20 };
/* Larger generated inputs are not kept for the next check. */
enum { MAX_KEPT_INPUT_BYTES = 8 << 20 };
enum { RESULT_BYTES_PER_ELEMENT = sizeof(double) + sizeof(float) };

/* A combination of weights and inputs. */
enum data_set {
    DATA_PRIMARY, /* these two are the input sets, in their order */
    DATA_ALTERNATE,
    DATA_POSITIVE, /* these three are inputs of the pruned workload */
    DATA_NEGATIVE,
    DATA_ZERO,
    DATA_EXACT,
    DATA_SET_COUNT,
};

struct oracle_cache {
    const struct workload *workload;
    const void *inputs[INPUT_SET_COUNT][CB_MAX_INPUTS]; /* the alternate ones are owned */
    struct workload pruned, exact;                      /* zero until needed */
    struct oracle_result results[DATA_SET_COUNT];       /* of a graph of one operator */
    struct error_model models[DATA_SET_COUNT];          /* of a larger graph */
};

/* Frees the contents of a cache that the caller allocated. */
void oracle_cache_clear(struct oracle_cache *cache);

/* Frees the generated inputs and the derived workloads if they are large. */
void oracle_cache_trim(struct oracle_cache *cache);

/* Each of these computes what the cache lacks, and returns nullptr if memory runs out. */

const void *const *oracle_cache_get_inputs(struct oracle_cache *cache, enum input_set input_set,
                                           struct cb_error *error);
/* Seeded weights or those of the weights file, with single weights, runs of weights, whole filters
 * and biases set to zero. A probe overwrites its inputs. */
struct workload *oracle_cache_get_pruned_workload(struct oracle_cache *cache,
                                                  struct cb_error *error);

/* `workload` and `inputs` are those of `data_set`. `stream` is valid until the next call, and needs
 * oracle_stream_close. False if memory runs out. */
bool oracle_cache_open_stream(struct oracle_cache *cache, enum data_set data_set,
                              const struct workload *workload, const void *const *inputs,
                              struct oracle_stream *stream, struct cb_error *error);

#endif
