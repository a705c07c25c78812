/* Depthwise kernels for square windows: the traversal of a call by the tiles of depthwise_tile.h.
 *
 * Filter rows in the padding are skipped. Columns in the padding are read from padding_pixel. */
#include "kernels/arm/depthwise_tile.h"

/* The weights of a channel block and the inputs of a tile stay in a 32 KB L1 as the tile moves
 * down. A block has few enough rows that cache lines shared with the next strip are not evicted. */
enum { BLOCK_BYTES = 256, BLOCK_ROWS = 16 };

/* The byte offsets for one output row, and the number of its filter rows that are not padding. */
struct row_offsets {
    size_t input, weights, filter_rows, output;
};

/* A column of tiles, over one block of channels. */
struct strip {
    const struct row_offsets *rows, *rows_end;
    size_t vectors;
    const char *input, *weights, *padding_pixel; /* at the block's first channel */
    char *output;                                /* at that channel of the tile's first pixel */
    ptrdiff_t origin;                            /* the input column of the first tap */
    size_t input_width;
    struct strides strides;
    const struct epilogue_constants *epilogue;
};

typedef void strip_function(const struct strip *strip);

INLINE void init_column_addresses(struct window_tile shape, struct column_addresses *columns,
                                  const struct strip *strip)
{
    UNROLL_FOR (c, WINDOW_EXTENT(shape.pixels, shape.kernel_size, shape.stride)) {
        if (shares_base(shape, c))
            continue;
        size_t position = (size_t)(strip->origin + c);
        bool inside = !is_edge_column(shape, c) || position < strip->input_width;
        columns->bases[c] =
            inside ? strip->input + position * strip->strides.column : strip->padding_pixel;
        __asm__("" : "+r"(columns->bases[c]));
        if (is_edge_column(shape, c)) {
            columns->masks[c] = -(size_t)inside;
            __asm__("" : "+r"(columns->masks[c]));
        }
    }
}

/* Computes `shape.rows` output rows of the strip, from `row` on. */
INLINE void convolve_rows(struct window_tile shape, const struct strip *strip,
                          const struct column_addresses *columns, const struct row_offsets *row)
{
    const activation_params activation = {strip->epilogue, strip->epilogue->steps};
    const struct strides strides = strip->strides;
    const char *panel = strip->weights;
    char *output = strip->output + row->output;
    size_t first = row->input;
    const size_t end = first + strip->vectors * VEC_BYTES;

    /* NOLINTNEXTLINE(bugprone-infinite-loop): ADVANCE updates `first` in inline assembly. */
    do {
        accumulator acc[MAX_TILE_ROWS * MAX_PIXELS];
        if (!shape.is_rowwise) {
            multiply_filter_rows(shape, acc, columns, first, strides, panel + ACC_BYTES);
        } else {
            UNROLL_FOR (x, shape.pixels)
                acc[x] = shape.ld64 && x ? copy_accumulator(acc[0]) : load_accumulator(panel, 0);
            const char *weights = panel + row->weights;
            size_t offset = first;
            for (size_t remaining = row->filter_rows; remaining; remaining--) {
                multiply_filter_rows(shape, acc, columns, offset, strides, weights);
                ADVANCE(offset, strides.row);
                ADVANCE(weights, shape.kernel_size * VEC_BYTES);
            }
        }
        apply_activation(acc, shape.rows * shape.pixels, activation);
        UNROLL_FOR (r, shape.rows)
            store_accumulators(output + r * strides.output_row, strides.output,
                               acc + r * shape.pixels, shape.pixels, 1);
        ADVANCE(first, VEC_BYTES);
        ADVANCE(output, VEC_BYTES);
        ADVANCE(panel, ACC_BYTES + shape.kernel_size * shape.kernel_size * VEC_BYTES);
    } while (first != end);
}

