/* Direct convolution for few input channels, such as a first layer. Each input row is converted to
 * FP32 once, with its padding, into a ring buffer. A window row is then contiguous, and each of its
 * values is broadcast against one or two vectors of weights. */
#include <string.h>

#include "kernels/common/padding.h"
#include "kernels/x86/kernels.h"

enum { NR = 2 * LANES, MAX_WIDTH = 14 };

/* Pixels per tile. If pixel_step is not a constant, each pixel needs an address register. */
enum { RGB_WIDTH = REGISTERS >= 32 ? 14 : 6, ANY_WIDTH = REGISTERS >= 32 ? 7 : 6 };

/* kernel_size rows of FP32 input, indexed by input row modulo kernel_size. */
struct ring_buffer {
    const float *data;
    size_t stride;
    size_t first_tap, end_tap, first_slot; /* of the window rows that are not padding */
};

static size_t get_ring_stride(size_t output_width, size_t kernel_size, size_t stride,
                              size_t channels)
{
    return round_up(((output_width + MAX_WIDTH - 2) * stride + kernel_size) * channels, LANES) +
           LANES;
}

/* Computes `width` pixels and stores the first `count`. */
INLINE void compute_tile(const struct window_call *call, const struct ring_buffer *ring,
                         size_t offset, size_t pixel_step, const float *weights, element *dst,
                         size_t count, size_t n, int width, int vectors)
{
    vec acc[MAX_WIDTH * 2];
    OPAQUE(weights);
    UNROLL_FOR (i, width * vectors)
        acc[i] = vec_load_f32(weights + i % vectors * LANES);
    size_t row_length = call->x.kernel_size * call->input_channels, slot = ring->first_slot;
    weights += (1 + ring->first_tap * row_length) * vectors * LANES;
    for (size_t tap = ring->first_tap; tap < ring->end_tap; tap++) {
        const float *input = ring->data + slot * ring->stride + offset, *end = input + row_length;
        slot = slot + 1 < call->y.kernel_size ? slot + 1 : 0;
        do {
            vec weight[2];
            UNROLL_FOR (v, vectors) {
                weight[v] = vec_load_f32(weights + v * LANES);
                IN_REGISTER(weight[v]);
            }
            UNROLL_FOR (i, width)
                UNROLL_FOR (v, vectors)
                    acc[i * vectors + v] =
                        vec_fma(vec_set(input[i * pixel_step]), weight[v], acc[i * vectors + v]);
            weights += vectors * LANES;
            input++;
            OPAQUE(input);
        } while (input != end);
    }
    apply_activation(acc, width * vectors, get_activation(&call->epilogue));
    size_t step = call->x.output_step, lanes = n - (size_t)(vectors - 1) * LANES;
    UNROLL_FOR (i, width) {
        if (__builtin_expect((size_t)i < count, 1)) {
            if (vectors == 2)
                store(dst, acc[2 * i]);
            store_last(dst + (vectors - 1) * LANES, acc[(i + 1) * vectors - 1], lanes);
        }
        dst += step;
        OPAQUE(dst);
    }
}

INLINE void compute_panel(const struct window_call *call, const struct ring_buffer *ring,
                          size_t pixel_step, const float *weights, element *output, size_t n,
                          int width, int vectors)
{
    for (size_t x = 0; x < call->x.output_size; x += (size_t)width)
        compute_tile(call, ring, x * pixel_step, pixel_step, weights,
                     output + x * call->x.output_step, call->x.output_size - x, n, width, vectors);
}

INLINE void compute_row(const struct window_call *call, const struct ring_buffer *ring,
                        element *output, size_t pixel_step, int width)
{
    const char *panel = call->weights;
    size_t c = 0;
    for (; c + LANES < call->channels; c += NR, panel += call->panel_bytes)
        compute_panel(call, ring, pixel_step, (const void *)panel, output + c,
                      MIN(call->channels - c, NR), width, 2);
    if (c < call->channels)
        compute_panel(call, ring, pixel_step, (const void *)panel, output + c, call->channels - c,
                      width, 1);
}

