/* GEMM on inputs and weights that are widened to 16 bits, so it supports any zero point of the
 * weights. A tile is up to 6 rows by two panels. The weights are [k / 2][operand]. */
#include "kernels/int8/gemm_panel_pairs.h"

enum { MR = 6 };

static size_t get_packed_row_bytes(size_t k)
{
    return divide_up(k, KR) * PAIR_BYTES;
}

INLINE void widen_block(int16_t *dst, const char *src, bytes sign_flip, size_t index, int vectors,
                        size_t lanes)
{
    UNROLL_FOR (v, vectors) {
        size_t first = index + (size_t)v * BLOCK_LANES;
        store_words(dst + first, widen_bytes(load_bytes(src + first, lanes) ^ sign_flip));
    }
}

/* A row's last vector is stored whole, and the next row overwrites the excess. */
static size_t pack_input(const struct gemm_call *call, void *packed)
{
    size_t row_bytes = get_packed_row_bytes(call->k), rows = call->m, length = call->k;
    if (call->input_stride * sizeof(int16_t) == row_bytes && call->input_stride == length) {
        length *= rows;
        rows = 1;
    }
    const bytes sign_flip = set_bytes(call->epilogue.requantisation.range.sign_flip);
    const char *src = call->input;
    for (size_t row = 0; packed && row < rows; row++, src += call->input_stride) {
        int16_t *dst = (int16_t *)((char *)packed + row * row_bytes);
        size_t whole_length = length < BLOCK_LANES ? length : length / BLOCK_LANES * BLOCK_LANES;
        FOR_EACH_BYTE_BLOCK(whole_length, widen_block, dst, src, sign_flip);
        if (whole_length < length)
            widen_block(dst, src, sign_flip, length - BLOCK_LANES, 1, BLOCK_LANES);
    }
    return call->m * row_bytes + sizeof(words);
}

/* `offset` is that of the inputs, in bytes from their end. */
INLINE acc_part load_weights(const char *end, ptrdiff_t offset, int part)
{
#ifdef __x86_64__
    /* The compiler would compute the scaled offset in a further instruction. */
    acc_part weights;
    __asm__ volatile("vmovdqu %c3(%1,%2,8), %0"
                     : "=x"(weights)
                     : "r"(end), "r"(offset), "i"(part * PART_BYTES));
    return weights;
#else
    return load_part(end + offset * PANEL_CHANNELS, part * PART_BYTES);
#endif
}

INLINE void multiply_tile(int rows, int panels, const struct gemm_block *block,
                          const char *const *row_ends, const char *panel, char *output)
{
    const int parts = panels * PARTS;
    const struct header_lanes header = get_header_lanes(panel, panels, block->panel_bytes);
    acc_part acc[MR * TILE_PANELS * PARTS];
    UNROLL_FOR (i, rows * parts)
        acc[i] = load_part(header.lanes[i % parts], HEADER_BIAS);
    const char *weight_ends[] = {panel + block->panel_bytes, panel + panels * block->panel_bytes};
    UNROLL_FOR (i, panels)
        OPAQUE(weight_ends[i]);
    ptrdiff_t offset = -(ptrdiff_t)block->input_stride;
    do {
        acc_part weights[TILE_PANELS * PARTS];
        UNROLL_FOR (p, parts)
            weights[p] = load_weights(weight_ends[p / PARTS], offset, p % PARTS);
        UNROLL_FOR (r, rows) {
            input_pair inputs = load_input_pair(row_ends[r] + offset);
            UNROLL_FOR (p, parts)
                acc[r * parts + p] = accumulate_pair(acc[r * parts + p], weights[p], inputs);
        }
        OPAQUE(offset);
        offset += PAIR_BYTES;
    } while (offset);
    store_tile(acc, rows, panels, header, block, output);
}

DEFINE_PANEL_PAIR_BLOCK(multiply_6_rows, 6, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_4_rows, 4, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_2_rows, 2, multiply_tile)
DEFINE_PANEL_PAIR_BLOCK(multiply_1_row, 1, multiply_tile)

static void run_gemm(const struct gemm_call *call)
{
    static const struct tile_height heights[] = {
        {6, multiply_6_rows}, {4, multiply_4_rows}, {2, multiply_2_rows}, {1, multiply_1_row}};
    multiply_tiles(heights, call, get_packed_row_bytes(call->k));
}

/* In units of a multiply-add instruction. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    enum { EPILOGUE_COST = 3 * PARTS, STEP_COST = PARTS * PARTS, ROW_COST = 8 };
    size_t panel_cost = divide_up(problem->k, KR) * STEP_COST + EPILOGUE_COST;
    size_t row_cost = divide_up(problem->n, PANEL_CHANNELS) * panel_cost + ROW_COST;
    return (double)((problem->m + 1) * row_cost) * get_instruction_cycles(problem);
}

DEFINE_CONSTANT_TILE(get_tile, .mr = MR, .nr = PANEL_CHANNELS, .kr = KR)

const struct kernel INT8_SYMBOL(gemm_widening) = {
    {INT8_NAME("gemm-6x16"), "GEMM on values widened to 16 bits, 6 rows by 16 columns",
     INT8_FEATURES},
    FAMILY_GEMM,
    .get_tile = get_tile,
    .pack_weights = pack_operands,
    .estimate_cycles = estimate_cycles,
    .pack_input = pack_input,
    .run_gemm = run_gemm,
};
