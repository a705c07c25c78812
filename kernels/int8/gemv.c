/* GEMV on AVX2 for one-pixel layers, which are bound by reading their weights. These stay bytes,
 * two in each 16-bit lane. For inputs x0, x1 and weights w0, w1:
 *
 *   lane = 256 w0 + (127 - w1)
 *   x0 w0 + x1 w1 = w0 (256 x1 + x0 + 128) - x1 lane + 127 x1 - 128 w0
 *
 * So one shift extracts w0, and w1 needs no extraction. A packed input row holds the factors
 * 256 x1 + x0 + 128 and -x1, and then the sum of the terms 127 x1. The terms 128 w0 are in the
 * bias. The result is exact. */
#include "kernels/int8/gemm_panel_pairs.h"

enum {
    K_STEP = 2 * KR,
    CORRECTION_BYTES = 16, /* one 32-bit sum, padded to keep the rows aligned */
    PREFETCH_BYTES = 1024,
    STEP_BYTES = 2 * PAIR_BYTES, /* of a packed input row */
    WEIGHT_SCALE = OPERAND_BYTES / STEP_BYTES,
};

static size_t get_packed_row_bytes(size_t k)
{
    return k * sizeof(int16_t) + CORRECTION_BYTES;
}

static size_t pack_weights(const struct filter *filter, struct tile, size_t first, void *panel)
{
    size_t count = panel ? count_panel_channels(filter, first) : 0;
    int16_t *lanes = panel ? pack_header(filter, first, 1, panel) : nullptr;
    for (size_t channel = 0; channel < count; channel++) {
        for (size_t k = 0; k < filter->k; k += 2) {
            int32_t even = get_filter_weight(filter, first + channel, k);
            int32_t odd = get_filter_weight(filter, first + channel, k + 1);
            lanes[k / K_STEP * KR * PANEL_CHANNELS + get_operand_index(channel, k / 2 % KR)] =
                (int16_t)(256 * even + 127 - odd);
            ((uint32_t *)panel)[channel] -= (uint32_t)(128 * even);
        }
    }
    return HEADER_BYTES + filter->k / K_STEP * OPERAND_BYTES;
}

/* Packs `count` inputs, either BLOCK_LANES or K_STEP, and returns their terms 127 x1. */
INLINE __m128i pack_values(char *dst, const char *src, size_t count, bytes sign_flip)
{
    __m128i values = count == K_STEP ? _mm_loadu_si32(src) : _mm_loadu_si128((const void *)src);
    values ^= (__m128i)sign_flip ^ _mm_set1_epi16(0x80);
    __m128i negated = _mm_sub_epi16(_mm_setzero_si128(), _mm_srai_epi16(values, 8));
    __m128i terms = _mm_madd_epi16(negated, _mm_set1_epi16(-127));
    if (count == K_STEP) {
        _mm_storeu_si64(dst, _mm_unpacklo_epi32(values, negated));
        return terms & _mm_cvtsi32_si128(-1);
    }
    _mm_storeu_si128((void *)dst, _mm_unpacklo_epi32(values, negated));
    _mm_storeu_si128((void *)(dst + BLOCK_LANES), _mm_unpackhi_epi32(values, negated));
    return terms;
}

static size_t pack_input(const struct gemm_call *call, void *packed)
{
    const size_t m = call->m, k = call->k;
    const bytes sign_flip = set_bytes(call->epilogue.requantisation.range.sign_flip);
    for (size_t row = 0; packed && row < m; row++) {
        const char *src = (const char *)call->input + row * call->input_stride;
        char *dst = (char *)packed + row * get_packed_row_bytes(k);
        __m128i sum = {};
        size_t i = 0;
        for (; i + BLOCK_LANES <= k; i += BLOCK_LANES)
            sum = _mm_add_epi32(sum, pack_values(dst + 2 * i, src + i, BLOCK_LANES, sign_flip));
        for (; i < k; i += K_STEP)
            sum = _mm_add_epi32(sum, pack_values(dst + 2 * i, src + i, K_STEP, sign_flip));
        sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
        _mm_storeu_si32(dst + 2 * k, _mm_add_epi32(sum, _mm_srli_epi64(sum, 32)));
    }
    return m * get_packed_row_bytes(k);
}

