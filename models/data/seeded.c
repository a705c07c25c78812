#include "models/data/seeded.h"

#include "models/data/element.h"
#include "models/data/random.h"
#include "models/data/tensor_scales.h"
#include "models/names.h"
#include "models/operators/quantisation.h"

#include <math.h>

/* FP16 holds every integer up to 2048. A sum of this many random signs has a standard deviation of
 * 128, so it stays below 1024, and leaves the other half of the range to the bias. */
enum { MAX_EXACT_PRODUCTS = 16384 };

/* Root mean squares, in quantisation steps: of a random byte, and of an output that fills its
 * range and seldom saturates. */
static constexpr double random_byte_rms = 74;
static constexpr double target_output_rms = 40;

void seed_input(const struct data_spec *data, uint64_t key, void *values, size_t count)
{
    int32_t min = element_get_min(activation_element(data->dtype));
    if (dtype_is_quantised(data->dtype))
        random_bytes(key, min, min + UINT8_MAX, values, count);
    else if (data->exact)
        random_signs(key, data->dtype, 1, values, count);
    else
        random_floats(key, data->dtype, INPUT_RMS, values, count);
}

/* A zero hides a dropped product, so there are none up to MAX_EXACT_PRODUCTS. Beyond it, the
 * non-zero taps rotate with the output channel, so that some channel still reads each tap. */
static void seed_exact(enum cb_dtype dtype, uint64_t key, const struct cb_op *op,
                       struct constants constants)
{
    size_t depth = op_get_depth(op), channels = (size_t)op->output.c;
    random_signs(random_key(key, "weights"), dtype, 1, constants.weights, depth * channels);
    random_signs(random_key(key, "bias"), dtype, 1, constants.bias, channels);
    size_t period = divide_up(depth, MAX_EXACT_PRODUCTS), bytes = dtype_bytes(dtype);
    for (size_t channel = 0; period > 1 && channel < channels; channel++) {
        char *row = (char *)constants.weights + channel * depth * bytes;
        size_t next = 0;
        for (size_t kept = channel % period; next < depth; next = kept + 1, kept += period)
            memset(row + next * bytes, 0, (MIN(kept, depth) - next) * bytes);
    }
}

/* Either sign, a root mean square of one, and never near zero. */
static double draw_offset(uint64_t key, size_t index)
{
    double value = 2 * random_fraction(key, index) - 1;
    return 1.25 * (value + copysign(0.25, value));
}

static void seed_floats(enum cb_dtype dtype, uint64_t key, const struct init_scales *init_scales,
                        const struct cb_op *op, struct constants constants)
{
    random_floats(random_key(key, "weights"), dtype, init_scales->weights, constants.weights,
                  op_count_weights(op));
    key = random_key(key, "bias");
    for (size_t i = 0; constants.bias && i < (size_t)op->output.c; i++) {
        double value = init_scales->accumulator_mean + init_scales->bias * draw_offset(key, i);
        element_store(bias_element(dtype), constants.bias, i,
                      fabs(value) < 0x1p-14 ? 0x1p-14 : value);
    }
}

void seed_float_constants(const struct data_spec *data, const char *layer_name,
                          const struct init_scales *init_scales, const struct cb_op *op,
                          struct constants constants)
{
    uint64_t key = random_key(data->seed, layer_name);
    if (data->exact)
        seed_exact(data->dtype, key, op, constants);
    else if (constants.weights)
        seed_floats(data->dtype, key, init_scales, op, constants);
}

/* Near the middle of the range but off it, so that a kernel that assumes the middle is caught. */
static int32_t draw_zero_point(enum scalar_type element, uint64_t key, const char *name)
{
    return element_get_min(element) + 128 + (int32_t)(8 * draw_offset(random_key(key, name), 0));
}

