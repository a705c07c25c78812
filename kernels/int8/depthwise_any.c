/* Depthwise convolutions with any window and any number of channels, one pixel at a time. The
 * weights are [tap / KR][operand]. */
#include VECTOR_HEADER

#include "kernels/common/padding.h"

enum { TILE_PANELS = 2 };

/* Sets taps[i] to the input pixel of tap i of output (row, column). */
static void locate_taps(const struct window_call *call, size_t row, size_t column,
                        const char **taps)
{
    const struct axis y = call->y, x = call->x;
    for (size_t i = 0; i < y.kernel_size; i++) {
        size_t input_row = (size_t)get_window_origin(&y, row) + i;
        for (size_t j = 0; j < x.kernel_size; j++) {
            size_t input_column = (size_t)get_window_origin(&x, column) + j;
            *taps++ = input_row < y.input_size && input_column < x.input_size
                          ? (const char *)call->input + input_row * y.input_step +
                                input_column * x.input_step
                          : call->padding_pixel;
        }
    }
}

INLINE half_bytes load_channels(const char *src, size_t count, bool flips_sign)
{
    if (count == PANEL_CHANNELS)
        return load_half_bytes(src, flips_sign);
    uint64_t packed = 0;
    for (size_t i = 0; i < count; i++)
        packed |= (uint64_t)(uint8_t)src[i] << 8 * i;
    return load_half_bytes((const char *)&packed, flips_sign);
}

/* Computes `count` channels of each of `panels` panels. */
INLINE void compute_panels(const struct window_call *call, size_t tap_count, size_t channel,
                           int panels, size_t count, bool flips_sign, char *output)
{
    const char *const *taps = call->scratch;
    const char *panel = (const char *)call->weights + channel / PANEL_CHANNELS * call->panel_bytes;
    const struct header_lanes header = get_header_lanes(panel, panels, call->panel_bytes);
    acc_part acc[TILE_PANELS * PARTS];
    UNROLL_FOR (i, panels * PARTS)
        acc[i] = load_part(header.lanes[i], HEADER_BIAS);
    for (size_t tap = 0; tap < tap_count; tap += KR) {
        UNROLL_FOR (i, panels) {
            half_bytes rows[KR];
            acc_part inputs[PARTS];
            UNROLL_FOR (r, KR)
                rows[r] =
                    load_channels(taps[tap + r] + channel + i * PANEL_CHANNELS, count, flips_sign);
            interleave_rows(rows, inputs);
            const char *weights = header.lanes[i * PARTS] + tap / KR * OPERAND_BYTES;
            UNROLL_FOR (p, PARTS)
                acc[i * PARTS + p] =
                    accumulate_products(acc[i * PARTS + p], inputs[p],
                                        load_part(weights, HEADER_BYTES + p * PART_BYTES));
        }
    }
    store_outputs(acc, panels, header, &call->epilogue.requantisation, &output, panels);
}

INLINE void compute_pixel(const struct window_call *call, size_t tap_count, bool flips_sign,
                          char *output)
{
    size_t channel = 0, channels = call->channels;
    for (; channel + TILE_PANELS * PANEL_CHANNELS <= channels;
         channel += TILE_PANELS * PANEL_CHANNELS)
        compute_panels(call, tap_count, channel, TILE_PANELS, PANEL_CHANNELS, flips_sign,
                       output + channel);
    for (; channel < channels; channel += PANEL_CHANNELS) {
        char buffer[PANEL_CHANNELS];
        size_t count = MIN(channels - channel, PANEL_CHANNELS);
        compute_panels(call, tap_count, channel, 1, count, flips_sign, buffer);
        memcpy(output + channel, buffer, count);
    }
}

static void run_depthwise(const struct window_call *call)
{
    const char **taps = call->scratch;
    size_t tap_count = call->y.kernel_size * call->x.kernel_size;
    for (size_t i = tap_count; i % KR; i++)
        taps[i] = call->padding_pixel;
    for (size_t row = 0; row < call->y.output_size; row++) {
        char *output = (char *)call->output + row * call->y.output_step;
        for (size_t column = 0; column < call->x.output_size; column++) {
            locate_taps(call, row, column, taps);
            if (call->epilogue.requantisation.range.sign_flip)
                compute_pixel(call, tap_count, true, output + column * call->x.output_step);
            else
                compute_pixel(call, tap_count, false, output + column * call->x.output_step);
        }
    }
}

static size_t get_scratch_bytes(const struct problem *problem)
{
    return round_up(problem->k, KR) * sizeof(const char *);
}

/* In units of a multiply-add instruction. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    enum { EPILOGUE_COST = 10, STEP_COST = 5 * PARTS, TAP_COST = 4 };
    size_t panel_cost = divide_up(problem->k, KR) * STEP_COST + EPILOGUE_COST;
    size_t pixel_cost = divide_up(problem->n, PANEL_CHANNELS) * panel_cost + problem->k * TAP_COST;
    return (double)(problem->m * pixel_cost) * get_instruction_cycles(problem);
}

DEFINE_CONSTANT_TILE(get_tile, 1, PANEL_CHANNELS, KR, 1)

const struct kernel INT8_SYMBOL(depthwise_any) = {
    {INT8_NAME("depthwise-any"), "Depthwise with any window and any number of channels",
     INT8_FEATURES},
    FAMILY_DEPTHWISE,
    .supports = sizeof(packed_weight) == 1 ? has_symmetric_weights : nullptr,
    .get_tile = get_tile,
    .pack_weights = pack_operands,
    .estimate_cycles = estimate_cycles,
    .get_scratch_bytes = get_scratch_bytes,
    .run_window = run_depthwise,
};
