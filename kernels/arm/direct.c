/* Direct convolution for first layers with three input channels. In NHWC, the inputs that one
 * filter row reads for a tile of consecutive pixels are contiguous. They are loaded once, and used
 * as indexed operands. */
#include "kernels/arm/outer_product.h"
#include "kernels/common/padding.h"

enum { CHANNELS = 3, MAX_KERNEL_SIZE = 7, PIXEL_BYTES = CHANNELS * sizeof(element) };

/* The registers left for inputs beside the accumulators and weights, and the resulting pixels per
 * tile. */
enum { MAX_INPUT_VECTORS = LANES == 8 ? 8 : 12 };
#define TILE_WIDTH(kernel_size, stride)                                                            \
    MIN(MR, (MAX_INPUT_VECTORS * LANES / CHANNELS - (kernel_size)) / (stride) + 1)

struct strip_shape {
    int kernel_size, stride;
    struct tile_shape tile;
};

/* A row of tiles, for one panel. Steps are in bytes. */
struct strip {
    size_t tiles, filter_rows;
    const char *input, *bias, *weights; /* at the first filter row that is not padding */
    char *output;
    size_t input_step, output_step;
    const struct epilogue_constants *epilogue;
};

typedef void strip_function(const struct strip *strip);

INLINE void multiply_filter_row(struct strip_shape geometry, accumulator *acc, const char *input,
                                const char *weights)
{
    const struct tile_shape shape = geometry.tile;
    const int row_length = geometry.kernel_size * CHANNELS, pixel_step = geometry.stride * CHANNELS;
    const int extent = (shape.rows - 1) * pixel_step + row_length, last = (extent - 1) / LANES;
    struct weight_row rows[2];
    vec inputs[MAX_INPUT_VECTORS];
    load_weights(shape, &rows[0], weights);
    /* The last vector overlaps the previous one, so that nothing past the inputs is read. */
    UNROLL_FOR (v, last + 1)
        inputs[v] = load_at(input, MIN(v * LANES, extent - LANES) * (int)sizeof(element));
    UNROLL_FOR (k, row_length) {
        UNROLL_FOR (i, shape.rows * shape.vectors) {
            int index = i / shape.vectors * pixel_step + k, v = index / LANES;
            fma_lane(acc[i].parts, rows[k % 2].vectors[i % shape.vectors], inputs[v],
                     index - MIN(v * LANES, extent - LANES));
            if (k + 1 < row_length)
                load_weights_in_slot(shape, i, &rows[(k + 1) % 2], weights,
                                     (k + 1) * shape.vectors * VEC_BYTES);
        }
        /* A narrow tile has fewer multiply-adds than the load of a row has slots. */
        UNROLL_FOR (i, (MR - shape.rows) * shape.vectors) {
            if (k + 1 < row_length)
                load_weights_in_slot(shape, shape.rows * shape.vectors + i, &rows[(k + 1) % 2],
                                     weights, (k + 1) * shape.vectors * VEC_BYTES);
        }
    }
}

INLINE void convolve_strip(struct strip_shape geometry, const struct strip *arguments)
{
    compiler_barrier();
    const struct tile_shape shape = geometry.tile;
    struct strip strip = *arguments;
    const unsigned steps = strip.epilogue->steps;
    do {
        accumulator acc[MR * NR_VECTORS];
        init_accumulators(shape, acc, strip.bias);
        const char *input = strip.input, *weights = strip.weights;
        for (size_t rows = strip.filter_rows; rows; rows--) {
            multiply_filter_row(geometry, acc, input, weights);
            input += strip.input_step;
            weights += geometry.kernel_size * CHANNELS * shape.vectors * VEC_BYTES;
        }
        apply_activation(acc, shape.rows * shape.vectors,
                         (activation_params){strip.epilogue, steps});
        store_accumulators(strip.output, strip.output_step, acc, shape.rows, shape.vectors);
        strip.input += shape.rows * geometry.stride * PIXEL_BYTES;
        strip.output += shape.rows * strip.output_step;
    } while (--strip.tiles);
}

struct strip_functions {
    size_t pixels;
    strip_function *by_vectors[NR_VECTORS];
};

/* Computes one strip for every panel. `pixels` is less than the width of its tiles only if it has
 * one tile. */
INLINE void convolve_panels(const struct window_call *call, const struct strip_functions *strips,
                            struct strip strip, size_t skipped_rows, size_t pixels)
{
    strip.bias = call->weights;
    for (size_t first = 0; first < call->channels; first += NR) {
        size_t columns = MIN(call->channels - first, NR);
        size_t vectors = divide_up(columns, LANES);
        strip.weights = strip.bias + vectors * (ACC_BYTES + skipped_rows * call->x.kernel_size *
                                                                CHANNELS * VEC_BYTES);
        if (__builtin_expect(columns % LANES == 0 && pixels >= strips->pixels, 1)) {
            strips->by_vectors[vectors - 1](&strip);
        } else {
            char buffer[MR][NR_VECTORS * VEC_BYTES];
            struct strip tile = strip;
            tile.tiles = 1;
            tile.output = buffer[0];
            tile.output_step = sizeof buffer[0];
            for (size_t x = 0; x < pixels; x += strips->pixels) {
                tile.input = strip.input + x * call->x.stride * PIXEL_BYTES;
                strips->by_vectors[vectors - 1](&tile);
                copy_rows(strip.output + x * strip.output_step, strip.output_step, buffer,
                          sizeof buffer[0], MIN(pixels, strips->pixels), columns * sizeof(element));
            }
        }
        strip.bias += call->panel_bytes;
        strip.output += NR_VECTORS * VEC_BYTES;
    }
}

