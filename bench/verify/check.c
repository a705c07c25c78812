#include "bench/verify/check.h"

#include "bench/verify/alternate_input.h"
#include "bench/verify/layer_check.h"
#include "bench/verify/network_check.h"
#include "bench/verify/operator_table.h"
#include "bench/verify/step_check.h"
#include "bench/verify/winograd.h"

static enum outcome check_data_set(const struct backend_instance *instance,
                                   struct oracle_cache *cache, enum data_set data_set,
                                   const void *const *inputs, struct accuracy *accuracy,
                                   struct cb_error *error)
{
    if (instance->workload->graph.op_count > 1)
        return check_network_outputs(instance, cache, data_set, inputs, accuracy, error);
    return check_layer_output(instance, cache, data_set, inputs, accuracy, error);
}

enum outcome check_output(const struct backend_instance *instance, struct oracle_cache *cache,
                          struct accuracy *accuracy, struct cb_error *error)
{
    if (!check_operator_rules(&cache->workload->graph, error))
        return OUTCOME_SKIPPED;
    const void *const *inputs = oracle_cache_get_inputs(cache, instance->input_set, error);
    if (!inputs)
        return OUTCOME_NO_MEMORY;
    /* Inputs that share a buffer, as those of add(x, x) in a network do, hold the last one loaded.
     */
    const void *loaded[CB_MAX_INPUTS] = {};
    for (size_t i = 0; i < CB_MAX_INPUTS; i++)
        for (size_t j = i; j < CB_MAX_INPUTS; j++)
            if (instance->buffers.inputs[j] == instance->buffers.inputs[i])
                loaded[i] = inputs[j];
    return check_data_set(instance, cache, (enum data_set)instance->input_set, loaded, accuracy,
                          error);
}

/* `instance` has the pruned workload. */
static enum outcome run_one_sign(struct backend_instance *instance, struct oracle_cache *cache,
                                 enum data_set data_set, struct cb_error *error)
{
    static const struct {
        int sign;
        const char *name;
    } kinds[] = {[DATA_POSITIVE] = {1, "positive"},
                 [DATA_NEGATIVE] = {-1, "negative"},
                 [DATA_ZERO] = {0, "zero"}};
    const struct workload *workload = instance->workload;
    for (size_t i = 0; i < COUNT_OF(workload->inputs); i++)
        if (workload->input_bytes[i])
            fill_one_sign_input(workload, (int)i, kinds[data_set].sign, workload->inputs[i]);
    enum outcome outcome = run_probe_once(instance, error);
    if (outcome == OUTCOME_OK)
        outcome = check_data_set(instance, cache, data_set, instance->buffers.inputs,
                                 &(struct accuracy){}, error);
    return describe_failure(outcome, error, "on an all-%s input%s", kinds[data_set].name,
                            op_get_depth(workload->graph.ops[0]) ? " and weights with zeros" : "");
}

static enum outcome run_every_sign(struct backend_instance *instance,
                                   const struct probe_context *context, struct cb_error *error)
{
    enum outcome outcome = OUTCOME_OK;
    for (int data_set = DATA_POSITIVE; outcome == OUTCOME_OK && data_set <= DATA_ZERO; data_set++)
        outcome = run_one_sign(instance, context->cache, (enum data_set)data_set, error);
    return outcome;
}

static enum outcome run_for_guards(struct backend_instance *instance, const struct probe_context *,
                                   struct cb_error *error)
{
    return run_probe_once(instance, error);
}

static enum outcome probe_layer(const struct probe_context *context, bool with_one_sign,
                                struct cb_error *error)
{
    struct oracle_cache *cache = context->cache;
    const struct cb_op *op = cache->workload->graph.ops[0];
    const struct operator_rules *rules = get_operator_rules(op);
    enum outcome outcome =
        rules->check_exact && !dtype_is_quantised(op->output_dtype)
            ? rules->check_exact(context, error)
            : run_probe(context, cache->workload, GUARD_AFTER, run_for_guards, error);
    if (outcome != OUTCOME_OK || !with_one_sign)
        return outcome;
    oracle_cache_trim(cache);
    return run_probe(context, oracle_cache_get_pruned_workload(cache, error), GUARD_BEFORE,
                     run_every_sign, error);
}

