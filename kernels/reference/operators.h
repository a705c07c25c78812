/* The operators as plain loops, with the arithmetic of Android NNAPI's reference code. Tensors are
 * NHWC. FP16 is widened, computed as FP32 and narrowed once. So is a quantised type, except in the
 * integer kernels. */
#ifndef KERNELS_REFERENCE_OPERATORS_H
#define KERNELS_REFERENCE_OPERATORS_H

#include "convbench.h"

struct reference_args {
    const struct cb_op *op;
    const void *inputs[CB_MAX_INPUTS]; /* a constant operand is inputs[1] */
    const void *weights; /* transposed: [kernel_h][kernel_w][input.c / groups][output.c] */
    const void *bias;
    void *output;
    bool may_use_avx2; /* the results are the same */
};

/* Computes one row of the output. `row` counts through the batch, up to output.n * output.h. */
typedef void reference_kernel(const struct reference_args *args, size_t row);

/* X(type, kernel), in alphabetical order. Every tensor of these kernels holds floats. */
#define REFERENCE_FLOAT_KERNELS(X)                                                                 \
    X(CB_ADD, reference_add)                                                                       \
    X(CB_AVERAGE_POOL, reference_window_pool)                                                      \
    X(CB_BROADCAST_ADD, reference_add)                                                             \
    X(CB_BROADCAST_MULTIPLY, reference_multiply)                                                   \
    X(CB_CHANNEL_SHUFFLE, reference_move_channel_shuffle)                                          \
    X(CB_CLAMP, reference_clamp)                                                                   \
    X(CB_CONCAT, reference_move_concat)                                                            \
    X(CB_CONV, reference_conv_float)                                                               \
    X(CB_DEPTH_TO_SPACE, reference_move_depth_to_space)                                            \
    X(CB_ELU, reference_elu)                                                                       \
    X(CB_EXP, reference_exp)                                                                       \
    X(CB_GELU, reference_gelu)                                                                     \
    X(CB_GLOBAL_AVERAGE_POOL, reference_global_average_pool)                                       \
    X(CB_HARDSIGMOID, reference_hardsigmoid)                                                       \
    X(CB_HARDSWISH, reference_hardswish)                                                           \
    X(CB_LEAKY_RELU, reference_leaky_relu)                                                         \
    X(CB_MAXIMUM, reference_maximum)                                                               \
    X(CB_MAX_POOL, reference_window_pool)                                                          \
    X(CB_MINIMUM, reference_minimum)                                                               \
    X(CB_MULTIPLY, reference_multiply)                                                             \
    X(CB_PAD, reference_move_pad)                                                                  \
    X(CB_PRELU, reference_prelu)                                                                   \
    X(CB_RESHAPE, reference_move_reshape)                                                          \
    X(CB_RESIZE_BILINEAR, reference_resize_bilinear)                                               \
    X(CB_RESIZE_NEAREST, reference_resize_nearest)                                                 \
    X(CB_SIGMOID, reference_sigmoid)                                                               \
    X(CB_SILU, reference_silu)                                                                     \
    X(CB_SLICE, reference_move_slice)                                                              \
    X(CB_SOFTMAX, reference_softmax)                                                               \
    X(CB_SPACE_TO_DEPTH, reference_move_space_to_depth)                                            \
    X(CB_SUBTRACT, reference_subtract)                                                             \
    X(CB_TANH, reference_tanh)                                                                     \
    X(CB_TRANSPOSE, reference_move_transpose)                                                      \
    X(CB_TRANSPOSED_CONV, reference_conv_float)

/* These read int16_t inputs and weights with their zero points subtracted and an int32_t bias, and
 * write int32_t accumulators, which reference_requantise then rescales and clamps. */
#define REFERENCE_INTEGER_KERNELS(X) X(CB_CONV, reference_conv_integer)

#define DECLARE_REFERENCE_KERNEL(type, kernel) reference_kernel kernel;
REFERENCE_FLOAT_KERNELS(DECLARE_REFERENCE_KERNEL)
REFERENCE_INTEGER_KERNELS(DECLARE_REFERENCE_KERNEL)

/* nullptr if the operator has none. */
reference_kernel *reference_find_float_kernel(enum cb_op_type type);
reference_kernel *reference_find_integer_kernel(enum cb_op_type type);

/* A NaN stays a NaN. */
static inline float reference_apply_clamp(float value, float min, float max)
{
    value = value < min ? min : value;
    return value > max ? max : value;
}

#endif