/* Rows that have a filter row in the padding, and those left over, are computed rowwise. */
INLINE void convolve_strip(struct window_tile shape, const struct strip *strip)
{
    compiler_barrier();
    struct column_addresses columns;
    init_column_addresses(shape, &columns, strip);
    struct window_tile rowwise = shape;
    rowwise.rows = 1;
    rowwise.is_rowwise = true;
    const struct row_offsets *row = strip->rows, *end = strip->rows_end;
    const size_t size = (size_t)shape.kernel_size;
    do {
        if (!shape.is_rowwise && row + shape.rows <= end && row->filter_rows == size &&
            row[shape.rows - 1].filter_rows == size) {
            convolve_rows(shape, strip, &columns, row);
            row += shape.rows;
        } else {
            convolve_rows(rowwise, strip, &columns, row++);
        }
    } while (row != end);
}

struct strip_functions {
    strip_function *width_8, *width_7, *width_4, *width_1;
    bool prefers_width_7; /* whose tiles leave registers for 64-bit loads */
};

/* Covers the output width with the widest tiles that the padding allows. */
INLINE void convolve_block(const struct axis *x, struct strip *strip, char *output, int kernel_size,
                           int stride, const struct strip_functions *strips)
{
    for (size_t done = 0; done < x->output_size;) {
        size_t remaining = x->output_size - done;
        size_t pixels = count_tiles_of_8(remaining) ? 8 : remaining > 4 ? 7 : remaining > 1 ? 4 : 1;
        if (strips->prefers_width_7 && remaining % 7 == 0)
            pixels = 7;
        if (pixels > x->output_size)
            pixels = x->output_size >= 4 ? 4 : 1;
        size_t first = MIN(done, x->output_size - pixels);
        ptrdiff_t origin = get_window_origin(x, first),
                  edge_columns = count_edge_columns(kernel_size, 4);
        if (origin < -edge_columns || origin + WINDOW_EXTENT((int)pixels, kernel_size, stride) >
                                          (ptrdiff_t)x->input_size + edge_columns) {
            pixels = 1;
            first = done;
        }
        strip->origin = get_window_origin(x, first);
        strip->output = output + first * strip->strides.output;
        (pixels == 8   ? strips->width_8
         : pixels == 7 ? strips->width_7
         : pixels == 4 ? strips->width_4
                       : strips->width_1)(strip);
        done = first + pixels;
    }
}

INLINE void convolve(const struct window_call *call, int kernel_size, int stride,
                     const struct strip_functions *strips)
{
    struct epilogue_constants epilogue;
    init_epilogue(&epilogue, &call->epilogue);
    struct row_offsets rows[BLOCK_ROWS];
    struct strip strip = {
        .rows = rows,
        .padding_pixel = call->padding_pixel,
        .input_width = call->x.input_size,
        .strides.column = call->x.input_step * sizeof(element),
        .strides.row = call->y.input_step * sizeof(element),
        .strides.output = call->x.output_step * sizeof(element),
        .strides.output_row = call->y.output_step * sizeof(element),
        .epilogue = &epilogue,
    };
    const size_t bytes = call->channels * sizeof(element);

    for (size_t top = 0; top < call->y.output_size; top += BLOCK_ROWS) {
        size_t height = MIN(call->y.output_size - top, BLOCK_ROWS);
        for (size_t y = 0; y < height; y++) {
            struct span span =
                clip_window(&call->y, get_window_origin(&call->y, top + y), (size_t)kernel_size);
            rows[y] = (struct row_offsets){
                .input = span.first_input * strip.strides.row,
                .weights = ACC_BYTES + span.first_tap * (size_t)kernel_size * VEC_BYTES,
                .filter_rows = span.tap_count,
                .output = (top + y) * strip.strides.output_row,
            };
        }
        strip.rows_end = rows + height;
        for (size_t done = 0; done < bytes; done += strip.vectors * VEC_BYTES) {
            /* The last vector overlaps the previous one, as its weight panel does. */
            size_t first = MIN(done, bytes - VEC_BYTES);
            strip.vectors = MIN(bytes - first, BLOCK_BYTES) / VEC_BYTES;
            strip.input = (const char *)call->input + first;
            strip.weights = (const char *)call->weights + done / VEC_BYTES * call->panel_bytes;
            convolve_block(&call->x, &strip, (char *)call->output + first, kernel_size, stride,
                           strips);
        }
    }
}

static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    return SELECTION_COST(estimate_peak_cycles(problem) * 1.2);
}