/* The exact check of layer `index` of the network, as a graph of its own. */
static enum outcome probe_layer_alone(struct probe_context context, size_t index,
                                      struct cb_error *error)
{
    const struct workload *whole = context.cache->workload;
    struct network slice = {};
    struct workload workload = {};
    struct oracle_cache cache = {.workload = &workload};
    context.cache = &cache;
    enum outcome outcome = OUTCOME_NO_MEMORY;
    if (network_slice(whole->network, index, &slice, error)) {
        workload = (struct workload){.network = &slice, .data = whole->data};
        const struct operator_rules *rules = get_operator_rules(whole->graph.ops[index]);
        outcome = rules->check_exact(&context, error);
        /* In a network, a layer that the requested kernel does not fit runs on the default one. */
        if (outcome == OUTCOME_SKIPPED && context.target->kernel) {
            struct cb_target target = *context.target;
            target.kernel = nullptr;
            context.target = &target;
            outcome = rules->check_exact(&context, error);
        }
    }
    oracle_cache_clear(&cache);
    network_free(&slice);
    return outcome;
}

/* With FP16 sums, the noise of Winograd's transforms would hide a lost tap in a network. */
static enum outcome probe_winograd_layers(const struct probe_context *context,
                                          const struct cb_choice *choice, struct cb_error *error)
{
    const struct workload *workload = context->cache->workload;
    for (size_t i = 0; i < workload->graph.op_count; i++) {
        if (!winograd_applies(workload->graph.ops[i], choice))
            continue;
        const char *name = workload->network->layers[i].name;
        enum outcome outcome = probe_layer_alone(*context, i, error);
        if (outcome == OUTCOME_SKIPPED)
            return describe_failure(OUTCOME_FAILED, error,
                                    "Winograd with FP16 sums can only be verified layer by layer, "
                                    "and supports declined %s alone",
                                    name);
        if (outcome != OUTCOME_OK)
            return describe_failure(outcome, error, "in %s alone", name);
    }
    return OUTCOME_OK;
}

static enum outcome run_negative_network(struct backend_instance *instance,
                                         const struct probe_context *context,
                                         struct cb_error *error)
{
    enum outcome outcome = run_one_sign(instance, context->cache, DATA_NEGATIVE, error);
    if (outcome == OUTCOME_OK && instance->choice.accumulator == CB_ACCUMULATE_F16)
        outcome = probe_winograd_layers(context, &instance->choice, error);
    return outcome;
}

static enum outcome probe_network(const struct probe_context *context, bool with_one_sign,
                                  struct cb_error *error)
{
    enum outcome outcome = check_network_prefixes(context, error);
    if (outcome == OUTCOME_SKIPPED)
        outcome = run_probe(context, context->cache->workload, GUARD_BEFORE, run_for_guards, error);
    if (outcome != OUTCOME_OK || !with_one_sign)
        return outcome;
    if (dtype_is_quantised(context->cache->workload->graph.dtype))
        outcome = check_quantised_operators(context, error);
    if (outcome != OUTCOME_OK && outcome != OUTCOME_SKIPPED)
        return outcome;
    return run_probe(context, oracle_cache_get_pruned_workload(context->cache, error), GUARD_AFTER,
                     run_negative_network, error);
}

enum outcome check_exact(const struct probe_context *context, bool with_one_sign,
                         struct cb_error *error)
{
    const struct cb_graph *graph = &context->cache->workload->graph;
    if (!check_operator_rules(graph, error))
        return OUTCOME_SKIPPED;
    oracle_cache_trim(context->cache);
    return graph->op_count > 1 ? probe_network(context, with_one_sign, error)
                               : probe_layer(context, with_one_sign, error);
}
