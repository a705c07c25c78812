/* Depthwise convolutions as dot products along the y axis.
 *
 * For one panel of channels and one block of pixels, KR consecutive input rows are interleaved into
 * a group, in which each 32-bit lane holds one channel. A group starts at every second row, and
 * includes the padding. A strip is the outputs whose windows start in the first two rows of a
 * group: two rows at stride 1, and one at stride 2. The weights are [group][kernel column][strip
 * row], with zeros for the rows that are outside a window. */
#include VECTOR_HEADER

#include "kernels/common/padding.h"

enum {
    TILE_WIDTH = 4,
    INTERLEAVE_UNROLL = 4,
    MAX_STRIP_ROWS = 2,
    MAX_KERNEL_SIZE = 7,
    BLOCK_SPAN = 28, /* the input columns between the first windows of two blocks */
    MAX_BLOCK_STRIPS = 8,
    GROUP_BYTES = (BLOCK_SPAN + MAX_KERNEL_SIZE - 1) * OPERAND_BYTES,
    INPUT_BLOCK_BYTES = 20 << 10, /* the cache lines that one panel reads stay in L1 for the next */
    CACHE_LINE = 64,
};

struct window_shape {
    int kernel_size, stride;
    bool ld64; /* see kernels/arm/ld64.h */
};

INLINE int count_strip_rows(struct window_shape shape)
{
    return MAX_STRIP_ROWS / shape.stride;
}

/* The groups that a strip reads. They are KR / 2 groups apart. */
INLINE int count_strip_groups(struct window_shape shape)
{
    return (shape.kernel_size + count_strip_rows(shape) - 1 + KR - 1) / KR;
}

INLINE size_t count_block_groups(struct window_shape shape, size_t strips)
{
    return strips + (size_t)(count_strip_groups(shape) - 1) * (KR / 2);
}

INLINE size_t pack_weights(struct window_shape shape, const struct filter *filter, size_t first,
                           void *panel)
{
    const size_t size = (size_t)shape.kernel_size, rows = (size_t)count_strip_rows(shape);
    size_t panel_bytes = HEADER_BYTES + count_strip_groups(shape) * size * rows * OPERAND_BYTES;
    if (!panel)
        return panel_bytes;
    first = MIN(first, filter->n - PANEL_CHANNELS);
    packed_weight *weights = pack_header(filter, first, 1, panel);
    for (size_t i = 0; i < PANEL_CHANNELS * filter->k * rows; i++) {
        size_t channel = i % PANEL_CHANNELS, tap = i / PANEL_CHANNELS / rows;
        size_t row = i / PANEL_CHANNELS % rows, input_row = tap / size + row;
        size_t operand = (input_row / KR * size + tap % size) * rows + row;
        weights[operand * KR * PANEL_CHANNELS + get_operand_index(channel, input_row % KR)] =
            (packed_weight)get_filter_weight(filter, first + channel, tap);
    }
    return panel_bytes;
}

struct input_row {
    const char *start;
    size_t step; /* column_step, or 0 for padding */
};

/* The input rows of a block, at its first column that is not padding and at channel 0. */
struct block_rows {
    size_t group_count, column_count, column_step;
    struct input_row rows[2 * MAX_BLOCK_STRIPS + MAX_KERNEL_SIZE + KR];
};

#ifdef __ARM_FEATURE_DOTPROD
#include "kernels/int8/interleave_dot.h"
#else

/* The rows of one group. If they have one step, they share `offset` and their pointers stay fixed.
 */
struct row_cursor {
    const char *src[KR];
    size_t steps[KR], offset;
};

