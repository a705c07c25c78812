#include "models/data/init_scales.h"

#include "tensor.h"

#include <math.h>

/* The bias's fraction of the variance of a convolution's accumulators. */
static constexpr double single_layer_bias_fraction = 1.0 / 4;
static constexpr double network_bias_fraction = 1.0 / 32;

/* At this RMS hard-swish is nearly a ReLU. At a lower one its gain grows with its input, which
 * would amplify an error in the expected RMS from layer to layer. */
static constexpr double network_accumulator_rms = 3;

/* A clamp bound beyond this is treated as infinite: reaching it could overflow FP16. */
static constexpr double max_reachable_bound = 256;

struct node {
    const struct cb_op *op;
    bool is_single_layer;
    struct moments inputs[CB_MAX_INPUTS];
    struct init_scales *scales; /* a rule sets those of the weights and the bias here */
};

static double clamp(double value, double min, double max)
{
    return value < min ? min : value > max ? max : value;
}

static double apply_clamp(const struct cb_op *op, double value)
{
    return clamp(value, op->min, op->max);
}

/* Close enough to each activation to predict its moments. */
static double apply_activation(const struct cb_op *op, double x)
{
    double alpha = op->activation.alpha;
    switch (op->type) {
    case CB_HARDSWISH:
    case CB_SILU:
    case CB_GELU:
        return x * clamp(x + 3, 0, 6) / 6;
    case CB_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case CB_ELU:
        return x < 0 ? alpha * expm1(x) : x;
    case CB_EXP:
        return exp(x);
    case CB_SIGMOID:
        return 1 / (1 + exp(-x));
    case CB_TANH:
        return tanh(x);
    case CB_HARDSIGMOID:
        return clamp(alpha * x + op->activation.beta, 0, 1);
    default:
        return apply_clamp(op, x);
    }
}

/* Models the input as `mean` plus two normal terms, one per channel and one per pixel. */
static struct moments integrate_activation(double (*activation)(const struct cb_op *, double),
                                           const struct cb_op *op, double mean,
                                           struct moments input)
{
    /* Equally likely quantiles of a normal distribution, scaled to a variance of 1. */
    static const double quantiles[] = {-1.8262, -1.2131, -0.8565, -0.5785, -0.3360, -0.1103,
                                       0.1103,  0.3360,  0.5785,  0.8565,  1.2131,  1.8262};
    const double weight = 1.0 / 12;
    double channel_rms = sqrt(input.pooled_mean_square);
    double pixel_rms = sqrt(fmax(input.mean_square - input.pooled_mean_square, 0));
    struct moments output = {};
    for (size_t channel = 0; channel < COUNT_OF(quantiles); channel++) {
        double channel_mean = 0;
        for (size_t pixel = 0; pixel < COUNT_OF(quantiles); pixel++) {
            double value = activation(op, mean + channel_rms * quantiles[channel] +
                                              pixel_rms * quantiles[pixel]);
            channel_mean += value * weight;
            output.mean_square += value * value * weight * weight;
        }
        output.pooled_mean_square += channel_mean * channel_mean * weight;
    }
    return output;
}

static double count_products_per_output(const struct cb_op *op)
{
    double mean = (double)op_count_unpadded_macs(op) / (double)count_elements(op->output);
    return fmax(mean, (double)op->input.c / op->conv.groups);
}

static void choose_accumulator_range(const struct node *node)
{
    const struct cb_op *op = node->op;
    struct init_scales *scales = node->scales;
    double centre = clamp(apply_clamp(op, 0), -max_reachable_bound, max_reachable_bound);
    double to_min = fabs(centre - op->min), to_max = fabs(op->max - centre);
    double distance = fmax(to_min <= max_reachable_bound ? to_min : 0,
                           to_max <= max_reachable_bound ? to_max : 0);
    scales->accumulator_mean = centre;
    if (distance == 0) {
        scales->accumulator_rms =
            node->is_single_layer || scales->is_saturated ? 1 : network_accumulator_rms;
    } else if (scales->is_gate) {
        /* Centre a gate in its range: one proportional to its input would square the input's error.
         */
        scales->accumulator_mean += (to_max < to_min ? -distance : distance) / 2;
        scales->accumulator_rms = distance / 8;
    } else {
        scales->accumulator_rms =
            node->is_single_layer ? distance / 1.5 : fmin(distance / 2, network_accumulator_rms);
    }
    scales->accumulator_rms = fmax(scales->accumulator_rms, 1.0 / 16);
}

