/* The traversal of the activation kernels. The source file defines apply_function. */
#ifndef KERNELS_COMMON_OPERATORS_ACTIVATION_H
#define KERNELS_COMMON_OPERATORS_ACTIVATION_H

#include SIMD_HEADER

struct activation_constants {
    simd min, max, alpha, beta;
};

/* x[v] = f(x[v]) for the activation `type`, which is a constant. */
INLINE void apply_function(enum cb_op_type type, simd *x, int count,
                           const struct activation_constants *constants);

INLINE void activate_block(enum cb_op_type type, element *dst, const element *src,
                           const struct activation_constants *constants, size_t index, int vectors,
                           size_t lanes)
{
    simd x[SIMD_UNROLL];
    SIMD_MAP(x, vectors, simd_load(src + index, v, lanes));
    apply_function(type, x, vectors, constants);
    UNROLL_FOR (v, vectors)
        simd_store(dst + index, v, x[v], lanes);
}

INLINE void activate_rows(const struct elementwise_call *call, enum cb_op_type type, int unroll)
{
    const struct activation_constants constants = {simd_set(call->min), simd_set(call->max),
                                                   simd_set(call->op->activation.alpha),
                                                   simd_set(call->op->activation.beta)};
    for (size_t row = 0; row < call->rows; row++) {
        const element *src = (const element *)call->a.data + row * call->a.stride;
        element *dst = (element *)call->output + row * call->output_stride;
        FOR_EACH_BLOCK(call->columns, unroll, activate_block, type, dst, src, &constants);
    }
}

#define DEFINE_ACTIVATION(function, type, unroll)                                                  \
    void SYMBOL(function)(const struct elementwise_call *call)                                     \
    {                                                                                              \
        activate_rows(call, type, unroll);                                                         \
    }

#endif
