/* The common layouts of packed weights. */
#ifndef KERNELS_COMMON_PACK_H
#define KERNELS_COMMON_PACK_H

#include "kernels/kernel.h"

/* A panel is bias[nr], then weights[k / kr][nr][kr], zero-padded in n and k. */
struct panel_layout {
    enum scalar_type bias_type, weight_type; /* the filter's types, or SCALAR_F32 for SCALAR_F16 */
    size_t nr, kr;
    size_t remainder_step;  /* if set, a partial panel is padded to a multiple of this, not to nr */
    bool overlap_remainder; /* a partial panel holds the filter's last nr channels instead */
};

/* Implements kernel.pack_weights for `layout`. */
size_t pack_panel(const struct panel_layout *layout, const struct filter *filter, size_t first,
                  void *panel);

#endif
