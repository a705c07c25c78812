/* What the GEMM kernels on 16-bit inputs share. Their tiles are two panels wide. */
#ifndef KERNELS_INT8_GEMM_PANEL_PAIRS_H
#define KERNELS_INT8_GEMM_PANEL_PAIRS_H

#include "kernels/int8/gemm_tiles.h"

enum { TILE_PANELS = 2, PAIR_BYTES = KR * sizeof(int16_t) };

/* `row_ends` point past the last pair of inputs of each row. */
typedef void tile_function(int rows, int panels, const struct gemm_block *block,
                           const char *const *row_ends, const char *panel, char *output);

INLINE void store_tile(acc_part *acc, int rows, int panels, struct header_lanes header,
                       const struct gemm_block *block, char *output)
{
    char *output_rows[MAX_TILE_ROWS];
    OPAQUE(output);
    UNROLL_FOR (r, rows)
        output_rows[r] = output + r * block->output_stride;
    store_outputs(acc, rows * panels, header, &block->requantisation, output_rows, panels);
}

INLINE void multiply_panel_pairs(int rows, tile_function *multiply, const struct gemm_block *block)
{
    enum { CACHE_LINE = 64 };
    compiler_barrier();
    const char *input_end = block->input + divide_up(block->k, KR) * PAIR_BYTES;
    for (size_t tile = 0; tile < block->tiles; tile++) {
        const char *row_ends[MAX_TILE_ROWS], *panel = block->weights;
        UNROLL_FOR (r, rows) {
            row_ends[r] = input_end + (tile * rows + r) * block->input_stride;
            OPAQUE(row_ends[r]);
        }
        for (size_t i = 0; i < block->prefetch_bytes; i += CACHE_LINE)
            __builtin_prefetch(block->next_weights + tile * block->prefetch_bytes + i, 0, 2);
        char *output = block->output + tile * rows * block->output_stride;
        for (size_t count = block->panels / TILE_PANELS; count; count--) {
            multiply(rows, TILE_PANELS, block, row_ends, panel, output);
            panel += TILE_PANELS * block->panel_bytes;
            output += TILE_PANELS * PANEL_CHANNELS;
        }
        if (block->panels % TILE_PANELS)
            multiply(rows, 1, block, row_ends, panel, output);
    }
}

#define DEFINE_PANEL_PAIR_BLOCK(name, rows, multiply)                                              \
    NOINLINE void name(const struct gemm_block *block)                                             \
    {                                                                                              \
        multiply_panel_pairs(rows, multiply, block);                                               \
    }

#endif
