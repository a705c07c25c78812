/* GEMM on bytes with SDOT, or with SMMLA if this file is compiled for I8MM. A tile is up to 8 rows
 * by one panel, and a step is 8 values of k.
 *
 * If k is not a multiple of 8, the second step overlaps the first, whose weights for the repeated
 * values are 0. So no load passes the end of a row, and no step is partial. */
#include "kernels/int8/gemm_tiles.h"

/* The unit of a tile is the rows of one input register: one for SDOT and two for SMMLA. */
#ifdef __ARM_FEATURE_MATMUL_INT8
enum { UNIT_ROWS = 2 };
#else
enum { UNIT_ROWS = 1 };
#endif

enum {
    MR = 8,
    K_STEP = 8,
    UNIT_PARTS = UNIT_ROWS * PARTS,
    UNIT_BYTES = UNIT_ROWS * K_STEP,
    STEP_BYTES = K_STEP * PANEL_CHANNELS, /* of weights: two halves of two registers */
};

#define ADVANCE(variable, amount)                                                                  \
    __asm__ volatile("add %0, %0, %1" : "+r"(variable) : "rI"((size_t)(amount)))

static size_t pack_weights(const struct filter *filter, struct tile, size_t first, void *panel)
{
    size_t padded_k = round_up(filter->k, K_STEP), first_step_size = filter->k % K_STEP;
    size_t count = panel ? count_panel_channels(filter, first) : 0;
    int8_t *weights = panel ? pack_header(filter, first, UNIT_ROWS, panel) : nullptr;
    const size_t kr = UNIT_ROWS * KR;
    for (size_t channel = 0; channel < count; channel++) {
        for (size_t k = 0; k < filter->k; k++) {
            size_t slot = k < first_step_size ? k : k + padded_k - filter->k;
            weights[(slot / kr * PANEL_CHANNELS + channel) * kr + slot % kr] =
                (int8_t)get_filter_weight(filter, first + channel, k);
        }
    }
    return get_header_bytes(UNIT_ROWS) + padded_k * PANEL_CHANNELS;
}

/* Copies the steps of one unit, whose second row is `row_step` after `src`. General-purpose
 * registers leave the vector units to the multiplications. */
INLINE void pack_unit(uint64_t *dst, const char *src, size_t row_step, size_t k, uint64_t sign_flip)
{
    uint64_t steps[2][UNIT_ROWS];
    const char *end = src + k;
    size_t first_steps = 2 - divide_up(k, K_STEP) % 2;
    for (size_t i = 0; i < first_steps; i++) {
        UNROLL_FOR (r, UNIT_ROWS) {
            memcpy(&steps[0][r], src + r * row_step, K_STEP);
            *dst++ = steps[0][r] ^ sign_flip;
        }
        src += (size_t)(end - src - 1) % K_STEP + 1;
    }
    for (const char *last_row = src + row_step; src < end; src += 2 * K_STEP) {
        UNROLL_FOR (r, UNIT_ROWS) {
            UNROLL_FOR (i, 2)
                memcpy(&steps[i][r], (r ? last_row : src) + i * K_STEP, K_STEP);
        }
        UNROLL_FOR (i, 2 * UNIT_ROWS) {
            OPAQUE(steps[i / UNIT_ROWS][i % UNIT_ROWS]);
            dst[i] = steps[i / UNIT_ROWS][i % UNIT_ROWS] ^ sign_flip;
        }
        dst += 2 * UNIT_ROWS;
        last_row += 2 * K_STEP;
    }
}

INLINE void pack_units(const struct gemm_call *call, char *dst, uint64_t sign_flip)
{
    const size_t m = call->m, k = call->k, stride = call->input_stride;
    const char *src = call->input;
    for (size_t row = 0; row < m; row += UNIT_ROWS, dst += UNIT_ROWS * round_up(k, K_STEP))
        pack_unit((uint64_t *)dst, src + row * stride, row + 1 < m ? stride : 0, k, sign_flip);
}

/* The result is [unit][step][row][K_STEP]. */
static size_t pack_input(const struct gemm_call *call, void *packed)
{
    if (packed && call->epilogue.requantisation.range.sign_flip)
        pack_units(call, packed, UINT64_MAX / UINT8_MAX * SIGN_BIT);
    else if (packed)
        pack_units(call, packed, 0);
    return round_up(call->m, UNIT_ROWS) * round_up(call->k, K_STEP);
}

struct tile_shape {
    int rows;
    bool ld64; /* see kernels/arm/ld64.h */
};

struct weight_half {
    acc_part parts[2];
    uint64_t upper_halves[2];
};

