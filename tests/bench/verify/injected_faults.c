/* A plug-in with a fault of the test's choice. It runs each operator on the reference backend,
 * except for one float convolution, the target, which runs on the loop below or on Winograd.
 *
 *   INJECTED_FAULT     a name from `fault_names`
 *   INJECTED_SUMS      "f16" makes the target and the pools sum in FP16, and declare it
 *   INJECTED_OP        the target's index in its graph; 0 by default, and "all" for every one
 *   INJECTED_CHANNELS  if set, a target has this many output channels
 *   INJECTED_TILE      HxW: a target with stride 1 and a kernel above 1x1 uses Winograd
 *   INJECTED_DECLARE   HxW or "direct": the algorithm to declare, if not the one that is used
 *   INJECTED_OP_COUNT  if set, graphs of any other length are declined
 *   INJECTED_ONE_OUTPUT  if set, a graph's further outputs are ignored */
#include <fenv.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/backends/backends.h"
#include "tests/bench/verify/float_tensor.h"
#include "tests/bench/verify/winograd_kernel.h"

enum fault {
    NONE,
    HIDDEN_F16, /* sums in FP16, and does not say so */
    DROPPED_TAP,
    DROPPED_PRODUCT, /* of one weight in the first output channel */
    DROPPED_CORNER,  /* the products of the last input element */
    WRONG_EDGE,
    SKIPPED_CHANNEL,
    MISSING_BIAS,
    MISSING_CLAMP,
    NAN_OUTPUT,
    F16_OVERFLOW,
    STALE_OUTPUT,
    WRITE_PAST_END,
    WRITE_BEFORE_START,
    WRITE_INTO_INPUT,
    READ_PAST_END,
    READ_BEFORE_START,
    ANY_ZERO_INPUT, /* these seven corrupt the output if the data have the named property */
    ZERO_INPUT_RUN,
    ALL_ZERO_INPUT,
    ALL_POSITIVE_INPUT,
    ALL_NEGATIVE_INPUT,
    ANY_ZERO_WEIGHT,
    ZERO_WEIGHT_RUN,
    ROUNDING_MODE, /* left changed by run */
    DROPPED_PIXEL, /* from every pool */
    OFF_BY_ONE,    /* these two in one element of a quantised output */
    OFF_BY_TWO,
    ZERO_POOL,    /* zeros, from every pool */
    ZERO_PADDING, /* takes part in every max pool */
    WORK_IN_PREPARE,
    FIRST_RUN_ONLY,
    RUN_FAILS,
    CRASH,
    HANG,
};

static const char *const fault_names[] = {
    [NONE] = "none",
    [HIDDEN_F16] = "hidden-f16",
    [DROPPED_TAP] = "dropped-tap",
    [DROPPED_PRODUCT] = "dropped-product",
    [DROPPED_CORNER] = "dropped-corner",
    [WRONG_EDGE] = "wrong-edge",
    [SKIPPED_CHANNEL] = "skipped-channel",
    [MISSING_BIAS] = "missing-bias",
    [MISSING_CLAMP] = "missing-clamp",
    [NAN_OUTPUT] = "nan",
    [F16_OVERFLOW] = "f16-overflow",
    [STALE_OUTPUT] = "stale-output",
    [WRITE_PAST_END] = "write-past-end",
    [WRITE_BEFORE_START] = "write-before-start",
    [WRITE_INTO_INPUT] = "write-into-input",
    [READ_PAST_END] = "read-past-end",
    [READ_BEFORE_START] = "read-before-start",
    [ANY_ZERO_INPUT] = "any-zero-input",
    [ZERO_INPUT_RUN] = "zero-input-run",
    [ALL_ZERO_INPUT] = "all-zero-input",
    [ALL_POSITIVE_INPUT] = "all-positive-input",
    [ALL_NEGATIVE_INPUT] = "all-negative-input",
    [ANY_ZERO_WEIGHT] = "any-zero-weight",
    [ZERO_WEIGHT_RUN] = "zero-weight-run",
    [ROUNDING_MODE] = "rounding-mode",
    [DROPPED_PIXEL] = "dropped-pixel",
    [OFF_BY_ONE] = "off-by-one",
    [OFF_BY_TWO] = "off-by-two",
    [ZERO_POOL] = "zero-pool",
    [ZERO_PADDING] = "zero-padding",
    [WORK_IN_PREPARE] = "work-in-prepare",
    [FIRST_RUN_ONLY] = "first-run-only",
    [RUN_FAILS] = "run-fails",
    [CRASH] = "crash",
    [HANG] = "hang",
};

