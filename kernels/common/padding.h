/* Clips sliding windows to the input, so that kernels can skip the taps that are padding. */
#ifndef KERNELS_COMMON_PADDING_H
#define KERNELS_COMMON_PADDING_H

#include "kernels/common/macros.h"
#include "kernels/kernel.h"

/* The taps of a window that are inside the input. All zero if the whole window is padding. */
struct span {
    size_t first_tap, tap_count;
    size_t first_input; /* the input index of first_tap */
};

/* The input index of tap 0 of an output. It is negative in the leading padding. */
INLINE ptrdiff_t get_window_origin(const struct axis *axis, size_t output_index)
{
    return (ptrdiff_t)(output_index * axis->stride) - (ptrdiff_t)axis->padding;
}

/* `length` is kernel_size for one output, or the WINDOW_EXTENT of a tile. */
INLINE struct span clip_window(const struct axis *axis, ptrdiff_t origin, size_t length)
{
    ptrdiff_t first = MAX(origin, 0);
    ptrdiff_t end = MIN(origin + (ptrdiff_t)length, (ptrdiff_t)axis->input_size);
    if (__builtin_expect(end <= first, 0))
        return (struct span){};
    return (struct span){(size_t)(first - origin), (size_t)(end - first), (size_t)first};
}

INLINE struct span get_output_span(const struct axis *axis, size_t output_index)
{
    return clip_window(axis, get_window_origin(axis, output_index), axis->kernel_size);
}

/* As clip_window, but sets bit i of the result if tap i is inside the input. `length` < 32. */
INLINE uint32_t get_tap_mask(const struct axis *axis, ptrdiff_t origin, int length)
{
    ptrdiff_t first = MAX(-origin, 0), end = MIN((ptrdiff_t)axis->input_size - origin, length);
    return first < end ? (1u << end) - (1u << first) : 0;
}

/* The number of inputs, padding included, that `output_count` consecutive outputs read. */
#define WINDOW_EXTENT(output_count, kernel_size, stride)                                           \
    (((output_count) - 1) * (stride) + (kernel_size))

#endif
