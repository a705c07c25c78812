/* The convolution kernels of an x86 kernel set. */
#ifndef KERNELS_X86_KERNELS_H
#define KERNELS_X86_KERNELS_H

#include "kernels/core_model.h"
#include "kernels/x86/epilogue.h"

/* An AVX-512 CPU runs the AVX2 transforms around its own GEMM kernels. */
#define HAS_WINOGRAD (LANES == 8)

#if HAS_WINOGRAD
#define WINOGRAD_KERNEL_LIST WINOGRAD_KERNELS_32
#else
#define WINOGRAD_KERNEL_LIST(X)
#endif

/* In order of preference. */
#define KERNEL_LIST(X)                                                                             \
    X(gemm_narrow)                                                                                 \
    X(gemm_medium)                                                                                 \
    X(gemm_wide)                                                                                   \
    X(gemv)                                                                                        \
    X(depthwise_3s1)                                                                               \
    X(depthwise_3s2)                                                                               \
    X(depthwise_5s1)                                                                               \
    X(depthwise_5s2)                                                                               \
    X(depthwise_7s1)                                                                               \
    X(direct_rgb)                                                                                  \
    X(direct_any)                                                                                  \
    X(depthwise_any)                                                                               \
    WINOGRAD_KERNEL_LIST(X)

KERNEL_LIST(DECLARE_KERNEL)

/* For a kernel whose time per output vector is that of `fma_count` multiply-adds. */
static inline double estimate_vector_cycles(const struct problem *problem, double fma_count)
{
    return count_output_vectors(problem) * fma_count *
           get_fma_cycles(get_core_model(problem->midr), sizeof(vec));
}

#endif
