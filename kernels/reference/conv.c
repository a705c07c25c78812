/* The output channel is the innermost loop, as in NNAPI's depthwise convolution. Each sum still
 * runs in row, column, then channel order, so a compiler can vectorise the loop without
 * reassociating. */
#include <string.h>

#include "kernels/reference/operators.h"
#include "kernels/reference/window.h"

/* A sum is loaded and stored once for this many input channels. */
enum { INPUT_STEP = 8 };

#define ACCUMULATE_ROW accumulate_float
#define ADD_PRODUCTS   add_float_products
#define VALUE          float
#define ACCUMULATOR    float
#include "kernels/reference/conv_template.h"

/* Unsigned, so that a sum past 32 bits wraps as it does in a register. */
#define ACCUMULATE_ROW accumulate_integer
#define ADD_PRODUCTS   add_integer_products
#define VALUE          int16_t
#define ACCUMULATOR    uint32_t
#include "kernels/reference/conv_template.h"

[[gnu::always_inline]] static inline void convolve_float_row(const struct reference_args *args,
                                                             size_t row)
{
    const struct cb_op *op = args->op;
    const float *bias = args->bias;
    size_t channels = (size_t)op->output.c;
    float min = op->min, max = op->max;
    float *outputs = (float *)args->output + row * (size_t)op->output.w * channels;
    accumulate_float(op, args->inputs[0], args->weights, row, outputs);
    for (int32_t x = 0; x < op->output.w; x++, outputs += channels)
        for (size_t o = 0; o < channels; o++)
            outputs[o] = reference_apply_clamp(outputs[o] + bias[o], min, max);
}

[[gnu::always_inline]] static inline void convolve_integer_row(const struct reference_args *args,
                                                               size_t row)
{
    const struct cb_op *op = args->op;
    const int32_t *bias = args->bias;
    size_t channels = (size_t)op->output.c;
    uint32_t *outputs = (uint32_t *)args->output + row * (size_t)op->output.w * channels;
    accumulate_integer(op, args->inputs[0], args->weights, row, outputs);
    for (int32_t x = 0; x < op->output.w; x++, outputs += channels)
        for (size_t o = 0; o < channels; o++)
            outputs[o] += (uint32_t)bias[o];
}

/* Defines the kernel `name`. On x86 the compiler also vectorises the same loops for AVX2. */
#ifdef __x86_64__
#define DEFINE_KERNEL(name, function)                                                              \
    [[gnu::target("avx2")]] static void function##_avx2(const struct reference_args *args,         \
                                                        size_t row)                                \
    {                                                                                              \
        function(args, row);                                                                       \
    }                                                                                              \
    void name(const struct reference_args *args, size_t row)                                       \
    {                                                                                              \
        if (args->may_use_avx2)                                                                    \
            function##_avx2(args, row);                                                            \
        else                                                                                       \
            function(args, row);                                                                   \
    }
#else
#define DEFINE_KERNEL(name, function)                                                              \
    void name(const struct reference_args *args, size_t row)                                       \
    {                                                                                              \
        function(args, row);                                                                       \
    }
#endif

DEFINE_KERNEL(reference_conv_float, convolve_float_row)
DEFINE_KERNEL(reference_conv_integer, convolve_integer_row)