/* FP32 accumulators for FP16 leave too few registers for a pair of rows. At stride 2, a pair has
 * few inputs in common. */
#define TILE_ROWS(size, step)                                                                      \
    (ACC_PARTS == 1 && (size) <= MAX_PAIRED_KERNEL_SIZE && (step) == 1 ? MAX_TILE_ROWS : 1)

/* The rows of a 3x3 filter are too short for a loop. */
#define WIDE_TILE(size, step, pixels)                                                              \
    size, step, pixels, TILE_ROWS(size, step),                                                     \
        .is_rowwise = TILE_ROWS(size, step) == 1 && (size) > 3

#define DEFINE_STRIP(name, ...)                                                                    \
    NOINLINE void name(const struct strip *strip)                                                  \
    {                                                                                              \
        convolve_strip((struct window_tile){__VA_ARGS__}, strip);                                  \
    }

#define DEFINE_RUN(name, size, step, width_7, prefers_width_7)                                     \
    static void name(const struct window_call *call)                                               \
    {                                                                                              \
        static const struct strip_functions strips = {strip_##size##s##step##x8, width_7,          \
                                                      strip_##size##s##step##x4,                   \
                                                      strip_##size##s##step##x1, prefers_width_7}; \
        convolve(call, size, step, &strips);                                                       \
    }

#define DEFINE_DEPTHWISE(size, step)                                                               \
    DEFINE_STRIP(strip_##size##s##step##x8, WIDE_TILE(size, step, 8))                              \
    DEFINE_STRIP(strip_##size##s##step##x7, WIDE_TILE(size, step, 7))                              \
    DEFINE_STRIP(strip_##size##s##step##x4, size, step, 4, 1, .is_rowwise = true)                  \
    DEFINE_STRIP(strip_##size##s##step##x1, size, step, 1, 1, .is_rowwise = true)                  \
    DEFINE_RUN(run_##size##s##step, size, step, strip_##size##s##step##x7, false)                  \
    DEFINE_DEPTHWISE_KERNEL(                                                                       \
        size, step, "depthwise, a tile of outputs shares its inputs" ACCUMULATOR_NOTE,             \
        TILE_ROWS(size, step), MAX_PIXELS, estimate_cycles, run_##size##s##step)

DEFINE_DEPTHWISE(3, 1);
DEFINE_DEPTHWISE(3, 2);
DEFINE_DEPTHWISE(5, 1);
DEFINE_DEPTHWISE(5, 2);
DEFINE_DEPTHWISE(7, 1);

/* At stride 2 there are too few multiply-adds to hide the three instructions of each load. */
#if HAS_DEPTHWISE_LD64
static double estimate_ld64_cycles(const struct kernel *kernel, const struct problem *problem)
{
    return estimate_cycles(kernel, problem) *
           (has_64_bit_loads(get_core_model(problem->midr)) ? 0.9 : 1.1);
}

DEFINE_CONSTANT_TILE(get_ld64_tile, MAX_TILE_ROWS, LANES, 1, MAX_PIXELS)

#define DEFINE_DEPTHWISE_LD64(size)                                                                \
    DEFINE_STRIP(strip_##size##s1x7_ld64, size, 1, 7, MAX_TILE_ROWS, true)                         \
    DEFINE_RUN(run_##size##s1_ld64, size, 1, strip_##size##s1x7_ld64, true)                        \
    const struct kernel SYMBOL(depthwise_##size##s1_ld64) = {                                      \
        .info = {KERNEL_NAME("depthwise-" #size "x" #size "s1ld64"),                               \
                 "depthwise, with 64-bit loads for Cortex-A55", FEATURES},                         \
        .family = FAMILY_DEPTHWISE,                                                                \
        .kernel_size = (size),                                                                     \
        .stride = 1,                                                                               \
        .min_channels = LANES,                                                                     \
        .get_tile = get_ld64_tile,                                                                 \
        .pack_weights = pack_overlapped_panel,                                                     \
        .estimate_cycles = estimate_ld64_cycles,                                                   \
        .run_window = run_##size##s1_ld64,                                                         \
    }

DEFINE_DEPTHWISE_LD64(3);
DEFINE_DEPTHWISE_LD64(5);
#endif
