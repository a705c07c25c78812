/* The int8 kernels of operators other than convolutions. The driver computes an operator that is
 * not listed here in FP32. */
#include VECTOR_HEADER

#include "kernels/common/operators/copy.h"
#include "kernels/common/padding.h"

struct binary_vectors {
    words multipliers[2], negated_zeros[2], offset;
    bytes min, max, sign_flip;
    int shift;
};

struct binary_variant {
    bool is_product;
    bool is_plain;      /* as in struct output_range */
    bool has_one_b_row; /* `b` is converted once, for all rows */
};

#define MAP_VECTORS(array, expression)                                                             \
    UNROLL_FOR (v, vectors)                                                                        \
    (array)[v] = (expression)

/* Returns the operand's term of a sum, or its factor of a product. */
INLINE void load_operand(struct binary_variant variant, const struct binary_vectors *constants,
                         int index, const char *src, int vectors, size_t lanes, words *result)
{
    bytes values[MAX_BLOCK_VECTORS];
    MAP_VECTORS(values, load_bytes(src + v * BLOCK_LANES, lanes));
    if (!variant.is_plain)
        MAP_VECTORS(values, values[v] ^ constants->sign_flip);
    MAP_VECTORS(result, widen_scaled(values[v]));
    if (variant.is_product)
        MAP_VECTORS(result, add_words(result[v], constants->negated_zeros[index]));
    if (!variant.is_product || index == 1)
        MAP_VECTORS(result, multiply_fractions(result[v], constants->multipliers[index]));
}

INLINE void combine_block(struct binary_variant variant, const struct binary_vectors *constants,
                          const struct elementwise_call *call, size_t index, int vectors,
                          size_t lanes)
{
    const char *a_row = (const char *)call->a.data + index,
               *b_row = (const char *)call->b.data + index;
    char *dst = (char *)call->output + index;
    words a[MAX_BLOCK_VECTORS], b[MAX_BLOCK_VECTORS];
    bytes results[MAX_BLOCK_VECTORS];
    if (variant.has_one_b_row)
        load_operand(variant, constants, 1, b_row, vectors, lanes, b);
    for (size_t row = 0; row < call->rows; row++) {
        if (!variant.has_one_b_row)
            load_operand(variant, constants, 1, b_row + row * call->b.stride, vectors, lanes, b);
        load_operand(variant, constants, 0, a_row + row * call->a.stride, vectors, lanes, a);
        MAP_VECTORS(a, variant.is_product ? multiply_fractions(a[v], b[v]) : add_words(a[v], b[v]));
        MAP_VECTORS(a, add_words(a[v], constants->offset));
        MAP_VECTORS(results, narrow_words(a[v], constants->shift));
        if (!variant.is_plain)
            MAP_VECTORS(results, min_bytes(max_bytes(results[v], constants->min), constants->max) ^
                                     constants->sign_flip);
        UNROLL_FOR (v, vectors)
            store_bytes(dst + row * call->output_stride + v * BLOCK_LANES, results[v], lanes);
    }
}

/* Columns are the outer loop, within blocks of rows that stay in L1. */
INLINE void combine_operands(struct binary_variant variant, const struct elementwise_call *call)
{
    enum { BLOCK_ROWS = 32 };
    const struct fixed_point_binary *binary = call->constants;
    struct binary_vectors constants = {.offset = set_words(binary->offset),
                                       .min = set_bytes(binary->range.min),
                                       .max = set_bytes(binary->range.max),
                                       .sign_flip = set_bytes(binary->range.sign_flip),
                                       .shift = binary->shift};
    UNROLL_FOR (i, 2) {
        constants.multipliers[i] = set_words(binary->multipliers[i]);
        constants.negated_zeros[i] = set_words((int16_t)(binary->zeros[i] * -128));
    }
    struct elementwise_call block = *call;
    for (size_t row = 0; row < call->rows; row += BLOCK_ROWS) {
        block.rows = MIN(call->rows - row, BLOCK_ROWS);
        block.a.data = (const char *)call->a.data + row * call->a.stride;
        block.b.data = (const char *)call->b.data + row * call->b.stride;
        block.output = (char *)call->output + row * call->output_stride;
        FOR_EACH_BYTE_BLOCK(block.columns, combine_block, variant, &constants, &block);
    }
}

