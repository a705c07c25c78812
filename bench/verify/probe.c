#include "bench/verify/probe.h"

#include <string.h>

const char *find_chosen_kernel(const struct backend_instance *instance)
{
    const struct cb_backend *backend = instance->backend;
    if (instance->workload->graph.op_count == 1 || !backend->kernel)
        return nullptr;
    const struct cb_kernel *variant;
    for (size_t i = 0; (variant = backend->kernel(i)); i++)
        if (strcmp(variant->name, instance->choice.kernel) == 0)
            return variant->name;
    return nullptr;
}

enum outcome run_probe(const struct probe_context *context, const struct workload *workload,
                       enum guard_mode mode, probe_function *function, struct cb_error *error)
{
    if (!workload)
        return OUTCOME_NO_MEMORY;
    struct backend_instance instance;
    struct cb_target chosen = *context->target;
    chosen.kernel = context->chosen_kernel;
    enum outcome outcome = OUTCOME_SKIPPED;
    if (chosen.kernel && !context->target->kernel)
        outcome = backend_instance_open_guarded(context->backend, workload, &chosen, mode,
                                                &instance, error);
    if (outcome == OUTCOME_SKIPPED)
        outcome = backend_instance_open_guarded(context->backend, workload, context->target, mode,
                                                &instance, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    outcome = function(&instance, context, error);
    backend_instance_park(&instance);
    if (outcome == OUTCOME_OK)
        return backend_instance_release(&instance, error) ? OUTCOME_OK : OUTCOME_FAILED;
    backend_instance_close(&instance);
    return outcome;
}

enum outcome run_probe_once(struct backend_instance *instance, struct cb_error *error)
{
    backend_instance_load_inputs(instance, INPUT_PRIMARY);
    backend_instance_poison_output(instance);
    enum outcome outcome = backend_instance_run(instance, error);
    if (outcome == OUTCOME_OK && !backend_instance_check_guards(instance, error))
        return OUTCOME_WRONG;
    return outcome;
}

static bool is_output_untouched(const struct backend_instance *instance, size_t output)
{
    const struct cb_graph *graph = &instance->workload->graph;
    const uint8_t *bytes = instance->buffers.outputs[output];
    size_t count =
        tensor_get_bytes(cb_get_output_tensor(graph->ops[cb_get_output_op_index(graph, output)]));
    return bytes[0] == get_poison_byte(graph->dtype) && memcmp(bytes, bytes + 1, count - 1) == 0;
}

enum outcome run_with_added_outputs(struct backend_instance *instance,
                                    const struct probe_context *context, struct cb_error *error)
{
    enum outcome outcome = run_probe_once(instance, error);
    const struct cb_graph *graph = &instance->workload->graph;
    bool are_ignored = outcome == OUTCOME_OK && graph->extra_output_count > 0 &&
                       context->cache->workload->graph.extra_output_count == 0;
    for (size_t i = 1; are_ignored && i < cb_get_output_count(graph); i++)
        are_ignored = is_output_untouched(instance, i);
    return are_ignored ? OUTCOME_SKIPPED : outcome;
}

enum outcome describe_failure(enum outcome outcome, struct cb_error *error, const char *format, ...)
{
    if (outcome == OUTCOME_OK)
        return outcome;
    struct cb_error cause = *error, circumstances;
    va_list args;
    va_start(args, format);
    vsnprintf(circumstances.text, sizeof circumstances.text, format, args);
    va_end(args);
    cb_fail(error, "%s: %s", circumstances.text, cause.text);
    return outcome;
}