INLINE void compute_image(const struct window_call *call, size_t pixel_step, int width)
{
    const struct axis *y = &call->y, *x = &call->x;
    size_t channels = call->input_channels;
    float *data = call->scratch;
    struct ring_buffer ring = {
        data, get_ring_stride(x->output_size, x->kernel_size, x->stride, channels)};
    size_t extent = WINDOW_EXTENT(x->output_size, x->kernel_size, x->stride),
           left = MIN(x->padding, extent);
    size_t count = MIN(x->input_size, extent - left) * channels, next = 0;
    memset(data, 0, y->kernel_size * ring.stride * sizeof(float));
    for (size_t row = 0; row < y->output_size; row++) {
        ptrdiff_t top = get_window_origin(y, row);
        size_t first = (size_t)MAX(top, 0);
        size_t end = MIN((size_t)MAX(top + (ptrdiff_t)y->kernel_size, 0), y->input_size);
        for (next = MAX(next, first); next < end; next++)
            convert_to_f32(data + next % y->kernel_size * ring.stride + left * channels,
                           (const element *)call->input + next * y->input_step, count);
        ring.first_tap = first < end ? (size_t)((ptrdiff_t)first - top) : 0;
        ring.end_tap = first < end ? (size_t)((ptrdiff_t)end - top) : 0;
        ring.first_slot = first % y->kernel_size;
        compute_row(call, &ring, (element *)call->output + row * y->output_step, pixel_step, width);
    }
}

static void run_rgb(const struct window_call *call)
{
    compute_image(call, 6, RGB_WIDTH);
}

static void run_any(const struct window_call *call)
{
    compute_image(call, call->x.stride * call->input_channels, ANY_WIDTH);
}

static size_t get_scratch_bytes(const struct problem *problem)
{
    const struct cb_op *op = problem->op;
    return (size_t)op->conv.kernel_h * sizeof(float) *
           get_ring_stride((size_t)op->output.w, (size_t)op->conv.kernel_w,
                           (size_t)op->conv.stride_w, (size_t)op->input.c);
}

/* Every output row reads all the weights, without a prefetch, and every tile those of its panel. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    const struct core_model *core = get_core_model(problem->midr);
    const struct cb_op *op = problem->op;
    double width = (double)problem->tile.width, rows = (double)op->output.n * op->output.h;
    double tiles = rows * (double)divide_up((size_t)op->output.w, problem->tile.width);
    double fma_cycles = get_fma_cycles(core, sizeof(vec));
    size_t vectors = divide_up(problem->n, LANES), pairs = vectors / 2;
    size_t vector_bytes = problem->k * sizeof(vec), weight_bytes = vectors * vector_bytes;
    double load_cycles = sizeof(vec) * get_read_cycles(core, 2 * vector_bytes) / 4;
    double step = (double)pairs * 2 * (width * fma_cycles + load_cycles) +
                  (double)(vectors % 2) * (MAX(0.6, fma_cycles) * width + 0.7);
    size_t ring_bytes = get_scratch_bytes(problem);
    double weight_cycles =
        rows * (double)weight_bytes * get_read_cycles(core, weight_bytes + ring_bytes);
    return overlap_cycles(core, tiles * step * (double)(problem->k + 4), weight_cycles) +
           2 * (double)count_elements(op->input) / LANES +
           2 * (double)ring_bytes / core->read_bytes[LEVEL_L2];
}

DEFINE_CONSTANT_TILE(get_rgb_tile, .mr = 1, .nr = NR, .kr = 1, .width = RGB_WIDTH)
DEFINE_CONSTANT_TILE(get_any_tile, .mr = 1, .nr = NR, .kr = 1, .width = ANY_WIDTH)

const struct kernel SYMBOL(direct_rgb) = {
    .info = {KERNEL_NAME("direct-c3s2"), "first layers: three channels at stride 2", FEATURES},
    .family = FAMILY_DIRECT,
    .stride = 2,
    .input_channels = 3,
    .get_tile = get_rgb_tile,
    .pack_weights = pack_trimmed_panel,
    .estimate_cycles = estimate_cycles,
    .get_scratch_bytes = get_scratch_bytes,
    .run_window = run_rgb,
};

const struct kernel SYMBOL(direct_any) = {
    .info = {KERNEL_NAME("direct-any"), "dense windows, without im2col", FEATURES},
    .family = FAMILY_DIRECT,
    .get_tile = get_any_tile,
    .pack_weights = pack_trimmed_panel,
    .estimate_cycles = estimate_cycles,
    .get_scratch_bytes = get_scratch_bytes,
    .run_window = run_any,
};
