/* The kernels that table.c lists. */
#ifndef KERNELS_COMMON_OPERATORS_KERNELS_H
#define KERNELS_COMMON_OPERATORS_KERNELS_H

#include KERNELS_HEADER

#include "kernels/common/operators/copy.h"

typedef void elementwise_kernel(const struct elementwise_call *call);

elementwise_kernel SYMBOL(run_clamp), SYMBOL(run_leaky_relu), SYMBOL(run_hardsigmoid),
    SYMBOL(run_hardswish), SYMBOL(run_sigmoid), SYMBOL(run_silu);
elementwise_kernel SYMBOL(run_elu), SYMBOL(run_exp), SYMBOL(run_tanh), SYMBOL(run_gelu);
elementwise_kernel SYMBOL(run_add), SYMBOL(run_subtract), SYMBOL(run_multiply), SYMBOL(run_minimum),
    SYMBOL(run_maximum), SYMBOL(run_prelu);
void SYMBOL(scale_channels)(void *output, const void *input, const void *scale, size_t pixels,
                            size_t channels);
void SYMBOL(run_max_pool)(const struct window_call *call, const struct cb_op *op);
void SYMBOL(run_average_pool)(const struct window_call *call, const struct cb_op *op);
void SYMBOL(run_softmax)(const struct softmax_call *call);
void SYMBOL(run_bilinear)(const struct bilinear_call *call);

/* Each architecture defines these. */
void SYMBOL(run_global_average_pool)(void *output, const void *input, size_t pixels,
                                     size_t channels, size_t stride);
void SYMBOL(sum_rows)(const struct row_sum_call *call);
void SYMBOL(average_row_sums)(const struct row_sum_call *call);

#endif