INLINE void interleave_columns(char *dst, struct row_cursor *cursor, int columns, bool has_one_step,
                               bool flips_sign)
{
    half_bytes rows[INTERLEAVE_UNROLL][KR];
    acc_part operands[INTERLEAVE_UNROLL][PARTS];
    UNROLL_FOR (i, columns) {
        UNROLL_FOR (r, KR) {
            rows[i][r] = load_half_bytes(cursor->src[r] + cursor->offset, flips_sign);
            if (!has_one_step) {
                cursor->src[r] += cursor->steps[r];
                OPAQUE(cursor->src[r]);
            }
        }
        if (has_one_step) {
            cursor->offset += cursor->steps[0];
            OPAQUE(cursor->offset);
        }
    }
    UNROLL_FOR (i, columns)
        interleave_rows(rows[i], operands[i]);
    UNROLL_FOR (i, columns * PARTS)
        ((acc_part *)dst)[i] = operands[i / PARTS][i % PARTS];
}

INLINE void interleave_group(char *dst, struct row_cursor cursor, size_t column_count,
                             bool has_one_step, bool flips_sign)
{
    for (size_t i = column_count / INTERLEAVE_UNROLL; i;
         i--, dst += INTERLEAVE_UNROLL * OPERAND_BYTES)
        interleave_columns(dst, &cursor, INTERLEAVE_UNROLL, has_one_step, flips_sign);
    if (column_count & 2) {
        interleave_columns(dst, &cursor, 2, has_one_step, flips_sign);
        dst += 2 * OPERAND_BYTES;
    }
    if (column_count & 1)
        interleave_columns(dst, &cursor, 1, has_one_step, flips_sign);
}

INLINE void interleave_groups(char *groups, const struct block_rows *block, size_t channel,
                              bool flips_sign)
{
    const size_t column_count = block->column_count, group_count = block->group_count;
    for (size_t group = 0; group < group_count; group++, groups += GROUP_BYTES) {
        struct row_cursor cursor = {};
        UNROLL_FOR (r, KR) {
            cursor.src[r] = block->rows[2 * group + r].start + channel;
            cursor.steps[r] = block->rows[2 * group + r].step;
        }
        /* The rows that are not padding are consecutive. */
        if (cursor.steps[0] && cursor.steps[KR - 1])
            interleave_group(groups, cursor, column_count, true, flips_sign);
        else
            interleave_group(groups, cursor, column_count, false, flips_sign);
    }
}

#endif

NOINLINE void interleave_block(char *groups, const struct block_rows *block, size_t channel,
                               bool flips_sign)
{
    if (flips_sign)
        interleave_groups(groups, block, channel, true);
    else
        interleave_groups(groups, block, channel, false);
}

/* A step of a tile multiplies one kernel column of one group, for the channels of one part. */
struct tile_step {
    int group, part, column;
};

INLINE struct tile_step get_tile_step(struct window_shape shape, int index)
{
    return (struct tile_step){index / shape.kernel_size / PARTS, index / shape.kernel_size % PARTS,
                              index % shape.kernel_size};
}

/* The registers of one group and part, and those of the next. */
struct tile_operands {
    acc_part inputs[2][WINDOW_EXTENT(TILE_WIDTH, MAX_KERNEL_SIZE, 2)];
    acc_part weights[2][MAX_STRIP_ROWS];
};

INLINE int get_weight_offset(struct window_shape shape, struct tile_step step, int r)
{
    const int operand = (step.group * shape.kernel_size + step.column) * count_strip_rows(shape);
    return HEADER_BYTES + (operand + r) * OPERAND_BYTES + step.part * PART_BYTES;
}

INLINE int get_input_offset(struct tile_step step, int column)
{
    return step.group * (KR / 2) * GROUP_BYTES + column * OPERAND_BYTES + step.part * PART_BYTES;
}

/* Loads what pixel `x` needs in step `index`, and no earlier step has loaded. */
INLINE void load_operands(struct window_shape shape, int rows, int width, int index, int x,
                          struct tile_operands *operands, const char *groups, const char *panel)
{
    const struct tile_step step = get_tile_step(shape, index);
    if (step.group == count_strip_groups(shape))
        return;
    const int column = x * shape.stride + step.column;
    UNROLL_FOR (r, x == 0 ? rows : 0)
        operands->weights[index % 2][r] = load_part(panel, get_weight_offset(shape, step, r));
    if (step.column < shape.stride || x == width - 1)
        operands->inputs[index / shape.kernel_size % 2][column] =
            load_part(groups, get_input_offset(step, column));
}

