/* The inner loops of the depthwise kernel for any window. */
#include "kernels/arm/kernels.h"

enum { TILE_WIDTH = 4 };
#define SUMMARY "depthwise, of any size and stride" ACCUMULATOR_NOTE

#include "kernels/common/depthwise_any.h"

INLINE void multiply_tap(accumulator *acc, int width, const element *input, size_t pixel_step,
                         const element *weights, size_t lanes)
{
    vec weight = load_partial(weights, LANES), inputs[TILE_WIDTH];
    UNROLL_FOR (i, width)
        inputs[i] = load_partial(input + (size_t)i * pixel_step, lanes);
    UNROLL_FOR (i, width)
        fma_vec(acc[i].parts, inputs[i], weight);
}

INLINE void compute_tile(const struct window_call *call, const struct pixel_tile *tile, int width,
                         size_t channel, const char *panel, size_t remainder,
                         activation_params activation)
{
    const size_t lanes = remainder ? remainder : LANES;
    const struct span rows = tile->rows, columns = tile->columns;
    const size_t step = call->x.input_step, pixel_step = call->x.stride * step;
    const size_t kernel_width = call->x.kernel_size;
    const element *weights = (const element *)(panel + ACC_BYTES) +
                             (rows.first_tap * kernel_width + columns.first_tap) * LANES;

    /* Alternate taps use separate accumulators, which reduces rounding error and hides latency. */
    accumulator acc[TILE_WIDTH], even_acc[TILE_WIDTH] = {};
    UNROLL_FOR (i, width)
        acc[i] = load_accumulator(panel, 0);
    for (size_t r = 0; r < rows.tap_count; r++) {
        const element *src = tile->input + r * call->y.input_step + channel;
        const element *filter = weights + r * kernel_width * LANES;
        size_t t = 0;
        for (; t + 1 < columns.tap_count; t += 2) {
            multiply_tap(even_acc, width, src + t * step, pixel_step, filter + t * LANES, lanes);
            multiply_tap(acc, width, src + (t + 1) * step, pixel_step, filter + (t + 1) * LANES,
                         lanes);
        }
        if (t < columns.tap_count)
            multiply_tap(even_acc, width, src + t * step, pixel_step, filter + t * LANES, lanes);
    }
    APPLY_IN_ORDER(acc, width, acc_add, even_acc[i_].parts[p_]);
    /* Reloading the steps frees a register for the tap loop: 1% on Cortex-A55, modelled. */
    activation.steps = activation.constants->steps;
    apply_activation(acc, width, activation);
    UNROLL_FOR (i, width)
        store_partial(tile->output + (size_t)i * call->x.output_step + channel,
                      narrow(acc[i].parts), lanes);
}

static void run_depthwise(const struct window_call *call)
{
    struct epilogue_constants constants;
    init_epilogue(&constants, &call->epilogue);
    compute_pixels(call, (activation_params){&constants, constants.steps});
}

static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    return SELECTION_COST(estimate_peak_cycles(problem) * 2);
}
