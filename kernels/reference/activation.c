#include <math.h>

#include "kernels/reference/operators.h"
#include "tensor.h"

#define DEFINE_ACTIVATION(name, formula)                                                           \
    void reference_##name(const struct reference_args *args, size_t row)                           \
    {                                                                                              \
        const struct cb_op *op = args->op;                                                         \
        size_t row_length = (size_t)op->output.w * (size_t)op->output.c;                           \
        for (size_t i = row * row_length; i < (row + 1) * row_length; i++) {                       \
            float x = ((const float *)args->inputs[0])[i];                                         \
            ((float *)args->output)[i] = (formula);                                                \
        }                                                                                          \
    }

DEFINE_ACTIVATION(clamp, reference_apply_clamp(x, op->min, op->max))
DEFINE_ACTIVATION(elu, x < 0 ? op->activation.alpha * expm1f(x) : x)
DEFINE_ACTIVATION(exp, expf(x))
DEFINE_ACTIVATION(gelu, erfcf(-x *(float)M_SQRT1_2) / 2 * x)
DEFINE_ACTIVATION(hardsigmoid,
                  reference_apply_clamp(op->activation.alpha *x + op->activation.beta, 0, 1))
DEFINE_ACTIVATION(hardswish, reference_apply_clamp(x + 3, 0, 6) * x / 6)
DEFINE_ACTIVATION(leaky_relu, x < 0 ? op->activation.alpha * x : x)
DEFINE_ACTIVATION(sigmoid, 1 / (1 + expf(-x)))
DEFINE_ACTIVATION(silu, x / (1 + expf(-x)))
DEFINE_ACTIVATION(tanh, tanhf(x))
