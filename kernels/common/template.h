/* Definitions for kernel sources that are compiled once per kernel set. The architecture's vector.h
 * includes this after defining:
 *
 *   ISA, FEATURES      the name of the instruction set, and the cb_feature bits that it requires
 *   ELEMENT_BITS       16 or 32
 *   LANES              elements per vector
 *   ACCUMULATOR_TYPE   an enum cb_accumulator
 *   PACKED_BIAS_TYPE, PACKED_WEIGHT_TYPE   each an enum scalar_type */
#ifndef KERNELS_COMMON_TEMPLATE_H
#define KERNELS_COMMON_TEMPLATE_H

#include "kernels/common/macros.h"
#include "kernels/common/pack.h"
#include "kernels/common/padding.h"

#define DTYPE        CONCAT(CB_F, ELEMENT_BITS)
#define ELEMENT_TYPE CONCAT(SCALAR_F, ELEMENT_BITS)

/* Applied to the KERNEL_LIST of an architecture's kernels.h. */
#define DECLARE_KERNEL(name) extern const struct kernel SYMBOL(name);

/* The Winograd kernels for transformed values of 16 and of 32 bits, as part of a KERNEL_LIST. */
#define WINOGRAD_KERNELS_16(X) X(winograd_2x2) X(winograd_2x4) X(winograd_3x3) X(winograd_4x4)
#define WINOGRAD_KERNELS_32(X) WINOGRAD_KERNELS_16(X) X(winograd_5x5) X(winograd_6x6)

extern const struct operator_kernel SYMBOL(operator_kernels)[CB_OP_TYPE_COUNT];

/* The next three are kernel.pack_weights functions. They differ in the layout of a partial last
 * panel. This one pads it with zeros to nr channels. */
static inline size_t pack_padded_panel(const struct filter *filter, struct tile tile, size_t first,
                                       void *panel)
{
    struct panel_layout layout = {PACKED_BIAS_TYPE, PACKED_WEIGHT_TYPE, tile.nr, tile.kr};
    return pack_panel(&layout, filter, first, panel);
}

/* Pads a partial panel only to a whole number of vectors. */
static inline size_t pack_trimmed_panel(const struct filter *filter, struct tile tile, size_t first,
                                        void *panel)
{
    struct panel_layout layout = {PACKED_BIAS_TYPE, PACKED_WEIGHT_TYPE, tile.nr, tile.kr,
                                  .remainder_step = LANES};
    return pack_panel(&layout, filter, first, panel);
}

/* Overlaps a partial panel with the previous one, so that the kernel needs no masked accesses. */
static inline size_t pack_overlapped_panel(const struct filter *filter, struct tile tile,
                                           size_t first, void *panel)
{
    struct panel_layout layout = {PACKED_BIAS_TYPE, PACKED_WEIGHT_TYPE, tile.nr, tile.kr,
                                  .overlap_remainder = true};
    return pack_panel(&layout, filter, first, panel);
}

static inline double count_output_vectors(const struct problem *problem)
{
    return (double)(problem->m * divide_up(problem->n, LANES));
}

/* Defines the depthwise kernel for a `size` x `size` window at stride `step`. */
#define DEFINE_DEPTHWISE_KERNEL(size, step, summary, mr, width, estimate, run)                     \
    DEFINE_CONSTANT_TILE(get_tile_##size##s##step, mr, LANES, 1, width)                            \
    const struct kernel SYMBOL(depthwise_##size##s##step) = {                                      \
        .info = {KERNEL_NAME("depthwise-" #size "x" #size "s" #step), summary, FEATURES},          \
        .family = FAMILY_DEPTHWISE,                                                                \
        .kernel_size = (size),                                                                     \
        .stride = (step),                                                                          \
        .min_channels = LANES,                                                                     \
        .get_tile = get_tile_##size##s##step,                                                      \
        .pack_weights = pack_overlapped_panel,                                                     \
        .estimate_cycles = (estimate),                                                             \
        .run_window = (run),                                                                       \
    }

#endif
