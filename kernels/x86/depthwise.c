/* Depthwise kernels for square windows. A tile is a few output rows and columns of one vector of
 * channels. Each input is loaded and converted once, and added to every accumulator that uses it.
 * Padding taps are skipped. Channels are the inner loop, so memory is read sequentially. */
#include "kernels/common/padding.h"
#include "kernels/x86/kernels.h"

enum { MAX_KERNEL_SIZE = 7, MAX_ROWS = 3, WIDE_TILE = 7, NARROW_TILE = 4 };

struct tile_shape {
    int kernel_size, stride, rows, width;
};

/* Bit i of a mask is set if input row or column i of the tile is not padding. */
struct tile_position {
    uintptr_t input; /* the address of tap (0, 0), which may be outside the tensor */
    element *output;
    uint32_t row_mask, column_mask;
    int width;
};

INLINE bool is_valid_tap(int tap, struct tile_shape shape)
{
    return tap >= 0 && tap < shape.kernel_size;
}

/* Adds the products of input row `y` of a tile to its accumulators. */
INLINE void accumulate_row(vec *acc, uintptr_t input, size_t step, const float *weights,
                           uint32_t column_mask, int y, struct tile_shape shape)
{
    vec filter[MAX_ROWS][MAX_KERNEL_SIZE];
    OPAQUE(weights);
    UNROLL_FOR (r, shape.rows)
        if (is_valid_tap(y - r * shape.stride, shape))
            UNROLL_FOR (tap, shape.kernel_size) {
                filter[r][tap] = vec_load_f32(
                    weights + ((y - r * shape.stride) * shape.kernel_size + tap) * LANES);
                IN_REGISTER(filter[r][tap]);
            }
    OPAQUE(column_mask);
    UNROLL_FOR (x, WINDOW_EXTENT(shape.width, shape.kernel_size, shape.stride)) {
        if (__builtin_expect(column_mask >> x & 1, 1)) {
            vec value = load((const element *)to_pointer(input));
            IN_REGISTER(value);
            /* Prefetch two tiles ahead: the hardware prefetcher lags when L3 is contended. */
            if (y >= shape.kernel_size - shape.stride && x < shape.width * shape.stride)
                __builtin_prefetch(
                    to_pointer(input + (size_t)(2 * shape.width * shape.stride) * step));
            UNROLL_FOR (r, shape.rows)
                UNROLL_FOR (i, shape.width)
                    if (is_valid_tap(y - r * shape.stride, shape) &&
                        is_valid_tap(x - i * shape.stride, shape))
                        acc[r * shape.width + i] = vec_fma(value, filter[r][x - i * shape.stride],
                                                           acc[r * shape.width + i]);
        }
        input += step;
        OPAQUE(input);
    }
}

INLINE void compute_tile(const struct window_call *call, const struct tile_position *position,
                         struct tile_shape shape)
{
    const char *panel = call->weights;
    size_t last_channel = call->channels - LANES;
    for (size_t c = 0; c < call->channels; c += LANES, panel += call->panel_bytes) {
        size_t channel = MIN(c, last_channel);
        const float *weights = (const void *)panel;
        vec acc[MAX_ROWS * WIDE_TILE];
        UNROLL_FOR (i, shape.rows * shape.width)
            acc[i] = vec_load_f32(weights);
        uintptr_t input = position->input + channel * sizeof(element);
        UNROLL_FOR (y, WINDOW_EXTENT(shape.rows, shape.kernel_size, shape.stride)) {
            if (__builtin_expect(position->row_mask >> y & 1, 1))
                accumulate_row(acc, input, call->x.input_step * sizeof(element), weights + LANES,
                               position->column_mask, y, shape);
            input += call->y.input_step * sizeof(element);
        }
        apply_activation(acc, shape.rows * shape.width, get_activation(&call->epilogue));
        size_t step = call->x.output_step;
        int width = position->width;
        UNROLL_FOR (r, shape.rows) {
            element *dst = position->output + r * call->y.output_step + channel;
            UNROLL_FOR (i, shape.width) {
                if (__builtin_expect(i < width || (shape.width == WIDE_TILE && i <= NARROW_TILE),
                                     1))
                    store(dst, acc[r * shape.width + i]);
                dst += step;
                OPAQUE(dst);
            }
        }
    }
}

INLINE void compute_rows(const struct window_call *call, size_t row, int kernel_size, int stride,
                         int rows)
{
    ptrdiff_t top = (ptrdiff_t)row * stride - (ptrdiff_t)call->y.padding;
    struct tile_position position = {
        .row_mask = get_tap_mask(&call->y, top, WINDOW_EXTENT(rows, kernel_size, stride))};
    for (size_t column = 0; column < call->x.output_size; column += (size_t)position.width) {
        size_t remaining = call->x.output_size - column;
        ptrdiff_t left = (ptrdiff_t)column * stride - (ptrdiff_t)call->x.padding;
        position.width =
            remaining == 2 * NARROW_TILE ? NARROW_TILE : (int)MIN(remaining, WIDE_TILE);
        position.column_mask =
            get_tap_mask(&call->x, left, WINDOW_EXTENT(position.width, kernel_size, stride));
        position.input = (uintptr_t)call->input +
                         ((size_t)top * call->y.input_step + (size_t)left * call->x.input_step) *
                             sizeof(element);
        position.output =
            (element *)call->output + row * call->y.output_step + column * call->x.output_step;
        if (position.width > NARROW_TILE)
            compute_tile(call, &position,
                         (struct tile_shape){kernel_size, stride, rows, WIDE_TILE});
        else
            compute_tile(call, &position,
                         (struct tile_shape){kernel_size, stride, rows, NARROW_TILE});
    }
}

INLINE void compute_image(const struct window_call *call, int kernel_size, int stride, int rows)
{
    size_t row = 0;
    for (; row + rows <= call->y.output_size; row += rows)
        compute_rows(call, row, kernel_size, stride, rows);
    for (; rows > 1 && row < call->y.output_size; row++)
        compute_rows(call, row, kernel_size, stride, 1);
}

static double estimate_cycles(const struct kernel *kernel, const struct problem *problem)
{
    return estimate_vector_cycles(problem, (double)problem->k + 4 * kernel->stride);
}

#define DEFINE_DEPTHWISE(size, step, mr)                                                           \
    static void run_##size##s##step(const struct window_call *call)                                \
    {                                                                                              \
        compute_image(call, size, step, mr);                                                       \
    }                                                                                              \
    DEFINE_DEPTHWISE_KERNEL(size, step, #size "x" #size " window at stride " #step, mr, WIDE_TILE, \
                            estimate_cycles, run_##size##s##step)

#define MR (REGISTERS / 16)

DEFINE_DEPTHWISE(3, 1, MR);
DEFINE_DEPTHWISE(3, 2, MR);
DEFINE_DEPTHWISE(5, 1, MR);
DEFINE_DEPTHWISE(5, 2, MR);
DEFINE_DEPTHWISE(7, 1, 1);
