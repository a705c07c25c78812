/* How the output of a step is partitioned between threads. */
#ifndef KERNELS_DRIVER_PARTITION_H
#define KERNELS_DRIVER_PARTITION_H

#include "kernels/driver/range.h"

struct step;

/* Part of a tensor. Pixel indices run through the whole batch. */
struct region {
    struct range pixels, channels;
};

enum partition_kind {
    PARTITION_NONE,
    PARTITION_PIXELS,
    PARTITION_ROWS, /* by pixels, in single image rows even if that splits a kernel's tile */
    PARTITION_CHANNELS,
    PARTITION_KIND_COUNT
};

/* The axis consists of blocks, such as images or convolution groups, and a block of grains. The
 * last grain of a block ends with the block. The scheduler hands out units of whole grains. */
struct partition {
    enum partition_kind kind;
    size_t block_size, grain_size; /* in pixels or channels */
    size_t block_grains, grain_count;
    size_t unit_count;
    bool is_irregular;    /* a unit may access any part of the inputs and the output */
    double task_overhead; /* estimated cycles that every task spends, whatever its size */
};

/* Consecutive units of a step, which one thread computes in one call. */
struct task {
    struct range units;
    struct region region; /* of the output */
    void *scratch;
    bool is_continuation; /* the previous task with this scratch ended at units.first */
    /* Prefetch hint: the task that this thread expects to run next. The step may be nullptr. */
    const struct step *next_step;
    struct range next_units;
};

static inline size_t count_pixels(struct cb_shape shape)
{
    return (size_t)shape.n * (size_t)shape.h * (size_t)shape.w;
}

static inline struct region get_whole_region(struct cb_shape shape)
{
    return (struct region){{0, count_pixels(shape)}, {0, (size_t)shape.c}};
}

/* The region of an operand of `shape` that is broadcast to `region` of `output`. */
static inline struct region get_broadcast_region(struct cb_shape shape, struct cb_shape output,
                                                 struct region region)
{
    struct region result = get_whole_region(shape);
    if (shape.c == output.c)
        result.channels = region.channels;
    if (result.pixels.end == count_pixels(output)) {
        result.pixels = region.pixels;
    } else if (shape.n == output.n) {
        size_t image_pixels = result.pixels.end / (size_t)shape.n;
        struct range images = get_outer_range(region.pixels, (size_t)output.h * (size_t)output.w);
        result.pixels = multiply_range(images, image_pixels);
    }
    return result;
}

static inline struct partition make_serial_partition(void)
{
    return (struct partition){.grain_count = 1, .unit_count = 1};
}

/* Leaves `kind` and `unit_count` to the planner. */
static inline struct partition make_partition(size_t block_count, size_t block_size,
                                              size_t grain_size)
{
    size_t block_grains = divide_up(block_size, grain_size);
    return (struct partition){.block_size = block_size,
                              .grain_size = grain_size,
                              .block_grains = block_grains,
                              .grain_count = block_count * block_grains};
}

/* Each grain is `row_count` rows of one image. */
static inline struct partition make_row_partition(struct cb_shape shape, size_t row_count)
{
    return make_partition((size_t)shape.n, (size_t)shape.h * (size_t)shape.w,
                          row_count * (size_t)shape.w);
}

static inline struct range get_unit_grains(const struct partition *partition, struct range units)
{
    return scale_range(units, partition->unit_count, partition->grain_count);
}

static inline size_t get_grain_start(const struct partition *partition, size_t grain)
{
    return grain / partition->block_grains * partition->block_size +
           grain % partition->block_grains * partition->grain_size;
}

/* The region of an output of `shape` that `units` write. */
static inline struct region get_unit_region(const struct partition *partition,
                                            struct cb_shape shape, struct range units)
{
    struct region region = get_whole_region(shape);
    if (partition->kind == PARTITION_NONE || partition->is_irregular)
        return region;
    struct range grains = get_unit_grains(partition, units);
    *(partition->kind == PARTITION_CHANNELS ? &region.channels : &region.pixels) = (struct range){
        get_grain_start(partition, grains.first), get_grain_start(partition, grains.end)};
    return region;
}

/* The units of the thread whose share of the work is the interval [begin, end) of [0, 1). Thread 0
 * gets a step that is not partitioned. The result may be empty. */
static inline struct range get_share_units(size_t unit_count, double begin, double end)
{
    if (unit_count == 1)
        return (struct range){0, begin == 0};
    /* A tie rounds down, because the last unit may be partial. */
    const double rounding = 0.499;
    return (struct range){(size_t)((double)unit_count * begin + rounding),
                          (size_t)((double)unit_count * end + rounding)};
}

static inline struct range get_equal_share_units(size_t unit_count, size_t thread,
                                                 size_t thread_count)
{
    return get_share_units(unit_count, (double)thread / (double)thread_count,
                           (double)(thread + 1) / (double)thread_count);
}

#endif
