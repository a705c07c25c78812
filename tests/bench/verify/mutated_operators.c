/* A plug-in that runs the reference on a graph with one kind of operator changed, as a faulty
 * kernel would compute it. MUTATED_OP names the operator. MUTATED_FAULT is "formula" for a wrong
 * formula or parameter, "element" for one wrong output element, "overflow" for a softmax that does
 * not subtract the maximum, and anything else for no fault. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

struct mutant {
    struct cb_graph graph;
    struct cb_buffers buffers;
    void *reference;
    const struct cb_op **op_pointers;
    struct cb_op ops[];
};

static bool is_selected(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

/* Every mutation keeps the output's shape, and reads only within the inputs. */
static void mutate_formula(struct cb_op *op)
{
    static const enum cb_op_type substitutes[CB_OP_TYPE_COUNT] = {
        [CB_ELU] = CB_LEAKY_RELU,         [CB_EXP] = CB_SIGMOID,
        [CB_SILU] = CB_HARDSWISH,         [CB_GELU] = CB_SILU,
        [CB_MINIMUM] = CB_MAXIMUM,        [CB_MAXIMUM] = CB_MINIMUM,
        [CB_PRELU] = CB_MAXIMUM,          [CB_SOFTMAX] = CB_SIGMOID,
        [CB_TRANSPOSE] = CB_RESHAPE,      [CB_DEPTH_TO_SPACE] = CB_RESHAPE,
        [CB_SPACE_TO_DEPTH] = CB_RESHAPE, [CB_SUBTRACT] = CB_BROADCAST_ADD,
    };
    switch (op->type) {
    case CB_AVERAGE_POOL:
        op->average_pool.counts_padding ^= true;
        break;
    case CB_TRANSPOSED_CONV:
        op->conv.pad_left++;
        break;
    case CB_CLAMP:
    case CB_BROADCAST_ADD:
    case CB_BROADCAST_MULTIPLY:
        op->min = -INFINITY;
        break;
    case CB_LEAKY_RELU:
    case CB_HARDSIGMOID:
        op->activation.alpha *= 1.2f;
        break;
    case CB_SIGMOID:
        op->type = CB_HARDSIGMOID;
        op->activation = (struct cb_activation){0.2f, 0.5f};
        break;
    case CB_TANH:
        op->type = CB_CLAMP;
        op->min = -1;
        op->max = 1;
        break;
    case CB_RESIZE_BILINEAR:
    case CB_RESIZE_NEAREST:
        op->resize.coordinates = CB_ASYMMETRIC;
        break;
    case CB_CONCAT:
        op->inputs[1] = op->inputs[0];
        break;
    case CB_SLICE:
        op->slice.begin[CB_AXIS_C] = 0;
        break;
    case CB_CHANNEL_SHUFFLE:
        op->shuffle_groups = op->input.c / op->shuffle_groups;
        break;
    case CB_PAD:
        op->pad.mode = CB_PAD_EDGE;
        break;
    case CB_RESHAPE:
        op->type = CB_CLAMP;
        op->min = 0;
        break;
    default:
        op->type = substitutes[op->type];
    }
}

static void release(void *state)
{
    struct mutant *mutant = state;
    if (mutant->reference)
        reference_backend.release(mutant->reference);
    free((void *)mutant->op_pointers);
    free(mutant);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    struct mutant *mutant = calloc(1, sizeof *mutant + graph->op_count * sizeof(struct cb_op));
    const struct cb_op **pointers = (const struct cb_op **)calloc(graph->op_count, sizeof(void *));
    if (!mutant || !pointers)
        abort();
    *mutant = (struct mutant){*graph, *buffers, .op_pointers = pointers};
    mutant->graph.ops = pointers;
    for (size_t i = 0; i < graph->op_count; i++) {
        mutant->ops[i] = *graph->ops[i];
        pointers[i] = &mutant->ops[i];
        if (is_selected("MUTATED_FAULT", "formula") &&
            is_selected("MUTATED_OP", op_type_get_name(graph->ops[i]->type)))
            mutate_formula(&mutant->ops[i]);
    }
    mutant->reference = reference_backend.prepare(&mutant->graph, buffers, target, choice, error);
    if (mutant->reference)
        return mutant;
    release(mutant);
    return nullptr;
}

/* Of element `index` of a tensor. */
static float load_real(struct cb_tensor tensor, const void *data, size_t index)
{
    float value;
    tensor.shape = (struct cb_shape){1, 1, 1, 1};
    reference_load_real(tensor, (const char *)data + index * dtype_bytes(tensor.dtype), &value);
    return value;
}

static void store_real(struct cb_tensor tensor, void *data, size_t index, float value)
{
    tensor.shape = (struct cb_shape){1, 1, 1, 1};
    reference_store_real(tensor, &value, (char *)data + index * dtype_bytes(tensor.dtype));
}

static void compute_naive_softmax(const struct mutant *mutant)
{
    const struct cb_op *op = &mutant->ops[0];
    struct cb_tensor tensor = cb_get_output_tensor(op);
    size_t channels = (size_t)op->output.c;
    for (size_t i = 0; i < count_elements(op->output); i++) {
        float sum = 0;
        for (size_t c = 0; c < channels; c++)
            sum += expf(load_real(tensor, mutant->buffers.inputs[0], i - i % channels + c));
        store_real(tensor, mutant->buffers.output, i,
                   expf(load_real(tensor, mutant->buffers.inputs[0], i)) / sum);
    }
}

static bool run(void *state)
{
    const struct mutant *mutant = state;
    bool ok = reference_backend.run(mutant->reference);
    struct cb_tensor output = cb_get_output_tensor(&mutant->ops[mutant->graph.op_count - 1]);
    size_t last = count_elements(output.shape) - 1;
    if (is_selected("MUTATED_FAULT", "element"))
        store_real(output, mutant->buffers.output, last,
                   1.02f * load_real(output, mutant->buffers.output, last));
    if (is_selected("MUTATED_FAULT", "overflow"))
        compute_naive_softmax(mutant);
    return ok;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    return reference_backend.supports(graph, target, reason);
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "mutated",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
