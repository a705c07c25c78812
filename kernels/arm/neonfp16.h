/* The ISA header for FP16 arithmetic: FP16 tensors and accumulators. Included by vector.h. */
#define ISA              neonfp16
#define FEATURES         (CB_NEON | CB_NEON_FP16)
#define ELEMENT_BITS     16
#define ACCUMULATOR_TYPE CB_ACCUMULATE_F16
#define PACKED_BIAS_TYPE SCALAR_F16
#define LANES            8
#define ACC_PARTS        1

typedef float16_t element, acc_scalar;
typedef float16x8_t vec, acc_part;

#define acc_set vdupq_n_f16
#define acc_add vaddq_f16
#define acc_mul vmulq_f16
#define acc_fma vfmaq_f16
#define acc_min vminq_f16
#define acc_max vmaxq_f16

#define widen(value, p) (value)
#define narrow(parts)   ((parts)[0])

INLINE void fma_vec(acc_part *acc, vec a, vec b)
{
    __asm__ volatile("fmla %0.8h, %1.8h, %2.8h" : "+w"(acc[0]) : "w"(a), "w"(b));
}

/* The indexed FP16 operand must be in v0-v15, hence the "x" constraint. */
INLINE void fma_lane(acc_part *acc, vec a, vec b, int index)
{
    __asm__ volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(acc[0]) : "w"(a), "x"(b), "i"(index));
}
