/* The exponential function. The coefficients are minimax fits of (2^f - 1) / f for |f| <= 1/2. */
#ifndef KERNELS_COMMON_OPERATORS_EXP_H
#define KERNELS_COMMON_OPERATORS_EXP_H

#include SIMD_HEADER

/* The most vectors per call. More would not fit in the registers of AVX2. */
enum { EXP_UNROLL = 4 };

#define LOG2_E 1.44269504f

/* exp(EXP_MIN) evaluates to 0 and exp(EXP_MAX) to infinity. Arguments beyond them are invalid. */
#if SIMD_BITS == 16
#define EXP_MIN (-10.5f)
#define EXP_MAX 11.2f
enum { MANTISSA_BITS = 10, EXPONENT_BIAS = 15 };
/* 2^f has a relative error of 0.2 FP16 roundings. */
static constexpr float EXP2_COEFFICIENTS[] = {0.693282961f, 0.242211462f, 0.0550091304f};
#else
#define EXP_MIN (-88.0f)
#define EXP_MAX 89.0f
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };
/* 2^f has a relative error of 1.5 FP32 roundings. */
static constexpr float EXP2_COEFFICIENTS[] = {0.693146978f, 0.24022242f, 0.0555073376f,
                                              0.00967151802f, 0.00132647426f};
#endif

/* Horner's rule. `coefficients` start at degree 0. */
INLINE void evaluate_polynomial(simd *result, const simd *x, int count, const float *coefficients,
                                int coefficient_count)
{
    UNROLL_FOR (v, count)
        result[v] = simd_set(coefficients[coefficient_count - 1]);
    UNROLL_FOR (i, coefficient_count - 1)
        SIMD_MAP(result, count,
                 simd_fma(result[v], x[v], simd_set(coefficients[coefficient_count - 2 - i])));
}

/* Splits x * factor into an integer n and a fraction of at most 1/2. Sets `scale` to 2^n and
 * replaces `x` with the fraction. */
INLINE void split_exponent(simd *x, simd *scale, int count, float factor)
{
    /* Adding this rounds to an integer, and leaves the biased exponent in the low bits. */
    const simd magic = simd_set((float)((3 << (MANTISSA_BITS - 1)) + EXPONENT_BIAS));
    SIMD_MAP(scale, count, simd_fma(x[v], simd_set(factor), magic));
    simd negated[EXP_UNROLL];
    SIMD_MAP(negated, count, magic - scale[v]);
    SIMD_MAP(scale, count, (simd)((simd_bits)scale[v] << MANTISSA_BITS));
    SIMD_MAP(x, count, simd_fma(x[v], simd_set(factor), negated[v]));
}

/* Factors 2^(x * factor) into `scale`, a power of two, and a mantissa that replaces `x`. */
INLINE void factor_exp2(simd *x, simd *scale, int count, float factor)
{
    simd slope[EXP_UNROLL];
    split_exponent(x, scale, count, factor);
    evaluate_polynomial(slope, x, count, EXP2_COEFFICIENTS, COUNT_OF(EXP2_COEFFICIENTS));
    SIMD_MAP(x, count, simd_fma(slope[v], x[v], simd_set(1)));
}

/* x = 2^(x * factor) */
INLINE void apply_exp2(simd *x, int count, float factor)
{
    simd scale[EXP_UNROLL];
    factor_exp2(x, scale, count, factor);
    SIMD_MAP(x, count, x[v] * scale[v]);
}

#endif
