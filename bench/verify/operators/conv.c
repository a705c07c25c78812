#include "bench/verify/operators/conv.h"

#include "bench/verify/exact_data.h"
#include "bench/verify/impulse_check.h"
#include "bench/verify/layer_check.h"
#include "bench/verify/operators/conv_oracle.h"
#include "bench/verify/winograd.h"

static struct rounding_model get_conv_rounding(const struct cb_op *op)
{
    return (struct rounding_model){.count = (double)op_get_depth(op) + 1};
}

static enum outcome run_exact_data(struct backend_instance *instance,
                                   const struct probe_context *context, struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    if (winograd_applies(workload->graph.ops[0], &instance->choice))
        return run_impulses(instance, error);
    double amplitude = fill_dense_exact_input(workload);
    enum outcome outcome = run_probe_once(instance, error);
    if (outcome == OUTCOME_OK) {
        struct oracle_stream stream;
        if (!oracle_cache_open_stream(context->cache, DATA_EXACT, workload,
                                      instance->buffers.inputs, &stream, error))
            return OUTCOME_NO_MEMORY;
        outcome = check_with_tolerance(instance, &stream, (struct precision){}, error);
        oracle_stream_close(&stream);
    }
    return describe_failure(outcome, error, "on data from {-%g, 0, %g}", amplitude, amplitude);
}

enum outcome check_conv_exact(const struct probe_context *context, struct cb_error *error)
{
    return run_probe(context, get_exact_workload(context->cache, error), GUARD_AFTER,
                     run_exact_data, error);
}

const struct operator_rules conv_rules = {compute_conv, get_conv_rounding, check_conv_exact};
