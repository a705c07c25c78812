/* The traversal of the max and average pools. */
#ifndef KERNELS_COMMON_OPERATORS_POOL_H
#define KERNELS_COMMON_OPERATORS_POOL_H

#include SIMD_HEADER

enum { POOL_UNROLL = 4 };

/* Consecutive output pixels whose windows have the same number of taps that are not padding. */
struct pool_run {
    struct axis y, x;
    const element *input; /* at the first such tap of the first pixel */
    element *output;
    size_t pixel_count, rows, columns;
    simd reciprocal; /* of an average's divisor */
};

/* The compile-time parameters of a loop. */
struct pool_variant {
    bool is_average;
    int size; /* run.rows and run.columns, or 0 if they are not constants */
};

INLINE void accumulate_tap(struct pool_variant variant, simd *acc, const element *src, int vectors,
                           size_t lanes)
{
    simd values[POOL_UNROLL];
    SIMD_MAP(values, vectors, simd_load(src, v, lanes));
    SIMD_MAP(acc, vectors, variant.is_average ? acc[v] + values[v] : simd_max(acc[v], values[v]));
}

/* Computes the channels from `index` for the first pixel of `run`. */
INLINE void pool_block(struct pool_variant variant, struct pool_run run, size_t index, int vectors,
                       size_t lanes)
{
    const element *src = run.input + index;
    simd acc[POOL_UNROLL];
    if (variant.size) {
        SIMD_MAP(acc, vectors, simd_load(src, v, lanes));
        UNROLL_FOR (i, variant.size * variant.size - 1)
            accumulate_tap(variant, acc,
                           src + (size_t)((i + 1) / variant.size) * run.y.input_step +
                               (size_t)((i + 1) % variant.size) * run.x.input_step,
                           vectors, lanes);
    } else {
        UNROLL_FOR (v, vectors)
            acc[v] = simd_set(variant.is_average ? 0 : -INFINITY);
        for (size_t row = 0; row < run.rows; row++)
            for (size_t column = 0; column < run.columns; column++)
                accumulate_tap(variant, acc,
                               src + row * run.y.input_step + column * run.x.input_step, vectors,
                               lanes);
    }
    UNROLL_FOR (v, vectors)
        simd_store(run.output + index, v, variant.is_average ? acc[v] * run.reciprocal : acc[v],
                   lanes);
}

#ifdef RAW_MAX_LANES
/* As pool_block, for `vectors` vectors of RAW_MAX_LANES channels of a max pool. */
INLINE void pool_raw_block(struct pool_variant variant, struct pool_run run, size_t index,
                           int vectors)
{
    const element *src = run.input + index;
    const size_t size = (size_t)variant.size;
    struct raw_max acc[POOL_UNROLL];
    UNROLL_FOR (v, vectors)
        acc[v] = load_raw_max(src + v * RAW_MAX_LANES);
    for (size_t row = 0; row < (size ? size : run.rows); row++) {
        for (size_t column = row == 0; column < (size ? size : run.columns); column++) {
            const element *tap = src + row * run.y.input_step + column * run.x.input_step;
            UNROLL_FOR (v, vectors)
                acc[v] = merge_raw_max(acc[v], load_raw_max(tap + v * RAW_MAX_LANES));
        }
    }
    UNROLL_FOR (v, vectors)
        store_raw_max(run.output + index + v * RAW_MAX_LANES, acc[v]);
}

INLINE void pool_raw_channels(struct pool_variant variant, struct pool_run run, size_t channels)
{
    size_t index = 0;
    for (; index + POOL_UNROLL * RAW_MAX_LANES <= channels; index += POOL_UNROLL * RAW_MAX_LANES)
        pool_raw_block(variant, run, index, POOL_UNROLL);
    for (; index < channels; index += RAW_MAX_LANES)
        pool_raw_block(variant, run, MIN(index, channels - RAW_MAX_LANES), 1);
}
#endif

/* A last partial vector overlaps the previous one, if there is one. */
INLINE void pool_channels(struct pool_variant variant, struct pool_run run, size_t channels)
{
#ifdef RAW_MAX_LANES
    if (!variant.is_average && channels >= RAW_MAX_LANES && run.rows && run.columns) {
        pool_raw_channels(variant, run, channels);
        return;
    }
#endif
    if (!variant.size && channels < SIMD_LANES) {
        pool_block(variant, run, 0, 1, channels);
        return;
    }
    size_t index = 0;
    for (; index + POOL_UNROLL * SIMD_LANES <= channels; index += POOL_UNROLL * SIMD_LANES)
        pool_block(variant, run, index, POOL_UNROLL, SIMD_LANES);
    if (index + 2 * SIMD_LANES <= channels) {
        pool_block(variant, run, index, 2, SIMD_LANES);
        index += 2 * SIMD_LANES;
    }
    for (; index < channels; index += SIMD_LANES)
        pool_block(variant, run, MIN(index, channels - SIMD_LANES), 1, SIMD_LANES);
}

INLINE void compute_run(struct pool_variant variant, struct pool_run run, size_t channels)
{
    for (size_t pixel = 0; pixel < run.pixel_count; pixel++) {
        struct pool_run rest = run;
        rest.input += pixel * run.x.stride * run.x.input_step;
        rest.output += pixel * run.x.output_step;
        pool_channels(variant, rest, channels);
    }
}

INLINE void dispatch_run(bool is_average, struct pool_run run, size_t channels)
{
    size_t size = channels >= SIMD_LANES && run.rows == run.columns ? run.rows : 0;
    if (size == 2)
        compute_run((struct pool_variant){is_average, 2}, run, channels);
    else if (size == 3)
        compute_run((struct pool_variant){is_average, 3}, run, channels);
    else
        compute_run((struct pool_variant){is_average}, run, channels);
}

INLINE void pool_pixels(const struct window_call *call, bool is_average, bool counts_padding)
{
    const struct axis x = call->x, y = call->y;
    /* One past the last output that reads no trailing padding, if there is any. */
    size_t interior_end = (x.input_size + x.padding - x.kernel_size) / x.stride + 1;
    for (size_t row = 0; row < y.output_size; row++) {
        struct span rows = get_output_span(&y, row);
        struct pool_run run = {y, x, .rows = rows.tap_count};
        for (size_t column = 0; column < x.output_size; column += run.pixel_count) {
            struct span columns = get_output_span(&x, column);
            run.columns = columns.tap_count;
            run.pixel_count =
                run.columns == x.kernel_size ? MIN(interior_end, x.output_size) - column : 1;
            run.input = (const element *)call->input + rows.first_input * y.input_step +
                        columns.first_input * x.input_step;
            run.output = (element *)call->output + row * y.output_step + column * x.output_step;
            size_t divisor =
                counts_padding ? y.kernel_size * x.kernel_size : run.rows * run.columns;
            if (is_average)
                run.reciprocal = simd_set(1 / (float)divisor);
            dispatch_run(is_average, run, call->channels);
        }
    }
}

#endif
