#include "bench/backends/xnnpack/lowering.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/xnnpack/capabilities.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

/* NOLINTBEGIN(misc-no-recursion): each rule yields simpler operators, so the depth is bounded. */

struct operand lower_conversion(struct lowering *lowering, struct operand input,
                                struct cb_tensor format)
{
    struct cb_op op = op_create(CB_CLAMP, input, input.tensor.shape);
    format.shape = input.tensor.shape;
    op_set_output(&op, format);
    return op_keeps_format(&op, 0) ? input : lower_op(lowering, op);
}

static struct operand lower_in_f32(struct lowering *lowering, struct cb_op op)
{
    struct cb_tensor output = cb_get_output_tensor(&op), wide = {op.output, CB_F32};
    for (int i = 0; i < op_count_inputs(&op); i++)
        op_set_input(&op, i, lower_conversion(lowering, op_get_input(&op, i), wide));
    if (op_has_constant(&op) && op.weights) {
        float *values =
            graph_builder_allocate(lowering->builder, op_count_weights(&op) * sizeof *values);
        if (values)
            reference_load_real(cb_get_input_tensor(&op, 1), op.weights, values);
        op.weights = values;
    }
    op_set_dtype(&op, CB_F32);
    op_set_output(&op, wide);
    bool is_identity = op.type == CB_CLAMP && !op_has_clamp(&op);
    return lower_conversion(lowering, is_identity ? op_get_input(&op, 0) : lower_op(lowering, op),
                            output);
}

/* A float operator whose second operand is the constant `value`. */
static struct cb_op create_scalar_op(struct lowering *lowering, enum cb_op_type type,
                                     struct operand input, float value)
{
    struct cb_op op = op_create(type, input, input.tensor.shape);
    struct cb_tensor scalar = {{1, 1, 1, 1}, input.tensor.dtype};
    void *stored = graph_builder_allocate(lowering->builder, sizeof value);
    if (stored)
        reference_store_real(scalar, &value, stored);
    op_set_input(&op, 1, (struct operand){.tensor = scalar});
    op.binary.has_constant = true;
    op.weights = stored;
    return op;
}

static struct operand rewrite_silu(struct lowering *lowering, struct cb_op op)
{
    op.type = CB_SIGMOID;
    op_set_input(&op, 1, lower_op(lowering, op));
    op.type = CB_BROADCAST_MULTIPLY;
    return lower_op(lowering, op);
}

static struct operand rewrite_hardsigmoid(struct lowering *lowering, const struct cb_op *op)
{
    struct operand scaled =
        lower_op(lowering, create_scalar_op(lowering, CB_BROADCAST_MULTIPLY, op_get_input(op, 0),
                                            op->activation.alpha));
    struct cb_op sum = create_scalar_op(lowering, CB_BROADCAST_ADD, scaled, op->activation.beta);
    sum.min = 0;
    sum.max = 1;
    return lower_op(lowering, sum);
}

static struct operand rewrite_fused_clamp(struct lowering *lowering, struct cb_op op)
{
    struct cb_op unclamped = op;
    unclamped.min = -INFINITY;
    unclamped.max = INFINITY;
    struct cb_op clamp = op_create(CB_CLAMP, lower_op(lowering, unclamped), op.output);
    clamp.min = op.min;
    clamp.max = op.max;
    return lower_op(lowering, clamp);
}

/* The rules for the float types. False if none fits. */
static bool rewrite_arithmetic(struct lowering *lowering, const struct cb_op *op,
                               struct operand *result)
{
    if (op->type == CB_SILU && (XNNPACK_RESHAPES || op->output_dtype == CB_F32))
        *result = rewrite_silu(lowering, *op);
    else if (op->type == CB_HARDSIGMOID)
        *result = rewrite_hardsigmoid(lowering, op);
    else if (op_get_category(op) == OP_BINARY && op_has_clamp(op))
        *result = rewrite_fused_clamp(lowering, *op);
    else
        return false;
    return true;
}

/* XNNPACK reads a constant operand where it is, and past its end. */
static struct operand append_op(struct lowering *lowering, struct cb_op op)
{
    if (op_has_constant(&op) && op.weights) {
        size_t bytes = tensor_get_bytes(cb_get_input_tensor(&op, 1));
        void *copy = graph_builder_allocate(lowering->builder, bytes);
        op.weights = copy ? memcpy(copy, op.weights, bytes) : nullptr;
    }
    return graph_builder_append(lowering->builder, &op);
}

struct operand lower_op(struct lowering *lowering, struct cb_op op)
{
    /* Requantising commutes with these. */
    bool selects_elements = op_get_category(&op) == OP_MOVEMENT || op.type == CB_MAX_POOL;
    for (int i = 0; selects_elements && i < op_count_inputs(&op); i++)
        op_set_input(&op, i,
                     lower_conversion(lowering, op_get_input(&op, i), cb_get_output_tensor(&op)));
    if (xnnpack_has_operator(&op))
        return append_op(lowering, op);
    struct operand result;
    if ((op_keeps_format(&op, 0) && rewrite_movement(lowering, &op, &result)) ||
        (!dtype_is_quantised(op.output_dtype) && rewrite_arithmetic(lowering, &op, &result)))
        return result;
    if (op.output_dtype != CB_F32 && op_get_category(&op) != OP_CONVOLUTION)
        return lower_in_f32(lowering, op);
    lowering->has_failed = true;
    return append_op(lowering, op);
}

/* NOLINTEND(misc-no-recursion) */

bool xnnpack_lower_graph(const struct cb_graph *graph, struct graph_builder *builder,
                         struct cb_error *reason)
{
    *builder = (struct graph_builder){.graph = *graph};
    builder->graph.op_count = 0;
    int32_t *sources = graph_builder_allocate(builder, graph->op_count * sizeof *sources);
    struct lowering lowering = {builder};
    for (size_t i = 0; !builder->is_out_of_memory && i < graph->op_count; i++) {
        struct cb_op op = *graph->ops[i];
        for (int input = 0; input < op_count_inputs(&op); input++)
            if (op.inputs[input] >= 0)
                op.inputs[input] = sources[op.inputs[input]];
        size_t previous_count = builder->graph.op_count;
        struct operand result = lower_op(&lowering, op);
        /* A graph output needs an operator of its own, even if it only copies. */
        if (builder->graph.op_count == previous_count)
            result = lower_op(&lowering, op_create(CB_RESHAPE, result, op.output));
        sources[i] = result.source;
        if (lowering.has_failed)
            return cb_fail(reason,
                           "operator '%s' is not in this XNNPACK, or not with these parameters",
                           op_type_get_name(op.type));
    }
    if (builder->is_out_of_memory)
        return cb_fail(reason, "out of memory");
    for (size_t i = 0; i < graph->extra_output_count; i++)
        builder->graph.extra_outputs[i] = sources[graph->extra_outputs[i]];
    return true;
}
