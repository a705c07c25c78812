/* The multiply-adds of a depthwise tile: one or two rows of up to 8 output pixels, by one vector of
 * channels. Two rows need stride 1, and share their loads of inputs.
 *
 * A step multiplies one input row by one filter column, for all pixels. The loads for later steps
 * alternate with its multiply-adds. Every output sums its taps in the same order, whatever
 * the shape of its tile. */
#ifndef KERNELS_ARM_DEPTHWISE_TILE_H
#define KERNELS_ARM_DEPTHWISE_TILE_H

#include "kernels/arm/kernels.h"

enum {
    MAX_PIXELS = 8,
    MAX_TILE_ROWS = 2,
    FIRST_INPUT_COUNT = 5, /* loaded before the first multiply-add */
    MAX_KERNEL_SIZE = 7,
    MAX_PAIRED_KERNEL_SIZE = 5,
    MAX_COLUMNS = WINDOW_EXTENT(MAX_PIXELS, MAX_KERNEL_SIZE, 2),
};

struct window_tile {
    int kernel_size, stride, pixels, rows;
    bool ld64; /* see ld64.h */
    /* One filter row at a time, so that padding can be skipped. It needs a single output row. */
    bool is_rowwise;
};

/* In bytes. */
struct strides {
    size_t column, row, output, output_row;
};

/* The number of input columns at each end of a tile that may be padding. For a single pixel, all
 * may be. */
INLINE int count_edge_columns(int kernel_size, int pixels)
{
    return pixels == 1 ? kernel_size : kernel_size / 2;
}

/* The address of an edge column is bases[column] + (offset & masks[column]). Interior columns share
 * a base in pairs, to save registers. */
struct column_addresses {
    const char *bases[MAX_COLUMNS];
    size_t masks[MAX_COLUMNS];
};

INLINE bool is_edge_column(struct window_tile shape, int column)
{
    int edge_columns = count_edge_columns(shape.kernel_size, shape.pixels);
    return column < edge_columns ||
           column >= WINDOW_EXTENT(shape.pixels, shape.kernel_size, shape.stride) - edge_columns;
}

INLINE bool shares_base(struct window_tile shape, int column)
{
    return !is_edge_column(shape, column) &&
           (column - count_edge_columns(shape.kernel_size, shape.pixels)) % 2;
}

/* At stride 2 the even taps come first: they share the even input columns, and the odd taps share
 * the odd ones. */
INLINE int get_tap(struct window_tile shape, int index)
{
    int even_count = (shape.kernel_size + 1) / 2;
    return shape.stride == 1    ? index
           : index < even_count ? 2 * index
                                : 2 * (index - even_count) + 1;
}

INLINE int count_input_rows(struct window_tile shape)
{
    return shape.is_rowwise ? 1 : shape.kernel_size + shape.rows - 1;
}

/* Whether output row `r` reads input row `row`. If so, it uses filter row `row - r`. */
INLINE bool reads_row(struct window_tile shape, int r, int row)
{
    return r < shape.rows && row >= r && row - r <= count_input_rows(shape) - shape.rows;
}

/* Whether there are enough registers for the second output row to reuse the first one's weights. */
INLINE bool keeps_weights(struct window_tile shape)
{
    int input_count = shape.pixels + (shape.ld64 ? 5 : 2);
    return shape.kernel_size + 2 + 2 * shape.pixels + input_count < 32;
}

/* Only constants index these arrays, so their live elements become registers. */
struct tile_state {
    vec inputs[2][MAX_COLUMNS]; /* of even and of odd input rows */
    vec weights[MAX_TILE_ROWS][2][MAX_KERNEL_SIZE];
    accumulator bias;
    size_t row_offsets[2];
    const struct column_addresses *columns;
    const char *packed_weights;
    size_t column_bytes;
};

struct tile_step {
    int row, tap;
};