INLINE acc_part load_inputs(const char *end, ptrdiff_t offset)
{
    acc_part value;
#ifdef __ARM_FEATURE_MATMUL_INT8
    __asm__ volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(end), "r"(offset));
#else
    __asm__ volatile("ldr %d0, [%1, %2]" : "=w"(value) : "r"(end), "r"(offset));
#endif
    return value;
}

/* The part of loading `dst` that follows the first multiplication of `unit`. */
INLINE void load_weights_in_slot(struct tile_shape shape, int unit, struct weight_half *dst,
                                 const char *weights, int offset)
{
    const int p = unit % 2;
    offset += p * PART_BYTES;
    if (!shape.ld64) {
        if (unit < 2)
            dst->parts[p] = load_part(weights, offset);
        if (shape.rows <= UNIT_ROWS)
            dst->parts[1] = load_part(weights, offset + PART_BYTES);
    } else if (unit < 2) {
        LOAD_HIGH_HALF(dst->upper_halves[p], weights, "i", offset + HALF_BYTES);
    } else if (unit < 4) {
        LOAD_LOW_HALF(dst->parts[p], weights, "i", offset);
    } else if (unit < 6) {
        INSERT_HIGH_HALF(dst->parts[p], dst->upper_halves[p]);
    }
}

/* For SDOT a half is 4 values of k, and for SMMLA it is 4 columns. */
INLINE void multiply_part(acc_part *acc, const struct weight_half *weights, acc_part inputs,
                          int half, int p)
{
#ifdef __ARM_FEATURE_MATMUL_INT8
    __asm__ volatile("smmla %0.4s, %1.16b, %2.16b"
                     : "+w"(acc[2 * half + p])
                     : "w"(inputs), "w"(weights->parts[p]));
#else
    __asm__ volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                     : "+w"(acc[p])
                     : "w"(weights->parts[p]), "w"(inputs), "i"(half));
#endif
}

/* `ends` point past the inputs of each unit, so that `offset` counts up to zero. With ld64, the
 * last step also loads `multipliers`. */
INLINE void multiply_steps(struct tile_shape shape, acc_part *acc, const char *const *ends,
                           ptrdiff_t first_offset, ptrdiff_t offset, const char *panel,
                           struct weight_half *multipliers)
{
    const int units = (shape.rows + UNIT_ROWS - 1) / UNIT_ROWS;
    const char *weights = panel + get_header_bytes(UNIT_ROWS);
    acc_part inputs[MR];
    struct weight_half first, second;
    UNROLL_FOR (p, UNIT_PARTS)
        acc[p] = load_part(panel, p * PART_BYTES);
    UNROLL_FOR (p, shape.ld64 ? 0 : 2)
        first.parts[p] = load_part(weights, p * PART_BYTES);
    inputs[0] = load_inputs(ends[0], first_offset);
    UNROLL_FOR (i, (units - 1) * UNIT_PARTS) {
        const int p = i % UNIT_PARTS, u = i / UNIT_PARTS + 1;
        if (shape.ld64)
            EMIT_UNARY("mov %0.16b, %1.16b", acc[u * UNIT_PARTS + p], acc[p]);
        else
            acc[u * UNIT_PARTS + p] = load_part(panel, p * PART_BYTES);
        if (p == 0)
            inputs[u] = load_inputs(ends[u], first_offset);
        else if (shape.ld64)
            load_weights_in_slot(shape, u - 1, &first, weights, 0);
    }
    for (;;) {
        UNROLL_FOR (u, units) {
            multiply_part(acc + u * UNIT_PARTS, &first, inputs[u], 0, 0);
            load_weights_in_slot(shape, u, &second, weights, STEP_BYTES / 2);
            multiply_part(acc + u * UNIT_PARTS, &first, inputs[u], 0, 1);
            if (u == 0)
                ADVANCE(offset, UNIT_BYTES);
            if (u == MAX(units - 2, MIN(units - 1, 1)))
                ADVANCE(weights, STEP_BYTES);
        }
        if (__builtin_expect(offset == 0, 0))
            break;
        UNROLL_FOR (u, units) {
            multiply_part(acc + u * UNIT_PARTS, &second, inputs[u], 1, 0);
            load_weights_in_slot(shape, u, &first, weights, 0);
            multiply_part(acc + u * UNIT_PARTS, &second, inputs[u], 1, 1);
            inputs[u] = load_inputs(ends[u], offset);
        }
        __asm__ volatile(""); /* prevents GCC from merging the two loops and unrolling neither */
    }
    UNROLL_FOR (i, 2 * units) {
        multiply_part(acc + i / 2 * UNIT_PARTS, &second, inputs[i / 2], 1, i % 2);
        if (shape.ld64 && i % 2 == 0)
            load_weights_in_slot(shape, i / 2, multipliers, panel,
                                 HEADER_MULTIPLIER * OPERAND_BYTES);
    }
}

