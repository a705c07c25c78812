/* Index ranges, and their partitioning into tasks. */
#ifndef KERNELS_DRIVER_RANGE_H
#define KERNELS_DRIVER_RANGE_H

#include "include/tensor.h"

/* The indices [first, end). */
struct range {
    size_t first, end;
};

static inline size_t get_range_size(struct range range)
{
    return range.end - range.first;
}

static inline size_t count_common_indices(struct range a, struct range b)
{
    size_t first = MAX(a.first, b.first), end = MIN(a.end, b.end);
    return end > first ? end - first : 0;
}

/* The smallest range that contains both. Either may be empty. */
static inline struct range unite_ranges(struct range a, struct range b)
{
    if (!get_range_size(a) || !get_range_size(b))
        return get_range_size(a) ? a : b;
    return (struct range){MIN(a.first, b.first), MAX(a.end, b.end)};
}

static inline struct range multiply_range(struct range range, size_t factor)
{
    return (struct range){range.first * factor, range.end * factor};
}

/* The blocks of `block_size` indices that contain `range`, such as the rows of some pixels. */
static inline struct range get_outer_range(struct range range, size_t block_size)
{
    return (struct range){range.first / block_size, divide_up(range.end, block_size)};
}

/* Maps a part of [0, old_count) to the proportional part of [0, new_count). It may be empty. */
static inline struct range scale_range(struct range range, size_t old_count, size_t new_count)
{
    return (struct range){range.first * new_count / old_count, range.end * new_count / old_count};
}

#endif
