/* Runs a graph on kernels/reference, one operator after another. Tensors are stored in the graph's
 * type, in NHWC order. Each step widens its inputs, computes, and narrows its output. The wide type
 * is float; for an integer kernel it is int16_t for inputs and weights, and int32_t for outputs. */
#include <pthreadpool.h>
#include <stdlib.h>

#include "bench/backends/backends.h"
#include "kernels/reference/operators.h"
#include "kernels/reference/reference.h"
#include "models/data/arena.h"
#include "models/graph/memory_planner.h"
#include "models/graph/views.h"
#include "tensor.h"

struct step {
    reference_kernel *kernel;
    struct reference_args args;
    const void *stored_inputs[CB_MAX_INPUTS];
    void *stored_output;
    struct reference_multiplier *multipliers; /* of an integer kernel; otherwise nullptr */
};

struct plan {
    const struct cb_graph *graph;
    struct cb_buffers buffers;
    pthreadpool_t pool;
    struct cb_tensor inputs[CB_MAX_INPUTS];
    void *nhwc_inputs[CB_MAX_INPUTS];               /* of an NCHW graph */
    void *wide_inputs[CB_MAX_INPUTS], *wide_output; /* shared by all steps; unused for CB_F32 */
    struct data_arena *memory;
    struct step steps[];
};

static bool supports(const struct cb_graph *graph, const struct cb_target *,
                     struct cb_error *reason)
{
    for (size_t i = 0; i < graph->op_count; i++)
        if (!reference_find_float_kernel(graph->ops[i]->type))
            return op_type_decline(graph->ops[i]->type, reason);
    return graph_check_uniform_dtype(graph, reason);
}

static bool plan_nhwc_inputs(struct plan *plan, struct cb_error *error)
{
    size_t count = graph_get_input_tensors(plan->graph, plan->inputs);
    for (size_t i = 0; plan->graph->layout == CB_NCHW && i < count; i++) {
        size_t bytes = tensor_get_bytes(plan->inputs[i]);
        if (bytes && !(plan->nhwc_inputs[i] = data_arena_allocate(&plan->memory, bytes, error)))
            return false;
    }
    return true;
}

static bool plan_stored_outputs(struct plan *plan, struct cb_error *error)
{
    const struct cb_graph *graph = plan->graph;
    struct memory_plan memory_plan;
    struct memory_options options = {.includes_outputs = graph->layout == CB_NCHW};
    if (!memory_plan_create(graph, options, &memory_plan))
        return cb_fail(error, "out of memory");
    char *arena = data_arena_allocate(&plan->memory, memory_plan.arena_bytes, error);
    for (size_t i = 0; arena && i < graph->op_count; i++)
        plan->steps[i].stored_output = arena + memory_plan.offsets[i];
    for (size_t i = 0; !options.includes_outputs && i < cb_get_output_count(graph); i++)
        plan->steps[cb_get_output_op_index(graph, i)].stored_output = plan->buffers.outputs[i];
    memory_plan_free(&memory_plan);
    return arena != nullptr;
}

static float *allocate_floats(struct plan *plan, size_t count, struct cb_error *error)
{
    return data_arena_allocate(&plan->memory, count * sizeof(float), error);
}

static bool plan_wide_buffers(struct plan *plan, struct cb_error *error)
{
    size_t input_counts[CB_MAX_INPUTS] = {}, output_count = 0;
    for (size_t i = 0; i < plan->graph->op_count; i++) {
        const struct cb_op *op = plan->graph->ops[i];
        output_count = MAX(output_count, count_elements(op->output));
        for (int input = 0; input < op_count_inputs(op); input++)
            input_counts[input] = MAX(input_counts[input], count_elements(op->input_shapes[input]));
    }
    for (size_t i = 0; i < CB_MAX_INPUTS && input_counts[i]; i++)
        if (!(plan->wide_inputs[i] = allocate_floats(plan, input_counts[i], error)))
            return false;
    return (plan->wide_output = allocate_floats(plan, output_count, error));
}