static bool has_plain_range(const struct elementwise_call *call)
{
    return ((const struct fixed_point_binary *)call->constants)->range.is_plain;
}

static void run_sum(const struct elementwise_call *call)
{
    if (has_plain_range(call))
        combine_operands((struct binary_variant){.is_plain = true}, call);
    else
        combine_operands((struct binary_variant){}, call);
}

static void run_product(const struct elementwise_call *call)
{
    if (call->b.stride)
        combine_operands((struct binary_variant){.is_product = true}, call);
    else if (has_plain_range(call))
        combine_operands((struct binary_variant){true, true, true}, call);
    else
        combine_operands((struct binary_variant){true, false, true}, call);
}

struct reduction {
    const struct cb_op *op;
    char *output;
    const char *input;
    size_t pixels, stride;
};

/* Sets `totals` to the sums of the elements less their zero point. They are exact up to 2^24. */
INLINE void sum_block(const struct reduction *reduction, float *totals, size_t index, int vectors,
                      size_t lanes)
{
    enum { MAX_PARTIAL_PIXELS = 256 }; /* whose sum fits in 16 bits */
    struct cb_tensor input = cb_get_input_tensor(reduction->op, 0);
    const bytes sign_flip = set_bytes(dtype_is_signed(input.dtype) ? 0 : SIGN_BIT);
    const int count = vectors * BLOCK_LANES;
    for (int i = 0; i < count; i++)
        totals[i] = 0;
    for (size_t first = 0; first < reduction->pixels; first += MAX_PARTIAL_PIXELS) {
        size_t pixels = MIN(reduction->pixels - first, MAX_PARTIAL_PIXELS);
        const char *src = reduction->input + first * reduction->stride + index;
        words sums[MAX_BLOCK_VECTORS];
        MAP_VECTORS(sums, set_words(0));
        for (size_t pixel = 0; pixel < pixels; pixel++, src += reduction->stride)
            MAP_VECTORS(sums, accumulate_bytes(sums[v], load_bytes(src + v * BLOCK_LANES, lanes) ^
                                                            sign_flip));
        int16_t partial_sums[MAX_BLOCK_VECTORS * BLOCK_LANES];
        UNROLL_FOR (v, vectors)
            store_words(partial_sums + v * BLOCK_LANES, sums[v]);
        int32_t offset = get_signed_zero(input) * (int32_t)pixels;
        for (int i = 0; i < count; i++)
            totals[i] += (float)(partial_sums[i] - offset);
    }
}

INLINE void store_means(const struct cb_op *op, char *output, float *totals, size_t pixels,
                        int vectors, size_t lanes)
{
    const float factor = cb_get_input_tensor(op, 0).scale / (float)pixels;
    for (int i = 0; i < vectors * BLOCK_LANES; i++)
        totals[i] *= factor;
    quantise_elements(cb_get_output_tensor(op), totals, output, (size_t)vectors * lanes);
}

INLINE void average_block(const struct reduction *reduction, size_t index, int vectors,
                          size_t lanes)
{
    float totals[MAX_BLOCK_VECTORS * BLOCK_LANES];
    sum_block(reduction, totals, index, vectors, lanes);
    store_means(reduction->op, reduction->output + index, totals, reduction->pixels, vectors,
                lanes);
}

static void run_global_average_pool(const struct cb_op *op, void *output, const void *input,
                                    size_t pixels, size_t channels, size_t stride)
{
    const struct reduction reduction = {op, output, input, pixels, stride};
    FOR_EACH_BYTE_BLOCK(channels, average_block, &reduction);
}

/* The sums of a partial vector fill half a vector, which ends within the padding. */
INLINE size_t count_block_sums(int vectors, size_t lanes)
{
    return (size_t)vectors * (lanes == BLOCK_LANES ? BLOCK_LANES : BLOCK_LANES / 2);
}

INLINE void sum_row_block(const struct reduction *row, float *sums, size_t index, int vectors,
                          size_t lanes)
{
    float totals[MAX_BLOCK_VECTORS * BLOCK_LANES];
    sum_block(row, totals, index, vectors, lanes);
    for (size_t i = 0; i < count_block_sums(vectors, lanes); i++)
        sums[index + i] = totals[i];
}