static struct moments propagate_conv(const struct node *node)
{
    struct init_scales *scales = node->scales;
    choose_accumulator_range(node);
    double bias_fraction =
        node->is_single_layer ? single_layer_bias_fraction : network_bias_fraction;
    double variance = scales->accumulator_rms * scales->accumulator_rms;
    double gain = variance * (1 - bias_fraction) / node->inputs[0].mean_square;
    scales->bias = sqrt(variance * bias_fraction);
    scales->weights = sqrt(gain / count_products_per_output(node->op));
    struct moments accumulators = {variance, variance * bias_fraction +
                                                 gain * node->inputs[0].pooled_mean_square};
    return integrate_activation(apply_clamp, node->op, scales->accumulator_mean, accumulators);
}

static struct moments propagate_activation(const struct node *node)
{
    return integrate_activation(apply_activation, node->op, 0, node->inputs[0]);
}

static struct moments propagate_average(const struct node *node)
{
    const struct cb_op *op = node->op;
    struct moments input = node->inputs[0];
    double pixel_count = op->type == CB_AVERAGE_POOL ? (double)MIN(op->conv.kernel_h, op->input.h) *
                                                           MIN(op->conv.kernel_w, op->input.w)
                                                     : (double)op->input.h * op->input.w;
    double mean_square =
        input.pooled_mean_square + (input.mean_square - input.pooled_mean_square) / pixel_count;
    bool is_one_pixel = op->output.h == 1 && op->output.w == 1;
    return (struct moments){mean_square, is_one_pixel ? mean_square : input.pooled_mean_square};
}

/* Chooses the RMS of the constant, if the second operand is one. */
static struct moments get_second_operand(const struct node *node, double constant_rms)
{
    if (!op_has_constant(node->op))
        return node->inputs[1];
    node->scales->weights = constant_rms;
    return (struct moments){constant_rms * constant_rms, constant_rms * constant_rms};
}

/* Scales `moments` as the operator's clamp does. */
static struct moments limit_to_clamp(const struct cb_op *op, struct moments moments)
{
    return isinf(op->min) && isinf(op->max) ? moments
                                            : integrate_activation(apply_clamp, op, 0, moments);
}

static struct moments propagate_product(const struct node *node)
{
    struct moments a = node->inputs[0], b = get_second_operand(node, 1);
    return limit_to_clamp(node->op, (struct moments){a.mean_square * b.mean_square,
                                                     a.pooled_mean_square * b.mean_square});
}

/* A constant is smaller than the other operand, so that the output depends on the input. */
static struct moments propagate_sum(const struct node *node)
{
    struct moments a = node->inputs[0], b = get_second_operand(node, sqrt(a.mean_square) / 2);
    return limit_to_clamp(node->op, (struct moments){a.mean_square + b.mean_square,
                                                     a.pooled_mean_square + b.pooled_mean_square});
}

/* The output is one operand or the other. */
static struct moments propagate_extremum(const struct node *node)
{
    struct moments sum = propagate_sum(node);
    return (struct moments){sum.mean_square / 2, sum.pooled_mean_square / 2};
}

static struct moments propagate_prelu(const struct node *node)
{
    struct moments a = node->inputs[0];
    double gain = (1 + get_second_operand(node, 0.25).mean_square) / 2;
    return limit_to_clamp(node->op,
                          (struct moments){a.mean_square * gain, a.mean_square * gain / 4});
}

/* The outputs are about log-normal with a mean of 1 / channels, and their squares sum to at most 1.
 */
static struct moments propagate_softmax(const struct node *node)
{
    double mean = 1.0 / node->op->output.c;
    return (struct moments){fmin(mean * mean * exp(node->inputs[0].mean_square), mean),
                            mean * mean};
}

/* The inputs' moments, weighted by their shares of the output. */
static struct moments propagate_copy(const struct node *node)
{
    const struct cb_op *op = node->op;
    struct moments output = {};
    for (int i = 0; i < op_count_inputs(op); i++) {
        double share =
            op->type == CB_CONCAT || op->type == CB_PAD
                ? (double)count_elements(op->input_shapes[i]) / (double)count_elements(op->output)
                : 1;
        output.mean_square += share * node->inputs[i].mean_square;
        output.pooled_mean_square += share * node->inputs[i].pooled_mean_square;
    }
    return output;
}

