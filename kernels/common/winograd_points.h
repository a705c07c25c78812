/* The interpolation points of Winograd's F(tile, 3), which the weight transform and the kernels
 * share. In order: 0 if `tile` is even, (tile + 1) / 2 pairs +p and -p, and infinity. */
#ifndef KERNELS_COMMON_WINOGRAD_POINTS_H
#define KERNELS_COMMON_WINOGRAD_POINTS_H

#include "kernels/common/macros.h"
#include "kernels/winograd.h"

INLINE int count_winograd_points(int tile)
{
    return tile + WINOGRAD_KERNEL_SIZE - 1;
}

INLINE int count_winograd_pairs(int tile)
{
    return (tile + 1) / 2;
}

/* The index of the first point of pair 0. */
INLINE int get_first_pair_index(int tile)
{
    return tile % 2 == 0;
}

/* Returns p for `pair`, or 0 past the last pair. The points of F(4) have a quarter of the worst
 * rounding error of the usual 1 and 2, and every coefficient that they yield is exact in FP16. */
INLINE double get_winograd_point(int tile, int pair)
{
    static const double points[WINOGRAD_MAX_TILE + 1][3] = {
        [2] = {1}, [3] = {0.5, 1.5}, [4] = {0.625, 1.5}, [5] = {1, 2, 0.25}, [6] = {1, 2, 0.5}};
    return points[tile][pair];
}

/* The factor by which the input transform of one axis scales its results. In FP16 it is the largest
 * power of two that keeps them within the largest input, so that they cannot overflow. */
INLINE double get_winograd_input_scale(int tile, enum cb_dtype transformed_dtype)
{
    return transformed_dtype != CB_F16 ? 1 : tile == 2 ? 0.5 : 0.125;
}

#endif
