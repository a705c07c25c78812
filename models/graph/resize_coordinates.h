/* The input coordinates of a resize, as exact fractions. */
#ifndef MODELS_GRAPH_RESIZE_COORDINATES_H
#define MODELS_GRAPH_RESIZE_COORDINATES_H

#include "tensor.h"

/* An input coordinate: index + remainder / denominator. */
struct coordinate {
    size_t index;
    int64_t remainder, denominator;
};

static inline struct coordinate get_coordinate(const struct cb_op *op, enum cb_axis axis, int64_t i)
{
    int64_t in = shape_get_size(op->input, axis), out = shape_get_size(op->output, axis);
    int64_t numerator = i * in, denominator = out;
    if (op->resize.coordinates == CB_HALF_PIXEL) {
        numerator = (2 * i + 1) * in - out;
        denominator = 2 * out;
    } else if (op->resize.coordinates == CB_ALIGN_CORNERS) {
        numerator = i * (in - 1);
        denominator = MAX(out - 1, 1);
    }
    numerator = MIN(MAX(numerator, 0), (in - 1) * denominator);
    return (struct coordinate){(size_t)(numerator / denominator), numerator % denominator,
                               denominator};
}

static inline size_t round_coordinate(enum cb_rounding rounding, struct coordinate value)
{
    bool rounds_up[] = {[CB_ROUND_HALF_UP] = 2 * value.remainder >= value.denominator,
                        [CB_ROUND_HALF_DOWN] = 2 * value.remainder > value.denominator,
                        [CB_ROUND_DOWN] = false,
                        [CB_ROUND_UP] = value.remainder > 0};
    return value.index + rounds_up[rounding];
}

#endif
