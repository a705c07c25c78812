#include <math.h>

#include "bench/verify/operator_table.h"
#include "tensor.h"

/* The offset of the elements that `operand` gives to output pixel `pixel`. */
static size_t get_pixel_offset(struct cb_shape operand, struct cb_shape output, size_t pixel)
{
    size_t x = pixel % (size_t)output.w, row = pixel / (size_t)output.w;
    size_t y = row % (size_t)output.h, image = row / (size_t)output.h;
    size_t offset = operand.n == 1 ? 0 : image;
    offset = offset * (size_t)operand.h + (operand.h == 1 ? 0 : y);
    offset = offset * (size_t)operand.w + (operand.w == 1 ? 0 : x);
    return offset * (size_t)operand.c;
}

struct term {
    double value, magnitude;
};

[[gnu::always_inline]] static inline void compute_binary(const struct oracle_task *task,
                                                         struct term (*apply)(double a, double b))
{
    const struct cb_op *op = task->op;
    size_t channels = (size_t)op->output.c, pixel_count = count_elements(op->output) / channels;
    int left = op->binary.is_reversed, right = !left;
    size_t left_step = op->input_shapes[left].c > 1, right_step = op->input_shapes[right].c > 1;
    for (size_t pixel = 0, i = 0; pixel < pixel_count; pixel++) {
        const double *a =
            task->inputs[left] + get_pixel_offset(op->input_shapes[left], op->output, pixel);
        const double *b =
            task->inputs[right] + get_pixel_offset(op->input_shapes[right], op->output, pixel);
        for (size_t c = 0; c < channels; c++, i++) {
            struct term term = apply(a[c * left_step], b[c * right_step]);
            task->values[i] = term.value;
            if (task->magnitudes)
                task->magnitudes[i] = (float)term.magnitude;
        }
    }
}

static struct rounding_model get_single_rounding(const struct cb_op *)
{
    return (struct rounding_model){.count = 1};
}

#define DEFINE_BINARY(name, formula, magnitude)                                                    \
    static inline struct term apply_##name(double a, double b)                                     \
    {                                                                                              \
        return (struct term){(formula), (magnitude)};                                              \
    }                                                                                              \
    static bool compute_##name(const struct oracle_task *task, struct cb_error *)                  \
    {                                                                                              \
        compute_binary(task, apply_##name);                                                        \
        return true;                                                                               \
    }                                                                                              \
    const struct operator_rules name##_rules = {compute_##name, get_single_rounding};

DEFINE_BINARY(add, a + b, sqrt((a * a) + (b * b)))
DEFINE_BINARY(subtract, a - b, sqrt((a * a) + (b * b)))
DEFINE_BINARY(multiply, (a * b), fabs((a * b)))
DEFINE_BINARY(minimum, a < b || isnan(a) ? a : b, 0)
DEFINE_BINARY(maximum, a > b || isnan(a) ? a : b, 0)
DEFINE_BINARY(prelu, a >= 0 ? a : a * b, a >= 0 ? 0 : fabs((a * b)))