INLINE int count_tile_steps(struct window_shape shape)
{
    return count_strip_groups(shape) * PARTS * shape.kernel_size;
}

INLINE void multiply_pixel(struct window_shape shape, int width, int index, int x, int r,
                           const struct tile_operands *operands, acc_part *acc)
{
    const struct tile_step step = get_tile_step(shape, index);
    acc_part *sum = &acc[(r * width + x) * PARTS + step.part];
    *sum = accumulate_products(
        *sum, operands->inputs[index / shape.kernel_size % 2][x * shape.stride + step.column],
        operands->weights[index % 2][r]);
}

INLINE void multiply_tile(struct window_shape shape, int rows, int width,
                          struct tile_operands *operands, acc_part *acc, const char *groups,
                          const char *panel)
{
    UNROLL_FOR (x, LOOKAHEAD * width)
        load_operands(shape, rows, width, 0, x, operands, groups, panel);
    UNROLL_FOR (i, rows * width * PARTS)
        acc[i] = load_part(panel, i % PARTS * PART_BYTES);
    UNROLL_FOR (index, count_tile_steps(shape)) {
        UNROLL_FOR (x, width) {
            load_operands(shape, rows, width, index + LOOKAHEAD, x, operands, groups, panel);
            UNROLL_FOR (r, rows)
                multiply_pixel(shape, width, index, x, r, operands, acc);
        }
    }
}

#ifdef __ARM_FEATURE_DOTPROD

/* A narrower tile has fewer copies of the bias than first operands. */
enum { MIN_LD64_WIDTH = 3 };

/* Step `index`, with the loads for the next one in halves. The last step loads the multipliers, as
 * the weights of a further step. There are too few issue slots to split the loads of inputs for all
 * pixels. */
INLINE void multiply_step_ld64(struct window_shape shape, int rows, int width, int index,
                               struct tile_operands *operands, acc_part *acc, const char *groups,
                               const char *panel)
{
    enum { LOAD_COUNT = MAX_STRIP_ROWS + 1, INSTRUCTION_COUNT = 3 * LOAD_COUNT };
    const struct tile_step next = get_tile_step(shape, index + 1);
    const bool is_last = index + 1 == count_tile_steps(shape);
    const bool replaces_inputs = next.column < shape.stride;
    acc_part *inputs = operands->inputs[(index + 1) / shape.kernel_size % 2];
    uint64_t high_halves[LOAD_COUNT];
    UNROLL_FOR (i, INSTRUCTION_COUNT) {
        const int slot = (i * rows * width + INSTRUCTION_COUNT - 1) / INSTRUCTION_COUNT;
        if (((i + 1) * rows * width + INSTRUCTION_COUNT - 1) / INSTRUCTION_COUNT > slot) {
            const int x = slot / rows, column = x * shape.stride + next.column;
            multiply_pixel(shape, width, index, x, slot % rows, operands, acc);
            if (replaces_inputs && !is_last && slot % rows == 0)
                inputs[column] = load_part(groups, get_input_offset(next, column));
        }
        const int load = i % LOAD_COUNT, column = (width - 1) * shape.stride + next.column;
        const bool is_input = load == MAX_STRIP_ROWS;
        if (is_input ? replaces_inputs : load >= rows && !is_last)
            continue;
        acc_part *dst = is_input ? &inputs[column] : &operands->weights[(index + 1) % 2][load];
        const char *base = is_input ? groups : panel;
        const int offset = is_input  ? get_input_offset(next, column)
                           : is_last ? HEADER_MULTIPLIER * OPERAND_BYTES + load * PART_BYTES
                                     : get_weight_offset(shape, next, load);
        if (i < LOAD_COUNT)
            LOAD_HIGH_HALF(high_halves[load], base, "i", offset + HALF_BYTES);
        else if (i < 2 * LOAD_COUNT)
            LOAD_LOW_HALF(*dst, base, "i", offset);
        else
            INSERT_HIGH_HALF(*dst, high_halves[load]);
    }
}