struct step {
    struct cb_op op;
    const struct cb_op *ops[1];
    struct cb_graph graph;
    struct cb_buffers buffers;
    void *own_output, *reference;
    struct winograd_kernel *winograd;
    bool is_target, sums_in_f16, done;
};

struct plan {
    enum fault fault;
    size_t count;
    struct step steps[];
};

static bool is_weight_dropped(enum fault fault, int output_channel, int k, int depth)
{
    return k == depth - 1 &&
           (fault == DROPPED_TAP || (fault == DROPPED_PRODUCT && output_channel == 0));
}

static float compute_output(const struct step *step, enum fault fault, int n, int y, int x, int o)
{
    const struct cb_op *op = &step->op;
    const struct cb_conv *conv = &op->conv;
    enum cb_dtype dtype = step->graph.dtype;
    int width = op->input.c / conv->groups, first = o / (op->output.c / conv->groups) * width;
    int depth = (int)op_get_depth(op);
    /* Scaling by a power of two is harmless until a sum leaves the range. */
    float scale = fault == F16_OVERFLOW ? 0x1p16f : 1;
    float sum = fault == MISSING_BIAS ? 0 : load_element(dtype, op->bias, o) * scale;

    for (int k = 0; k < depth; k++) {
        int row =
            y * conv->stride_h + k / width / conv->kernel_w * conv->dilation_h - conv->pad_top;
        int column =
            x * conv->stride_w + k / width % conv->kernel_w * conv->dilation_w - conv->pad_left;
        if (fault == WRONG_EDGE && column == op->input.w)
            column--;
        if (row < 0 || row >= op->input.h || column < 0 || column >= op->input.w)
            continue;
        if (is_weight_dropped(fault, o, k, depth))
            continue;
        ptrdiff_t pixel = ((ptrdiff_t)n * op->input.h + row) * op->input.w + column;
        sum +=
            load_element(dtype, step->buffers.inputs[0], pixel * op->input.c + first + k % width) *
            load_element(dtype, op->weights, (ptrdiff_t)o * depth + k) * scale;
        sum = round_sum(sum, step->sums_in_f16);
    }
    sum /= scale;
    return fault == MISSING_CLAMP ? sum : fminf(fmaxf(sum, op->min), op->max);
}

static void convolve(const struct step *step, enum fault fault)
{
    struct cb_shape shape = step->op.output;
    size_t i = 0;
    for (int n = 0; n < shape.n; n++)
        for (int y = 0; y < shape.h; y++)
            for (int x = 0; x < shape.w; x++)
                for (int o = 0; o < shape.c; o++, i++)
                    if (fault != SKIPPED_CHANNEL || o + 1 < shape.c)
                        store_element(step->graph.dtype, step->buffers.output, i,
                                      compute_output(step, fault, n, y, x, o));
}

struct value_counts {
    size_t total, positive, negative, longest_zero_run;
};

/* `zero_point` applies to CB_S8, the only quantised type that the data faults support. */
static struct value_counts count_values(enum cb_dtype dtype, const void *data, size_t count,
                                        int32_t zero_point)
{
    struct value_counts counts = {.total = count};
    for (size_t i = 0, zero_run = 0; i < count; i++) {
        float value = dtype == CB_S8 ? (float)(((const int8_t *)data)[i] - zero_point)
                                     : load_element(dtype, data, (ptrdiff_t)i);
        counts.positive += value > 0;
        counts.negative += value < 0;
        zero_run = value == 0 ? zero_run + 1 : 0;
        counts.longest_zero_run = MAX(counts.longest_zero_run, zero_run);
    }
    return counts;
}

