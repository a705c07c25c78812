/* Element access to a tensor in a backend's type and layout. Indices are in NHWC order, whatever
 * the layout. A quantised element is the integer that is stored. */
#ifndef BENCH_VERIFY_TENSOR_VIEW_H
#define BENCH_VERIFY_TENSOR_VIEW_H

#include "half.h"
#include "tensor.h"

struct tensor_view {
    const void *data;
    enum cb_dtype dtype;
    enum cb_layout layout;
    struct cb_shape shape; /* needed for NCHW only */
};

/* The offset in memory, in elements. */
static inline size_t tensor_view_get_offset(const struct tensor_view *view, size_t index)
{
    if (view->layout == CB_NHWC)
        return index;
    size_t channels = (size_t)view->shape.c;
    size_t pixels = (size_t)view->shape.h * (size_t)view->shape.w;
    size_t image = index / channels / pixels;
    return (image * channels + index % channels) * pixels + index / channels % pixels;
}

static inline double tensor_view_get_value(const struct tensor_view *view, size_t index)
{
    size_t offset = tensor_view_get_offset(view, index);
    if (view->dtype == CB_F16)
        return half_to_float(((const uint16_t *)view->data)[offset]);
    if (view->dtype == CB_F32)
        return ((const float *)view->data)[offset];
    if (dtype_is_signed(view->dtype))
        return ((const int8_t *)view->data)[offset];
    return ((const uint8_t *)view->data)[offset];
}

/* Widens `count` elements from index `start`. */
void tensor_view_read(const struct tensor_view *view, size_t start, size_t count,
                      double *restrict values);

#endif
