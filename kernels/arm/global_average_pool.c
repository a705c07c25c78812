/* CB_GLOBAL_AVERAGE_POOL. */
#include "kernels/arm/simd.h"

/* The vectors and pixels that are loaded before the first is used, to avoid stalls on in-order
 * cores. */
enum { UNROLL_VECTORS = 4, UNROLL_PIXELS = 4 };

/* The FP32 registers that hold the totals of one vector of channels. */
enum { F32_PARTS = LANES / 4 };

INLINE void accumulate(float32x4_t *totals, vec value)
{
#if ACC_PARTS == 2
    fma_vec(totals, value, vdupq_n_f16(1));
#elif LANES == 8
    totals[0] = vaddq_f32(totals[0], vcvt_f32_f16(vget_low_f16(value)));
    totals[1] = vaddq_f32(totals[1], vcvt_high_f32_f16(value));
#else
    totals[0] = vaddq_f32(totals[0], value);
#endif
}

INLINE vec scale_totals(const float32x4_t *totals, float factor)
{
#if LANES == 8
    return vcvt_high_f16_f32(vcvt_f16_f32(vmulq_n_f32(totals[0], factor)),
                             vmulq_n_f32(totals[1], factor));
#else
    return vmulq_n_f32(totals[0], factor);
#endif
}

/* Widening is much slower than adding. Without FMLAL, chunks of FP16 pixels are therefore averaged
 * in FP16 first, which cannot overflow. */
enum {
    HAS_FP16_PARTIAL_SUMS = ACCUMULATOR_TYPE == CB_ACCUMULATE_F16,
    CHUNK_PIXELS = HAS_FP16_PARTIAL_SUMS ? 4 * UNROLL_PIXELS : UNROLL_PIXELS
};

/* Adds up to UNROLL_PIXELS pixels at `*input` to `partial_sums`, or to `totals` if that is nullptr,
 * and advances `*input`. */
INLINE void add_pixels(float32x4_t totals[][F32_PARTS], vec *partial_sums, const element **input,
                       int pixels, size_t stride, int vectors, size_t lanes)
{
    const int count = pixels * vectors;
    const vec chunk_scale = (vec){0} + (element)(1.0f / CHUNK_PIXELS);
    const element *src = *input;
    vec values[UNROLL_PIXELS * UNROLL_VECTORS];
    UNROLL_FOR (p, pixels) {
        UNROLL_FOR (v, vectors)
            values[p * vectors + v] = simd_load(src, v, lanes);
        ADVANCE(src, stride * sizeof(element));
    }
    *input = src;
    UNROLL_FOR (i, partial_sums ? 0 : count)
        accumulate(totals[i % vectors], values[i]);
    UNROLL_FOR (i, partial_sums ? count : 0)
        partial_sums[i % vectors] =
            materialise(simd_fma(values[i], chunk_scale, partial_sums[i % vectors]));
}

INLINE void accumulate_pixels(float32x4_t totals[][F32_PARTS], const element *input, int pixels,
                              size_t stride, int vectors, size_t lanes)
{
    const int loaded = MIN(pixels, UNROLL_PIXELS);
    const bool use_partial_sums = HAS_FP16_PARTIAL_SUMS && pixels > 1;
    vec partial_sums[UNROLL_VECTORS] = {};
    UNROLL_FOR (round, pixels / loaded)
        add_pixels(totals, use_partial_sums ? partial_sums : nullptr, &input, loaded, stride,
                   vectors, lanes);
    UNROLL_FOR (v, use_partial_sums ? vectors : 0)
        accumulate(totals[v], partial_sums[v]);
}

