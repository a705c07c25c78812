/* The int8 kernels of the instruction set ISA. */
#ifndef KERNELS_INT8_KERNELS_H
#define KERNELS_INT8_KERNELS_H

#include "kernels/common/macros.h"
#include "kernels/kernel.h"

/* INT8_SYMBOL(set) is set_avx2_int8, and INT8_NAME("gemm-6x16") is "int8-gemm-6x16-avx2". */
#define INT8_SYMBOL(name) CONCAT(CONCAT(name##_, ISA), _int8)
#define INT8_NAME(name)   "int8-" name "-" STRINGIFY(ISA)

#define DEPTHWISE_KERNELS(X)                                                                       \
    X(depthwise_3s1)                                                                               \
    X(depthwise_3s2) X(depthwise_5s1) X(depthwise_5s2) X(depthwise_7s1) X(depthwise_any)

#if defined(__ARM_FEATURE_MATMUL_INT8)
#define INT8_FEATURES       (CB_NEON | CB_NEON_DOT | CB_NEON_I8MM)
#define INT8_KERNEL_LIST(X) X(gemm_matrix)
#elif defined(__ARM_FEATURE_DOTPROD)
#define INT8_FEATURES (CB_NEON | CB_NEON_DOT)
#define LD64_KERNELS(X)                                                                            \
    X(depthwise_3s1_ld64) X(depthwise_3s2_ld64) X(depthwise_5s1_ld64) X(depthwise_5s2_ld64)
#define INT8_KERNEL_LIST(X)                                                                        \
    X(gemm_dot) X(gemm_dot_ld64) X(gemm_dot_unsigned) DEPTHWISE_KERNELS(X) LD64_KERNELS(X)
#elif defined(__aarch64__)
#define INT8_FEATURES       CB_NEON
#define INT8_KERNEL_LIST(X) X(gemm_widening) DEPTHWISE_KERNELS(X)
#else
#define INT8_FEATURES       CB_AVX2
#define INT8_KERNEL_LIST(X) X(gemm_widening) X(gemm_factored) X(gemv) DEPTHWISE_KERNELS(X)
#endif

#define DECLARE_INT8_KERNEL(name) extern const struct kernel INT8_SYMBOL(name);
INT8_KERNEL_LIST(DECLARE_INT8_KERNEL)

/* Only the lowest instruction set of an architecture has these. */
extern const struct operator_kernel int8_operator_kernels[CB_OP_TYPE_COUNT];
void apply_byte_table(const struct elementwise_call *call);

#endif
