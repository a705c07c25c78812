/* A probe is an untimed instance that runs on data chosen to expose one kind of fault. */
#ifndef BENCH_VERIFY_PROBE_H
#define BENCH_VERIFY_PROBE_H

#include "bench/verify/oracle_cache.h"

struct probe_context {
    const struct cb_backend *backend;
    const struct cb_target *target;
    struct oracle_cache *cache;
    /* Tried before the target's, if set: see find_chosen_kernel. */
    const char *chosen_kernel;
};

/* Returns the variant that the backend chose for a whole network, or nullptr. It may have timed
 * several for that: a probe must check the one that is sampled, and need not time them again. */
const char *find_chosen_kernel(const struct backend_instance *instance);

typedef enum outcome probe_function(struct backend_instance *instance,
                                    const struct probe_context *context, struct cb_error *error);

/* Opens an instance, passes it to `function`, then parks and releases it. A `workload` of nullptr
 * is a failed allocation, whose message `error` already has. */
enum outcome run_probe(const struct probe_context *context, const struct workload *workload,
                       enum guard_mode mode, probe_function *function, struct cb_error *error);

/* Runs once on the current contents of the workload's inputs, and checks the guards. */
enum outcome run_probe_once(struct backend_instance *instance, struct cb_error *error);

/* The same for a graph that verification has given further outputs. OUTCOME_SKIPPED if the backend
 * writes none of them and the case has one output: a plug-in need not know of such graphs. */
enum outcome run_with_added_outputs(struct backend_instance *instance,
                                    const struct probe_context *context, struct cb_error *error);

/* Puts the formatted text in front of the message, unless `outcome` is OUTCOME_OK. Returns
 * `outcome`. */
[[gnu::format(printf, 3, 4)]] enum outcome
describe_failure(enum outcome outcome, struct cb_error *error, const char *format, ...);

#endif