INLINE void average_step(element *output, const element *input, size_t pixels, size_t stride,
                         size_t index, int vectors, size_t lanes)
{
    float32x4_t totals[UNROLL_VECTORS][F32_PARTS] = {};
    size_t pixel = 0;
    for (; pixel + CHUNK_PIXELS <= pixels; pixel += CHUNK_PIXELS)
        accumulate_pixels(totals, input + pixel * stride + index, CHUNK_PIXELS, stride, vectors,
                          lanes);
    for (; HAS_FP16_PARTIAL_SUMS && pixel + UNROLL_PIXELS <= pixels; pixel += UNROLL_PIXELS)
        accumulate_pixels(totals, input + pixel * stride + index, UNROLL_PIXELS, stride, vectors,
                          lanes);
    UNROLL_FOR (i, HAS_FP16_PARTIAL_SUMS * vectors * F32_PARTS)
        totals[i / F32_PARTS][i % F32_PARTS] *= CHUNK_PIXELS;
    for (; pixel < pixels; pixel++)
        accumulate_pixels(totals, input + pixel * stride + index, 1, stride, vectors, lanes);
    UNROLL_FOR (v, vectors)
        simd_store(output + index, v, scale_totals(totals[v], 1 / (float)pixels), lanes);
}

void SYMBOL(run_global_average_pool)(void *output, const void *input, size_t pixels,
                                     size_t channels, size_t stride)
{
    FOR_EACH_BLOCK(channels, UNROLL_VECTORS, average_step, output, input, pixels, stride);
}

/* Rows are short, so the pixels after the last whole chunk form one more chunk. */
INLINE void sum_row_step(float *sums, const element *input, size_t pixels, size_t stride,
                         size_t index, int vectors, size_t lanes)
{
    float32x4_t totals[UNROLL_VECTORS][F32_PARTS] = {};
    input += index;
    for (; pixels >= CHUNK_PIXELS; pixels -= CHUNK_PIXELS, input += CHUNK_PIXELS * stride)
        accumulate_pixels(totals, input, CHUNK_PIXELS, stride, vectors, lanes);
    vec chunk[UNROLL_VECTORS] = {}, *partial_sums = HAS_FP16_PARTIAL_SUMS ? chunk : nullptr;
    for (; pixels >= UNROLL_PIXELS; pixels -= UNROLL_PIXELS)
        add_pixels(totals, partial_sums, &input, UNROLL_PIXELS, stride, vectors, lanes);
    if (pixels & 2)
        add_pixels(totals, partial_sums, &input, 2, stride, vectors, lanes);
    if (pixels & 1)
        add_pixels(totals, partial_sums, &input, 1, stride, vectors, lanes);
    UNROLL_FOR (v, HAS_FP16_PARTIAL_SUMS * vectors)
        accumulate(totals[v], chunk[v]);
    UNROLL_FOR (i, vectors * F32_PARTS)
        vst1q_f32(sums + index + 4 * i, totals[i / F32_PARTS][i % F32_PARTS]);
}

/* With FP16 partial sums, the sums are divided by CHUNK_PIXELS. */
void SYMBOL(sum_rows)(const struct row_sum_call *call)
{
    size_t columns = call->columns, stride = call->input_stride;
    for (size_t row = 0; row < call->rows; row++) {
        float *sums = call->sums + row * call->sum_stride;
        const element *input = (const element *)call->input + row * columns * stride;
        FOR_EACH_BLOCK(call->channels, UNROLL_VECTORS, sum_row_step, sums, input, columns, stride);
    }
}

INLINE void average_sums_step(const struct row_sum_call *call, float factor, size_t index,
                              int vectors, size_t lanes)
{
    float32x4_t totals[UNROLL_VECTORS][F32_PARTS] = {};
    const float *sums = call->sums + index;
    for (size_t row = 0; row < call->rows; row++, sums += call->sum_stride)
        UNROLL_FOR (i, vectors * F32_PARTS)
            totals[i / F32_PARTS][i % F32_PARTS] += vld1q_f32(sums + 4 * i);
    UNROLL_FOR (v, vectors)
        simd_store((element *)call->output + index, v, scale_totals(totals[v], factor), lanes);
}

void SYMBOL(average_row_sums)(const struct row_sum_call *call)
{
    float factor = (HAS_FP16_PARTIAL_SUMS ? CHUNK_PIXELS : 1) / (float)(call->rows * call->columns);
    FOR_EACH_BLOCK(call->channels, UNROLL_VECTORS, average_sums_step, call, factor);
}