INLINE vec *get_weight(struct window_tile shape, struct tile_state *state, int r,
                       struct tile_step step)
{
    return &state->weights[keeps_weights(shape) ? 0 : r][(step.row - r) & 1][step.tap];
}

INLINE int get_weight_offset(struct window_tile shape, int r, struct tile_step step)
{
    return ((step.row - r) * shape.kernel_size + step.tap) * VEC_BYTES;
}

INLINE bool loads_weight(struct window_tile shape, int r, struct tile_step step)
{
    return reads_row(shape, r, step.row) && (r == 0 || !keeps_weights(shape));
}

INLINE const char *get_input_base(struct window_tile shape, const struct tile_state *state,
                                  int column)
{
    return state->columns->bases[column - shares_base(shape, column)];
}

INLINE size_t get_input_offset(struct window_tile shape, const struct tile_state *state, int row,
                               int column, size_t byte)
{
    size_t offset = state->row_offsets[row & 1] + byte;
    if (is_edge_column(shape, column))
        return offset & state->columns->masks[column];
    return shares_base(shape, column) ? offset + state->column_bytes : offset;
}

INLINE void load_input(struct window_tile shape, struct tile_state *state, int row, int column)
{
    state->inputs[row & 1][column] =
        load_indexed(get_input_base(shape, state, column),
                     (ptrdiff_t)get_input_offset(shape, state, row, column, 0));
}

INLINE void load_weight(struct window_tile shape, struct tile_state *state, int r,
                        struct tile_step step)
{
    if (loads_weight(shape, r, step))
        *get_weight(shape, state, r, step) =
            load_at(state->packed_weights, get_weight_offset(shape, r, step));
}

/* With 128-bit loads, reloading the bias is cheaper than a copy, which occupies an FMA unit. */
INLINE void init_sum(struct window_tile shape, accumulator *acc, struct tile_state *state, int i)
{
    acc[i] = shape.ld64 ? copy_accumulator(state->bias)
                        : load_accumulator(state->packed_weights, -ACC_BYTES);
}

/* The second output row does not read the first input row, and is initialised during it. */
INLINE void multiply_pixel(struct window_tile shape, accumulator *acc, struct tile_state *state,
                           struct tile_step step, int r, int x)
{
    if (x < shape.pixels && reads_row(shape, r, step.row))
        fma_vec(acc[r * shape.pixels + x].parts,
                state->inputs[step.row & 1][x * shape.stride + step.tap],
                *get_weight(shape, state, r, step));
    else if (x < shape.pixels && r < shape.rows && step.row == 0 && step.tap == 1)
        init_sum(shape, acc, state, shape.pixels + x);
    if (r == 0 && step.row == 0 && step.tap == 0 && x + FIRST_INPUT_COUNT < shape.pixels)
        load_input(shape, state, 0, (x + FIRST_INPUT_COUNT) * shape.stride);
}

/* Unless `next` needs new inputs for all pixels, it needs one for its last pixel. */
INLINE void multiply_step(struct window_tile shape, accumulator *acc, struct tile_state *state,
                          struct tile_step step, struct tile_step next)
{
    const bool replaces_inputs = next.tap < shape.stride;
    UNROLL_FOR (x, shape.pixels) {
        multiply_pixel(shape, acc, state, step, 0, x);
        if (x < shape.rows)
            load_weight(shape, state, x, next);
        if (x == MIN(2, shape.pixels - 1) && !replaces_inputs)
            load_input(shape, state, next.row, (shape.pixels - 1) * shape.stride + next.tap);
        multiply_pixel(shape, acc, state, step, 1, x);
        if (replaces_inputs && next.row < count_input_rows(shape))
            load_input(shape, state, next.row, x * shape.stride + next.tap);
    }
}

/* A step has the issue slots for five loads: the weights, one input for the next step, and some of
 * the next row's inputs. */