static bool is_triggered_by_data(const struct step *step, enum fault fault)
{
    if (fault < ANY_ZERO_INPUT || fault > ZERO_WEIGHT_RUN)
        return false;
    const struct cb_op *op = &step->op;
    struct value_counts input =
        count_values(step->graph.dtype, step->buffers.inputs[0], count_elements(op->input),
                     op->quantisation.input_zero);
    struct value_counts weights =
        count_values(step->graph.dtype, op->weights, op_count_weights(op), 0);
    const bool triggers[] = {
        [ANY_ZERO_INPUT] = input.longest_zero_run > 0,
        [ZERO_INPUT_RUN] = input.longest_zero_run >= 16 && input.positive > 0,
        [ALL_ZERO_INPUT] = input.longest_zero_run == input.total,
        [ALL_POSITIVE_INPUT] = input.positive == input.total,
        [ALL_NEGATIVE_INPUT] = input.negative == input.total,
        [ANY_ZERO_WEIGHT] = weights.longest_zero_run > 0,
        [ZERO_WEIGHT_RUN] = weights.longest_zero_run >= 8,
    };
    return triggers[fault];
}

static bool run_target(struct step *step, enum fault fault)
{
    if (step->done)
        return true;
    step->done = fault == WORK_IN_PREPARE || fault == FIRST_RUN_ONLY;

    enum cb_dtype dtype = step->graph.dtype;
    uint8_t *output = step->buffers.output;
    volatile uint8_t *input = (uint8_t *)step->buffers.inputs[0];
    size_t count = count_elements(step->op.output);
    float stale = fault == STALE_OUTPUT ? load_element(dtype, output, 0) : 0;

    if (dtype_is_quantised(dtype))
        reference_backend.run(step->reference);
    else if (step->winograd)
        winograd_kernel_run(step->winograd, step->buffers.inputs[0], output);
    else
        convolve(step, fault);
    if (is_triggered_by_data(step, fault))
        memset(output, 0, count * dtype_bytes(dtype));

    switch (fault) {
    case NAN_OUTPUT:
        store_element(dtype, output, count - 1, NAN);
        break;
    case STALE_OUTPUT: /* as a GEMM with beta = 0 that reads C all the same */
        store_element(dtype, output, 0, load_element(dtype, output, 0) + 0 * stale);
        break;
    case WRITE_PAST_END:
        output[count * dtype_bytes(dtype)] = 0;
        break;
    case WRITE_BEFORE_START:
        output[-1] = 0;
        break;
    case WRITE_INTO_INPUT:
        input[0] = 0;
        input[1] = 0;
        break;
    case READ_PAST_END:
        (void)input[count_elements(step->op.input) * dtype_bytes(dtype) + 63];
        break;
    case READ_BEFORE_START:
        (void)input[-1];
        break;
    case ROUNDING_MODE:
        fesetround(FE_TOWARDZERO);
        break;
    case OFF_BY_ONE:
    case OFF_BY_TWO: /* towards the middle of its half of the range, so that it cannot wrap */
        output[0] += (output[0] & 0x40 ? -1 : 1) * (fault == OFF_BY_ONE ? 1 : 2);
        break;
    case CRASH:
        raise(SIGSEGV);
        break;
    case HANG:
        for (;;)
            pause();
    default:
        break;
    }
    return fault != RUN_FAILS;
}