static struct cb_quantisation generate_quantisation(enum cb_dtype dtype, uint64_t key,
                                                    const struct init_scales *init_scales,
                                                    float *scales, size_t channels)
{
    struct cb_quantisation q = {.input_scale = (float)(INPUT_RMS / random_byte_rms)};
    q.input_zero = draw_zero_point(activation_element(dtype), key, "input zero");
    q.output_scale =
        (float)((init_scales->accumulator_rms + fabs(init_scales->accumulator_mean) / 3) /
                target_output_rms);
    q.output_zero = draw_zero_point(activation_element(dtype), key, "output zero");
    /* Signed weights are symmetric, as converters make them and as XNNPACK needs them. */
    q.weight_zero = dtype == CB_U8 ? draw_zero_point(SCALAR_U8, key, "weight zero") : 0;
    key = random_key(key, "scales");
    for (size_t i = 0; i < channels; i++) {
        double spread = dtype_is_per_channel(dtype) ? 0.5 + random_fraction(key, i) : 1;
        scales[i] = (float)(init_scales->weights / random_byte_rms * spread);
    }
    return q;
}

/* The root mean square of the inputs of a quantised operator other than a convolution. */
static double get_input_rms(const struct cb_op *op)
{
    /* Otherwise most outputs of a softmax would round to zero. */
    if (op->type == CB_SOFTMAX)
        return 8 * INPUT_RMS;
    /* This reaches past both knees of hardswish, and into the flat parts of a sigmoid. */
    return op_get_category(op) == OP_ACTIVATION ? 4 * INPUT_RMS : INPUT_RMS;
}

/* For an operator other than a convolution. Operands differ in scale and zero point where they may,
 * so that a kernel that confuses them is caught. */
static struct cb_quantisation generate_tensor_scales(enum cb_dtype dtype, uint64_t key,
                                                     const struct init_scales *init_scales,
                                                     const struct cb_op *op)
{
    enum scalar_type type = activation_element(dtype);
    struct cb_quantisation q = {};
    for (int i = 0; i < op_count_operands(op); i++) {
        bool is_distinct = i > 0 && !op_shares_scale(op);
        double rms = i > 0 && op_has_constant(op) ? init_scales->weights : get_input_rms(op);
        q.input_scales[i] = (float)(rms / random_byte_rms * (is_distinct ? 0.8 : 1));
        q.input_zeros[i] = draw_zero_point(type, key, is_distinct ? "second zero" : "input zero");
    }
    struct tensor_scale output = get_fixed_output_scale(op, dtype);
    if (op_shares_scale(op)) {
        output = (struct tensor_scale){q.input_scale, q.input_zero};
    } else if (op->type == CB_HARDSIGMOID) {
        output = scale_from_range((struct value_range){0, 1}, type);
    } else if (output.scale == 0) {
        double rms = sqrt(init_scales->output.mean_square) * get_input_rms(op) / INPUT_RMS;
        /* Libraries limit the ratio of the two scales. */
        output.scale = (float)fmax(rms / target_output_rms, q.input_scale / 64);
        output.zero = draw_zero_point(type, key, "output zero");
    }
    q.output_scale = output.scale;
    q.output_zero = output.zero;
    return q;
}

/* The weights of a quantised model's layer, in another type than the model's, become symmetric and
 * get one scale where that type needs it. */
static void convert_weight_scales(enum cb_dtype dtype, const struct network *network,
                                  struct cb_op *op, float *scales)
{
    int32_t *zero = &op->quantisation.weight_zero;
    *zero = dtype == CB_U8 ? *zero - element_get_min(weight_element(network->dtype)) : 0;
    float max_scale = 0;
    for (size_t i = 0; i < (size_t)op->output.c; i++)
        max_scale = fmaxf(max_scale, scales[i]);
    for (size_t i = 0; !dtype_is_per_channel(dtype) && i < (size_t)op->output.c; i++)
        scales[i] = max_scale;
}

