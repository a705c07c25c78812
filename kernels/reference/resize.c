#include <string.h>

#include "kernels/reference/operators.h"
#include "models/graph/resize_coordinates.h"

/* Pixel (y, x) of the input image that output row `row` belongs to. */
static const float *get_pixel(const struct reference_args *args, size_t row, size_t y, size_t x)
{
    struct cb_shape shape = args->op->input;
    size_t image = row / (size_t)args->op->output.h;
    return (const float *)args->inputs[0] +
           ((image * (size_t)shape.h + y) * (size_t)shape.w + x) * (size_t)shape.c;
}

void reference_resize_nearest(const struct reference_args *args, size_t row)
{
    const struct cb_op *op = args->op;
    size_t channels = (size_t)op->output.c;
    float *output = (float *)args->output + row * (size_t)op->output.w * channels;
    size_t input_y = round_coordinate(op->resize.rounding,
                                      get_coordinate(op, CB_AXIS_H, (int64_t)row % op->output.h));
    for (int32_t x = 0; x < op->output.w; x++, output += channels) {
        size_t input_x = round_coordinate(op->resize.rounding, get_coordinate(op, CB_AXIS_W, x));
        memcpy(output, get_pixel(args, row, input_y, input_x), channels * sizeof *output);
    }
}

static float interpolate(float first, float second, struct coordinate value)
{
    float weight = (float)value.remainder / (float)value.denominator;
    return first * (1 - weight) + second * weight;
}

void reference_resize_bilinear(const struct reference_args *args, size_t row)
{
    const struct cb_op *op = args->op;
    size_t channels = (size_t)op->output.c;
    float *output = (float *)args->output + row * (size_t)op->output.w * channels;
    struct coordinate y = get_coordinate(op, CB_AXIS_H, (int64_t)row % op->output.h);
    size_t bottom = round_coordinate(CB_ROUND_UP, y);
    for (int32_t column = 0; column < op->output.w; column++) {
        struct coordinate x = get_coordinate(op, CB_AXIS_W, column);
        size_t right = round_coordinate(CB_ROUND_UP, x);
        const float *corners[] = {
            get_pixel(args, row, y.index, x.index), get_pixel(args, row, y.index, right),
            get_pixel(args, row, bottom, x.index), get_pixel(args, row, bottom, right)};
        for (size_t c = 0; c < channels; c++)
            *output++ = interpolate(interpolate(corners[0][c], corners[1][c], x),
                                    interpolate(corners[2][c], corners[3][c], x), y);
    }
}