/* Sums in order, so with FP16 sums a large image of one sign loses most of its pixels. */
static void average_pixels(const struct step *step, enum fault fault)
{
    enum cb_dtype dtype = step->graph.dtype;
    struct cb_shape shape = step->op.input;
    int pixel_count = shape.h * shape.w;
    for (int i = 0; i < shape.n * shape.c; i++) {
        float sum = 0;
        for (int p = 0; p < pixel_count - (fault == DROPPED_PIXEL); p++) {
            int index = (i / shape.c * pixel_count + p) * shape.c + i % shape.c;
            sum = round_sum(sum + load_element(dtype, step->buffers.inputs[0], index),
                            step->sums_in_f16);
        }
        float scale = round_sum(1.0f / (float)pixel_count, step->sums_in_f16);
        store_element(dtype, step->buffers.output, (size_t)i, fault == ZERO_POOL ? 0 : sum * scale);
    }
}

/* DROPPED_PIXEL omits the last tap of each window. */
static float find_maximum(const struct step *step, enum fault fault, int pixel, int channel)
{
    const struct cb_conv *window = &step->op.conv;
    struct cb_shape in = step->op.input, out = step->op.output;
    float maximum = -INFINITY;
    for (int tap = 0; tap < window->kernel_h * window->kernel_w - (fault == DROPPED_PIXEL); tap++) {
        int y = pixel / out.w % out.h * window->stride_h + tap / window->kernel_w - window->pad_top;
        int x = pixel % out.w * window->stride_w + tap % window->kernel_w - window->pad_left;
        int index = ((pixel / out.w / out.h * in.h + y) * in.w + x) * in.c + channel;
        if (y >= 0 && y < in.h && x >= 0 && x < in.w)
            maximum =
                fmaxf(maximum, load_element(step->graph.dtype, step->buffers.inputs[0], index));
        else if (fault == ZERO_PADDING)
            maximum = fmaxf(maximum, 0);
    }
    return maximum;
}

static void find_maxima(const struct step *step, enum fault fault)
{
    int channels = step->op.output.c;
    for (int i = 0; i < (int)count_elements(step->op.output); i++)
        store_element(step->graph.dtype, step->buffers.output, (size_t)i,
                      find_maximum(step, fault, i / channels, i % channels));
}

static bool run_other_op(const struct step *step, enum fault fault)
{
    if (step->op.type == CB_GLOBAL_AVERAGE_POOL)
        average_pixels(step, fault);
    else if (step->op.type == CB_MAX_POOL)
        find_maxima(step, fault);
    else
        return reference_backend.run(step->reference);
    return true;
}

static bool is_target(const struct cb_op *op, size_t index)
{
    const char *target_op = getenv("INJECTED_OP"), *channels = getenv("INJECTED_CHANNELS");
    if (op->type != CB_CONV || (channels && strtol(channels, nullptr, 10) != op->output.c))
        return false;
    return target_op ? strcmp(target_op, "all") == 0 || strtoul(target_op, nullptr, 10) == index
                     : index == 0;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    if (graph->layout != CB_NHWC)
        return cb_fail(reason, "NHWC only");
    const char *op_count = getenv("INJECTED_OP_COUNT");
    if (op_count && strtoul(op_count, nullptr, 10) != graph->op_count)
        return cb_fail(reason, "op_count must be %s", op_count);
    return reference_backend.supports(graph, target, reason);
}

static void release(void *state)
{
    struct plan *plan = state;
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->steps[i].reference)
            reference_backend.release(plan->steps[i].reference);
        free(plan->steps[i].own_output);
        free(plan->steps[i].winograd);
    }
    free(plan);
}

/* Sets the algorithm and the tile from the variable `name`, if it is set. */
static void read_algorithm(const char *name, struct cb_choice *choice)
{
    char *text = getenv(name);
    if (!text)
        return;
    choice->tile_h = (int32_t)strtol(text, &text, 10);
    choice->algorithm = *text == 'x' ? CB_ALGORITHM_WINOGRAD : CB_ALGORITHM_DIRECT;
    choice->tile_w = *text == 'x' ? (int32_t)strtol(text + 1, nullptr, 10) : 0;
}

