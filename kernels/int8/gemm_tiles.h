/* The traversal of a GEMM call, which the int8 GEMM kernels share. */
#ifndef KERNELS_INT8_GEMM_TILES_H
#define KERNELS_INT8_GEMM_TILES_H

#include VECTOR_HEADER

/* A block of panels is read for every tile of rows, and takes half of a 32 KB L1. */
enum { WEIGHT_BLOCK_BYTES = 16 << 10, MAX_TILE_ROWS = 8, TILE_HEIGHT_COUNT = 4 };

/* `tiles` tiles of one height, for `panels` whole panels. Strides are in bytes. */
struct gemm_block {
    size_t tiles, panels, k;
    const char *input, *weights;
    char *output;
    size_t input_stride, panel_bytes, output_stride;
    struct requantisation requantisation;
    /* The weights that follow this block's, and how many bytes of them to prefetch per tile. */
    const char *next_weights;
    size_t prefetch_bytes;
};

typedef void block_function(const struct gemm_block *block);

/* The heights fall, and the last is 1. */
struct tile_height {
    size_t rows;
    block_function *multiply;
};

/* Computes a last panel of fewer than PANEL_CHANNELS `columns` through a buffer. */
static inline void multiply_partial_panel(struct tile_height height, size_t columns,
                                          const struct gemm_block *block)
{
    char buffer[MAX_TILE_ROWS][PANEL_CHANNELS];
    struct gemm_block tile = *block;
    tile.tiles = tile.panels = 1;
    tile.output = buffer[0];
    tile.output_stride = sizeof *buffer;
    for (size_t row = 0; row < block->tiles * height.rows; row += height.rows) {
        tile.input = block->input + row * block->input_stride;
        height.multiply(&tile);
        for (size_t i = 0; i < height.rows; i++)
            UNROLL_FOR (column, PANEL_CHANNELS - 1)
                if ((size_t)column < columns)
                    block->output[(row + i) * block->output_stride + column] = buffer[i][column];
    }
}

INLINE void multiply_rows(const struct tile_height *heights, size_t m, size_t columns,
                          struct gemm_block block)
{
    UNROLL_FOR (i, TILE_HEIGHT_COUNT) {
        const struct tile_height height = heights[i];
        block.tiles = m / height.rows;
        if (!block.tiles)
            continue;
        if (columns < PANEL_CHANNELS)
            multiply_partial_panel(height, columns, &block);
        else
            height.multiply(&block);
        block.input += block.tiles * height.rows * block.input_stride;
        block.output += block.tiles * height.rows * block.output_stride;
        block.prefetch_bytes = 0;
        m %= height.rows;
    }
}

/* `input_stride` is in bytes. */
INLINE void multiply_tiles(const struct tile_height heights[TILE_HEIGHT_COUNT],
                           const struct gemm_call *call, size_t input_stride)
{
    size_t block_panels = 2 * MAX(WEIGHT_BLOCK_BYTES / 2 / call->panel_bytes, 1);
    if (call->m <= heights[0].rows)
        block_panels = call->n;
    for (size_t column = 0, columns; column < call->n; column += columns) {
        size_t panels = MIN((call->n - column) / PANEL_CHANNELS, block_panels);
        columns = panels ? panels * PANEL_CHANNELS : call->n - column;
        struct gemm_block block = {
            .panels = panels,
            .k = call->k,
            .input = call->input,
            .weights = (const char *)call->weights + column / PANEL_CHANNELS * call->panel_bytes,
            .output = (char *)call->output + column,
            .input_stride = input_stride,
            .panel_bytes = call->panel_bytes,
            .output_stride = call->output_stride,
            .requantisation = call->epilogue.requantisation,
        };
        size_t next_bytes = (call->n - column - columns) / PANEL_CHANNELS * call->panel_bytes;
        block.next_weights =
            next_bytes ? block.weights + panels * call->panel_bytes : call->next_weights;
        next_bytes = next_bytes ? next_bytes : call->next_weight_bytes;
        if (call->m > heights[0].rows)
            block.prefetch_bytes =
                MIN(next_bytes, panels * call->panel_bytes) / (call->m / heights[0].rows);
        multiply_rows(heights, call->m, columns, block);
    }
}

#endif
