/* The packed weights of the int8 kernels. A panel is PANEL_CHANNELS output channels: a header, and
 * then the weights less their zero point, in an order that each kernel defines. */
#ifndef KERNELS_INT8_PACK_H
#define KERNELS_INT8_PACK_H

#include "kernels/kernel.h"

enum { PANEL_CHANNELS = 8 };

/* A header is one array of 32-bit lanes for each of these. The bias includes the products of the
 * weights with the input's zero point. On x86 a multiplier is a float, and a guard is the greatest
 * sum that needs converting. On Arm they are a 31-bit fraction and a left shift. */
enum header_field { HEADER_BIAS, HEADER_MULTIPLIER, HEADER_GUARD, HEADER_FIELD_COUNT };

/* With two rows per vector, the lanes are the channels 0 1 0 1 2 3 2 3 and so on. */
static inline size_t get_header_bytes(size_t rows_per_vector)
{
    return HEADER_FIELD_COUNT * rows_per_vector * PANEL_CHANNELS * sizeof(int32_t);
}

/* Packs the header of the channels from `first`, and returns the address of the weights. */
void *pack_header(const struct filter *filter, size_t first, size_t rows_per_vector, void *panel);

static inline size_t count_panel_channels(const struct filter *filter, size_t first)
{
    return MIN(filter->n - first, PANEL_CHANNELS);
}

static inline int32_t get_filter_weight(const struct filter *filter, size_t channel, size_t k)
{
    return get_centred_weight(filter->op, (filter->first_channel + channel) * filter->k + k);
}

/* Implements kernel.supports for a kernel that packs its weights into bytes. */
bool has_symmetric_weights(const struct problem *problem);

#endif