static void convolve(const struct window_call *call, const struct strip_functions *strips)
{
    struct epilogue_constants epilogue;
    init_epilogue(&epilogue, &call->epilogue);
    const struct axis *x = &call->x;
    const size_t pixels = strips->pixels, extent = WINDOW_EXTENT(pixels, x->kernel_size, x->stride);
    const size_t row_bytes = call->y.input_step * sizeof(element);

    for (size_t y = 0; y < call->y.output_size; y++) {
        struct span rows = get_output_span(&call->y, y);
        const char *input = (const char *)call->input + rows.first_input * row_bytes;
        for (size_t done = 0; done < x->output_size;) {
            /* The last tile overlaps the previous one, so that it ends with the row. */
            size_t first = MIN(done, x->output_size - MIN(x->output_size, pixels));
            struct span columns = clip_window(x, get_window_origin(x, first), extent);
            struct strip strip = {
                .tiles = 1,
                .filter_rows = rows.tap_count,
                .input = input + columns.first_input * PIXEL_BYTES,
                .output = (char *)call->output +
                          (y * call->y.output_step + first * x->output_step) * sizeof(element),
                .input_step = row_bytes,
                .output_step = x->output_step * sizeof(element),
                .epilogue = &epilogue,
            };
            char padded[MAX_KERNEL_SIZE][MAX_INPUT_VECTORS * VEC_BYTES];
            if (columns.tap_count == extent) {
                size_t extra_tiles =
                    (x->input_size - columns.first_input - extent) / (pixels * x->stride);
                strip.tiles = MAX(MIN(1 + extra_tiles, (x->output_size - first) / pixels), 1);
            } else {
                for (size_t r = 0; r < rows.tap_count; r++) {
                    memset(padded[r], 0, sizeof padded[r]);
                    memcpy(padded[r] + columns.first_tap * PIXEL_BYTES, strip.input + r * row_bytes,
                           columns.tap_count * PIXEL_BYTES);
                }
                strip.input = padded[0];
                strip.input_step = sizeof padded[0];
            }
            done = MIN(first + strip.tiles * pixels, x->output_size);
            convolve_panels(call, strips, strip, rows.first_tap, done - first);
        }
    }
}

static double estimate_cycles(const struct problem *problem, bool ld64)
{
    /* A row that is shorter than a tile costs a whole tile. */
    double underuse = MAX((double)problem->tile.width / problem->op->output.w, 1);
    return SELECTION_COST(estimate_peak_cycles(problem) * underuse *
                          get_schedule_penalty(ld64, problem));
}

#define DEFINE_STRIP(name, kernel_size, stride, vectors, ld64)                                     \
    NOINLINE void name(const struct strip *strip)                                                  \
    {                                                                                              \
        convolve_strip((struct strip_shape){kernel_size,                                           \
                                            stride,                                                \
                                            {TILE_WIDTH(kernel_size, stride), vectors, ld64}},     \
                       strip);                                                                     \
    }

#if ACC_PARTS == 1
#define DEFINE_STRIPS(name, kernel_size, stride, ld64)                                             \
    DEFINE_STRIP(name##_x1, kernel_size, stride, 1, ld64)                                          \
    DEFINE_STRIP(name##_x2, kernel_size, stride, 2, ld64)                                          \
    static const struct strip_functions name = {TILE_WIDTH(kernel_size, stride),                   \
                                                {name##_x1, name##_x2}};
#else
#define DEFINE_STRIPS(name, kernel_size, stride, ld64)                                             \
    DEFINE_STRIP(name##_x1, kernel_size, stride, 1, ld64)                                          \
    static const struct strip_functions name = {TILE_WIDTH(kernel_size, stride), {name##_x1}};
#endif

#define DEFINE_DIRECT(name, size, step, ld64, suffix, note)                                        \
    DEFINE_STRIPS(name, size, step, ld64)                                                          \
    DEFINE_CONSTANT_TILE(get_##name##_tile, 1, NR, 1, TILE_WIDTH(size, step))                      \
    static void run_##name(const struct window_call *call)                                         \
    {                                                                                              \
        convolve(call, &(name));                                                                   \
    }                                                                                              \
    static double estimate_##name##_cycles(const struct kernel *, const struct problem *problem)   \
    {                                                                                              \
        return estimate_cycles(problem, ld64);                                                     \
    }                                                                                              \
    const struct kernel SYMBOL(name) = {                                                           \
        .info = {KERNEL_NAME("direct-" #size "x" #size "s" #step "c3" suffix),                     \
                 "first layer, read in place" note, FEATURES},                                     \
        .family = FAMILY_DIRECT,                                                                   \
        .kernel_size = (size),                                                                     \
        .stride = (step),                                                                          \
        .input_channels = CHANNELS,                                                                \
        .get_tile = get_##name##_tile,                                                             \
        .pack_weights = pack_trimmed_panel,                                                        \
        .estimate_cycles = estimate_##name##_cycles,                                               \
        .run_window = run_##name,                                                                  \
    }

DEFINE_DIRECT(direct_3s1, 3, 1, false, "", ACCUMULATOR_NOTE);
DEFINE_DIRECT(direct_3s2, 3, 2, false, "", ACCUMULATOR_NOTE);
DEFINE_DIRECT(direct_7s2, 7, 2, false, "", ACCUMULATOR_NOTE);
#if HAS_LD64
DEFINE_DIRECT(direct_3s2_ld64, 3, 2, true, "ld64", LD64_NOTE);
DEFINE_DIRECT(direct_7s2_ld64, 7, 2, true, "ld64", LD64_NOTE);
#endif
