/* The sliding window of a convolution or a pool. */
#ifndef KERNELS_REFERENCE_WINDOW_H
#define KERNELS_REFERENCE_WINDOW_H

#include "convbench.h"

/* The input index that output index `i` reads through kernel index `k`, or -1. */
static inline int64_t find_input_index(const struct cb_op *op, int64_t i, int64_t k, int32_t stride,
                                       int32_t dilation, int32_t padding)
{
    if (op->type != CB_TRANSPOSED_CONV)
        return i * stride + k * dilation - padding;
    int64_t position = i + padding - k * dilation;
    return position % stride ? -1 : position / stride;
}

/* Sets `offset`, in elements, to the input pixel under kernel element (kernel_y, kernel_x) of
 * output pixel (row, x). False if there is none. */
static inline bool find_input_pixel(const struct cb_op *op, size_t row, int32_t x, int32_t kernel_y,
                                    int32_t kernel_x, size_t *offset)
{
    const struct cb_conv *conv = &op->conv;
    int64_t image = (int64_t)row / op->output.h;
    int64_t input_y = find_input_index(op, (int64_t)row % op->output.h, kernel_y, conv->stride_h,
                                       conv->dilation_h, conv->pad_top);
    int64_t input_x =
        find_input_index(op, x, kernel_x, conv->stride_w, conv->dilation_w, conv->pad_left);
    if (input_y < 0 || input_y >= op->input.h || input_x < 0 || input_x >= op->input.w)
        return false;
    *offset = (size_t)(((image * op->input.h + input_y) * op->input.w + input_x) * op->input.c);
    return true;
}

#endif
