/* The ISA header for baseline AArch64: FP32. Included by vector.h. */
#include "kernels/arm/accumulator_f32.h"

#define ISA          neon
#define FEATURES     CB_NEON
#define ELEMENT_BITS 32
#define LANES        4
#define ACC_PARTS    1

typedef float element;
typedef float32x4_t vec;

#define widen(value, p) (value)
#define narrow(parts)   ((parts)[0])

INLINE void fma_vec(acc_part *acc, vec a, vec b)
{
    __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(acc[0]) : "w"(a), "w"(b));
}

INLINE void fma_lane(acc_part *acc, vec a, vec b, int index)
{
    __asm__ volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(acc[0]) : "w"(a), "w"(b), "i"(index));
}