INLINE void multiply_step_ld64(struct window_tile shape, accumulator *acc, struct tile_state *state,
                               struct tile_step step, struct tile_step next)
{
    enum { LOAD_COUNT = 5 };
    const int weight_count = keeps_weights(shape) ? 1 : shape.rows;
    const int first_column = step.tap * shape.pixels / shape.kernel_size;
    const int end_column = (step.tap + 1) * shape.pixels / shape.kernel_size;
    vec *previous = nullptr;
    uint64_t previous_high = 0;
    UNROLL_FOR (i, LOAD_COUNT) {
        const bool is_weight = i<weight_count, is_next_row = i> weight_count;
        const int row = step.row + is_next_row;
        const int column =
            is_next_row ? first_column + i - weight_count - 1 : shape.pixels - 1 + next.tap;
        const bool is_input = !is_weight && row < count_input_rows(shape) &&
                              (is_next_row ? column < end_column : next.tap > 0);
        vec *dst = is_input ? &state->inputs[row & 1][column] : nullptr;
        if (is_weight && loads_weight(shape, i, next))
            dst = get_weight(shape, state, i, next);
        uint64_t high = 0;

        multiply_pixel(shape, acc, state, step, 3 * i % 2, 3 * i / 2);
        if (is_input)
            LOAD_HIGH_HALF(high, get_input_base(shape, state, column), "r",
                           get_input_offset(shape, state, row, column, HALF_BYTES));
        else if (dst)
            LOAD_HIGH_HALF(high, state->packed_weights, "i",
                           get_weight_offset(shape, i, next) + HALF_BYTES);
        multiply_pixel(shape, acc, state, step, (3 * i + 1) % 2, (3 * i + 1) / 2);
        if (is_input)
            LOAD_LOW_HALF(*dst, get_input_base(shape, state, column), "r",
                          get_input_offset(shape, state, row, column, 0));
        else if (dst)
            LOAD_LOW_HALF(*dst, state->packed_weights, "i", get_weight_offset(shape, i, next));
        multiply_pixel(shape, acc, state, step, (3 * i + 2) % 2, (3 * i + 2) / 2);
        if (previous)
            INSERT_HIGH_HALF(*previous, previous_high);
        previous = dst;
        previous_high = high;
    }
    if (previous)
        INSERT_HIGH_HALF(*previous, previous_high);
}

/* Sets acc[rows][pixels] to the whole sums, with the bias that precedes `weights`. A rowwise tile
 * only adds the products of one filter row. `offset` is that of the first input row. */
INLINE void multiply_filter_rows(struct window_tile shape, accumulator *acc,
                                 const struct column_addresses *columns, size_t offset,
                                 struct strides strides, const char *weights)
{
    const int size = shape.kernel_size;
    struct tile_state state;
    state.columns = columns;
    state.packed_weights = weights;
    state.column_bytes = strides.column;
    state.row_offsets[0] = offset;
    if (!shape.is_rowwise && shape.ld64)
        state.bias = load_accumulator(weights, -ACC_BYTES);
    load_weight(shape, &state, 0, (struct tile_step){});
    UNROLL_FOR (x, shape.pixels) {
        if (x < FIRST_INPUT_COUNT)
            load_input(shape, &state, 0, x * shape.stride);
        if (!shape.is_rowwise)
            init_sum(shape, acc, &state, x);
    }
    UNROLL_FOR (i, count_input_rows(shape) * size) {
        const struct tile_step step = {i / size, get_tap(shape, i % size)};
        const struct tile_step next = {(i + 1) / size, get_tap(shape, (i + 1) % size)};
        if (!shape.is_rowwise && i % size == 0) {
            offset += strides.row;
            OPAQUE(offset);
            state.row_offsets[(step.row + 1) & 1] = offset;
        }
        if (shape.ld64 && shape.rows > 1)
            multiply_step_ld64(shape, acc, &state, step, next);
        else
            multiply_step(shape, acc, &state, step, next);
    }
}

#endif