static float get_weight_scale(const struct cb_op *op, size_t channel)
{
    return op->quantisation.weight_scales[dtype_is_per_channel(op->output_dtype) ? channel : 0];
}

/* `weights` has the order of reference_args.weights. */
static bool pack_integer_constants(struct plan *plan, struct step *step, const void *weights,
                                   struct cb_error *error)
{
    const struct cb_op *op = step->args.op;
    const struct cb_quantisation *q = &op->quantisation;
    size_t count = op_count_weights(op), channels = (size_t)op->output.c;
    int16_t *wide = data_arena_allocate(&plan->memory, count * sizeof *wide, error);
    step->multipliers =
        data_arena_allocate(&plan->memory, channels * sizeof *step->multipliers, error);
    if (!wide || !step->multipliers)
        return false;
    reference_subtract_zero(weights, op->output_dtype != CB_U8, q->weight_zero, wide, count);
    for (size_t c = 0; c < channels; c++)
        step->multipliers[c] =
            reference_compute_multiplier(q->input_scale, get_weight_scale(op, c), q->output_scale);
    step->args.weights = wide;
    step->args.bias = op->bias;
    return true;
}

static bool pack_real_constants(struct plan *plan, struct step *step, const void *weights,
                                struct cb_error *error)
{
    const struct cb_op *op = step->args.op;
    enum cb_dtype dtype = op->output_dtype;
    size_t count = op_count_weights(op), channels = (size_t)op->output.c;
    float *wide = allocate_floats(plan, count, error),
          *bias = allocate_floats(plan, channels, error);
    if (!wide || !bias)
        return false;
    step->args.weights = wide;
    step->args.bias = bias;
    enum cb_dtype weight_dtype = dtype_is_per_channel(dtype) ? CB_S8 : dtype;
    reference_load_real(
        (struct cb_tensor){
            {1, 1, 1, (int32_t)count}, weight_dtype, 1, op->quantisation.weight_zero},
        weights, wide);
    if (!dtype_is_quantised(dtype)) {
        reference_load_real((struct cb_tensor){{1, 1, 1, op->output.c}, dtype}, op->bias, bias);
        return true;
    }
    for (size_t i = 0; i < count; i++)
        wide[i] *= get_weight_scale(op, i % channels);
    for (size_t c = 0; c < channels; c++)
        bias[c] = (float)((const int32_t *)op->bias)[c] * op->quantisation.input_scale *
                  get_weight_scale(op, c);
    return true;
}

static bool pack_filter(struct plan *plan, struct step *step, bool is_integer,
                        struct cb_error *error)
{
    const struct cb_op *op = step->args.op;
    size_t element_bytes = dtype_bytes(op->output_dtype);
    void *transposed = malloc(op_count_weights(op) * element_bytes);
    if (!transposed)
        return cb_fail(error, "out of memory");
    reference_transpose(op->weights, transposed, 1, (size_t)op->output.c, op_get_depth(op),
                        element_bytes);
    bool ok =
        (is_integer ? pack_integer_constants : pack_real_constants)(plan, step, transposed, error);
    free(transposed);
    return ok;
}

static const void *get_stored_input(const struct plan *plan, int32_t source)
{
    if (source >= 0)
        return plan->steps[source].stored_output;
    int index = CB_GRAPH_INPUT(source);
    return plan->graph->layout == CB_NCHW ? plan->nhwc_inputs[index] : plan->buffers.inputs[index];
}

static bool plan_step(struct plan *plan, struct step *step, const struct cb_op *op,
                      struct cb_error *error)
{
    enum cb_dtype dtype = plan->graph->dtype;
    bool is_integer = dtype_is_quantised(dtype) && reference_find_integer_kernel(op->type);
    step->kernel =
        (is_integer ? reference_find_integer_kernel : reference_find_float_kernel)(op->type);
    step->args.op = op;
    step->args.output = dtype == CB_F32 ? step->stored_output : plan->wide_output;
    for (int input = 0; input < op_count_inputs(op); input++) {
        step->stored_inputs[input] = get_stored_input(plan, op->inputs[input]);
        step->args.inputs[input] =
            dtype == CB_F32 ? step->stored_inputs[input] : plan->wide_inputs[input];
    }
    if (op_has_constant(op)) {
        float *constant = allocate_floats(plan, op_count_weights(op), error);
        if (!constant)
            return false;
        reference_load_real(cb_get_input_tensor(op, 1), op->weights, constant);
        step->args.inputs[1] = constant;
    }
    return op_get_category(op) != OP_CONVOLUTION || pack_filter(plan, step, is_integer, error);
}

