#include "kernels/int8/pack.h"

#include <math.h>
#include <string.h>

/* Any larger multiplier gives the same outputs: every sum but 0 saturates. */
#define MAX_MULTIPLIER 1024.0

static void encode_multiplier(double multiplier, uint32_t fields[HEADER_FIELD_COUNT])
{
    multiplier = fmin(multiplier, MAX_MULTIPLIER);
#ifdef __x86_64__
    float narrow_multiplier = (float)multiplier;
    memcpy(&fields[HEADER_MULTIPLIER], &narrow_multiplier, sizeof narrow_multiplier);
    fields[HEADER_GUARD] = (uint32_t)fmin(MAX_MULTIPLIER / multiplier, INT32_MAX);
#else
    int shift = multiplier < 1 ? 0 : ilogb(multiplier) + 1;
    fields[HEADER_MULTIPLIER] = (uint32_t)fmin(round(ldexp(multiplier, 31 - shift)), INT32_MAX);
    fields[HEADER_GUARD] = (uint32_t)shift;
#endif
}

/* The bias wraps as the sums do, so that only the final value has to fit in 32 bits. */
static void compute_header_fields(const struct filter *filter, size_t channel,
                                  uint32_t fields[HEADER_FIELD_COUNT])
{
    double multiplier = get_channel_multiplier(filter->op, filter->first_channel + channel);
    uint32_t weight_sum = 0;
    for (size_t k = 0; k < filter->k; k++)
        weight_sum += (uint32_t)get_filter_weight(filter, channel, k);
    uint32_t input_zero = (uint32_t)get_signed_zero(cb_get_input_tensor(filter->op, 0));
    fields[HEADER_BIAS] = ((const uint32_t *)filter->bias)[channel] - input_zero * weight_sum;
    if (filter->requantisation.is_bounded)
        fields[HEADER_BIAS] += (uint32_t)lround(filter->requantisation.range.zero / multiplier);
    encode_multiplier(multiplier, fields);
}

void *pack_header(const struct filter *filter, size_t first, size_t rows_per_vector, void *panel)
{
    for (size_t i = 0; i < count_panel_channels(filter, first); i++) {
        uint32_t fields[HEADER_FIELD_COUNT];
        compute_header_fields(filter, first + i, fields);
        uint32_t *lanes = (uint32_t *)panel + i / 2 * 2 * rows_per_vector + i % 2;
        for (size_t field = 0; field < HEADER_FIELD_COUNT; field++)
            for (size_t row = 0; row < rows_per_vector; row++)
                lanes[field * rows_per_vector * PANEL_CHANNELS + 2 * row] = fields[field];
    }
    return (char *)panel + get_header_bytes(rows_per_vector);
}

bool has_symmetric_weights(const struct problem *problem)
{
    return get_signed_weight_zero(problem->op) == 0;
}
