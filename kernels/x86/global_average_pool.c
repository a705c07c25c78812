/* CB_GLOBAL_AVERAGE_POOL. */
#include "kernels/common/operators/kernels.h"

enum { MAX_VECTORS = 4 };

/* Calls tile(ARGS, index, vectors, lanes) over [0, channels). The last of the `vectors` vectors has
 * `lanes` valid lanes. */
#define FOR_EACH_TILE(channels, tile, ...)                                                         \
    do {                                                                                           \
        size_t index_ = 0, rest_ = (channels);                                                     \
        for (; rest_ >= MAX_VECTORS * LANES;                                                       \
             index_ += MAX_VECTORS * LANES, rest_ -= MAX_VECTORS * LANES)                          \
            tile(__VA_ARGS__, index_, MAX_VECTORS, LANES);                                         \
        if (rest_ > 3 * LANES)                                                                     \
            tile(__VA_ARGS__, index_, 4, rest_ - 3 * LANES);                                       \
        else if (rest_ > 2 * LANES)                                                                \
            tile(__VA_ARGS__, index_, 3, rest_ - 2 * LANES);                                       \
        else if (rest_ > LANES)                                                                    \
            tile(__VA_ARGS__, index_, 2, rest_ - LANES);                                           \
        else if (rest_)                                                                            \
            tile(__VA_ARGS__, index_, 1, rest_);                                                   \
    } while (0)

INLINE void sum_pixels(vec *acc, const element *src, size_t pixels, size_t stride, int vectors,
                       size_t lanes)
{
    UNROLL_FOR (v, vectors)
        acc[v] = vec_set(0);
    for (size_t i = 0; i < pixels; i++)
        UNROLL_FOR (v, vectors)
            acc[v] = vec_add(
                acc[v], load_up_to(src + i * stride + v * LANES, v + 1 < vectors ? LANES : lanes));
}

INLINE void store_means(element *dst, const vec *acc, size_t pixels, int vectors, size_t lanes)
{
    UNROLL_FOR (v, vectors)
        store_up_to(dst + v * LANES, vec_mul(acc[v], vec_set(1 / (float)pixels)),
                    v + 1 < vectors ? LANES : lanes);
}

INLINE void average_tile(element *dst, const element *src, size_t pixels, size_t stride,
                         size_t index, int vectors, size_t lanes)
{
    vec acc[MAX_VECTORS];
    sum_pixels(acc, src + index, pixels, stride, vectors, lanes);
    store_means(dst + index, acc, pixels, vectors, lanes);
}

void SYMBOL(run_global_average_pool)(void *output, const void *input, size_t pixels,
                                     size_t channels, size_t stride)
{
    FOR_EACH_TILE(channels, average_tile, output, input, pixels, stride);
}

INLINE void sum_row_tile(float *sums, const element *src, size_t pixels, size_t stride,
                         size_t index, int vectors, size_t lanes)
{
    vec acc[MAX_VECTORS];
    sum_pixels(acc, src + index, pixels, stride, vectors, lanes);
    UNROLL_FOR (v, vectors)
        vec_store_f32(sums + index + v * LANES, acc[v]);
}

void SYMBOL(sum_rows)(const struct row_sum_call *call)
{
    size_t columns = call->columns, stride = call->input_stride;
    for (size_t row = 0; row < call->rows; row++) {
        float *sums = call->sums + row * call->sum_stride;
        const element *src = (const element *)call->input + row * columns * stride;
        FOR_EACH_TILE(call->channels, sum_row_tile, sums, src, columns, stride);
    }
}

INLINE void average_sum_tile(const struct row_sum_call *call, size_t index, int vectors,
                             size_t lanes)
{
    vec acc[MAX_VECTORS];
    UNROLL_FOR (v, vectors)
        acc[v] = vec_set(0);
    for (size_t row = 0; row < call->rows; row++)
        UNROLL_FOR (v, vectors)
            acc[v] = vec_add(acc[v],
                             vec_load_f32(call->sums + row * call->sum_stride + index + v * LANES));
    store_means((element *)call->output + index, acc, call->rows * call->columns, vectors, lanes);
}

void SYMBOL(average_row_sums)(const struct row_sum_call *call)
{
    FOR_EACH_TILE(call->channels, average_sum_tile, call);
}
