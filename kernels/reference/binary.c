#include "kernels/reference/operators.h"
#include "tensor.h"

/* One output row's view of an operand. A broadcast axis has a step of 0. */
struct operand {
    const float *row;
    size_t pixel_step, channel_step;
};

static struct operand get_operand(const struct reference_args *args, int index, size_t row)
{
    const struct cb_op *op = args->op;
    index ^= op->binary.is_reversed;
    struct cb_shape shape = op->input_shapes[index];
    size_t image = row / (size_t)op->output.h % (size_t)shape.n, y = row % (size_t)shape.h;
    size_t offset = (image * (size_t)shape.h + y) * (size_t)shape.w * (size_t)shape.c;
    return (struct operand){(const float *)args->inputs[index] + offset,
                            shape.w > 1 ? (size_t)shape.c : 0, shape.c > 1};
}

#define DEFINE_BINARY(name, formula)                                                               \
    void reference_##name(const struct reference_args *args, size_t row)                           \
    {                                                                                              \
        size_t width = (size_t)args->op->output.w, channels = (size_t)args->op->output.c;          \
        struct operand left = get_operand(args, 0, row), right = get_operand(args, 1, row);        \
        float min = args->op->min, max = args->op->max;                                            \
        float *output = (float *)args->output + row * width * channels;                            \
        for (size_t x = 0; x < width; x++) {                                                       \
            for (size_t c = 0; c < channels; c++) {                                                \
                float a = left.row[x * left.pixel_step + c * left.channel_step];                   \
                float b = right.row[x * right.pixel_step + c * right.channel_step];                \
                *output++ = reference_apply_clamp(formula, min, max);                              \
            }                                                                                      \
        }                                                                                          \
    }

DEFINE_BINARY(add, a + b)
DEFINE_BINARY(maximum, MAX(a, b))
DEFINE_BINARY(minimum, MIN(a, b))
DEFINE_BINARY(multiply, (a * b))
DEFINE_BINARY(prelu, a < 0 ? a * b : a)
DEFINE_BINARY(subtract, a - b)
