#include "bench/backends/xnnpack/converted_graph.h"

#include <stdlib.h>

#include "bench/backends/arena.h"
#include "kernels/reference/reference.h"
#include "models/graph/views.h"
#include "tensor.h"

struct converted_op {
    struct cb_op op;
    void *weights, *bias; /* nullptr where `op` uses the original's */
};

static void convert_values(enum cb_dtype source_dtype, const void *restrict source,
                           void *restrict destination, size_t count)
{
    if (source_dtype == CB_F16)
        reference_widen(source, destination, count);
    else if (source_dtype == CB_F32)
        reference_narrow(source, destination, count);
    else
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)destination)[i] = ((const uint8_t *)source)[i] ^ 0x80;
}

static void *copy_converted(const struct converted_graph *converted, const void *values,
                            size_t count)
{
    void *copy = malloc(count * dtype_bytes(converted->graph.dtype) + converted->padding_bytes);
    if (copy)
        convert_values(converted->original_dtype, values, copy, count);
    return copy;
}

static int32_t get_zero_point_shift(enum cb_dtype dtype)
{
    return !dtype_is_quantised(dtype) ? 0 : dtype_is_signed(dtype) ? -128 : 128;
}

static bool convert_constants(const struct converted_graph *converted, struct converted_op *entry)
{
    struct cb_op *op = &entry->op;
    if (!dtype_is_per_channel(converted->original_dtype)) {
        op->quantisation.weight_zero += get_zero_point_shift(converted->graph.dtype);
        op->weights = entry->weights = copy_converted(converted, op->weights, op_count_weights(op));
    }
    if (!dtype_is_quantised(converted->original_dtype))
        op->bias = entry->bias = copy_converted(converted, op->bias, op->output.c);
    return op->weights && op->bias;
}

/* The f32 tensors of a quantised graph keep their type. */
static bool convert_activations(const struct converted_graph *converted, struct converted_op *entry)
{
    struct cb_op *op = &entry->op;
    enum cb_dtype from = converted->original_dtype, to = converted->graph.dtype;
    if (op_has_constant(op) && op->input_dtypes[1] == from &&
        !(op->weights = entry->weights =
              copy_converted(converted, op->weights, op_count_weights(op))))
        return false;
    for (int i = 0; i < op_count_operands(op); i++) {
        if (op->input_dtypes[i] == from) {
            op->input_dtypes[i] = to;
            op->quantisation.input_zeros[i] += get_zero_point_shift(to);
        }
    }
    if (op->output_dtype == from) {
        op->output_dtype = to;
        op->quantisation.output_zero += get_zero_point_shift(to);
    }
    return true;
}

static bool convert_ops(struct converted_graph *converted, const struct cb_graph *graph,
                        bool converts_activations)
{
    converted->ops = calloc(graph->op_count, sizeof *converted->ops);
    converted->op_pointers = (const struct cb_op **)calloc(graph->op_count, sizeof(void *));
    converted->graph.ops = converted->op_pointers;
    if (!converted->ops || !converted->op_pointers)
        return false;
    for (size_t i = 0; i < graph->op_count; i++) {
        struct converted_op *entry = &converted->ops[i];
        entry->op = *graph->ops[i];
        converted->op_pointers[i] = &entry->op;
        if ((converts_activations && !convert_activations(converted, entry)) ||
            (op_get_category(&entry->op) == OP_CONVOLUTION && !convert_constants(converted, entry)))
            return false;
    }
    return true;
}

static bool allocate_buffers(struct converted_graph *converted)
{
    size_t padding_bytes = converted->padding_bytes;
    const struct cb_graph *graph = &converted->graph;
    struct cb_tensor inputs[CB_MAX_INPUTS];
    size_t input_count = graph_get_input_tensors(graph, inputs);
    for (size_t i = 0; i < input_count; i++) {
        converted->input_elements[i] = count_elements(inputs[i].shape);
        converted->buffers.inputs[i] = tensor_allocate(tensor_get_bytes(inputs[i]) + padding_bytes);
        if (!converted->buffers.inputs[i])
            return false;
    }
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        struct cb_tensor output =
            cb_get_output_tensor(graph->ops[cb_get_output_op_index(graph, i)]);
        converted->output_elements[i] = count_elements(output.shape);
        converted->buffers.outputs[i] = tensor_allocate(tensor_get_bytes(output) + padding_bytes);
        if (!converted->buffers.outputs[i])
            return false;
    }
    return true;
}

struct converted_graph *converted_graph_create(const struct cb_graph *graph,
                                               const struct cb_buffers *buffers,
                                               enum cb_dtype dtype, size_t padding_bytes)
{
    struct converted_graph *converted = malloc(sizeof *converted);
    if (!converted)
        return nullptr;
    *converted =
        (struct converted_graph){*graph, {sizeof converted->buffers}, graph->dtype, padding_bytes};
    converted->graph.dtype = dtype;
    if (buffers)
        converted->original_buffers = *buffers;
    if (convert_ops(converted, graph, buffers != nullptr) &&
        (!buffers || allocate_buffers(converted)))
        return converted;
    converted_graph_destroy(converted);
    return nullptr;
}

void converted_graph_destroy(struct converted_graph *converted)
{
    if (!converted)
        return;
    for (size_t i = 0; converted->ops && i < converted->graph.op_count; i++) {
        free(converted->ops[i].weights);
        free(converted->ops[i].bias);
    }
    free(converted->ops);
    free((void *)converted->op_pointers);
    for (size_t i = 0; i < CB_MAX_INPUTS; i++)
        free((void *)converted->buffers.inputs[i]);
    for (size_t i = 0; i < CB_MAX_OUTPUTS; i++)
        free(converted->buffers.outputs[i]);
    free(converted);
}

void converted_graph_load_inputs(const struct converted_graph *converted)
{
    for (size_t i = 0; i < CB_MAX_INPUTS && converted->buffers.inputs[i]; i++)
        convert_values(converted->original_dtype, converted->original_buffers.inputs[i],
                       (void *)converted->buffers.inputs[i], converted->input_elements[i]);
}

void converted_graph_store_outputs(const struct converted_graph *converted)
{
    for (size_t i = 0; i < cb_get_output_count(&converted->graph); i++)
        convert_values(converted->graph.dtype, converted->buffers.outputs[i],
                       converted->original_buffers.outputs[i], converted->output_elements[i]);
}
