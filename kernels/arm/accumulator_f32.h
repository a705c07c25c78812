/* The part of an ISA header that selects FP32 accumulators; see vector.h. */
#ifndef KERNELS_ARM_ACCUMULATOR_F32_H
#define KERNELS_ARM_ACCUMULATOR_F32_H

#include <arm_neon.h>

#define ACCUMULATOR_TYPE CB_ACCUMULATE_F32
#define PACKED_BIAS_TYPE SCALAR_F32

typedef float acc_scalar;
typedef float32x4_t acc_part;

#define acc_set vdupq_n_f32
#define acc_add vaddq_f32
#define acc_mul vmulq_f32
#define acc_fma vfmaq_f32
#define acc_min vminq_f32
#define acc_max vmaxq_f32

#endif
