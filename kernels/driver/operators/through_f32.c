/* A quantised operator without an int8 kernel. Its inputs are dequantised, a program of that one
 * operator runs in FP32, and the result is quantised. */
#include <stdlib.h>

#include "kernels/driver/operators/quantised.h"
#include "kernels/driver/program.h"

struct f32_operator {
    struct cb_op op;
    const struct cb_op *op_pointer;
    struct cb_graph graph;
    float *inputs[CB_MAX_INPUTS], *output, *weights, *bias;
    struct program *program;
};

/* It reads the graph's inputs, and has no weights yet. */
static struct cb_op convert_to_f32(const struct cb_op *op)
{
    struct cb_op converted = *op;
    op_set_dtype(&converted, CB_F32);
    for (int i = 0; i < op_count_inputs(op); i++)
        converted.inputs[i] = CB_GRAPH_INPUT(i);
    converted.weights = converted.bias = nullptr;
    return converted;
}

/* A requested kernel is one of the quantised type. */
static struct cb_target get_f32_target(const struct selector *selector)
{
    struct cb_target target = *selector->target;
    target.kernel = nullptr;
    return target;
}

static bool select_kernel(struct step *step, const struct selector *selector,
                          struct cb_error *reason)
{
    struct cb_op op = convert_to_f32(step->op);
    struct cb_target target = get_f32_target(selector);
    struct selector f32_selector;
    struct step f32_step;
    if (!selector_init(&f32_selector, selector->sets, CB_F32, &target, reason) ||
        !step_init(&f32_step, &op, &f32_selector, reason))
        return false;
    step->set = f32_step.set;
    step->kernel = f32_step.kernel;
    step->accumulator = CB_ACCUMULATE_I32;
    return true;
}

static float *allocate_floats(size_t count)
{
    return allocate_aligned(count * sizeof(float));
}

static void dequantise_filter(const struct cb_op *op, float *weights, float *bias)
{
    const struct cb_quantisation *quantisation = &op->quantisation;
    size_t depth = op_get_depth(op);
    for (size_t channel = 0; channel < (size_t)op->output.c; channel++) {
        float scale =
            quantisation->weight_scales[dtype_is_per_channel(op->output_dtype) ? channel : 0];
        for (size_t i = channel * depth; i < (channel + 1) * depth; i++)
            weights[i] = scale * (float)get_centred_weight(op, i);
        bias[channel] =
            quantisation->input_scale * scale * (float)((const int32_t *)op->bias)[channel];
    }
}

static bool dequantise_weights(const struct cb_op *op, struct f32_operator *state)
{
    if (!op_count_weights(op))
        return true;
    state->op.weights = state->weights = allocate_floats(op_count_weights(op));
    if (!state->weights)
        return false;
    if (op_has_constant(op)) {
        dequantise_elements(cb_get_input_tensor(op, 1), op->weights, state->weights,
                            op_count_weights(op));
        return true;
    }
    state->op.bias = state->bias = allocate_floats((size_t)op->output.c);
    if (state->bias)
        dequantise_filter(op, state->weights, state->bias);
    return state->bias;
}

struct f32_operator *create_f32_operator(const struct cb_op *op, const struct selector *selector)
{
    struct f32_operator *state = calloc(1, sizeof *state);
    if (!state)
        return nullptr;
    state->op = convert_to_f32(op);
    state->op_pointer = &state->op;
    state->graph = (struct cb_graph){sizeof state->graph, CB_F32, CB_NHWC, 1, &state->op_pointer};
    struct cb_buffers buffers = {sizeof buffers};
    buffers.output = state->output = allocate_floats(count_elements(op->output));
    bool ok = state->output && dequantise_weights(op, state);
    for (int i = 0; ok && i < op_count_inputs(op); i++) {
        buffers.inputs[i] = state->inputs[i] = allocate_floats(count_elements(op->input_shapes[i]));
        ok = state->inputs[i];
    }
    struct cb_target target = get_f32_target(selector);
    if (ok)
        state->program = program_create(selector->sets, &state->graph, &buffers, &target,
                                        &(struct cb_choice){}, &(struct cb_error){});
    if (state->program)
        return state;
    free_f32_operator(state);
    return nullptr;
}

void run_f32_operator(const struct f32_operator *state, const struct cb_op *op,
                      const void *const *inputs, void *output)
{
    for (int i = 0; i < op_count_inputs(op); i++)
        dequantise_elements(cb_get_input_tensor(op, i), inputs[i], state->inputs[i],
                            count_elements(op->input_shapes[i]));
    program_run(state->program);
    quantise_elements(cb_get_output_tensor(op), state->output, output, count_elements(op->output));
}

void free_f32_operator(struct f32_operator *state)
{
    program_free(state->program);
    for (int i = 0; i < CB_MAX_INPUTS; i++)
        free(state->inputs[i]);
    free(state->output);
    free(state->weights);
    free(state->bias);
    free(state);
}

static void require_dense_tensors(struct program *program, const struct step *step)
{
    for (int i = 0; i < op_count_inputs(step->op); i++)
        program->tensors[step->inputs[i]].requires_dense = true;
    program->tensors[step->output].requires_dense = true;
}

static bool prepare_step(struct program *, struct step *step, const struct selector *selector)
{
    step->state = create_f32_operator(step->op, selector);
    return step->state;
}

static void run_step(const struct program *program, const struct step *step, const struct task *)
{
    const void *inputs[CB_MAX_INPUTS] = {};
    for (int i = 0; i < op_count_inputs(step->op); i++)
        inputs[i] = get_step_input(program, step, i);
    run_f32_operator(step->state, step->op, inputs, get_step_output(program, step));
}

static void release_step(struct step *step)
{
    free_f32_operator(step->state);
    step->state = nullptr;
}

const struct operator_functions through_f32_operator = {
    .uses_pool = true,
    .select_kernel = select_kernel,
    .require_dense_tensors = require_dense_tensors,
    .prepare = prepare_step,
    .run = run_step,
    .release = release_step,
};
