/* The interface of the assembly in sme_gemm.S. Nothing else uses SME instructions: a CPU may have
 * SME without SVE, and NEON instructions trap in streaming mode, so no C code is compiled for it.
 */
#ifndef KERNELS_ARM_SME_H
#define KERNELS_ARM_SME_H

#define ISA sme

/* Bit numbers in sme_gemm_call.flags. */
#define SME_HARDSWISH_BIT 0
#define SME_RESIDUAL_BIT  1

#ifndef __ASSEMBLER__

#include <stddef.h>
#include <stdint.h>

/* As struct gemm_call, but with strides in bytes. The assembly reads the fields in order.
 *
 * S is the number of FP32 lanes in a streaming vector. A panel has 2 * S columns as two vectors, of
 * its even and of its odd columns, or at most S columns as one vector. It holds float
 * bias[vectors][S], then FP16 weights[k / 2][vectors][S][2], zero-padded. */
struct sme_gemm_call {
    size_t m, n, k;
    const void *input;
    size_t input_stride;
    const void *weights;
    size_t panel_bytes;
    void *output;
    const void *residual;
    size_t output_stride;
    void *packed_input; /* two vectors per pair of k */
    uint64_t flags;
    float min, max, sum_min, sum_max, hardswish_slope;
};

/* Enters and leaves streaming mode. ZA must be off. */
void sme_run_gemm(const struct sme_gemm_call *call);
size_t sme_get_vector_bytes(void);

#endif
#endif
