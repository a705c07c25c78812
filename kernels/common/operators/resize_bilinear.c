/* CB_RESIZE_BILINEAR. An input row is interpolated along x into an FP32 row of the scratch, which
 * serves every output row that reads it. Interpolation along y then vectorises at any channel
 * count. */
#define SIMD_NEEDS_F32

#include SIMD_HEADER

enum { UNROLL_VECTORS = 4 };

struct weights {
    simd first, second;
};

INLINE struct weights load_weights(const struct interpolation *interpolation)
{
    return (struct weights){simd_set(interpolation->weights[0]),
                            simd_set(interpolation->weights[1])};
}

/* Stores whole vectors. The next pixel overwrites the lanes past this one's channels. */
INLINE void interpolate_pixels(float *dst, const element *left, const element *right,
                               struct weights weights, size_t index, int vectors, size_t lanes)
{
    simd x[UNROLL_VECTORS];
    SIMD_MAP(x, vectors, simd_load(left + index, v, lanes) * weights.first);
    SIMD_MAP(x, vectors, simd_fma(simd_load(right + index, v, lanes), weights.second, x[v]));
    UNROLL_FOR (v, vectors)
        ((unaligned_simd *)(dst + index))[v] = x[v];
}

static void interpolate_along_x(const struct bilinear_call *call, size_t row, float *dst)
{
    size_t channels = call->channels, stride = call->input_stride;
    const element *src = (const element *)call->input + row * call->input_columns * stride;
    /* Whole vectors are faster, if they end within the row. Between strided pixels there may be
     * elements of another tensor. */
    size_t padded_channels = stride == channels ? round_up(channels, SIMD_LANES) : channels;
    size_t row_elements = call->input_columns * stride;
    for (size_t column = 0; column < call->columns; column++, dst += channels) {
        const struct interpolation *x = &call->x[column];
        size_t left = x->indices[0] * stride, right = x->indices[1] * stride;
        struct weights weights = load_weights(x);
        FOR_EACH_BLOCK(right + padded_channels <= row_elements ? padded_channels : channels,
                       UNROLL_VECTORS, interpolate_pixels, dst, src + left, src + right, weights);
    }
}

INLINE void interpolate_rows(element *dst, const float *top, const float *bottom,
                             struct weights weights, size_t index, int vectors, size_t lanes)
{
    simd x[UNROLL_VECTORS];
    SIMD_MAP(x, vectors, ((const unaligned_simd *)(top + index))[v] * weights.first);
    SIMD_MAP(x, vectors,
             simd_fma(((const unaligned_simd *)(bottom + index))[v], weights.second, x[v]));
    UNROLL_FOR (v, vectors)
        simd_store(dst + index, v, x[v], lanes);
}

void SYMBOL(run_bilinear)(const struct bilinear_call *call)
{
    size_t row_elements = call->columns * call->channels;
    size_t run_elements = call->output_stride == call->channels ? row_elements : call->channels;
    /* Input row i is cached in buffer i % 2. The two rows of an output are adjacent or equal. */
    float *buffers[] = {call->scratch,
                        call->scratch + round_up(row_elements + SIMD_LANES, SIMD_LANES)};
    size_t cached_rows[] = {SIZE_MAX, SIZE_MAX};
    for (size_t row = 0; row < call->rows; row++) {
        const struct interpolation *y = &call->y[row];
        for (int i = 0; i < 2; i++) {
            size_t input_row = y->indices[i];
            if (cached_rows[input_row % 2] != input_row)
                interpolate_along_x(call, input_row, buffers[input_row % 2]);
            cached_rows[input_row % 2] = input_row;
        }
        const float *top = buffers[y->indices[0] % 2], *bottom = buffers[y->indices[1] % 2];
        struct weights weights = load_weights(y);
        element *dst = (element *)call->output + row * call->columns * call->output_stride;
        for (size_t i = 0, pixel = 0; i < row_elements; i += run_elements, pixel++)
            FOR_EACH_BLOCK(run_elements, UNROLL_VECTORS, interpolate_rows,
                           dst + pixel * call->output_stride, top + i, bottom + i, weights);
    }
}
