#include "bench/verify/step_check.h"

#include "bench/verify/intermediates.h"
#include "bench/verify/layer_check.h"
#include "models/graph/views.h"

static enum outcome check_operator(const struct op_window *window, size_t index,
                                   struct cb_error *error)
{
    const struct backend_instance *instance = window->instance;
    const struct cb_op *op = instance->workload->graph.ops[index];
    const void *inputs[CB_MAX_INPUTS] = {};
    for (int i = 0; i < op_count_inputs(op); i++) {
        int32_t source = op->inputs[i];
        inputs[i] = source < 0
                        ? instance->buffers.inputs[CB_GRAPH_INPUT(source)]
                        : instance->buffers.outputs[op_window_find_output(window, (size_t)source)];
    }
    struct op_view view;
    op_view_init(&view, &instance->workload->graph, index);
    struct oracle_result result;
    if (!oracle_compute(&(struct workload){.graph = view.graph}, 0, inputs, nullptr, false, &result,
                        error))
        return OUTCOME_NO_MEMORY;
    enum outcome outcome =
        check_quantised_output(instance, op_window_find_output(window, index), &result, error);
    oracle_result_free(&result);
    return outcome;
}

static enum outcome check_window(const struct op_window *window, void *, struct cb_error *error)
{
    enum outcome outcome = OUTCOME_OK;
    for (size_t index = window->begin; outcome == OUTCOME_OK && index < window->end; index++)
        outcome = check_operator(window, index, error);
    return outcome;
}

enum outcome check_quantised_operators(const struct probe_context *context, struct cb_error *error)
{
    return describe_failure(
        visit_op_windows(context, context->cache->workload, true, check_window, nullptr, error),
        error, "on the backend's own intermediate tensors");
}
