/* Decides whether a backend's output is correct. docs/verification.md describes the checks. */
#ifndef BENCH_VERIFY_CHECK_H
#define BENCH_VERIFY_CHECK_H

#include "bench/verify/backend_instance.h"

/* The float64 oracle's results for one workload. Each is computed when first needed, and then
 * serves every backend. */
struct oracle_cache;
/* `inputs` are the primary set: the workload's own, or the contents of borrowed buffers. Both
 * arguments are borrowed. nullptr if memory runs out. */
struct oracle_cache *oracle_cache_create(const struct workload *workload,
                                         const void *const *inputs);
void oracle_cache_free(struct oracle_cache *cache);

/* The distances are from the user's expected tensor if there is one, else from the oracle. */
struct accuracy {
    double max_abs;
    double relative_l2;
    double bound_share; /* the worst element's error over its bound: at most 1 */
};

/* Compares the instance's current outputs with the oracle's for its input_set, and for the primary
 * set with the user's expected tensor too. The message gives the first wrong element. */
enum outcome check_output(const struct backend_instance *instance, struct oracle_cache *cache,
                          struct accuracy *accuracy, struct cb_error *error);

/* Looks, in instances of its own, for faults that check_output cannot see: out-of-bounds reads,
 * errors on zero weights or on inputs of one sign, one lost term, an error in an early layer of a
 * network, and a `park` or `release` that breaks the calling convention. Without
 * `with_one_sign`, it omits the instance with zero weights and inputs of one sign. */
struct probe_context;
enum outcome check_exact(const struct probe_context *context, bool with_one_sign,
                         struct cb_error *error);

/* An upper estimate of the peak memory of verifying `network` as one graph, with its workload and
 * without the backend's own allocations. */
size_t estimate_verification_bytes(const struct network *network, enum cb_dtype dtype);

#endif
