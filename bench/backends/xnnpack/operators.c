/* XNNPACK's operator API: one operator object for each node, run in order. */
#include <stdlib.h>

#include "bench/backends/arena.h"
#include "bench/backends/xnnpack/operator_nodes.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

struct plan {
    struct arena arena;
    pthreadpool_t pool;
    size_t step_count;
    struct step steps[];
};

enum xnn_status create_conv_handle(const struct node *node, xnn_operator_t *handle)
{
    const struct cb_op *op = node->op;
    const struct cb_quantisation *q = &op->quantisation;
#define GEOMETRY CONV_GEOMETRY(op), op->input.c, op->output.c
#define SIGNED_REST                                                                                \
    op->weights, op->bias, (int8_t)q->output_zero, q->output_scale,                                \
        (int8_t)reference_quantise_bound(op, node->dtype, op->min),                                \
        (int8_t)reference_quantise_bound(op, node->dtype, op->max), CONV_FLAGS, handle
    switch (node->dtype) {
    case CB_U8:
        return xnn_create_convolution2d_nhwc_qu8(
            GEOMETRY, q->input_zero, q->input_scale, q->weight_zero, q->weight_scales[0],
            op->weights, op->bias, q->output_zero, q->output_scale,
            reference_quantise_bound(op, node->dtype, op->min),
            reference_quantise_bound(op, node->dtype, op->max), CONV_FLAGS, handle);
    case CB_S8:
        return xnn_create_convolution2d_nhwc_qs8(GEOMETRY, (int8_t)q->input_zero, q->input_scale,
                                                 q->weight_scales[0], SIGNED_REST);
    case CB_S8_PER_CHANNEL:
        return xnn_create_convolution2d_nhwc_qs8_qc8w(
            GEOMETRY, (int8_t)q->input_zero, q->input_scale, q->weight_scales, SIGNED_REST);
    default:
        return BY_FLOAT(node, xnn_create_convolution2d_nhwc, GEOMETRY, op->weights, op->bias,
                        op->min, op->max, CONV_FLAGS, handle);
    }
}

static bool supports(const struct cb_graph *graph, struct cb_error *reason)
{
    for (size_t i = 0; i < graph->op_count; i++)
        if (!find_create_function(graph->ops[i]))
            return op_type_decline(graph->ops[i]->type, reason);
    return true;
}

static void destroy(void *state)
{
    struct plan *plan = state;
    for (size_t i = 0; i < plan->step_count; i++) {
        for (size_t j = 0; j < CB_MAX_INPUTS && plan->steps[i].handles[j]; j++)
            xnn_delete_operator(plan->steps[i].handles[j]);
        free(plan->steps[i].workspace);
    }
    arena_destroy(&plan->arena);
    free(plan);
}

static void *create(const struct cb_graph *graph, const struct cb_buffers *buffers,
                    struct xnnpack_options options, struct cb_error *error)
{
    struct plan *plan = calloc(1, sizeof *plan + graph->op_count * sizeof *plan->steps);
    if (!plan) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    plan->pool = options.pool;
    plan->step_count = graph->op_count;
    bool ok = arena_create(&plan->arena, graph, buffers, XNN_EXTRA_BYTES, error);
    for (size_t i = 0; ok && i < graph->op_count; i++) {
        struct node node = {graph->ops[i], graph->ops[i]->output_dtype,
                            .output = plan->arena.outputs[i], .pool = options.pool};
        for (int input = 0; input < op_count_inputs(node.op); input++)
            node.inputs[input] = arena_get_input(&plan->arena, node.op->inputs[input]);
        if (op_has_constant(node.op))
            node.inputs[1] = node.op->weights;
        ok = xnnpack_check_status(find_create_function(node.op)(&node, &plan->steps[i]),
                                  "create an operator", error);
    }
    if (ok)
        return plan;
    destroy(plan);
    return nullptr;
}

static bool run(void *state)
{
    const struct plan *plan = state;
    for (size_t i = 0; i < plan->step_count; i++)
        for (size_t j = 0; j < CB_MAX_INPUTS && plan->steps[i].handles[j]; j++)
            if (xnn_run_operator(plan->steps[i].handles[j], plan->pool) != xnn_status_success)
                return false;
    return true;
}

const struct xnnpack_api xnnpack_operator_api = {
    .variant = {"operators", "XNNPACK's operators, run one after the other"},
    .supports = supports,
    .create = create,
    .run = run,
    .destroy = destroy,
};
