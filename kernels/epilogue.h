/* The element-wise steps that a convolution kernel applies to its accumulators. */
#ifndef KERNELS_EPILOGUE_H
#define KERNELS_EPILOGUE_H

#include "kernels/quantisation.h"

/* output = clamp(hardswish(clamp(accumulator, min, max)) + residual, sum_min, sum_max). All steps
 * but the first are optional, and only float types have them. */
struct epilogue {
    float min, max;
    bool hardswish;
    bool clamps_sum; /* set only if the call has a residual */
    float sum_min, sum_max;
    struct requantisation requantisation; /* quantised types; it includes min and max */
};

/* hardswish(x) = x * clamp(x * HARDSWISH_SLOPE + HARDSWISH_OFFSET, 0, 1) */
#define HARDSWISH_SLOPE  (1.0f / 6)
#define HARDSWISH_OFFSET 0.5f

#endif
