/* The ISA header for FMLAL: FP16 tensors with FP32 accumulators, at half the FP16 rate. Included by
 * vector.h. */
#include "kernels/arm/accumulator_f32.h"

#define ISA          neonfhm
#define FEATURES     (CB_NEON | CB_NEON_FP16 | CB_NEON_FHM)
#define ELEMENT_BITS 16
#define LANES        8
#define ACC_PARTS    2

typedef float16_t element;
typedef float16x8_t vec;

INLINE acc_part widen(vec value, int p)
{
    return p ? vcvt_high_f32_f16(value) : vcvt_f32_f16(vget_low_f16(value));
}

INLINE vec narrow(const acc_part *parts)
{
    return vcvt_high_f16_f32(vcvt_f16_f32(parts[0]), parts[1]);
}

INLINE void fma_vec(acc_part *acc, vec a, vec b)
{
    __asm__ volatile("fmlal %0.4s, %1.4h, %2.4h" : "+w"(acc[0]) : "w"(a), "w"(b));
    __asm__ volatile("fmlal2 %0.4s, %1.4h, %2.4h" : "+w"(acc[1]) : "w"(a), "w"(b));
}

/* The indexed FP16 operand must be in v0-v15, hence the "x" constraint. */
INLINE void fma_lane(acc_part *acc, vec a, vec b, int index)
{
    __asm__ volatile("fmlal %0.4s, %1.4h, %2.h[%3]" : "+w"(acc[0]) : "w"(a), "x"(b), "i"(index));
    __asm__ volatile("fmlal2 %0.4s, %1.4h, %2.h[%3]" : "+w"(acc[1]) : "w"(a), "x"(b), "i"(index));
}