/* `offset` is that of the inputs, in bytes from their end. */
INLINE void multiply_step(int panels, acc_part *acc, const char *row_end,
                          const char *const *weight_ends, ptrdiff_t offset)
{
    input_pair combined = load_input_pair(row_end + offset);
    input_pair negated = load_input_pair(row_end + offset + PAIR_BYTES);
    UNROLL_FOR (p, panels) {
        acc_part lanes = load_part(weight_ends[p] + offset * WEIGHT_SCALE, 0);
        acc[p] = accumulate_pair(acc[p], _mm256_srai_epi16(lanes, 8), combined);
        acc[panels + p] = accumulate_pair(acc[panels + p], lanes, negated);
    }
}

INLINE void multiply_tile(int, int panels, const struct gemm_block *block,
                          const char *const *row_ends, const char *panel, char *output)
{
    const struct header_lanes header = get_header_lanes(panel, panels, block->panel_bytes);
    acc_part acc[2 * TILE_PANELS];
    UNROLL_FOR (p, panels) {
        acc[p] = load_part(header.lanes[p], HEADER_BIAS);
        acc[panels + p] = load_input_pair(row_ends[0]);
    }
    const char *weight_ends[] = {panel + block->panel_bytes, panel + panels * block->panel_bytes};
    /* Near the end of a panel, prefetch the start of the next tile's instead. */
    const ptrdiff_t next_tile_offset = -PREFETCH_BYTES / WEIGHT_SCALE;
    ptrdiff_t offset = -(ptrdiff_t)(block->k * sizeof(int16_t));
    if (block->k / K_STEP % 2) {
        multiply_step(panels, acc, row_ends[0], weight_ends, offset);
        offset += STEP_BYTES;
    }
    for (; offset; offset += 2 * STEP_BYTES) {
        size_t distance = PREFETCH_BYTES + (offset < next_tile_offset ? 0 : block->panel_bytes);
        UNROLL_FOR (p, panels)
            __builtin_prefetch(weight_ends[p] + distance + offset * WEIGHT_SCALE);
        multiply_step(panels, acc, row_ends[0], weight_ends, offset);
        multiply_step(panels, acc, row_ends[0], weight_ends, offset + STEP_BYTES);
    }
    UNROLL_FOR (p, panels)
        acc[p] = _mm256_add_epi32(acc[p], acc[panels + p]);
    store_tile(acc, 1, panels, header, block, output);
}

DEFINE_PANEL_PAIR_BLOCK(multiply_row, 1, multiply_tile)

static void run_gemv(const struct gemm_call *call)
{
    static const struct tile_height heights[] = {
        {1, multiply_row}, {1, multiply_row}, {1, multiply_row}, {1, multiply_row}};
    multiply_tiles(heights, call, get_packed_row_bytes(call->k));
}

static bool supports_problem(const struct problem *problem)
{
    return problem->k % K_STEP == 0 && has_symmetric_weights(problem);
}

/* Widening the weights adds half to each row, and saves the GEMM's extra row for reading them. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    const struct kernel *gemm = &INT8_SYMBOL(gemm_widening);
    return gemm->estimate_cycles(gemm, problem) * 1.5 * (double)problem->m /
           (double)(problem->m + 1);
}

DEFINE_CONSTANT_TILE(get_tile, .mr = 1, .nr = PANEL_CHANNELS, .kr = K_STEP)

const struct kernel INT8_SYMBOL(gemv) = {
    {INT8_NAME("gemm-1x16"), "GEMV for one-pixel layers, with 8-bit weights", INT8_FEATURES},
    FAMILY_GEMM,
    .supports = supports_problem,
    .get_tile = get_tile,
    .pack_weights = pack_weights,
    .estimate_cycles = estimate_cycles,
    .pack_input = pack_input,
    .run_gemm = run_gemv,
};