INLINE void multiply_block(struct tile_shape shape, const struct gemm_block *block)
{
    compiler_barrier();
    const int units = (shape.rows + UNIT_ROWS - 1) / UNIT_ROWS;
    const ptrdiff_t offset = -(ptrdiff_t)(divide_up(block->k, K_STEP) * UNIT_BYTES);
    const ptrdiff_t first_offset = UNIT_ROWS == 1 ? -(ptrdiff_t)block->k : offset;
    const size_t stride = block->output_stride, panel_bytes = block->panel_bytes;
    const size_t unit_stride = UNIT_ROWS * block->input_stride, panel_count = block->panels;
    const char *input = block->input - first_offset;
    const struct requantisation requantisation = block->requantisation;
    char *output = block->output;
    for (size_t tiles = block->tiles; tiles; tiles--, output += shape.rows * stride) {
        const char *ends[MR], *panel = block->weights;
        UNROLL_FOR (u, units) {
            ends[u] = input;
            ADVANCE(input, unit_stride);
        }
        char *dst = output;
        size_t panels = panel_count;
        do {
            acc_part acc[MR * PARTS];
            struct weight_half multipliers;
            multiply_steps(shape, acc, ends, first_offset, offset, panel, &multipliers);
            struct header_lanes header = {.period = UNIT_PARTS,
                                          .field_bytes = UNIT_PARTS * PART_BYTES,
                                          .multipliers = shape.ld64 ? multipliers.parts : nullptr};
            UNROLL_FOR (p, UNIT_PARTS)
                header.lanes[p] = panel + p * PART_BYTES;
            char *rows[MR];
            OPAQUE(dst);
            UNROLL_FOR (r, shape.rows)
                rows[r] = dst + r * stride;
            store_outputs(acc, shape.rows, header, &requantisation, rows, 1);
            panel += panel_bytes;
            dst += PANEL_CHANNELS;
        } while (--panels);
    }
}

#define DEFINE_BLOCK(name, ...)                                                                    \
    NOINLINE void name(const struct gemm_block *block)                                             \
    {                                                                                              \
        multiply_block((struct tile_shape){__VA_ARGS__}, block);                                   \
    }

DEFINE_BLOCK(multiply_8_rows, 8)
DEFINE_BLOCK(multiply_4_rows, 4)
DEFINE_BLOCK(multiply_2_rows, 2)
DEFINE_BLOCK(multiply_1_row, 1)

#ifdef __ARM_FEATURE_MATMUL_INT8
#define multiply_last_row multiply_1_row
#else

enum { ROW_PANELS = 4 };

/* One row by ROW_PANELS panels, which hides the latencies of the loop and of the requantisation. */
INLINE void multiply_row_panels(const struct gemm_block *block, const char *panel, char *output)
{
    enum { SUM_COUNT = ROW_PANELS * PARTS, SLOT_COUNT = 2 * SUM_COUNT, LOAD_AHEAD = 4 };
    acc_part acc[SUM_COUNT];
    const char *weights[ROW_PANELS];
    UNROLL_FOR (i, SUM_COUNT) {
        weights[i / PARTS] = panel + i / PARTS * block->panel_bytes;
        acc[i] = load_part(weights[i / PARTS], i % PARTS * PART_BYTES);
    }
    const char *end = block->input + block->k;
    ptrdiff_t offset = -(ptrdiff_t)round_up(block->k, K_STEP);
    acc_part inputs = load_inputs(block->input, 0);
    for (;;) {
        struct weight_half halves[2 * ROW_PANELS];
        UNROLL_FOR (i, SLOT_COUNT + LOAD_AHEAD) {
            const int used = i - LOAD_AHEAD, index = i % SUM_COUNT / PARTS;
            if (i < SLOT_COUNT)
                halves[i / PARTS].parts[i % PARTS] =
                    load_part(weights[index], HEADER_BYTES + i / SUM_COUNT * OPERAND_BYTES +
                                                  i % PARTS * PART_BYTES);
            if (used >= 0)
                multiply_part(acc + used % SUM_COUNT / PARTS * PARTS, &halves[used / PARTS], inputs,
                              used / SUM_COUNT, used % PARTS);
            if (i >= SLOT_COUNT)
                ADVANCE(weights[i - SLOT_COUNT], STEP_BYTES);
        }
        offset += K_STEP;
        if (offset == 0)
            break;
        inputs = load_inputs(end, offset);
    }
    UNROLL_FOR (i, ROW_PANELS / 2) {
        char *row = output + 2 * i * PANEL_CHANNELS;
        store_outputs(acc + 2 * i * PARTS, 2,
                      get_header_lanes(panel + 2 * i * block->panel_bytes, 2, block->panel_bytes),
                      &block->requantisation, &row, 2);
    }
}