/* Returns the multipliers. A copy of the bias fills the cycle after each load of an operand. */
INLINE const acc_part *multiply_tile_ld64(struct window_shape shape, int rows, int width,
                                          struct tile_operands *operands, acc_part *acc,
                                          const char *groups, const char *panel)
{
    const struct tile_step first = {};
    UNROLL_FOR (i, rows * width * PARTS) {
        const int load = i - PARTS, column = (load - rows) * shape.stride;
        if (i < PARTS)
            acc[i] = load_part(panel, i * PART_BYTES);
        else if (load < rows)
            operands->weights[0][load] = load_part(panel, get_weight_offset(shape, first, load));
        else if (load < rows + width)
            operands->inputs[0][column] = load_part(groups, get_input_offset(first, column));
        if (i >= PARTS)
            EMIT_UNARY("mov %0.16b, %1.16b", acc[i], acc[i % PARTS]);
    }
    UNROLL_FOR (index, count_tile_steps(shape))
        multiply_step_ld64(shape, rows, width, index, operands, acc, groups, panel);
    return operands->weights[count_tile_steps(shape) % 2];
}

#endif

/* The outputs of one block and panel. Steps are in bytes. */
struct block_outputs {
    size_t rows, columns, row_step, column_step;
    struct requantisation requantisation;
};

INLINE void compute_tile(struct window_shape shape, int rows, int width, const char *groups,
                         const char *panel, char *output, const struct block_outputs *outputs)
{
    acc_part acc[MAX_STRIP_ROWS * TILE_WIDTH * PARTS];
    struct tile_operands operands;
    struct header_lanes header = get_header_lanes(panel, 1, 0);
#ifdef __ARM_FEATURE_DOTPROD
    if (shape.ld64 && width >= MIN_LD64_WIDTH)
        header.multipliers = multiply_tile_ld64(shape, rows, width, &operands, acc, groups, panel);
    else
#endif
        multiply_tile(shape, rows, width, &operands, acc, groups, panel);
    char *pixels[MAX_STRIP_ROWS * TILE_WIDTH];
    OPAQUE(output);
    UNROLL_FOR (i, rows * width)
        pixels[i] = output + i / width * outputs->row_step + i % width * outputs->column_step;
    store_outputs(acc, rows * width, header, &outputs->requantisation, pixels, 1);
}

/* Tiles of 3 columns leave a multiple of TILE_WIDTH, so that 7 and 14 need no single columns. */
INLINE void compute_strip(struct window_shape shape, int rows, const char *groups,
                          const char *panel, char *output, const struct block_outputs *outputs)
{
    const size_t group_step = (size_t)shape.stride * OPERAND_BYTES;
    size_t remaining = outputs->columns;
    while (remaining % TILE_WIDTH) {
        size_t width = remaining < 3 ? 1 : 3;
        if (width == 3)
            compute_tile(shape, rows, 3, groups, panel, output, outputs);
        else
            compute_tile(shape, rows, 1, groups, panel, output, outputs);
        groups += width * group_step;
        output += width * outputs->column_step;
        remaining -= width;
    }
    for (; remaining; remaining -= TILE_WIDTH) {
        compute_tile(shape, rows, TILE_WIDTH, groups, panel, output, outputs);
        groups += TILE_WIDTH * group_step;
        output += TILE_WIDTH * outputs->column_step;
    }
}

INLINE void compute_strips(struct window_shape shape, const char *groups, const char *panel,
                           char *output, const struct block_outputs *block)
{
    compiler_barrier();
    const struct block_outputs outputs = *block;
    const int strip_rows = count_strip_rows(shape);
    for (size_t strips = outputs.rows / strip_rows; strips; strips--) {
        compute_strip(shape, strip_rows, groups, panel, output, &outputs);
        groups += GROUP_BYTES;
        output += strip_rows * outputs.row_step;
    }
    if (outputs.rows % strip_rows)
        compute_strip(shape, 1, groups, panel, output, &outputs);
}

