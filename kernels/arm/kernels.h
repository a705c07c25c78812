/* The convolution kernels of an AArch64 kernel set. */
#ifndef KERNELS_ARM_KERNELS_H
#define KERNELS_ARM_KERNELS_H

#include "kernels/arm/epilogue.h"
#include "kernels/arm/ld64.h"

/* ld64 variants use 64-bit loads. No core that benefits from them has FMLAL. */
#define HAS_LD64  (ACC_PARTS == 1)
#define LD64_NOTE ", with 64-bit loads for Cortex-A53 and A55"

#if ACC_PARTS == 1
#define ACCUMULATOR_NOTE ""
#else
#define ACCUMULATOR_NOTE "; FP32 accumulators"
#endif

#if LANES / ACC_PARTS == 8
#define NR_NAME "16"
#else
#define NR_NAME "8"
#endif

#if LANES == 8
#define GEMV_NR_NAME "32"
#else
#define GEMV_NR_NAME "16"
#endif

#if HAS_LD64
#define LD64_KERNEL_LIST(X) X(gemm_ld64) X(direct_3s2_ld64) X(direct_7s2_ld64)
#else
#define LD64_KERNEL_LIST(X)
#endif

/* On Cortex-A53, which has only f32, an insert takes the place of a multiply-add. */
#define HAS_DEPTHWISE_LD64 (HAS_LD64 && ELEMENT_BITS == 16)

#if HAS_DEPTHWISE_LD64
#define DEPTHWISE_LD64_KERNEL_LIST(X) X(depthwise_3s1_ld64) X(depthwise_5s1_ld64)
#else
#define DEPTHWISE_LD64_KERNEL_LIST(X)
#endif

/* The transforms round to the type of the tensors, which would defeat wider accumulators. */
#define HAS_WINOGRAD (ACC_PARTS == 1)

#if HAS_WINOGRAD
#define WINOGRAD_KERNEL_LIST CONCAT(WINOGRAD_KERNELS_, ELEMENT_BITS)
#else
#define WINOGRAD_KERNEL_LIST(X)
#endif

/* In order of preference. */
#define KERNEL_LIST(X)                                                                             \
    X(gemm)                                                                                        \
    X(gemv)                                                                                        \
    X(direct_3s1)                                                                                  \
    X(direct_3s2)                                                                                  \
    X(direct_7s2)                                                                                  \
    X(depthwise_3s1)                                                                               \
    X(depthwise_3s2)                                                                               \
    X(depthwise_5s1)                                                                               \
    X(depthwise_5s2)                                                                               \
    X(depthwise_7s1)                                                                               \
    X(depthwise_any)                                                                               \
    LD64_KERNEL_LIST(X)                                                                            \
    DEPTHWISE_LD64_KERNEL_LIST(X)                                                                  \
    WINOGRAD_KERNEL_LIST(X)

KERNEL_LIST(DECLARE_KERNEL)

/* The cycles at the peak rate, with the equivalent of three multiply-adds to initialise and store
 * each accumulator. */
static inline double estimate_peak_cycles(const struct problem *problem)
{
    return count_output_vectors(problem) * (double)(problem->k + 3) *
           get_fma_cycles(get_core_model(problem->midr), VEC_BYTES);
}

/* Tiles of 8 and of 7 run at the same rate, and together cover any count of 42 or more. Returns the
 * number of tiles of 8 that leaves a multiple of 7, or count / 8 if there is none. */
static inline size_t count_tiles_of_8(size_t count)
{
    size_t tiles_of_7 = -count % 8;
    return 7 * tiles_of_7 <= count ? (count - 7 * tiles_of_7) / 8 : count / 8;
}

#endif
