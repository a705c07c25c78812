#include <math.h>

#include "bench/verify/operator_table.h"
#include "bench/verify/operators/wide_range.h"
#include "bench/verify/oracle.h"
#include "bench/verify/vectorise.h"

static double get_logistic(double x)
{
    return (1 + tanh(x / 2)) / 2;
}

/* The error of `formula` is relative to its value plus `magnitude`. It is rounded `rounding_count`
 * times, and `probe` is its check_exact. */
#define DEFINE_ACTIVATION(name, formula, magnitude, rounding_count, probe)                         \
    VECTORISED static bool compute_##name(const struct oracle_task *task, struct cb_error *)       \
    {                                                                                              \
        [[maybe_unused]] double alpha = task->op->activation.alpha,                                \
                                beta = task->op->activation.beta;                                  \
        for (size_t i = 0, count = count_elements(task->op->output); i < count; i++) {             \
            double x = task->inputs[0][i];                                                         \
            task->values[i] = (formula);                                                           \
            if (task->magnitudes)                                                                  \
                task->magnitudes[i] = (float)(magnitude);                                          \
        }                                                                                          \
        return true;                                                                               \
    }                                                                                              \
    static struct rounding_model get_##name##_rounding(const struct cb_op *)                       \
    {                                                                                              \
        return (struct rounding_model){(rounding_count),                                           \
                                       .has_inexact_constant = (rounding_count) > 0};              \
    }                                                                                              \
    const struct operator_rules name##_rules = {compute_##name, get_##name##_rounding, (probe)};

/* Libraries approximate these functions to a few units of their range. */
enum { APPROXIMATION_ROUNDINGS = 6 };

/* The caller applies cb_op.min and cb_op.max. */
DEFINE_ACTIVATION(clamp, x, 0, 0, nullptr)
DEFINE_ACTIVATION(hardswish, x <= -3 ? 0 : x >= 3 ? x : x * (x / 6 + 0.5), fabs(x), 4, nullptr)
DEFINE_ACTIVATION(hardsigmoid, clamp_value(x *alpha + beta, 0, 1), fabs(beta), 3, nullptr)
DEFINE_ACTIVATION(leaky_relu, x >= 0 ? x : x * alpha, 0, 2, nullptr)
DEFINE_ACTIVATION(elu, x >= 0 ? x : (exp(x) - 1) * alpha, x >= 0 ? 0 : fabs(alpha),
                  APPROXIMATION_ROUNDINGS, check_wide_range)
/* Rounding x * log2(e) gives a relative error that grows with |x|. */
DEFINE_ACTIVATION(exp, exp(x), exp(x) * fabs(x), APPROXIMATION_ROUNDINGS, nullptr)
DEFINE_ACTIVATION(gelu, (1 + erf(x / M_SQRT2)) * x / 2, fabs(x), APPROXIMATION_ROUNDINGS,
                  check_wide_range)
DEFINE_ACTIVATION(sigmoid, get_logistic(x), 0.5, APPROXIMATION_ROUNDINGS, check_wide_range)
DEFINE_ACTIVATION(silu, get_logistic(x) * x, fabs(x) / 2, APPROXIMATION_ROUNDINGS, check_wide_range)
DEFINE_ACTIVATION(tanh, 2 / (1 + exp(-2 * x)) - 1, 0.5, APPROXIMATION_ROUNDINGS, check_wide_range)