typedef void strips_function(const char *groups, const char *panel, char *output,
                             const struct block_outputs *outputs);

/* The padding is the same for every panel. */
static void fill_padding_columns(const struct window_call *call, char *groups, size_t group_count,
                                 size_t first, size_t end)
{
    half_bytes rows[KR];
    acc_part operand[PARTS];
    UNROLL_FOR (r, KR)
        rows[r] =
            load_half_bytes(call->padding_pixel, call->epilogue.requantisation.range.sign_flip);
    interleave_rows(rows, operand);
    for (size_t column = first; column < end; column++)
        for (size_t group = 0; group < group_count; group++)
            UNROLL_FOR (p, PARTS)
                ((acc_part *)(groups + group * GROUP_BYTES))[column * PARTS + p] = operand[p];
}

/* Computes `outputs` from output pixel (top, left), for all channels. */
static void compute_block(struct window_shape shape, strips_function *compute,
                          const struct window_call *call, size_t top, size_t left,
                          const struct block_outputs *outputs)
{
    size_t extent = WINDOW_EXTENT(outputs->columns, call->x.kernel_size, call->x.stride);
    struct span columns = clip_window(&call->x, get_window_origin(&call->x, left), extent);
    struct block_rows block;
    block.group_count =
        count_block_groups(shape, divide_up(outputs->rows, (size_t)count_strip_rows(shape)));
    block.column_count = columns.tap_count;
    block.column_step = call->x.input_step;
    for (size_t i = 0; i < 2 * (block.group_count - 1) + KR; i++) {
        size_t row = (size_t)get_window_origin(&call->y, top) + i;
        bool is_padding = row >= call->y.input_size;
        block.rows[i].step = is_padding ? 0 : call->x.input_step;
        block.rows[i].start = is_padding ? call->padding_pixel
                                         : (const char *)call->input + row * call->y.input_step +
                                               columns.first_input * call->x.input_step;
    }
    char *groups = call->scratch;
    fill_padding_columns(call, groups, block.group_count, 0, columns.first_tap);
    fill_padding_columns(call, groups, block.group_count, columns.first_tap + columns.tap_count,
                         extent);
    char *output = (char *)call->output + top * outputs->row_step + left * outputs->column_step;
    const char *panel = call->weights;
    for (size_t first = 0; first < call->channels; first += PANEL_CHANNELS) {
        size_t channel = MIN(first, call->channels - PANEL_CHANNELS);
        interleave_block(groups + columns.first_tap * OPERAND_BYTES, &block, channel,
                         outputs->requantisation.range.sign_flip);
        compute(groups, panel, output + channel, outputs);
        panel += call->panel_bytes;
    }
}

static void run_depthwise(struct window_shape shape, strips_function *compute,
                          const struct window_call *call)
{
    size_t height = call->y.output_size, width = call->x.output_size;
    size_t block_columns = MIN(BLOCK_SPAN / (size_t)shape.stride, width);
    size_t strip_bytes = 2 * block_columns * call->x.stride * MIN(call->x.input_step, CACHE_LINE);
    size_t strip_rows = (size_t)count_strip_rows(shape), strips = divide_up(height, strip_rows);
    size_t max_strips = MIN(INPUT_BLOCK_BYTES / strip_bytes, MAX_BLOCK_STRIPS);
    size_t block_rows = divide_up(strips, divide_up(strips, max_strips)) * strip_rows;
    struct block_outputs outputs = {.row_step = call->y.output_step,
                                    .column_step = call->x.output_step,
                                    .requantisation = call->epilogue.requantisation};
    for (size_t top = 0; top < height; top += block_rows) {
        outputs.rows = MIN(block_rows, height - top);
        for (size_t left = 0; left < width; left += block_columns) {
            outputs.columns = MIN(block_columns, width - left);
            compute_block(shape, compute, call, top, left, &outputs);
        }
    }
}

