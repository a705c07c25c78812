/* KleidiAI's matrix multiplications behind one interface. */
#ifndef BENCH_BACKENDS_KLEIDIAI_KERNELS_H
#define BENCH_BACKENDS_KLEIDIAI_KERNELS_H

#include "tensor.h"

/* How a kernel reads its left operand. */
enum lhs_format {
    LHS_DIRECT,   /* rows of k elements */
    LHS_PACKED,   /* packed from such rows */
    LHS_INDIRECT, /* packed from a pointer for each row and tap */
};

/* A convolution as a product with n columns, over k = tap_count * channel_count. */
struct gemm {
    size_t n, k, tap_count, channel_count;
    size_t element_bytes;
    float min, max; /* in a quantised type, stored values */
    int32_t input_zero, output_zero;
    float input_to_output_scale;
    const void *padding; /* channel_count elements that stand for zero */
};

struct gemm_weights {
    const void *values; /* [k][n] */
    const void *bias;
    const float *scales; /* [n], in a quantised type */
};

/* Part of the product: m rows, and n columns from `first_column`. */
struct gemm_block {
    size_t m, n, first_column;
    const void *lhs;
    const void *packed_weights; /* of all columns */
    void *output;               /* of the block's first row and column */
};

struct gemm_kernel {
    struct cb_kernel info;
    enum scalar_type type;
    enum cb_accumulator accumulator;
    enum lhs_format lhs_format;
    int cost; /* of a multiply-add, padding included, relative to other kernels of the type */
    size_t (*get_m_step)(void);
    size_t (*get_n_step)(void);
    size_t (*get_packed_weight_bytes)(const struct gemm *gemm);
    void (*pack_weights)(const struct gemm *gemm, const struct gemm_weights *weights, void *packed);
    /* Not for LHS_DIRECT. With LHS_INDIRECT, `rows` has pointers as [m / m_step][tap][m_step]. */
    size_t (*get_packed_lhs_bytes)(const struct gemm *gemm, size_t m);
    void (*pack_lhs)(const struct gemm *gemm, size_t m, const void *rows, void *packed);
    void (*multiply)(const struct gemm *gemm, const struct gemm_block *block);
};

/* Returns nullptr past the last. */
const struct gemm_kernel *get_gemm_kernel(size_t index);

const char *get_kleidiai_version(void);

#endif