static void prepare_winograd(struct step *step, enum fault fault, struct cb_choice *choice)
{
    const struct cb_op *op = &step->op;
    if (!getenv("INJECTED_TILE") || op->conv.stride_h * op->conv.stride_w > 1 ||
        op->conv.kernel_h * op->conv.kernel_w == 1)
        return;
    read_algorithm("INJECTED_TILE", choice);
    int depth = (int)op_get_depth(op);
    float *weights = calloc(op_count_weights(op), sizeof *weights);
    for (int i = 0; i < depth * op->output.c; i++)
        if (!is_weight_dropped(fault, i / depth, i % depth, depth))
            weights[i] = load_element(step->graph.dtype, op->weights, i);
    struct winograd_options options = {choice->tile_h, choice->tile_w, step->sums_in_f16,
                                       fault == WRONG_EDGE, fault == DROPPED_CORNER};
    step->winograd = winograd_kernel_create(op, weights, options);
    free(weights);
}

/* nullptr unless operator `index` writes an output of the graph. */
static void *find_output_buffer(const struct cb_graph *graph, const struct cb_buffers *buffers,
                                size_t index)
{
    size_t output_count = getenv("INJECTED_ONE_OUTPUT") ? 1 : cb_get_output_count(graph);
    for (size_t i = 0; i < output_count; i++)
        if (cb_get_output_op_index(graph, i) == index)
            return buffers->outputs[i];
    return nullptr;
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    const char *name = getenv("INJECTED_FAULT");
    size_t fault = 0;
    while (name && fault < COUNT_OF(fault_names) && strcmp(name, fault_names[fault]) != 0)
        fault++;
    struct plan *plan = calloc(1, sizeof *plan + graph->op_count * sizeof(struct step));
    if (!plan || fault == COUNT_OF(fault_names)) {
        cb_fail(error, "cannot inject %s", name);
        free(plan);
        return nullptr;
    }
    plan->fault = (enum fault)fault;
    plan->count = graph->op_count;
    const char *sums = getenv("INJECTED_SUMS");
    bool declares_f16 = fault == F16_OVERFLOW || (sums && strcmp(sums, "f16") == 0);

    for (size_t i = 0; i < plan->count; i++) {
        struct step *step = &plan->steps[i];
        step->op = *graph->ops[i];
        step->ops[0] = &step->op;
        step->graph = (struct cb_graph){sizeof step->graph, graph->dtype, CB_NHWC, 1, step->ops};
        step->buffers = *buffers;
        step->is_target = is_target(&step->op, i);
        step->sums_in_f16 = declares_f16 || fault == HIDDEN_F16;
        for (int k = 0; k < op_count_inputs(&step->op); k++) {
            int32_t source = step->op.inputs[k];
            step->buffers.inputs[k] = source < 0 ? buffers->inputs[CB_GRAPH_INPUT(source)]
                                                 : plan->steps[source].buffers.output;
            step->op.inputs[k] = CB_GRAPH_INPUT(k);
        }
        step->buffers.output = find_output_buffer(graph, buffers, i);
        if (!step->buffers.output)
            step->buffers.output = step->own_output =
                calloc(count_elements(step->op.output), dtype_bytes(graph->dtype));
        if (step->buffers.output)
            step->reference =
                reference_backend.prepare(&step->graph, &step->buffers, target, choice, error);
        if (!step->reference) {
            release(plan);
            return nullptr;
        }
        if (step->is_target)
            prepare_winograd(step, plan->fault, choice);
        if (step->is_target && fault == WORK_IN_PREPARE)
            run_target(step, plan->fault);
    }
    read_algorithm("INJECTED_DECLARE", choice);
    if (declares_f16)
        choice->accumulator = CB_ACCUMULATE_F16;
    return plan;
}

static bool run(void *state)
{
    struct plan *plan = state;
    for (struct step *step = plan->steps; step < plan->steps + plan->count; step++)
        if (!(step->is_target ? run_target(step, plan->fault) : run_other_op(step, plan->fault)))
            return false;
    return true;
}

const struct cb_backend convbench_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = "injected",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