static size_t get_scratch_bytes(const struct problem *)
{
    return count_block_groups((struct window_shape){MAX_KERNEL_SIZE, 1}, MAX_BLOCK_STRIPS) *
           GROUP_BYTES;
}

/* In units of a multiply-add instruction. */
static double estimate_cycles(const struct kernel *kernel, const struct problem *problem)
{
    enum { EPILOGUE_COST = 4, INTERLEAVE_COST = 2, STEP_COST = PARTS * sizeof(packed_weight) };
    struct window_shape shape = {kernel->kernel_size, kernel->stride};
    int pixel_cost = count_strip_groups(shape) * shape.kernel_size * STEP_COST + EPILOGUE_COST +
                     INTERLEAVE_COST * shape.stride * shape.stride;
    return (double)(problem->m * divide_up(problem->n, PANEL_CHANNELS)) * pixel_cost *
           get_instruction_cycles(problem);
}

#define DEFINE_VARIANT(name, size, step, ld64, suffix, note, estimate)                             \
    NOINLINE void compute_##name(const char *groups, const char *panel, char *output,              \
                                 const struct block_outputs *outputs)                              \
    {                                                                                              \
        compute_strips((struct window_shape){size, step, ld64}, groups, panel, output, outputs);   \
    }                                                                                              \
    static void run_##name(const struct window_call *call)                                         \
    {                                                                                              \
        run_depthwise((struct window_shape){size, step}, compute_##name, call);                    \
    }                                                                                              \
    const struct kernel INT8_SYMBOL(depthwise_##name) = {                                          \
        {INT8_NAME("depthwise-" #size "x" #size "s" #step suffix),                                 \
         "Depthwise " #size "x" #size " at stride " #step ", " note, INT8_FEATURES},               \
        FAMILY_DEPTHWISE,                                                                          \
        .kernel_size = (size),                                                                     \
        .stride = (step),                                                                          \
        .min_channels = PANEL_CHANNELS,                                                            \
        .supports = sizeof(packed_weight) == 1 ? has_symmetric_weights : nullptr,                  \
        .get_tile = get_tile_##size##s##step,                                                      \
        .pack_weights = pack_##size##s##step,                                                      \
        .estimate_cycles = (estimate),                                                             \
        .get_scratch_bytes = get_scratch_bytes,                                                    \
        .run_window = run_##name,                                                                  \
    };

#define DEFINE_KERNEL(size, step)                                                                  \
    static size_t pack_##size##s##step(const struct filter *filter, struct tile, size_t first,     \
                                       void *panel)                                                \
    {                                                                                              \
        return pack_weights((struct window_shape){size, step}, filter, first, panel);              \
    }                                                                                              \
    DEFINE_CONSTANT_TILE(get_tile_##size##s##step, MAX_STRIP_ROWS / (step), PANEL_CHANNELS, KR,    \
                         TILE_WIDTH)                                                               \
    DEFINE_VARIANT(size##s##step, size, step, false, "", "on interleaved rows", estimate_cycles)

DEFINE_KERNEL(3, 1)
DEFINE_KERNEL(3, 2)
DEFINE_KERNEL(5, 1)
DEFINE_KERNEL(5, 2)
DEFINE_KERNEL(7, 1)

#ifdef __ARM_FEATURE_DOTPROD

static double estimate_ld64_cycles(const struct kernel *kernel, const struct problem *problem)
{
    return estimate_cycles(kernel, problem) * get_ld64_cost_factor(problem);
}

#define DEFINE_LD64_KERNEL(size, step)                                                             \
    DEFINE_VARIANT(size##s##step##_ld64, size, step, true, "ld64",                                 \
                   "with 64-bit loads for Cortex-A55", estimate_ld64_cycles)

DEFINE_LD64_KERNEL(3, 1)
DEFINE_LD64_KERNEL(3, 2)
DEFINE_LD64_KERNEL(5, 1)
DEFINE_LD64_KERNEL(5, 2)

#endif