static void release(void *state)
{
    struct plan *plan = state;
    data_arena_free(plan->memory);
    free(plan);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    struct plan *plan = calloc(1, sizeof *plan + graph->op_count * sizeof(struct step));
    if (!plan) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    plan->graph = graph;
    plan->buffers = *buffers;
    plan->pool = target->pool;
    bool ok = plan_nhwc_inputs(plan, error) && plan_stored_outputs(plan, error) &&
              (graph->dtype == CB_F32 || plan_wide_buffers(plan, error));
    bool has_avx2 = target->features & CB_AVX2;
    for (size_t i = 0; ok && i < graph->op_count; i++) {
        plan->steps[i].args.may_use_avx2 = has_avx2;
        ok = plan_step(plan, &plan->steps[i], graph->ops[i], error);
    }
    if (!ok) {
        release(plan);
        return nullptr;
    }
    choice->accumulator = dtype_is_quantised(graph->dtype) ? CB_ACCUMULATE_I32 : CB_ACCUMULATE_F32;
    snprintf(choice->kernel, sizeof choice->kernel, "loops");
    snprintf(choice->isa, sizeof choice->isa, "%s", has_avx2 ? "avx2" : "generic");
    return plan;
}

static void compute_row(void *context, size_t row)
{
    const struct step *step = context;
    step->kernel(&step->args, row);
}

static void run_step(const struct plan *plan, struct step *step)
{
    const struct cb_op *op = step->args.op;
    enum cb_dtype dtype = plan->graph->dtype;
    for (int i = 0; dtype != CB_F32 && i < op_count_inputs(op); i++) {
        struct cb_tensor input = cb_get_input_tensor(op, i);
        if (step->multipliers)
            reference_subtract_zero(step->stored_inputs[i], dtype_is_signed(dtype), input.zero,
                                    plan->wide_inputs[i], count_elements(input.shape));
        else
            reference_load_real(input, step->stored_inputs[i], plan->wide_inputs[i]);
    }
    pthreadpool_parallelize_1d(plan->pool, compute_row, step,
                               (size_t)op->output.n * (size_t)op->output.h, 0);
    if (step->multipliers)
        reference_requantise(op, dtype, step->multipliers, plan->wide_output, step->stored_output);
    else if (dtype != CB_F32)
        reference_store_real(cb_get_output_tensor(op), plan->wide_output, step->stored_output);
}

static bool run(void *state)
{
    struct plan *plan = state;
    const struct cb_graph *graph = plan->graph;
    size_t element_bytes = dtype_bytes(graph->dtype);
    for (size_t i = 0; i < CB_MAX_INPUTS; i++) {
        struct cb_shape shape = plan->inputs[i].shape;
        if (plan->nhwc_inputs[i])
            reference_transpose(plan->buffers.inputs[i], plan->nhwc_inputs[i], (size_t)shape.n,
                                (size_t)shape.c, (size_t)shape.h * (size_t)shape.w, element_bytes);
    }
    for (size_t i = 0; i < graph->op_count; i++)
        run_step(plan, &plan->steps[i]);
    for (size_t i = 0; graph->layout == CB_NCHW && i < cb_get_output_count(graph); i++) {
        const struct step *step = &plan->steps[cb_get_output_op_index(graph, i)];
        struct cb_shape shape = step->args.op->output;
        reference_transpose(step->stored_output, plan->buffers.outputs[i], (size_t)shape.n,
                            (size_t)shape.h * (size_t)shape.w, (size_t)shape.c, element_bytes);
    }
    return true;
}

const struct cb_backend reference_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = "reference",
    .role = CB_ROLE_REFERENCE,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
