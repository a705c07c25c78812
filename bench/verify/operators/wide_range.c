#include "bench/verify/operators/wide_range.h"

#include <math.h>

#include "bench/verify/layer_check.h"
#include "models/data/element.h"
#include "models/data/random.h"

enum { MIN_EXPONENT = -4, MAX_EXPONENT = 9 };

static enum outcome run_wide_range(struct backend_instance *instance, const struct probe_context *,
                                   struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    const struct cb_op *op = workload->graph.ops[0];
    uint64_t key = random_key(workload->data.seed, "wide range");
    for (size_t i = 0; i < count_elements(op->input); i++) {
        double draw = 2 * random_fraction(key, i) - 1;
        double magnitude = exp2(MIN_EXPONENT + fabs(draw) * (MAX_EXPONENT - MIN_EXPONENT));
        element_store(activation_element(op->input_dtypes[0]), workload->inputs[0], i,
                      copysign(magnitude, draw));
    }
    struct oracle_cache cache = {.workload = workload};
    enum outcome outcome = run_probe_once(instance, error);
    if (outcome == OUTCOME_OK)
        outcome = check_layer_output(instance, &cache, DATA_POSITIVE, instance->buffers.inputs,
                                     &(struct accuracy){}, error);
    oracle_cache_clear(&cache);
    return describe_failure(outcome, error, "on inputs up to +/-%d", 1 << MAX_EXPONENT);
}

enum outcome check_wide_range(const struct probe_context *context, struct cb_error *error)
{
    return run_probe(context, oracle_cache_get_pruned_workload(context->cache, error), GUARD_AFTER,
                     run_wide_range, error);
}