static bool apply_own_scales(enum cb_dtype dtype, const struct network *network, struct cb_op *op,
                             float *scales, struct cb_error *error)
{
    const struct layer *layer = &network->layers[0];
    struct cb_quantisation *q = &op->quantisation;
    for (int i = 0; i < op_count_operands(op); i++)
        q->input_zeros[i] += network_get_zero_shift(network, dtype);
    q->output_zero += network_get_zero_shift(network, dtype);
    for (size_t i = 0; scales && i < (size_t)op->output.c; i++)
        scales[i] = q->weight_scales[i % layer->weight_scale_count];
    q->weight_scales = scales;
    if (scales && network->is_quantised && network->dtype != dtype)
        convert_weight_scales(dtype, network, op, scales);
    else if (!dtype_is_per_channel(dtype) && layer->weight_scale_count > 1)
        return cb_fail(error,
                       "weight_scale: %s takes one scale; for one per channel, use %s-per-channel",
                       dtype_names[dtype], dtype_names[dtype]);
    if (dtype_is_per_channel(dtype) && q->weight_zero)
        return cb_fail(error, "weight_zero: must be 0 for %s, whose weights are symmetric",
                       dtype_names[dtype]);
    return check_quantisation(op, dtype, error);
}

/* How far weights may be from their zero before the user's output scale saturates. */
static int32_t get_max_weight_offset(enum cb_dtype dtype, const struct cb_op *op)
{
    const struct cb_quantisation *q = &op->quantisation;
    double input =
        hypot(random_byte_rms, q->input_zero - element_get_min(activation_element(dtype)) - 128);
    double accumulator_rms =
        target_output_rms * q->output_scale / ((double)q->input_scale * q->weight_scales[0]);
    return (int32_t)fmin(ceil(accumulator_rms / input * sqrt(3 / (double)op_get_depth(op))),
                         UINT8_MAX);
}

static void seed_quantised(enum cb_dtype dtype, uint64_t key, const struct init_scales *init_scales,
                           int32_t max_offset, const struct cb_op *op, struct constants constants)
{
    const struct cb_quantisation *q = &op->quantisation;
    int32_t min = weight_element(dtype) == SCALAR_U8 ? 0 : -INT8_MAX;
    int32_t max = weight_element(dtype) == SCALAR_U8 ? UINT8_MAX : INT8_MAX;
    /* Symmetric about the zero point if possible: a non-zero mean would dominate long sums. */
    max_offset = MIN(max_offset, MAX(MIN(q->weight_zero - min, max - q->weight_zero), 8));
    random_bytes(random_key(key, "weights"), MAX(min, q->weight_zero - max_offset),
                 MIN(max, q->weight_zero + max_offset), constants.weights, op_count_weights(op));
    double bias_rms =
        init_scales->bias / init_scales->accumulator_rms * target_output_rms * q->output_scale;
    key = random_key(key, "bias");
    for (size_t i = 0; i < (size_t)op->output.c; i++) {
        double real = init_scales->accumulator_mean + bias_rms * draw_offset(key, i);
        double steps = real / ((double)q->input_scale * constants.scales[i]);
        element_store(SCALAR_S32, constants.bias, i, fmin(fmax(steps, -0x1p28), 0x1p28));
    }
}

bool seed_quantised_layer(const struct data_spec *data, const struct network *network,
                          const struct init_scales *init_scales, struct cb_op *op,
                          struct constants constants, struct cb_error *error)
{
    enum cb_dtype dtype = data->dtype;
    const struct layer *layer = &network->layers[0];
    uint64_t key = random_key(data->seed, layer->name);
    bool has_own_scales = op->quantisation.output_scale != 0;
    if (has_own_scales && !(quantisation_check_complete(layer, error) &&
                            apply_own_scales(dtype, network, op, constants.scales, error)))
        return false;
    if (op_get_category(op) == OP_CONVOLUTION) {
        if (!has_own_scales)
            op->quantisation = generate_quantisation(dtype, key, init_scales, constants.scales,
                                                     (size_t)op->output.c);
        op->quantisation.weight_scales = constants.scales;
        seed_quantised(dtype, key, init_scales,
                       has_own_scales ? get_max_weight_offset(dtype, op) : UINT8_MAX, op,
                       constants);
        return true;
    }
    if (!has_own_scales)
        op->quantisation = generate_tensor_scales(dtype, key, init_scales, op);
    if (constants.weights)
        seed_input(data, random_key(key, "weights"), constants.weights, op_count_weights(op));
    return true;
}
