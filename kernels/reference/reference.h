/* Requantisation and conversions, with the arithmetic of Android NNAPI's reference code. The
 * operators are in operators.h. */
#ifndef KERNELS_REFERENCE_REFERENCE_H
#define KERNELS_REFERENCE_REFERENCE_H

#include "convbench.h"

/* fraction / 2^31 * 2^exponent */
struct reference_multiplier {
    int32_t fraction;
    int exponent;
};

struct reference_multiplier reference_compute_multiplier(float input_scale, float weight_scale,
                                                         float output_scale);
/* sum * multiplier, rounded twice as NNAPI does. */
int32_t reference_rescale(int32_t sum, struct reference_multiplier multiplier);
/* A bound of a quantised convolution's clamp, as a value of its output. */
int32_t reference_quantise_bound(const struct cb_op *op, enum cb_dtype dtype, float bound);
/* Rescales and clamps a convolution's accumulators, with a multiplier for each output channel. */
void reference_requantise(const struct cb_op *op, enum cb_dtype dtype,
                          const struct reference_multiplier *multipliers,
                          const int32_t *accumulators, uint8_t *output);

void reference_widen(const uint16_t *halves, float *floats, size_t count);
void reference_narrow(const float *floats, uint16_t *halves, size_t count);
/* Between a tensor's stored elements and their real values. Quantising rounds ties away from zero.
 */
void reference_load_real(struct cb_tensor tensor, const void *stored, float *values);
void reference_store_real(struct cb_tensor tensor, const float *values, void *stored);
void reference_subtract_zero(const void *bytes, bool is_signed, int32_t zero, int16_t *values,
                             size_t count);
/* [batches][rows][columns] to [batches][columns][rows], for elements of 1, 2 or 4 bytes. */
void reference_transpose(const void *from, void *to, size_t batches, size_t rows, size_t columns,
                         size_t element_bytes);

#endif
