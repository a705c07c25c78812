#include "bench/verify/operators/conv_oracle.h"

#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/rounding.h"
#include "bench/verify/tensor_view.h"
#include "bench/verify/vectorise.h"

typedef double double_vector __attribute__((vector_size(VECTOR_BYTES), aligned(8), may_alias));
enum { LANES = SUM_LANE_COUNT, VECTOR_LANES = VECTOR_BYTES / sizeof(double) };
enum { VECTORS = LANES / VECTOR_LANES };

/* The accumulators of this many pixels fit the vector registers; half as many with the norms. */
enum { MAX_GROUP_PIXELS = 6 };
/* The inputs and outputs of this many pixels stay in the cache. */
enum { MAX_TILE_PIXELS = 40 * MAX_GROUP_PIXELS };

/* Up to LANES consecutive output channels. Unused lanes repeat the last channel. */
struct channel_block {
    size_t first_channel, channel_count;
    size_t input_offsets[LANES]; /* the first input channel of each lane's group */
    double bias[LANES];
    double *weights; /* [depth][LANES] */
};

enum input_access { ACCESS_BROADCAST, ACCESS_CONTIGUOUS, ACCESS_GATHER };

/* The input pixel under one tap. Within a group, its channels outside [begin, end) are zero. */
struct tap_input {
    const double *values;
    uint32_t begin, end;
};

/* A run of output pixels. */
struct pixel_tile {
    size_t first_pixel, pixel_count, tap_count;
    struct tap_input *taps; /* [pixel_count][tap_count] */
    const double *padding;  /* a pixel of zeros */
    bool is_sparse;         /* so that skipping each pixel's zeros beats grouping pixels */
};

static size_t get_group_width(const struct cb_op *op)
{
    return (size_t)(op->input.c / op->conv.groups);
}

VECTORISED static void pack_block(const struct oracle_task *task, struct channel_block *block)
{
    const struct cb_op *op = task->op;
    bool quantised = dtype_is_quantised(task->dtype);
    struct tensor_view weights = {op->weights,
                                  dtype_is_per_channel(task->dtype) ? CB_S8 : task->dtype};
    struct tensor_view bias = {op->bias, task->dtype};
    double zero_point = quantised ? op->quantisation.weight_zero : 0;
    size_t depth = op_get_depth(op), group_outputs = (size_t)(op->output.c / op->conv.groups);
    size_t row_starts[LANES];

    for (size_t lane = 0; lane < LANES; lane++) {
        size_t channel = block->first_channel + MIN(lane, block->channel_count - 1);
        block->input_offsets[lane] = channel / group_outputs * get_group_width(op);
        block->bias[lane] = quantised ? ((const int32_t *)op->bias)[channel]
                                      : tensor_view_get_value(&bias, channel);
        row_starts[lane] = channel * depth;
    }
    /* In pieces, so that the transposition stays in the L1 cache. */
    enum { PIECE_LENGTH = 136 };
    for (size_t start = 0; start < depth; start += PIECE_LENGTH) {
        size_t count = MIN(PIECE_LENGTH, depth - start);
        double rows[LANES][PIECE_LENGTH], *restrict packed = block->weights + start * LANES;
        for (size_t lane = 0; lane < LANES; lane++)
            tensor_view_read(&weights, row_starts[lane] + start, count, rows[lane]);
        for (size_t k = 0; k < count; k++)
            for (size_t lane = 0; lane < LANES; lane++)
                packed[k * LANES + lane] = rows[lane][k] - zero_point;
    }
}

static struct tap_input make_tap_input(const struct cb_op *op, const double *values)
{
    struct tap_input tap = {values, 0, (uint32_t)get_group_width(op)};
    while (op->conv.groups == 1 && tap.begin < tap.end && values[tap.end - 1] == 0)
        tap.end--;
    while (op->conv.groups == 1 && tap.begin < tap.end && values[tap.begin] == 0)
        tap.begin++;
    return tap;
}

/* Sets the tile's `taps` and `is_sparse`. */
static void find_tap_inputs(const struct oracle_task *task, struct pixel_tile *tile)
{
    const struct cb_op op = *task->op;
    int64_t x = (int64_t)tile->first_pixel % op.output.w;
    int64_t y = (int64_t)tile->first_pixel / op.output.w % op.output.h;
    int64_t image = (int64_t)tile->first_pixel / op.output.w / op.output.h;
    struct tap_input *tap = tile->taps;
    size_t term_count = 0;
    for (size_t p = 0; p < tile->pixel_count; p++) {
        int64_t row = y * op.conv.stride_h - op.conv.pad_top;
        for (int32_t i = 0; i < op.conv.kernel_h; i++, row += op.conv.dilation_h) {
            int64_t column = x * op.conv.stride_w - op.conv.pad_left;
            for (int32_t j = 0; j < op.conv.kernel_w; j++, column += op.conv.dilation_w, tap++) {
                int64_t pixel = (image * op.input.h + row) * op.input.w + column;
                bool inside = row >= 0 && row < op.input.h && column >= 0 && column < op.input.w;
                *tap = inside ? make_tap_input(&op, task->inputs[0] + pixel * op.input.c)
                              : (struct tap_input){tile->padding};
                term_count += tap->end - tap->begin;
            }
        }
        x = x + 1 < op.output.w ? x + 1 : 0;
        y = x ? y : y + 1 < op.output.h ? y + 1 : 0;
        image += !x && !y;
    }
    tile->is_sparse = 4 * term_count < tile->pixel_count * op_get_depth(&op);
}

