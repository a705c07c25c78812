/* The activations that would lose accuracy in FP16 arithmetic. */
#define SIMD_NEEDS_F32

#include "kernels/common/operators/activation.h"
#include "kernels/common/operators/exp.h"

/* x = 2^(x * factor) - 1, without cancellation near 0. */
INLINE void apply_exp2m1(simd *x, int count, float factor)
{
    /* (2^f - 1) / f for |f| <= 1/2, with a relative error of 0.2 roundings. */
    static constexpr float coefficients[] = {0.693147188f,   0.240226498f,   0.0555035742f,
                                             0.00961823749f, 0.00133907407f, 0.000154035216f};
    simd scale[EXP_UNROLL], slope[EXP_UNROLL];
    split_exponent(x, scale, count, factor);
    evaluate_polynomial(slope, x, count, coefficients, COUNT_OF(coefficients));
    SIMD_MAP(x, count, x[v] * scale[v]);
    SIMD_MAP(x, count, simd_fma(x[v], slope[v], scale[v] - simd_set(1)));
}

INLINE void apply_elu(simd *x, int count, simd alpha)
{
    simd y[EXP_UNROLL];
    SIMD_MAP(y, count, simd_max(simd_set(EXP_MIN), x[v]));
    apply_exp2m1(y, count, LOG2_E);
    SIMD_MAP(x, count, simd_select_negative(x[v], y[v] * alpha, x[v]));
}

INLINE void apply_exp(simd *x, int count)
{
    SIMD_MAP(x, count, simd_max(simd_set(EXP_MIN), x[v]));
    SIMD_MAP(x, count, simd_min(simd_set(EXP_MAX), x[v]));
    apply_exp2(x, count, LOG2_E);
}

#if ELEMENT_BITS == 16
/* tanh(x) = x * P(x^2) / Q(x^2), a minimax fit with a relative error of 0.5 FP32 roundings. Beyond
 * the limit, tanh rounds to -1 or 1 in FP16. */
INLINE void apply_tanh(simd *x, int count)
{
    static constexpr float limit = 4.6f;
    static constexpr float p[] = {5750.51234f, 723.821016f, 14.6538104f, 0.0312518492f};
    /* Q is monic, so that its first step is an addition, for which Zen has separate units. */
    static constexpr float q[] = {5750.5125f, 2640.65679f, 128.140808f};
    simd square[EXP_UNROLL], numerator[EXP_UNROLL], denominator[EXP_UNROLL];
    SIMD_MAP(x, count, simd_max(simd_set(-limit), x[v]));
    SIMD_MAP(x, count, simd_min(simd_set(limit), x[v]));
    SIMD_MAP(square, count, x[v] * x[v]);
    evaluate_polynomial(numerator, square, count, p, COUNT_OF(p));
    SIMD_MAP(denominator, count, square[v] + simd_set(q[2]));
    UNROLL_FOR (i, 2)
        SIMD_MAP(denominator, count, simd_fma(denominator[v], square[v], simd_set(q[1 - i])));
    SIMD_MAP(x, count, x[v] / denominator[v]);
    SIMD_MAP(x, count, x[v] * numerator[v]);
}
#else
/* tanh(x) = (exp(2x) - 1) / (exp(2x) + 1), which rounds to -1 or 1 for |x| > 10. */
INLINE void apply_tanh(simd *x, int count)
{
    SIMD_MAP(x, count, simd_max(simd_set(-10), x[v]));
    SIMD_MAP(x, count, simd_min(simd_set(10), x[v]));
    apply_exp2m1(x, count, 2 * LOG2_E);
    SIMD_MAP(x, count, x[v] / (x[v] + simd_set(2)));
}
#endif

/* gelu(x) = max(x, 0) - a * cdf(-a), where a = |x|. The second term is below 6e-9 for a > 6. */
INLINE void apply_gelu(simd *x, int count)
{
    /* log2(cdf(-a)) for a <= 6, weighted so that the absolute error of the cdf is 2 roundings. */
    static constexpr float coefficients[] = {-1,
                                             -1.15111685f,
                                             -0.459082781f,
                                             -0.0529266525f,
                                             0.0077239726f,
                                             -0.000647731656f,
                                             1.77516923e-05f};
    simd a[EXP_UNROLL], cdf[EXP_UNROLL];
    SIMD_MAP(a, count, simd_min(simd_set(6), (simd)((simd_bits)x[v] & INT32_MAX)));
    evaluate_polynomial(cdf, a, count, coefficients, COUNT_OF(coefficients));
    apply_exp2(cdf, count, 1);
    SIMD_MAP(x, count, simd_fma(-a[v], cdf[v], simd_max(simd_set(0), x[v])));
}

INLINE void apply_function(enum cb_op_type type, simd *x, int count,
                           const struct activation_constants *constants)
{
    if (type == CB_ELU)
        apply_elu(x, count, constants->alpha);
    else if (type == CB_EXP)
        apply_exp(x, count);
    else if (type == CB_TANH)
        apply_tanh(x, count);
    else
        apply_gelu(x, count);
}

DEFINE_ACTIVATION(run_elu, CB_ELU, EXP_UNROLL)
DEFINE_ACTIVATION(run_exp, CB_EXP, EXP_UNROLL)
DEFINE_ACTIVATION(run_tanh, CB_TANH, EXP_UNROLL)
DEFINE_ACTIVATION(run_gelu, CB_GELU, EXP_UNROLL)
