/* The packed weights of Winograd's algorithm. */
#ifndef KERNELS_DRIVER_ALGORITHMS_WINOGRAD_WEIGHTS_H
#define KERNELS_DRIVER_ALGORITHMS_WINOGRAD_WEIGHTS_H

#include "kernels/common/winograd_points.h"
#include "kernels/driver/conv.h"

/* The number of GEMMs. */
static inline size_t count_tile_points(struct tile tile)
{
    return (size_t)count_winograd_points((int)tile.mr) *
           (size_t)count_winograd_points((int)tile.width);
}

/* Sets the sizes of the packed weights in `conv`. Each group has the GEMM panels of every point,
 * and then its bias. */
void plan_winograd_weights(struct conv *conv);
/* Implements algorithm.pack_weights, and sets conv.winograd.output_scale. */
void pack_winograd_weights(struct conv *conv);

#endif