static size_t get_result_index(const struct oracle_task *task, const struct channel_block *block,
                               const struct pixel_tile *tile, size_t pixel)
{
    return (tile->first_pixel + pixel) * (size_t)task->op->output.c + block->first_channel;
}

/* A constant size makes the usual copy inline. */
[[gnu::always_inline]] static inline void copy_lanes(void *destination, const void *source,
                                                     size_t lane_count, size_t lane_bytes)
{
    if (lane_count == LANES)
        memcpy(destination, source, LANES * lane_bytes);
    else
        memcpy(destination, source, lane_count * lane_bytes);
}

/* Computes `pixel_count` pixels of the tile from `first_pixel`. Inlined, so that each combination
 * of the last three arguments gets its own loop, with the accumulators in registers. */
[[gnu::always_inline]] static inline void
convolve_group(const struct oracle_task *task, const struct channel_block *block,
               const struct pixel_tile *tile, size_t first_pixel, size_t width, size_t pixel_count,
               enum input_access access, bool with_norms)
{
    const size_t *offsets = block->input_offsets, tap_count = tile->tap_count;
    const struct tap_input *taps = tile->taps + first_pixel * tap_count;
    double_vector sums[MAX_GROUP_PIXELS][VECTORS], squares[MAX_GROUP_PIXELS][VECTORS];
    UNROLLED
    for (size_t p = 0; p < pixel_count; p++) {
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            sums[p][v] = ((const double_vector *)block->bias)[v];
            squares[p][v] = sums[p][v] * sums[p][v];
        }
    }
    for (size_t tap = 0; tap < tap_count; tap++) {
        const double_vector *weights = (double_vector *)block->weights + tap * width * VECTORS;
        const double *inputs[MAX_GROUP_PIXELS];
        UNROLLED
        for (size_t p = 0; p < pixel_count; p++)
            inputs[p] = taps[p * tap_count + tap].values + offsets[0];
        size_t end = pixel_count > 1 ? width : taps[tap].end;
        for (size_t c = pixel_count > 1 ? 0 : taps[tap].begin; c < end; c++) {
            UNROLLED
            for (size_t p = 0; p < pixel_count; p++) {
                UNROLLED
                for (size_t v = 0; v < VECTORS; v++) {
                    double_vector terms = weights[c * VECTORS + v];
                    if (access == ACCESS_BROADCAST)
                        terms *= inputs[p][c];
                    else if (access == ACCESS_CONTIGUOUS)
                        terms *= ((const double_vector *)inputs[p])[v];
                    else
                        for (size_t i = 0; i < VECTOR_LANES; i++)
                            terms[i] *= inputs[p][offsets[v * VECTOR_LANES + i] - offsets[0] + c];
                    sums[p][v] += terms;
                    if (with_norms)
                        squares[p][v] += terms * terms;
                }
            }
        }
    }
    UNROLLED
    for (size_t p = 0; p < pixel_count; p++) {
        double values[LANES], norms[LANES];
        UNROLLED
        for (size_t v = 0; v < VECTORS; v++) {
            ((double_vector *)values)[v] = sums[p][v];
            ((double_vector *)norms)[v] = squares[p][v];
        }
        size_t index = get_result_index(task, block, tile, first_pixel + p);
        copy_lanes(task->values + index, values, block->channel_count, sizeof *values);
        if (!with_norms)
            continue;
        float magnitudes[LANES];
#pragma omp simd
        for (size_t lane = 0; lane < LANES; lane++)
            magnitudes[lane] = (float)sqrt(norms[lane]);
        copy_lanes(task->magnitudes + index, magnitudes, block->channel_count, sizeof *magnitudes);
    }
}

[[gnu::always_inline]] static inline void convolve_tile(const struct oracle_task *task,
                                                        const struct channel_block *block,
                                                        const struct pixel_tile *tile,
                                                        enum input_access access, bool with_norms)
{
    size_t width = access == ACCESS_CONTIGUOUS ? 1 : get_group_width(task->op);
    size_t pixel = 0, group_pixels = with_norms ? MAX_GROUP_PIXELS / 2 : MAX_GROUP_PIXELS;
    if (access != ACCESS_GATHER && !tile->is_sparse)
        for (; pixel + group_pixels <= tile->pixel_count; pixel += group_pixels)
            convolve_group(task, block, tile, pixel, width, group_pixels, access, with_norms);
    for (; pixel < tile->pixel_count; pixel++)
        convolve_group(task, block, tile, pixel, width, 1, access, with_norms);
}

