#include "bench/backends/xnnpack/instance.h"

#include <stdlib.h>

#include "bench/backends/xnnpack/converted_graph.h"
#include "bench/backends/xnnpack/lowering.h"

/* Returns the type in which `api` receives the constants of `graph`. */
static enum cb_dtype get_api_dtype(const struct xnnpack_api *api, const struct cb_graph *graph)
{
    if (graph->dtype == CB_F16 && api == &xnnpack_runtime_api &&
        (!XNNPACK_RESHAPES || XNNPACK_CODE_CACHE))
        return CB_F32;
    if (graph->dtype == CB_U8_PER_CHANNEL)
        return CB_S8_PER_CHANNEL;
    /* Only XNNPACK's unsigned weights may have a zero point. */
    for (size_t i = 0; graph->dtype == CB_S8 && i < graph->op_count; i++)
        if (graph->ops[i]->quantisation.weight_zero != 0)
            return CB_U8;
    return graph->dtype;
}

struct xnnpack_instance *xnnpack_instance_create(const struct xnnpack_api *api,
                                                 const struct cb_graph *graph,
                                                 const struct cb_buffers *buffers,
                                                 struct xnnpack_options options,
                                                 struct cb_error *error)
{
    struct xnnpack_instance *instance = calloc(1, sizeof *instance);
    if (!instance) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    instance->api = api;
    if (!xnnpack_lower_graph(graph, &instance->lowered, error)) {
        xnnpack_instance_destroy(instance);
        return nullptr;
    }
    graph = &instance->lowered.graph;
    enum cb_dtype dtype = get_api_dtype(api, graph);
    options.compute_dtype = graph->dtype == CB_F16 ? CB_F16 : dtype;
    if (dtype == graph->dtype) {
        instance->state = api->create(graph, buffers, options, error);
    } else {
        /* For f16, only the oldest runtime needs f32 activations too. */
        instance->converts_activations = graph->dtype != CB_F16 || !XNNPACK_RESHAPES;
        instance->converted = converted_graph_create(
            graph, instance->converts_activations ? buffers : nullptr, dtype, XNN_EXTRA_BYTES);
        if (instance->converted)
            instance->state = api->create(
                &instance->converted->graph,
                instance->converts_activations ? &instance->converted->buffers : buffers, options,
                error);
        else
            cb_fail(error, "out of memory");
    }
    if (instance->state)
        return instance;
    xnnpack_instance_destroy(instance);
    return nullptr;
}

bool xnnpack_instance_run(void *state)
{
    const struct xnnpack_instance *instance = state;
    if (!instance->converts_activations)
        return instance->api->run(instance->state);
    converted_graph_load_inputs(instance->converted);
    bool ok = instance->api->run(instance->state);
    converted_graph_store_outputs(instance->converted);
    return ok;
}

void xnnpack_instance_destroy(void *state)
{
    struct xnnpack_instance *instance = state;
    if (!instance)
        return;
    if (instance->state)
        instance->api->destroy(instance->state);
    converted_graph_destroy(instance->converted);
    graph_builder_free(&instance->lowered);
    free(instance);
}
