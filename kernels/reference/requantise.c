#include <math.h>

#include "kernels/reference/reference.h"
#include "tensor.h"

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : MIN(value, high);
}

struct reference_multiplier reference_compute_multiplier(float input_scale, float weight_scale,
                                                         float output_scale)
{
    float product = input_scale * weight_scale;
    int exponent;
    int64_t fraction = llround(frexp((double)product / output_scale, &exponent) * 0x1p31);
    if (fraction == INT64_C(1) << 31) {
        fraction /= 2;
        exponent++;
    }
    if (exponent < -31)
        return (struct reference_multiplier){0, 0};
    return (struct reference_multiplier){(int32_t)fraction, exponent};
}

int32_t reference_rescale(int32_t sum, struct reference_multiplier multiplier)
{
    int left = (int)clamp(multiplier.exponent, 0, 31);
    int right = MAX(-multiplier.exponent, 0);
    /* NNAPI leaves an overflow here undefined. Saturating gives the nearest output. */
    int64_t shifted = clamp(sum * (INT64_C(1) << left), INT32_MIN, INT32_MAX);
    int64_t product = (shifted * multiplier.fraction + (1 << 30)) >> 31; /* ties go up */
    int64_t half = (INT64_C(1) << right) / 2; /* ties go away from zero */
    return (int32_t)(product < 0 ? -((half - product) >> right) : (product + half) >> right);
}

int32_t reference_quantise_bound(const struct cb_op *op, enum cb_dtype dtype, float bound)
{
    const struct cb_quantisation *quantisation = &op->quantisation;
    double lowest = dtype_is_signed(dtype) ? INT8_MIN : 0;
    double stored = (double)quantisation->output_zero + roundf(bound / quantisation->output_scale);
    return (int32_t)fmin(fmax(stored, lowest), lowest + UINT8_MAX);
}

void reference_requantise(const struct cb_op *op, enum cb_dtype dtype,
                          const struct reference_multiplier *multipliers,
                          const int32_t *accumulators, uint8_t *output)
{
    int64_t low = reference_quantise_bound(op, dtype, op->min);
    int64_t high = reference_quantise_bound(op, dtype, op->max);
    int64_t zero = op->quantisation.output_zero;
    size_t channels = (size_t)op->output.c;
    size_t count = count_elements(op->output);
    for (size_t pixel = 0; pixel < count; pixel += channels)
        for (size_t c = 0; c < channels; c++)
            output[pixel + c] = (uint8_t)clamp(
                zero + reference_rescale(accumulators[pixel + c], multipliers[c]), low, high);
}