[[gnu::always_inline]] static inline void dispatch_tile(const struct oracle_task *task,
                                                        const struct channel_block *block,
                                                        const struct pixel_tile *tile,
                                                        bool with_norms)
{
    const struct cb_op *op = task->op;
    bool is_depthwise = op->conv.groups == op->input.c && op->conv.groups == op->output.c;
    if (block->input_offsets[0] == block->input_offsets[LANES - 1])
        convolve_tile(task, block, tile, ACCESS_BROADCAST, with_norms);
    else if (is_depthwise && block->channel_count == LANES)
        convolve_tile(task, block, tile, ACCESS_CONTIGUOUS, with_norms);
    else
        convolve_tile(task, block, tile, ACCESS_GATHER, with_norms);
}

VECTORISED static void compute_sums(const struct oracle_task *task,
                                    const struct channel_block *block,
                                    const struct pixel_tile *tile)
{
    if (task->magnitudes && !task->has_user_weights)
        dispatch_tile(task, block, tile, true);
    else
        dispatch_tile(task, block, tile, false);
}

/* For the user's weights. `terms` is scratch memory of the size of the block's weights. */
VECTORISED static void compute_correlated_magnitudes(const struct oracle_task *task,
                                                     const struct channel_block *block,
                                                     const struct pixel_tile *tile,
                                                     double *restrict terms)
{
    const size_t *offsets = block->input_offsets, width = get_group_width(task->op);
    const double *weights = block->weights;
    for (size_t p = 0; p < tile->pixel_count; p++) {
        for (size_t tap = 0; tap < tile->tap_count; tap++) {
            const double *input = tile->taps[p * tile->tap_count + tap].values;
            size_t k = tap * width * LANES;
            if (offsets[0] == offsets[LANES - 1])
                for (size_t c = 0; c < width; c++, k += LANES)
                    for (size_t lane = 0; lane < LANES; lane++)
                        terms[k + lane] = input[offsets[0] + c] * weights[k + lane];
            else
                for (size_t c = 0; c < width; c++, k += LANES)
                    for (size_t lane = 0; lane < LANES; lane++)
                        terms[k + lane] = input[offsets[lane] + c] * weights[k + lane];
        }
        double magnitudes[LANES];
        get_correlated_magnitudes(terms, tile->tap_count * width, width, magnitudes);
        for (size_t lane = 0; lane < block->channel_count; lane++)
            task->magnitudes[get_result_index(task, block, tile, p) + lane] =
                (float)(magnitudes[lane] + fabs(block->bias[lane]));
    }
}

/* `scratch` has room for the weights of two blocks. */
static void convolve(const struct oracle_task *task, struct pixel_tile tile, double *scratch)
{
    const struct cb_op *op = task->op;
    size_t channels = (size_t)op->output.c, pixel_count = count_elements(op->output) / channels;
    size_t max_pixel_count = tile.pixel_count;
    for (; tile.first_pixel < pixel_count; tile.first_pixel += tile.pixel_count) {
        tile.pixel_count = MIN(max_pixel_count, pixel_count - tile.first_pixel);
        find_tap_inputs(task, &tile);
        struct channel_block block = {.weights = scratch};
        for (; block.first_channel < channels; block.first_channel += LANES) {
            block.channel_count = MIN(LANES, channels - block.first_channel);
            pack_block(task, &block);
            compute_sums(task, &block, &tile);
            if (task->magnitudes && task->has_user_weights)
                compute_correlated_magnitudes(task, &block, &tile,
                                              scratch + LANES * op_get_depth(op));
        }
    }
}

bool compute_conv(const struct oracle_task *task, struct cb_error *error)
{
    const struct cb_op *op = task->op;
    struct pixel_tile tile = {.tap_count = (size_t)op->conv.kernel_h * (size_t)op->conv.kernel_w};
    tile.pixel_count = MIN(MAX_TILE_PIXELS, divide_up(1 << 19, tile.tap_count));
    tile.taps = allocate_array(tile.pixel_count * tile.tap_count, sizeof *tile.taps, error);
    double *padding = allocate_array((size_t)op->input.c, sizeof *padding, error);
    double *scratch = allocate_array(op_get_depth(op), sizeof *scratch * 2 * LANES, error);
    bool ok = tile.taps && padding && scratch;
    if (ok) {
        tile.padding = memset(padding, 0, (size_t)op->input.c * sizeof *padding);
        convolve(task, tile, scratch);
    }
    free(scratch);
    free(padding);
    free(tile.taps);
    return ok;
}
