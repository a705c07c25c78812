/* The inner loops of the depthwise kernel for any window. */
#include "kernels/x86/kernels.h"

enum { TILE_WIDTH = 8 };
#define SUMMARY "any window, read in place"

#include "kernels/common/depthwise_any.h"

INLINE void compute_tile(const struct window_call *call, const struct pixel_tile *tile, int width,
                         size_t channel, const char *panel, size_t remainder,
                         activation_params activation)
{
    /* The modulo lets the compiler drop the full-vector path from a remainder. */
    const size_t lanes = remainder ? call->channels % LANES : LANES;
    const element *input = tile->input + channel;
    const float *weights = (const void *)panel;
    vec acc[TILE_WIDTH];
    UNROLL_FOR (i, width)
        acc[i] = vec_load_f32(weights);
    size_t kernel_width = call->x.kernel_size, pixel_step = call->x.stride * call->x.input_step;
    /* In a remainder, GCC would otherwise derive each address from the previous one. */
    size_t pixel_offsets[TILE_WIDTH];
    UNROLL_FOR (i, width) {
        pixel_offsets[i] = i * pixel_step;
        if (remainder && i > 1)
            OPAQUE(pixel_offsets[i]);
    }
    weights += (1 + tile->rows.first_tap * kernel_width + tile->columns.first_tap) * LANES;
    for (size_t row = 0; row < tile->rows.tap_count; row++) {
        for (size_t tap = 0; tap < tile->columns.tap_count; tap++) {
            const element *src = input + row * call->y.input_step + tap * call->x.input_step;
            vec weight = vec_load_f32(weights + (row * kernel_width + tap) * LANES);
            UNROLL_FOR (i, width)
                acc[i] = vec_fma(load_up_to(src + pixel_offsets[i], lanes), weight, acc[i]);
        }
    }
    apply_activation(acc, width, get_activation(activation));
    UNROLL_FOR (i, width)
        store_up_to(tile->output + i * call->x.output_step + channel, acc[i], lanes);
}

static void run_depthwise(const struct window_call *call)
{
    compute_pixels(call, &call->epilogue);
}

static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    return estimate_vector_cycles(problem, 3 * (double)problem->k + 8);
}
