#include <math.h>
#include <string.h>

#include "bench/verify/operator_table.h"
#include "tensor.h"

/* Each formula has one division of exact integers, so a whole or a half coordinate is exact, and no
 * other is rounded to one. */
static double get_coordinate(const struct cb_op *op, enum cb_axis axis, size_t index)
{
    double in = shape_get_size(op->input, axis), out = shape_get_size(op->output, axis),
           i = (double)index;
    const double coordinates[] = {[CB_HALF_PIXEL] = (i + 0.5) * in / out - 0.5,
                                  [CB_ALIGN_CORNERS] = out > 1 ? i * (in - 1) / (out - 1) : 0,
                                  [CB_ASYMMETRIC] = i * in / out};
    return fmin(fmax(coordinates[op->resize.coordinates], 0), in - 1);
}

static double round_coordinate(enum cb_rounding rounding, double value)
{
    const double results[] = {[CB_ROUND_HALF_UP] = floor(value + 0.5),
                              [CB_ROUND_HALF_DOWN] = ceil(value - 0.5),
                              [CB_ROUND_DOWN] = floor(value),
                              [CB_ROUND_UP] = ceil(value)};
    return results[rounding];
}

/* Adds the four input pixels around (y, x) of `image` to the output elements from `start`. */
static void add_corners(const struct oracle_task *task, size_t image, double y, double x,
                        size_t start)
{
    struct cb_shape shape = task->op->input;
    size_t channels = (size_t)shape.c;
    bool is_bilinear = task->op->type == CB_RESIZE_BILINEAR;
    for (size_t row = (size_t)y; row <= (size_t)ceil(y); row++) {
        for (size_t column = (size_t)x; column <= (size_t)ceil(x); column++) {
            double weight = (1 - fabs(y - (double)row)) * (1 - fabs(x - (double)column));
            const double *pixel =
                task->inputs[0] +
                ((image * (size_t)shape.h + row) * (size_t)shape.w + column) * channels;
            for (size_t c = 0; c < channels; c++)
                task->values[start + c] += weight * pixel[c];
        }
    }
    /* A kernel's rounded coordinate may fall just short of a whole one, or just past it. */
    for (int32_t row = MAX((int32_t)ceil(y) - 1, 0);
         is_bilinear && task->magnitudes && row <= MIN((int32_t)y + 1, shape.h - 1); row++) {
        for (int32_t column = MAX((int32_t)ceil(x) - 1, 0);
             column <= MIN((int32_t)x + 1, shape.w - 1); column++) {
            const double *pixel =
                task->inputs[0] +
                ((image * (size_t)shape.h + (size_t)row) * (size_t)shape.w + (size_t)column) *
                    channels;
            for (size_t c = 0; c < channels; c++)
                task->magnitudes[start + c] =
                    fmaxf(task->magnitudes[start + c], (float)fabs(pixel[c]));
        }
    }
}

static bool compute_resize(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    size_t count = count_elements(op->output), width = (size_t)op->output.w,
           height = (size_t)op->output.h;
    memset(task->values, 0, count * sizeof *task->values);
    if (task->magnitudes)
        memset(task->magnitudes, 0, count * sizeof *task->magnitudes);
    for (size_t pixel = 0, start = 0; start < count; pixel++, start += (size_t)op->output.c) {
        double y = get_coordinate(op, CB_AXIS_H, pixel / width % height);
        double x = get_coordinate(op, CB_AXIS_W, pixel % width);
        if (op->type == CB_RESIZE_NEAREST) {
            y = round_coordinate(op->resize.rounding, y);
            x = round_coordinate(op->resize.rounding, x);
        }
        add_corners(task, pixel / width / height, y, x, start);
    }
    return true;
}

/* Three interpolations. An FP32 coordinate errs in proportion to its value, and so does a weight.
 */
static struct rounding_model get_resize_rounding(const struct cb_op *op)
{
    if (op->type == CB_RESIZE_NEAREST)
        return (struct rounding_model){};
    return (struct rounding_model){.count = 4, .f32_units = 6.0 * (op->input.h + op->input.w)};
}

const struct operator_rules resize_rules = {compute_resize, get_resize_rounding};
