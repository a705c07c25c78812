/* The activations that are accurate in FP16 arithmetic. */
#include "kernels/common/operators/activation.h"
#include "kernels/common/operators/exp.h"

INLINE void clamp_vectors(simd *result, const simd *x, int count, simd min, simd max)
{
    SIMD_MAP(result, count, simd_max(min, x[v]));
    SIMD_MAP(result, count, simd_min(max, result[v]));
}

INLINE void compute_hardsigmoid(simd *result, const simd *x, int count, simd alpha, simd beta)
{
    SIMD_MAP(result, count, simd_fma(x[v], alpha, beta));
    clamp_vectors(result, result, count, simd_set(0), simd_set(1));
}

/* result = 1 + exp(-x) */
INLINE void compute_sigmoid_divisor(simd *result, const simd *x, int count)
{
    simd scale[EXP_UNROLL];
    clamp_vectors(result, x, count, simd_set(-EXP_MAX), simd_set(-EXP_MIN));
    factor_exp2(result, scale, count, -LOG2_E);
    SIMD_MAP(result, count, simd_fma(result[v], scale[v], simd_set(1)));
}

INLINE void apply_function(enum cb_op_type type, simd *x, int count,
                           const struct activation_constants *constants)
{
    simd y[SIMD_UNROLL];
    if (type == CB_CLAMP) {
        clamp_vectors(x, x, count, constants->min, constants->max);
    } else if (type == CB_LEAKY_RELU) {
        SIMD_MAP(y, count, x[v] * constants->alpha);
        SIMD_MAP(x, count, simd_select_negative(x[v], y[v], x[v]));
    } else if (type == CB_HARDSIGMOID) {
        compute_hardsigmoid(x, x, count, constants->alpha, constants->beta);
    } else if (type == CB_HARDSWISH) {
        compute_hardsigmoid(y, x, count, simd_set(HARDSWISH_SLOPE), simd_set(HARDSWISH_OFFSET));
        SIMD_MAP(x, count, x[v] * y[v]);
    } else {
        compute_sigmoid_divisor(y, x, count);
        SIMD_MAP(x, count, (type == CB_SILU ? x[v] : simd_set(1)) / y[v]);
    }
}

DEFINE_ACTIVATION(run_clamp, CB_CLAMP, SIMD_UNROLL)
DEFINE_ACTIVATION(run_leaky_relu, CB_LEAKY_RELU, SIMD_UNROLL)
DEFINE_ACTIVATION(run_hardsigmoid, CB_HARDSIGMOID, SIMD_UNROLL)
DEFINE_ACTIVATION(run_hardswish, CB_HARDSWISH, SIMD_UNROLL)
DEFINE_ACTIVATION(run_sigmoid, CB_SIGMOID, EXP_UNROLL)
DEFINE_ACTIVATION(run_silu, CB_SILU, EXP_UNROLL)
