/* The traversal and the descriptor of the depthwise kernel for any window and channel count. The
 * architecture's depthwise_any.c defines TILE_WIDTH and SUMMARY before including this, and then the
 * functions that are declared here. */
#ifndef KERNELS_COMMON_DEPTHWISE_ANY_H
#define KERNELS_COMMON_DEPTHWISE_ANY_H

#include "kernels/common/padding.h"

/* Consecutive output pixels whose windows all have the same valid taps. */
struct pixel_tile {
    struct span rows, columns;
    const element *input; /* at the first valid tap of the first pixel */
    element *output;
};

/* Computes `width` pixels for the channels from `channel`, whose weights are in `panel`: LANES of
 * them, or `remainder` if that is not 0. */
INLINE void compute_tile(const struct window_call *call, const struct pixel_tile *tile, int width,
                         size_t channel, const char *panel, size_t remainder,
                         activation_params activation);
/* Calls compute_pixels. */
static void run_depthwise(const struct window_call *call);
static double estimate_cycles(const struct kernel *kernel, const struct problem *problem);

INLINE void compute_channels(const struct window_call *call, const struct pixel_tile *tile,
                             int width, activation_params activation)
{
    const char *panel = call->weights;
    size_t channel_count = call->channels, channel = 0;
    for (; channel + LANES <= channel_count; channel += LANES, panel += call->panel_bytes)
        compute_tile(call, tile, width, channel, panel, 0, activation);
    if (channel < channel_count)
        compute_tile(call, tile, width, channel, panel, channel_count - channel, activation);
}

/* Computes TILE_WIDTH pixels at a time where none reads padding along x, otherwise one. */
INLINE void compute_pixels(const struct window_call *call, activation_params activation)
{
    const struct axis *x = &call->x, *y = &call->y;
    const size_t extent = WINDOW_EXTENT(TILE_WIDTH, x->kernel_size, x->stride);
    struct pixel_tile tile;
    for (size_t row = 0; row < y->output_size; row++) {
        tile.rows = get_output_span(y, row);
        for (size_t column = 0; column < x->output_size;) {
            ptrdiff_t origin = get_window_origin(x, column);
            tile.columns = clip_window(x, origin, x->kernel_size);
            tile.input = (const element *)call->input + tile.rows.first_input * y->input_step +
                         tile.columns.first_input * x->input_step;
            tile.output = (element *)call->output + row * y->output_step + column * x->output_step;
            if (column + TILE_WIDTH <= x->output_size &&
                clip_window(x, origin, extent).tap_count == extent) {
                compute_channels(call, &tile, TILE_WIDTH, activation);
                column += TILE_WIDTH;
            } else {
                compute_channels(call, &tile, 1, activation);
                column++;
            }
        }
    }
}

DEFINE_CONSTANT_TILE(get_tile, .mr = 1, .nr = LANES, .kr = 1, .width = TILE_WIDTH)

const struct kernel SYMBOL(depthwise_any) = {
    .info = {KERNEL_NAME("depthwise-any"), SUMMARY, FEATURES},
    .family = FAMILY_DEPTHWISE,
    .get_tile = get_tile,
    .pack_weights = pack_padded_panel,
    .estimate_cycles = estimate_cycles,
    .run_window = run_depthwise,
};

#endif