static void sum_rows(const struct row_sum_call *call)
{
    const struct cb_op op = *call->op; /* a copy, which the stores cannot alias */
    struct reduction row = {&op, nullptr, call->input, call->columns, call->input_stride};
    for (size_t i = 0; i < call->rows; i++, row.input += row.pixels * row.stride) {
        float *sums = call->sums + i * call->sum_stride;
        FOR_EACH_BYTE_BLOCK(call->channels, sum_row_block, &row, sums);
    }
}

INLINE void average_sum_block(const struct row_sum_call *call, size_t index, int vectors,
                              size_t lanes)
{
    float totals[MAX_BLOCK_VECTORS * BLOCK_LANES] = {};
    for (size_t row = 0; row < call->rows; row++)
        for (size_t i = 0; i < count_block_sums(vectors, lanes); i++)
            totals[i] += call->sums[row * call->sum_stride + index + i];
    store_means(call->op, (char *)call->output + index, totals, call->rows * call->columns, vectors,
                lanes);
}

static void average_row_sums(const struct row_sum_call *call)
{
    FOR_EACH_BYTE_BLOCK(call->channels, average_sum_block, call);
}

/* The taps of one output pixel that are not padding. */
struct pool_window {
    const char *input;
    char *output;
    size_t rows, columns, row_step, column_step;
    bytes sign_flip;
};

INLINE void find_block_maxima(const struct pool_window *window, size_t index, int vectors,
                              size_t lanes)
{
    bytes maxima[MAX_BLOCK_VECTORS];
    MAP_VECTORS(maxima, set_bytes(INT8_MIN));
    for (size_t row = 0; row < window->rows; row++) {
        const char *src = window->input + row * window->row_step + index;
        for (size_t column = 0; column < window->columns; column++, src += window->column_step)
            MAP_VECTORS(maxima, max_bytes(maxima[v], load_bytes(src + v * BLOCK_LANES, lanes) ^
                                                         window->sign_flip));
    }
    UNROLL_FOR (v, vectors)
        store_bytes(window->output + index + v * BLOCK_LANES, maxima[v] ^ window->sign_flip, lanes);
}

static void run_max_pool(const struct window_call *call, const struct cb_op *op)
{
    const struct axis x = call->x, y = call->y;
    struct pool_window window = {
        .row_step = y.input_step,
        .column_step = x.input_step,
        .sign_flip = set_bytes(dtype_is_signed(op->output_dtype) ? 0 : SIGN_BIT),
    };
    for (size_t row = 0; row < y.output_size; row++) {
        struct span rows = get_output_span(&y, row);
        for (size_t column = 0; column < x.output_size; column++) {
            struct span columns = get_output_span(&x, column);
            window.rows = rows.tap_count;
            window.columns = columns.tap_count;
            window.input = (const char *)call->input + rows.first_input * y.input_step +
                           columns.first_input * x.input_step;
            window.output = (char *)call->output + row * y.output_step + column * x.output_step;
            FOR_EACH_BYTE_BLOCK(call->channels, find_block_maxima, &window);
        }
    }
}

#define ELEMENTWISE(name, function) {name, CB_ACCUMULATE_I32, .run_elementwise = (function)}

/* The entry of CB_CLAMP serves every operator that the driver converts to a table. */
const struct operator_kernel int8_operator_kernels[CB_OP_TYPE_COUNT] = {
    [CB_CLAMP] = ELEMENTWISE("table", apply_byte_table),
    [CB_ADD] = ELEMENTWISE("add", run_sum),
    [CB_BROADCAST_ADD] = ELEMENTWISE("add", run_sum),
    [CB_SUBTRACT] = ELEMENTWISE("subtract", run_sum),
    [CB_MULTIPLY] = ELEMENTWISE("multiply", run_product),
    [CB_BROADCAST_MULTIPLY] = ELEMENTWISE("multiply", run_product),
    [CB_GLOBAL_AVERAGE_POOL] = {"average", CB_ACCUMULATE_I32,
                                .run_quantised_reduce = run_global_average_pool,
                                .sum_rows = sum_rows, .average_row_sums = average_row_sums},
    [CB_MAX_POOL] = {"maxpool", CB_ACCUMULATE_I32, .run_pool = run_max_pool},
    COPY_KERNELS(CB_ACCUMULATE_I32),
};
