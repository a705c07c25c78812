/* The operator kernels of one kernel set. A set without SIMD_HEADER has only the global average
 * pool, and the driver takes the other kernels from the next set of its data type. */
#include "kernels/common/operators/kernels.h"

/* For kernels that round intermediates to the element type if it has vector arithmetic. */
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
#define INTERMEDIATE_TYPE (DTYPE == CB_F16 ? CB_ACCUMULATE_F16 : CB_ACCUMULATE_F32)
#else
#define INTERMEDIATE_TYPE CB_ACCUMULATE_F32
#endif

#define ELEMENTWISE(name, accumulator, function)                                                   \
    {name, accumulator, .run_elementwise = SYMBOL(function)}

const struct operator_kernel SYMBOL(operator_kernels)[CB_OP_TYPE_COUNT] = {
    [CB_GLOBAL_AVERAGE_POOL] = {"average", INTERMEDIATE_TYPE,
                                .run_reduce = SYMBOL(run_global_average_pool),
                                .sum_rows = SYMBOL(sum_rows),
                                .average_row_sums = SYMBOL(average_row_sums)},
#ifdef SIMD_HEADER
    [CB_MAX_POOL] = {"maxpool", .run_pool = SYMBOL(run_max_pool)},
    [CB_AVERAGE_POOL] = {"avgpool", .run_pool = SYMBOL(run_average_pool)},
    [CB_CLAMP] = ELEMENTWISE("clamp", CB_ACCUMULATE_F32, run_clamp),
    [CB_LEAKY_RELU] = ELEMENTWISE("leaky-relu", INTERMEDIATE_TYPE, run_leaky_relu),
    [CB_HARDSIGMOID] = ELEMENTWISE("hardsigmoid", INTERMEDIATE_TYPE, run_hardsigmoid),
    [CB_HARDSWISH] = ELEMENTWISE("hardswish", INTERMEDIATE_TYPE, run_hardswish),
    [CB_SIGMOID] = ELEMENTWISE("sigmoid", INTERMEDIATE_TYPE, run_sigmoid),
    [CB_SILU] = ELEMENTWISE("silu", INTERMEDIATE_TYPE, run_silu),
    [CB_ELU] = ELEMENTWISE("elu", CB_ACCUMULATE_F32, run_elu),
    [CB_EXP] = ELEMENTWISE("exp", CB_ACCUMULATE_F32, run_exp),
    [CB_TANH] = ELEMENTWISE("tanh", CB_ACCUMULATE_F32, run_tanh),
    [CB_GELU] = ELEMENTWISE("gelu", CB_ACCUMULATE_F32, run_gelu),
    [CB_ADD] = ELEMENTWISE("add", CB_ACCUMULATE_F32, run_add),
    [CB_BROADCAST_ADD] = ELEMENTWISE("add", CB_ACCUMULATE_F32, run_add),
    [CB_MULTIPLY] = {"multiply", .run_elementwise = SYMBOL(run_multiply),
                     .run_broadcast = SYMBOL(scale_channels)},
    [CB_BROADCAST_MULTIPLY] = ELEMENTWISE("multiply", CB_ACCUMULATE_F32, run_multiply),
    [CB_SUBTRACT] = ELEMENTWISE("subtract", CB_ACCUMULATE_F32, run_subtract),
    [CB_MINIMUM] = ELEMENTWISE("minimum", CB_ACCUMULATE_F32, run_minimum),
    [CB_MAXIMUM] = ELEMENTWISE("maximum", CB_ACCUMULATE_F32, run_maximum),
    [CB_PRELU] = ELEMENTWISE("prelu", CB_ACCUMULATE_F32, run_prelu),
    [CB_SOFTMAX] = {"softmax", .run_softmax = SYMBOL(run_softmax)},
    [CB_RESIZE_BILINEAR] = {"bilinear", .run_bilinear = SYMBOL(run_bilinear)},
    COPY_KERNELS(CB_ACCUMULATE_F32),
#endif
};
