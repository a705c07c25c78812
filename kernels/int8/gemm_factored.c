/* GEMM on AVX2 with Winograd's inner product, which trades half of the multiplications for 16-bit
 * additions that any vector unit can execute:
 *
 *   a0 w0 + a2 w2 = (a0 + w2) (a2 + w0) - a0 a2 - w0 w2
 *
 * The sum of the terms a0 a2 follows each packed input row, and that of the terms w0 w2 is in the
 * bias. The result is exact. A tile is up to 4 rows by two panels, with the weights of
 * gemm_widening.c. */
#include "kernels/int8/gemm_panel_pairs.h"

enum {
    MR = 4,
    CORRECTION_BYTES = 16, /* one 32-bit sum, padded to keep the rows aligned */
};

static size_t get_packed_row_bytes(size_t k)
{
    return k * sizeof(int16_t) + CORRECTION_BYTES;
}

/* Stores `values` as 16-bit lanes, and returns their terms a0 a2 in the even 32-bit lanes. */
INLINE acc_part pack_values(int16_t *dst, bytes values)
{
    words widened = widen_bytes(values);
    store_words(dst, widened);
    return _mm256_madd_epi16(widened, _mm256_srli_epi64(widened, 32));
}

static size_t pack_input(const struct gemm_call *call, void *packed)
{
    const size_t m = call->m, k = call->k, stride = call->input_stride;
    const bytes sign_flip = set_bytes(call->epilogue.requantisation.range.sign_flip);
    const char *src = call->input;
    for (size_t row = 0; packed && row < m; row++, src += stride) {
        int16_t *dst = (int16_t *)((char *)packed + row * get_packed_row_bytes(k));
        acc_part terms = {};
        size_t i = 0;
        for (; i + BLOCK_LANES <= k; i += BLOCK_LANES)
            terms = _mm256_add_epi32(
                terms, pack_values(dst + i, load_bytes(src + i, BLOCK_LANES) ^ sign_flip));
        if (i < k) {
            bytes half = load_bytes(src + i, BLOCK_LANES / 2) ^ sign_flip;
            terms =
                _mm256_add_epi32(terms, pack_values(dst + i, (bytes)_mm_move_epi64((__m128i)half)));
        }
        __m128i sum =
            _mm_add_epi32(_mm256_castsi256_si128(terms), _mm256_extracti128_si256(terms, 1));
        _mm_storeu_si32(dst + k, _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum)));
    }
    return m * get_packed_row_bytes(k);
}

static size_t pack_weights(const struct filter *filter, struct tile tile, size_t first, void *panel)
{
    size_t panel_bytes = pack_operands(filter, tile, first, panel);
    size_t count = panel ? count_panel_channels(filter, first) : 0;
    for (size_t channel = 0; channel < count; channel++)
        for (size_t k = 0; k < filter->k; k += k % KR ? KR + 1 : 1)
            ((uint32_t *)panel)[channel] -=
                (uint32_t)(get_filter_weight(filter, first + channel, k) *
                           get_filter_weight(filter, first + channel, k + KR));
    return panel_bytes;
}

/* `offset` is that of the inputs, in bytes from their end. */
INLINE void multiply_step(int rows, int panels, acc_part *acc, const char *const *row_ends,
                          const char *const *weight_ends, ptrdiff_t offset)
{
    acc_part weights[TILE_PANELS][2];
    UNROLL_FOR (i, 2 * panels)
        __asm__ volatile("vmovdqu %c3(%1,%2,8), %0"
                         : "=x"(weights[i / 2][i % 2])
                         : "r"(weight_ends[i / 2]), "r"(offset), "i"(i % 2 * OPERAND_BYTES));
    UNROLL_FOR (r, rows) {
        acc_part inputs[2], first, second;
        UNROLL_FOR (i, 2)
            __asm__ volatile("vbroadcastss %c3(%1,%2), %0"
                             : "=x"(inputs[i])
                             : "r"(row_ends[r]), "r"(offset), "i"(i * PAIR_BYTES));
        UNROLL_FOR (p, panels)
            __asm__ volatile("vpaddw %3, %6, %1\n\tvpaddw %4, %5, %2\n\t"
                             "vpmaddwd %1, %2, %1\n\tvpaddd %1, %0, %0"
                             : "+x"(acc[r * panels + p]), "=&x"(first), "=&x"(second)
                             : "x"(inputs[0]), "x"(inputs[1]), "x"(weights[p][0]),
                               "x"(weights[p][1]));
    }
}

INLINE void multiply_tile(int rows, int panels, const struct gemm_block *block,
                          const char *const *row_ends, const char *panel, char *output)
{
    const struct header_lanes header = get_header_lanes(panel, panels, block->panel_bytes);
    acc_part acc[MR * TILE_PANELS];
    UNROLL_FOR (i, rows * panels)
        acc[i] = _mm256_sub_epi32(load_part(header.lanes[i % panels], HEADER_BIAS),
                                  load_input_pair(row_ends[i / panels]));
    const char *weight_ends[] = {panel + block->panel_bytes, panel + panels * block->panel_bytes};
    ptrdiff_t offset = -(ptrdiff_t)(block->k * sizeof(int16_t));
    do {
        multiply_step(rows, panels, acc, row_ends, weight_ends, offset);
        multiply_step(rows, panels, acc, row_ends, weight_ends, offset + 2 * PAIR_BYTES);
        offset += 4 * PAIR_BYTES;
    } while (offset);
    store_tile(acc, rows, panels, header, block, output);
}

DEFINE_PANEL_PAIR_BLOCK(multiply_4_rows, 4, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_3_rows, 3, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_2_rows, 2, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_1_row, 1, multiply_tile)

static void run_gemm(const struct gemm_call *call)
{
    static const struct tile_height heights[] = {
        {4, multiply_4_rows}, {3, multiply_3_rows}, {2, multiply_2_rows}, {1, multiply_1_row}};
    multiply_tiles(heights, call, get_packed_row_bytes(call->k));
}

static bool has_whole_steps(const struct problem *problem)
{
    return problem->k % (BLOCK_LANES / 2) == 0;
}

/* Relative to gemm_widening.c, whose additions compete with its multiplications for two units.
 * The corrections make this kernel the slower one below about 64 in n or k. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    const struct kernel *plain = &INT8_SYMBOL(gemm_widening);
    double correction_cost = (double)problem->m * (double)(problem->n + problem->k) * 0.4;
    return 0.88 * plain->estimate_cycles(plain, problem) +
           correction_cost * get_instruction_cycles(problem);
}

DEFINE_CONSTANT_TILE(get_tile, .mr = MR, .nr = PANEL_CHANNELS, .kr = KR)

const struct kernel INT8_SYMBOL(gemm_factored) = {
    {INT8_NAME("gemm-4x16"), "GEMM with half the multiplications, 4 rows by 16 columns",
     INT8_FEATURES},
    FAMILY_GEMM,
    .supports = has_whole_steps,
    .get_tile = get_tile,
    .pack_weights = pack_weights,
    .estimate_cycles = estimate_cycles,
    .pack_input = pack_input,
    .run_gemm = run_gemm,
};
