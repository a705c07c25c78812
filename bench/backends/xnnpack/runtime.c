/* XNNPACK's graph runtime, the API that LiteRT and ExecuTorch use. */
#include <stdlib.h>

#include "bench/backends/xnnpack/kernel_name.h"
#include "bench/backends/xnnpack/runtime_nodes.h"
#include "models/graph/views.h"
#include "tensor.h"

struct runtime {
    xnn_runtime_t handle;
    float
        derived_floats[]; /* bias scales and widened weights: the runtime keeps pointers to them */
};

static uint32_t define_external_tensor(struct builder *builder, struct cb_tensor tensor,
                                       const void *data, uint32_t flags)
{
    uint32_t id = define_tensor(builder, tensor, flags);
    builder->externals[builder->external_count++] = (struct xnn_external_value){id, (void *)data};
    return id;
}

static bool supports(const struct cb_graph *graph, struct cb_error *reason)
{
    /* Debian 12's build aborts on an assertion while it rewrites such graphs for FP16. */
    bool is_rewritten = !XNNPACK_RESHAPES && graph->dtype == CB_F16;
    if (is_rewritten && cb_get_output_count(graph) > 1)
        return cb_fail(reason, "the graph runtime of this old XNNPACK has only one f16 output");
    for (size_t i = 0; i < graph->op_count; i++) {
        enum cb_op_type type = graph->ops[i]->type;
        if (!find_define_function(graph->ops[i]))
            return op_type_decline(type, reason);
        if (is_rewritten && type == CB_HARDSWISH)
            return cb_fail(reason, "the graph runtime of this old XNNPACK has no f16 hard-swish");
    }
    return true;
}

static void define_external_tensors(struct builder *builder, const struct cb_buffers *buffers)
{
    const struct cb_graph *graph = builder->graph;
    struct cb_tensor inputs[CB_MAX_INPUTS];
    size_t input_count = graph_get_input_tensors(graph, inputs);
    CALL(builder,
         xnn_create_subgraph(input_count + cb_get_output_count(graph), 0, &builder->subgraph));
    for (size_t i = 0; i < input_count; i++)
        if (count_elements(inputs[i].shape) > 0)
            builder->input_ids[i] = define_external_tensor(builder, inputs[i], buffers->inputs[i],
                                                           XNN_VALUE_FLAG_EXTERNAL_INPUT);
    for (size_t i = 0; i < graph->op_count; i++)
        builder->output_ids[i] = XNN_INVALID_VALUE_ID;
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        size_t op_index = cb_get_output_op_index(graph, i);
        builder->output_ids[op_index] =
            define_external_tensor(builder, cb_get_output_tensor(graph->ops[op_index]),
                                   buffers->outputs[i], XNN_VALUE_FLAG_EXTERNAL_OUTPUT);
    }
}

static void define_nodes(struct builder *builder)
{
    for (size_t i = 0; i < builder->graph->op_count; i++) {
        const struct cb_op *op = builder->graph->ops[i];
        if (builder->output_ids[i] == XNN_INVALID_VALUE_ID)
            builder->output_ids[i] = define_tensor(builder, cb_get_output_tensor(op), 0);
        struct node node = {op, .output = builder->output_ids[i]};
        for (int input = 0; input < op_count_inputs(op); input++) {
            int32_t source = op->inputs[input];
            node.inputs[input] = source >= 0 ? builder->output_ids[source]
                                             : builder->input_ids[CB_GRAPH_INPUT(source)];
        }
        find_define_function(op)(builder, &node);
    }
}

static void create_runtime(struct builder *builder, struct xnnpack_options options,
                           xnn_runtime_t *handle)
{
#if XNNPACK_RESHAPES
    uint32_t flags = options.profile ? XNN_FLAG_BASIC_PROFILING : 0;
#else
    /* The flag that only hints at FP16 may silently leave the graph in FP32. */
    uint32_t flags =
        options.compute_dtype != builder->graph->dtype ? XNN_FLAG_FORCE_FP16_INFERENCE : 0;
#endif
    CALL(builder, xnn_create_runtime_v2(builder->subgraph, options.pool, flags, handle));
    kernel_watch_created();
#if XNNPACK_RESHAPES
    CALL(builder, xnn_reshape_runtime(*handle));
    CALL(builder, xnn_setup_runtime_v2(*handle, builder->external_count, builder->externals));
#else
    CALL(builder, xnn_setup_runtime(*handle, builder->external_count, builder->externals));
#endif
}

static void destroy(void *state)
{
    struct runtime *runtime = state;
    if (runtime && runtime->handle)
        xnn_delete_runtime(runtime->handle);
    free(runtime);
}

static void *create(const struct cb_graph *graph, const struct cb_buffers *buffers,
                    struct xnnpack_options options, struct cb_error *error)
{
    size_t float_count = 0;
    for (size_t i = 0; i < graph->op_count; i++)
        float_count += count_derived_floats(graph->ops[i]);
    struct runtime *runtime = calloc(1, sizeof *runtime + float_count * sizeof(float));
    struct builder builder = {
        .graph = graph,
        .status = xnn_status_out_of_memory,
        .output_ids = calloc(graph->op_count, sizeof *builder.output_ids),
    };
    if (runtime && builder.output_ids) {
        builder.status = xnn_status_success;
        builder.derived_floats = runtime->derived_floats;
        define_external_tensors(&builder, buffers);
        define_nodes(&builder);
        create_runtime(&builder, options, &runtime->handle);
    }
    if (builder.subgraph)
        xnn_delete_subgraph(builder.subgraph);
    free(builder.output_ids);
    if (xnnpack_check_status(builder.status, "build its graph runtime", error))
        return runtime;
    destroy(runtime);
    return nullptr;
}

static bool run(void *state)
{
    const struct runtime *runtime = state;
    return xnn_invoke_runtime(runtime->handle) == xnn_status_success;
}

size_t xnnpack_runtime_get_operator_names([[maybe_unused]] void *state,
                                          [[maybe_unused]] char *names,
                                          [[maybe_unused]] size_t capacity)
{
#if XNNPACK_RESHAPES
    /* XNNPACK returns the size only from a call that has too little room. */
    const struct runtime *runtime = state;
    size_t bytes = 0;
    xnn_get_runtime_profiling_info(runtime->handle, xnn_profile_info_operator_name, 0, names,
                                   &bytes);
    if (xnn_get_runtime_profiling_info(runtime->handle, xnn_profile_info_operator_name, capacity,
                                       names, &bytes) == xnn_status_success)
        return bytes;
#endif
    return 0;
}

const struct xnnpack_api xnnpack_runtime_api = {
    .variant = {"runtime", "XNNPACK's graph runtime"},
    .supports = supports,
    .create = create,
    .run = run,
    .destroy = destroy,
};
