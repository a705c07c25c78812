/* The interface between the driver and the microkernels of operators other than convolutions. The
 * conventions of kernel.h apply. */
#ifndef KERNELS_OPERATOR_KERNEL_H
#define KERNELS_OPERATOR_KERNEL_H

#include "convbench.h"

struct window_call;

/* Rows of an element-wise operand. It may be the output itself, with the same stride. */
struct operand {
    const void *data;
    size_t stride;  /* between rows; 0 broadcasts one row */
    bool is_scalar; /* a row is one element, which is broadcast to all columns */
};

/* output[rows][columns] = clamp(f(a, b), min, max). An activation has no `b`, and only CB_CLAMP
 * among them reads `min` and `max`. If both operands are scalar, `columns` is 1. */
struct elementwise_call {
    const struct cb_op *op; /* for the constants of f */
    size_t rows, columns;
    struct operand a, b;
    /* Optional, CB_BROADCAST_MULTIPLY only: f = a * b + addend. It has the layout of `b`. */
    const void *addend;
    void *output;
    size_t output_stride;
    float min, max;
    /* Quantised types: a table of bytes for one operand, or a struct fixed_point_binary for two. No
     * operand is scalar. */
    const void *constants;
};

struct softmax_call {
    size_t rows, columns;
    const void *input;
    void *output;
    size_t input_stride, output_stride;
    float *scratch; /* columns + SCRATCH_SLACK_FLOATS elements, aligned to 64 bytes */
};

/* Kernels access their FP32 scratch rows in whole vectors. */
enum { SCRATCH_SLACK_FLOATS = 16 };

/* The channels of `sums` are padded to a multiple of this, and a kernel may access the padding. */
enum { ROW_SUM_CHANNEL_STEP = 16 };

/* A global average in two parts. Only the two kernels interpret `sums`, so they may scale them.
 *   sum_rows:          sums[rows][channels] = the sums over the columns of `input`
 *   average_row_sums:  output[channels] = the sum over the rows of `sums` / (rows * columns) */
struct row_sum_call {
    const struct cb_op *op;
    size_t rows, columns, channels;
    const void *input; /* [rows][columns][channels] */
    float *sums;
    void *output;
    size_t input_stride, sum_stride; /* between pixels, and between rows of `sums` */
};

/* One output index of a linear interpolation: the sum of weights[i] * input[indices[i]]. */
struct interpolation {
    uint32_t indices[2];
    float weights[2];
};

/* Consecutive output rows of one image. */
struct bilinear_call {
    size_t rows, columns, channels;
    const struct interpolation *y, *x; /* `rows` and `columns` entries */
    const void *input;                 /* at pixel (0, 0) */
    void *output;
    size_t input_columns;
    size_t input_stride, output_stride; /* between pixels */
    float *scratch; /* 2 * (columns * channels + SCRATCH_SLACK_FLOATS) elements */
};

struct copy_axis {
    size_t size;
    ptrdiff_t src_stride, dst_stride;
};

/* Copies one contiguous segment for each index of three axes. Strides and offsets are in bytes, so
 * one kernel serves every element type. */
struct copy_call {
    const char *src;
    char *dst;
    size_t segment_bytes;
    struct copy_axis axes[3];  /* from the outermost to the innermost */
    const size_t *src_offsets; /* optional: replaces index * src_stride on the innermost axis */
};

/* The operator's file in kernels/driver/operators determines which union member is called. */
/* NOLINTNEXTLINE(bugprone-tagged-union-member-count): `accumulator` is not a tag. */
struct operator_kernel {
    const char *name;                /* nullptr if the set does not implement the operator */
    enum cb_accumulator accumulator; /* CB_ACCUMULATE_F16 if it rounds intermediates to FP16 */
    union {
        void (*run_elementwise)(const struct elementwise_call *call);
        /* output[channels] = a reduction over `pixels` input pixels that are `stride` apart */
        void (*run_reduce)(void *output, const void *input, size_t pixels, size_t channels,
                           size_t stride);
        void (*run_quantised_reduce)(const struct cb_op *op, void *output, const void *input,
                                     size_t pixels, size_t channels, size_t stride);
        void (*run_pool)(const struct window_call *call, const struct cb_op *op); /* no weights */
        void (*run_softmax)(const struct softmax_call *call);
        void (*run_bilinear)(const struct bilinear_call *call);
        void (*run_copy)(const struct copy_call *call);
    };
    /* Optional, CB_MULTIPLY only: replaces run_elementwise for a convolution's fused scale.
     * output[pixels][channels] = input[pixels][channels] * scale[channels] */
    void (*run_broadcast)(void *output, const void *input, const void *scale, size_t pixels,
                          size_t channels);
    /* CB_GLOBAL_AVERAGE_POOL only. */
    void (*sum_rows)(const struct row_sum_call *call);
    void (*average_row_sums)(const struct row_sum_call *call);
};

#endif
