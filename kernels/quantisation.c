#include "kernels/quantisation.h"

#include <math.h>
#include <stdlib.h>

static uint8_t get_sign_flip(enum cb_dtype dtype)
{
    return dtype_is_signed(dtype) ? 0 : SIGN_BIT;
}

bool keeps_quantisation(const struct cb_op *op, int input)
{
    const struct cb_quantisation *quantisation = &op->quantisation;
    return quantisation->input_scales[input] == quantisation->output_scale &&
           quantisation->input_zeros[input] == quantisation->output_zero;
}

void dequantise_elements(struct cb_tensor tensor, const void *src, float *dst, size_t count)
{
    const uint8_t *restrict bytes = src;
    uint8_t sign_flip = get_sign_flip(tensor.dtype);
    int32_t zero = get_signed_zero(tensor);
    for (size_t i = 0; i < count; i++)
        dst[i] = tensor.scale * (float)((int8_t)(bytes[i] ^ sign_flip) - zero);
}

void quantise_elements(struct cb_tensor tensor, const float *src, void *dst, size_t count)
{
    uint8_t *restrict bytes = dst;
    uint8_t sign_flip = get_sign_flip(tensor.dtype);
    int32_t zero = get_signed_zero(tensor);
    float min = (float)(INT8_MIN - zero), max = (float)(INT8_MAX - zero);
    for (size_t i = 0; i < count; i++) {
        float steps = src[i] / tensor.scale;
        steps += copysignf(0x1.fffffep-2f, steps);
        steps = MAX(steps, min);
        bytes[i] = (uint8_t)((int32_t)MIN(steps, max) + zero) ^ sign_flip;
    }
}

struct output_range get_output_range(const struct cb_op *op, float min, float max)
{
    struct cb_tensor output = cb_get_output_tensor(op);
    uint8_t bounds[2], sign_flip = get_sign_flip(output.dtype);
    quantise_elements(output, (const float[]){min, max}, bounds, COUNT_OF(bounds));
    struct output_range range = {(int16_t)get_signed_zero(output), (int8_t)(bounds[0] ^ sign_flip),
                                 (int8_t)(bounds[1] ^ sign_flip), sign_flip};
    range.is_plain = range.min == INT8_MIN && range.max == INT8_MAX && !sign_flip;
    return range;
}

/* NNAPI rounds the product of the first two scales to FP32. */
double get_channel_multiplier(const struct cb_op *op, size_t channel)
{
    const struct cb_quantisation *quantisation = &op->quantisation;
    size_t index = dtype_is_per_channel(op->output_dtype) ? channel : 0;
    float bias_scale = quantisation->input_scale * quantisation->weight_scales[index];
    return (double)bias_scale / quantisation->output_scale;
}

/* A zero point in the bias is off by up to half the multiplier, and the multiplier's own rounding
 * to 31 bits matters more the smaller it is. These limits keep both errors below 1/8 step. */
static bool is_channel_bounded(const struct cb_op *op, size_t channel)
{
    double multiplier = get_channel_multiplier(op, channel);
    if (multiplier < 0x1p-21 || multiplier > 0x1p-2)
        return false;
    size_t depth = op_get_depth(op);
    int64_t magnitude = 0;
    for (size_t i = channel * depth; i < (channel + 1) * depth; i++)
        magnitude += abs(get_centred_weight(op, i));
    double bound =
        (double)magnitude * UINT8_MAX + fabs((double)((const int32_t *)op->bias)[channel]);
    return bound < 0x1p30 && bound * multiplier < INT16_MAX - UINT8_MAX;
}

struct requantisation get_requantisation(const struct cb_op *op, float min, float max)
{
    struct requantisation requantisation = {get_output_range(op, min, max), true};
    for (size_t channel = 0; requantisation.is_bounded && channel < (size_t)op->output.c; channel++)
        requantisation.is_bounded = is_channel_bounded(op, channel);
    return requantisation;
}

/* With 3 fractional bits, the roundings add up to less than 1/4 step. With more than 7, the
 * output's range would not fit. */
enum { MIN_FRACTION_BITS = 3, MAX_FRACTION_BITS = 7 };

static int16_t get_rounding_offset(double steps, int shift)
{
    return (int16_t)lround(ldexp(steps + 0.5, shift) - 0.5);
}

/* No term and no partial sum overflows. */
static bool init_sum(const double ratios[2], int32_t output_zero, struct fixed_point_binary *binary)
{
    double bound = UINT8_MAX * (fabs(ratios[0]) + fabs(ratios[1]) + 1);
    binary->shift = (int16_t)MIN(ilogb(INT16_MAX / bound), MAX_FRACTION_BITS);
    if (binary->shift < MIN_FRACTION_BITS)
        return false;
    double offset = output_zero;
    for (int i = 0; i < 2; i++) {
        binary->multipliers[i] = (int16_t)lround(ldexp(ratios[i], binary->shift + 8));
        offset -= ldexp(binary->multipliers[i], -binary->shift - 8) * binary->zeros[i];
    }
    binary->offset = get_rounding_offset(offset, binary->shift);
    return true;
}

/* Only the addition of the offset may saturate, and only outside the output's range. */
static bool init_product(double ratio, int32_t output_zero, struct fixed_point_binary *binary)
{
    binary->shift = (int16_t)MIN(ilogb(INT16_MAX / ldexp(ratio, 16)), MAX_FRACTION_BITS);
    if (binary->shift < MIN_FRACTION_BITS)
        return false;
    binary->multipliers[1] = (int16_t)lround(ldexp(ratio, binary->shift + 16));
    binary->offset = get_rounding_offset(output_zero, binary->shift);
    return true;
}

bool init_fixed_point_binary(const struct cb_op *op, struct fixed_point_binary *binary)
{
    if (op_get_category(op) != OP_BINARY)
        return false;
    *binary = (struct fixed_point_binary){};
    struct cb_tensor output = cb_get_output_tensor(op);
    double ratios[2];
    int first = op_has_constant(op) && op->binary.is_reversed;
    for (int i = 0; i < 2; i++) {
        struct cb_tensor operand = cb_get_input_tensor(op, i ^ first);
        binary->zeros[i] = (int16_t)get_signed_zero(operand);
        ratios[i] = (double)operand.scale / output.scale;
    }
    if (op->type == CB_MULTIPLY || op->type == CB_BROADCAST_MULTIPLY)
        return init_product(ratios[0] * ratios[1] * output.scale, get_signed_zero(output), binary);
    if (op->type == CB_SUBTRACT)
        ratios[1] = -ratios[1];
    return (op->type == CB_ADD || op->type == CB_BROADCAST_ADD || op->type == CB_SUBTRACT) &&
           init_sum(ratios, get_signed_zero(output), binary);
}
