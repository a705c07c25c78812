/* The constants that the kernels of the quantised types receive. Kernels compute on signed bytes:
 * they subtract 128 from an unsigned element as they load it, and add 128 as they store it. */
#ifndef KERNELS_QUANTISATION_H
#define KERNELS_QUANTISATION_H

#include "include/tensor.h"

enum { TABLE_SIZE = 256, SIGN_BIT = 0x80 };

/* output = clamp(value + zero, min, max), in signed bytes. */
struct output_range {
    int16_t zero;
    int8_t min, max;
    uint8_t sign_flip; /* SIGN_BIT if the tensors are unsigned, otherwise 0 */
    bool is_plain;     /* saturating to a signed byte is all that has to be done */
};

/* How a convolution converts its 32-bit sums. */
struct requantisation {
    struct output_range range;
    /* Every scaled sum fits in 16 bits for any input, and the packed bias includes the output's
     * zero point. */
    bool is_bounded;
};

/* A sum or a product in 16-bit fixed point. With A = a * 128, B = b * 128, and x & y for
 * round(x * y / 32768), the result has `shift` fractional bits and is
 *
 *   for a sum       (A & multipliers[0]) + (B & multipliers[1]) + offset
 *   for a product   ((A - zeros[0] * 128) & ((B - zeros[1] * 128) & multipliers[1])) + offset
 *
 * `offset` includes the output's zero point, and one half for rounding. */
struct fixed_point_binary {
    int16_t zeros[2], multipliers[2], offset, shift;
    struct output_range range;
};

static inline int32_t get_signed_zero(struct cb_tensor tensor)
{
    return tensor.zero - (dtype_is_signed(tensor.dtype) ? 0 : SIGN_BIT);
}

/* The zero point of a convolution's weights, after their conversion to signed bytes. */
static inline int32_t get_signed_weight_zero(const struct cb_op *op)
{
    return op->quantisation.weight_zero - (op->output_dtype == CB_U8 ? SIGN_BIT : 0);
}

/* Weight `index` of a convolution, less its zero point. */
static inline int32_t get_centred_weight(const struct cb_op *op, size_t index)
{
    uint8_t sign_flip = op->output_dtype == CB_U8 ? SIGN_BIT : 0;
    return (int8_t)(((const uint8_t *)op->weights)[index] ^ sign_flip) - get_signed_weight_zero(op);
}

/* Whether input `input` of `op` has the scale and the zero point of its output. */
bool keeps_quantisation(const struct cb_op *op, int input);

void dequantise_elements(struct cb_tensor tensor, const void *src, float *dst, size_t count);
/* Rounds to nearest with ties away from zero, and saturates. */
void quantise_elements(struct cb_tensor tensor, const float *src, void *dst, size_t count);

/* `min` and `max` are real values. */
struct output_range get_output_range(const struct cb_op *op, float min, float max);

/* The factor from the sums of output channel `channel` to output steps. */
double get_channel_multiplier(const struct cb_op *op, size_t channel);
struct requantisation get_requantisation(const struct cb_op *op, float min, float max);

/* Sets all of `binary` but its range. Returns false if `op` is not a sum, a difference or a
 * product, or if its scales leave too few fractional bits for a result within one step. */
bool init_fixed_point_binary(const struct cb_op *op, struct fixed_point_binary *binary);

#endif
