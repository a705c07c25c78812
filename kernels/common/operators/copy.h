/* The kernel of the operators that only move elements. It is compiled once per architecture. */
#ifndef KERNELS_COMMON_OPERATORS_COPY_H
#define KERNELS_COMMON_OPERATORS_COPY_H

#include "kernels/operator_kernel.h"

void copy_block(const struct copy_call *call);

/* Entries of kernel_set.operator_kernels for any element type. A transposed convolution uses its
 * entry to interleave the results of its sub-convolutions. */
#define COPY_KERNELS(accumulator)                                                                  \
    [CB_RESIZE_NEAREST] = {"nearest", accumulator, .run_copy = copy_block},                        \
    [CB_CONCAT] = {"concat", accumulator, .run_copy = copy_block},                                 \
    [CB_SLICE] = {"slice", accumulator, .run_copy = copy_block},                                   \
    [CB_CHANNEL_SHUFFLE] = {"shuffle", accumulator, .run_copy = copy_block},                       \
    [CB_PAD] = {"pad", accumulator, .run_copy = copy_block},                                       \
    [CB_DEPTH_TO_SPACE] = {"depth-to-space", accumulator, .run_copy = copy_block},                 \
    [CB_SPACE_TO_DEPTH] = {"space-to-depth", accumulator, .run_copy = copy_block},                 \
    [CB_RESHAPE] = {"reshape", accumulator, .run_copy = copy_block},                               \
    [CB_TRANSPOSE] = {"transpose", accumulator, .run_copy = copy_block},                           \
    [CB_TRANSPOSED_CONV] = {"transposed-conv", accumulator, .run_copy = copy_block}

#endif