/* `arguments` has one tile. */
NOINLINE void multiply_last_row(const struct gemm_block *arguments)
{
    compiler_barrier();
    struct gemm_block block = *arguments;
    for (; block.panels >= ROW_PANELS; block.panels -= ROW_PANELS) {
        multiply_row_panels(&block, block.weights, block.output);
        block.weights += ROW_PANELS * block.panel_bytes;
        block.output += ROW_PANELS * PANEL_CHANNELS;
    }
    if (block.panels)
        multiply_1_row(&block);
}

#endif

INLINE void run_gemm(block_function *multiply_whole_tiles, const struct gemm_call *call,
                     size_t input_stride)
{
    const struct tile_height heights[] = {{MR, multiply_whole_tiles},
                                          {4, multiply_4_rows},
                                          {2, multiply_2_rows},
                                          {1, multiply_last_row}};
    multiply_tiles(heights, call, input_stride);
}

static void run_on_packed_input(const struct gemm_call *call)
{
    struct gemm_call padded = *call;
    padded.k = round_up(call->k, K_STEP);
    run_gemm(multiply_8_rows, &padded, padded.k);
}

static bool supports_packed_input(const struct problem *problem)
{
    return problem->k >= K_STEP && has_symmetric_weights(problem);
}

/* In units of a multiply-add instruction. */
static double estimate_cycles(const struct kernel *kernel, const struct problem *problem)
{
    enum { EPILOGUE_COST = 4 + UNIT_ROWS, STEP_COST = 4 / UNIT_ROWS, PACK_COST = 2 };
    size_t steps = divide_up(problem->k, K_STEP);
    size_t row_cost = divide_up(problem->n, PANEL_CHANNELS) * (steps * STEP_COST + EPILOGUE_COST) +
                      (kernel->pack_input ? (steps + 1) * PACK_COST : 0);
    return (double)(round_up(problem->m, UNIT_ROWS) * row_cost) * get_instruction_cycles(problem);
}

DEFINE_CONSTANT_TILE(get_tile, .mr = MR, .nr = PANEL_CHANNELS, .kr = UNIT_ROWS * KR)

#define DEFINE_KERNEL(symbol, name, summary, ...)                                                  \
    const struct kernel INT8_SYMBOL(symbol) = {{INT8_NAME(name), summary, INT8_FEATURES},          \
                                               FAMILY_GEMM,                                        \
                                               .get_tile = get_tile,                               \
                                               .pack_weights = pack_weights,                       \
                                               __VA_ARGS__};

#ifdef __ARM_FEATURE_MATMUL_INT8

DEFINE_KERNEL(gemm_matrix, "gemm-8x8", "GEMM with SMMLA, 8 rows by 8 columns",
              .supports = supports_packed_input, .estimate_cycles = estimate_cycles,
              .pack_input = pack_input, .run_gemm = run_on_packed_input)

#else

DEFINE_BLOCK(multiply_8_rows_ld64, 8, .ld64 = true)

static void run_in_place(const struct gemm_call *call)
{
    run_gemm(multiply_8_rows, call, call->input_stride);
}

static void run_in_place_ld64(const struct gemm_call *call)
{
    run_gemm(multiply_8_rows_ld64, call, call->input_stride);
}

static bool supports_in_place(const struct problem *problem)
{
    return supports_packed_input(problem) && dtype_is_signed(problem->op->output_dtype);
}

static double estimate_ld64_cycles(const struct kernel *kernel, const struct problem *problem)
{
    return estimate_cycles(kernel, problem) * get_ld64_cost_factor(problem);
}

DEFINE_KERNEL(gemm_dot, "gemm-8x8", "GEMM with SDOT, 8 rows by 8 columns",
              .supports = supports_in_place, .estimate_cycles = estimate_cycles,
              .run_gemm = run_in_place)
DEFINE_KERNEL(gemm_dot_ld64, "gemm-8x8ld64", "GEMM with SDOT and 64-bit loads, for Cortex-A55",
              .supports = supports_in_place, .estimate_cycles = estimate_ld64_cycles,
              .run_gemm = run_in_place_ld64)
DEFINE_KERNEL(gemm_dot_unsigned, "gemm-8x8copy",
              "GEMM with SDOT on a signed copy of the input, for unsigned types",
              .supports = supports_packed_input, .estimate_cycles = estimate_cycles,
              .pack_input = pack_input, .run_gemm = run_on_packed_input)

#endif