/* The maximum of n standard normal values has a mean of about sqrt(log(n)) and a variance of about
 * 1 / (1 + log(n)). The channels' means are taken as positive, as they are after a ReLU. */
static struct moments propagate_max_pool(const struct node *node)
{
    const struct cb_op *op = node->op;
    struct moments input = node->inputs[0];
    double log_count =
        log((double)MIN(op->conv.kernel_h, op->input.h) * MIN(op->conv.kernel_w, op->input.w));
    double pixel_variance = input.mean_square - input.pooled_mean_square;
    double mean = sqrt(input.pooled_mean_square) + sqrt(pixel_variance * log_count);
    return (struct moments){mean * mean + pixel_variance / (1 + log_count), mean * mean};
}

static const struct {
    struct moments (*propagate)(const struct node *node); /* returns the output's moments */
    bool second_input_is_gate, saturates;
} rules[CB_OP_TYPE_COUNT] = {
    [CB_CONV] = {propagate_conv},
    [CB_TRANSPOSED_CONV] = {propagate_conv},
    [CB_GLOBAL_AVERAGE_POOL] = {propagate_average},
    [CB_AVERAGE_POOL] = {propagate_average},
    [CB_MAX_POOL] = {propagate_max_pool},
    [CB_HARDSWISH] = {propagate_activation},
    [CB_CLAMP] = {propagate_activation},
    [CB_LEAKY_RELU] = {propagate_activation},
    [CB_ELU] = {propagate_activation},
    [CB_SILU] = {propagate_activation},
    [CB_GELU] = {propagate_activation},
    [CB_EXP] = {propagate_activation, .saturates = true},
    [CB_SIGMOID] = {propagate_activation, .saturates = true},
    [CB_TANH] = {propagate_activation, .saturates = true},
    [CB_HARDSIGMOID] = {propagate_activation, .saturates = true},
    [CB_SOFTMAX] = {propagate_softmax, .saturates = true},
    [CB_MULTIPLY] = {propagate_product, .second_input_is_gate = true},
    [CB_BROADCAST_MULTIPLY] = {propagate_product},
    [CB_ADD] = {propagate_sum},
    [CB_BROADCAST_ADD] = {propagate_sum},
    [CB_SUBTRACT] = {propagate_sum},
    [CB_MINIMUM] = {propagate_extremum},
    [CB_MAXIMUM] = {propagate_extremum},
    [CB_PRELU] = {propagate_prelu},
    [CB_RESIZE_BILINEAR] = {propagate_copy},
    [CB_RESIZE_NEAREST] = {propagate_copy},
    [CB_CONCAT] = {propagate_copy},
    [CB_SLICE] = {propagate_copy},
    [CB_CHANNEL_SHUFFLE] = {propagate_copy},
    [CB_PAD] = {propagate_copy},
    [CB_DEPTH_TO_SPACE] = {propagate_copy},
    [CB_SPACE_TO_DEPTH] = {propagate_copy},
    [CB_RESHAPE] = {propagate_copy},
    [CB_TRANSPOSE] = {propagate_copy},
};

bool init_scales_choose(const struct network *network, struct init_scales *scales,
                        struct cb_error *error)
{
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        if (!rules[op->type].propagate)
            return op_type_decline(op->type, error);
        if (rules[op->type].second_input_is_gate && op->inputs[1] >= 0)
            scales[op->inputs[1]].is_gate = true;
        if (rules[op->type].saturates && op->inputs[0] >= 0)
            scales[op->inputs[0]].is_saturated = true;
    }
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        struct node node = {.op = op, .is_single_layer = network->count == 1, .scales = &scales[i]};
        for (int input = 0; input < op_count_inputs(op); input++)
            node.inputs[input] = op->inputs[input] < 0 ? (struct moments){INPUT_RMS * INPUT_RMS, 0}
                                                       : scales[op->inputs[input]].output;
        struct moments output = rules[op->type].propagate(&node);
        /* Keeps the next layer's gain finite in any network. */
        output.mean_square = clamp(output.mean_square, 0x1p-28, 0x1p32);
        output.pooled_mean_square = fmin(output.pooled_mean_square, output.mean_square);
        scales[i].output = output;
    }
    return true;
}
