/* GEMM with tiles of 8 rows by 2 vectors, and GEMV with one row by 4 vectors for one-pixel layers.
 */
#include "kernels/arm/outer_product.h"

/* The inputs of a row block are read again for a partial last panel, so they should fit in a 32 KB
 * L1. The weights of a panel block are read for every tile of rows, and take half of a 128 KB L2.
 */
enum { INPUT_BLOCK_BYTES = 16 << 10, WEIGHT_BLOCK_BYTES = 64 << 10 };

/* Inputs are loaded four at a time: 64 bits in FP16, which every core loads without a stall. */
enum { K_UNROLL = 4 };

enum { MIN_PRELOADING_ROWS = 7 };

/* `tiles` x `panels` tiles of one shape. Strides are in bytes. */
struct block {
    size_t tiles, panels, k;
    const char *input, *weights, *residual;
    char *output;
    size_t input_stride, panel_bytes, output_stride;
    const struct epilogue_constants *epilogue;
};

typedef void block_function(const struct block *block);

INLINE vec load_inputs(const char *row, ptrdiff_t offset)
{
    if (LANES == K_UNROLL)
        return load_indexed(row, offset);
    vec value;
    __asm__ volatile("ldr %d0, [%1, %2]" : "=x"(value) : "r"(row), "r"(offset));
    return value;
}

INLINE void multiply_slot(struct tile_shape shape, accumulator *acc, int slot,
                          const struct weight_row *row, const vec *inputs, int ki)
{
    accumulator *dst = &acc[shape.split_k ? ki * shape.vectors + slot : slot];
    fma_lane(dst->parts, row->vectors[slot % shape.vectors], inputs[slot / shape.vectors], ki);
}

/* The operands of the first K_UNROLL steps of a tile. */
struct first_operands {
    vec inputs[MR];
    struct weight_row weights;
};

/* Such tiles load their first operands among the stores of the previous tile. They need a k of at
 * least K_UNROLL. */
INLINE bool preloads_operands(struct tile_shape shape)
{
    return shape.rows >= MIN_PRELOADING_ROWS;
}

/* Emits the loads of `operands` that follow store number `position` of the previous tile.
 * `row_ends` point past the unrolled part of each row, so that `offset` counts up to zero. */
INLINE void load_first_operands(struct tile_shape shape, int position,
                                struct first_operands *operands, const char *const *row_ends,
                                ptrdiff_t offset, const char *panel)
{
    if (position < shape.vectors)
        operands->weights.vectors[position] =
            load_at(panel, shape.vectors * ACC_BYTES + position * VEC_BYTES);
    if (position % shape.vectors == shape.vectors - 1)
        operands->inputs[position / shape.vectors] =
            load_inputs(row_ends[position / shape.vectors], offset);
}

/* The state of the k loop. */
struct k_cursor {
    const char *weights;
    ptrdiff_t offset;
    struct weight_row odd_weights;
};

/* Emits K_UNROLL steps, and loads the operands of the next. If there are none, it returns false
 * before the last step. */
INLINE bool multiply_step_group(struct tile_shape shape, accumulator *acc,
                                struct first_operands *operands, const char *const *row_ends,
                                struct k_cursor *cursor)
{
    const int slots = shape.rows * shape.vectors, row_bytes = shape.vectors * VEC_BYTES;
    struct weight_row *even = &operands->weights, *odd = &cursor->odd_weights;
    UNROLL_FOR (ki, K_UNROLL - 1) {
        UNROLL_FOR (i, slots) {
            multiply_slot(shape, acc, i, ki % 2 ? odd : even, operands->inputs, ki);
            load_weights_in_slot(shape, i, ki % 2 ? even : odd, cursor->weights,
                                 (ki + 1) * row_bytes);
            if (ki == 0 && i == MAX(slots - 2, 0))
                ADVANCE(cursor->offset, K_UNROLL * sizeof(element));
        }
    }
    ADVANCE(cursor->weights, K_UNROLL * row_bytes);
    if (__builtin_expect(cursor->offset == 0, 0))
        return false;
    /* Each input register is reloaded as soon as its last lane has been used. */
    UNROLL_FOR (i, slots) {
        int r = i / shape.vectors;
        multiply_slot(shape, acc, i, odd, operands->inputs, K_UNROLL - 1);
        load_weights_in_slot(shape, i, even, cursor->weights, 0);
        if (i % shape.vectors == shape.vectors - 1)
            operands->inputs[r] = load_inputs(row_ends[r], cursor->offset);
    }
    return true;
}

INLINE const char *multiply_steps(struct tile_shape shape, accumulator *acc,
                                  struct first_operands *operands, const char *const *row_ends,
                                  ptrdiff_t offset, const char *weights)
{
    /* A taken branch costs a Cortex-A510 two cycles, beside the 32 of a group. */
    const bool is_unrolled = preloads_operands(shape) && shape.vectors > 1 && !shape.ld64;
    struct k_cursor cursor = {weights, offset};
    while (multiply_step_group(shape, acc, operands, row_ends, &cursor)) {
        /* NOLINTBEGIN(misc-redundant-expression): each call advances `cursor`. */
        if (is_unrolled && !(multiply_step_group(shape, acc, operands, row_ends, &cursor) &&
                             multiply_step_group(shape, acc, operands, row_ends, &cursor) &&
                             multiply_step_group(shape, acc, operands, row_ends, &cursor)))
            break;
        /* NOLINTEND(misc-redundant-expression) */
        __asm__ volatile(""); /* prevents GCC from merging the two loops and unrolling neither */
    }
    UNROLL_FOR (i, shape.rows * shape.vectors)
        multiply_slot(shape, acc, i, &cursor.odd_weights, operands->inputs, K_UNROLL - 1);
    return cursor.weights;
}

INLINE void multiply_k_remainder(struct tile_shape shape, accumulator *acc,
                                 const char *const *row_ends, size_t count, const char *weights)
{
    for (size_t ki = 0; ki < count; ki++, weights += shape.vectors * VEC_BYTES) {
        vec inputs[MR];
        struct weight_row row;
        load_weights(shape, &row, weights);
        UNROLL_FOR (r, shape.rows)
            inputs[r] = load_element(row_ends[r], ki * sizeof(element));
        UNROLL_FOR (i, shape.rows * shape.vectors)
            multiply_slot(shape, acc, i, &row, inputs, 0);
    }
}

INLINE void add_residual(struct tile_shape shape, accumulator *acc, const char *src,
                         size_t row_bytes)
{
    enum { LOOKAHEAD = 4 };
    const int count = shape.rows * shape.vectors;
    vec values[MR * NR_VECTORS];
    UNROLL_FOR (i, count + LOOKAHEAD) {
        if (i < count)
            values[i] = load_at(src, i % shape.vectors * VEC_BYTES);
        if (i + 1 < count && (i + 1) % shape.vectors == 0)
            ADVANCE(src, row_bytes);
        if (i >= LOOKAHEAD)
            APPLY_IN_ORDER(acc + i - LOOKAHEAD, 1, acc_add, widen(values[i - LOOKAHEAD], p_));
    }
}

/* Adds all products of a tile to its accumulators, which hold the bias. */
INLINE void multiply_tile(struct tile_shape shape, accumulator *acc,
                          struct first_operands *operands, const char *const *row_ends,
                          ptrdiff_t start, size_t remainder, const char *panel,
                          const struct epilogue_constants *epilogue)
{
    UNROLL_FOR (i, shape.split_k ? (K_UNROLL - 1) * shape.vectors : 0)
        acc[shape.vectors + i] =
            load_accumulator(epilogue, offsetof(struct epilogue_constants, zero));
    const char *weights = panel + shape.vectors * ACC_BYTES;
    if (preloads_operands(shape) || __builtin_expect(start != 0, 1)) {
        UNROLL_FOR (i, preloads_operands(shape) ? 0 : shape.rows * shape.vectors)
            load_first_operands(shape, i, operands, row_ends, start, panel);
        weights = multiply_steps(shape, acc, operands, row_ends, start, weights);
    }
    if (__builtin_expect(remainder != 0, 0))
        multiply_k_remainder(shape, acc, row_ends, remainder, weights);
    if (shape.split_k) {
        APPLY_IN_ORDER(acc, 2 * shape.vectors, acc_add, acc[2 * shape.vectors + i_].parts[p_]);
        APPLY_IN_ORDER(acc, shape.vectors, acc_add, acc[shape.vectors + i_].parts[p_]);
    }
}

/* An in-order core issues a store only beside other work. So the stores of a tile alternate with
 * the loads that begin the next. */
INLINE void multiply_block(struct tile_shape shape, const struct block *arguments)
{
    compiler_barrier();
    const struct block block = *arguments;
    const int count = shape.rows * shape.vectors;
    const size_t remainder = block.k % K_UNROLL, stride = block.output_stride;
    const ptrdiff_t start = -(ptrdiff_t)((block.k - remainder) * sizeof(element));
    const activation_params params = {block.epilogue, block.epilogue->steps};
    const char *row_ends[MR], *panel = block.weights;
    char *dst = block.output;
    size_t tiles = block.tiles, panels = block.panels;
    accumulator acc[MR * NR_VECTORS];
    struct first_operands operands;
    UNROLL_FOR (r, shape.rows)
        row_ends[r] = block.input - start + r * block.input_stride;
    init_accumulators(shape, acc, panel);
    UNROLL_FOR (i, preloads_operands(shape) ? count : 0)
        load_first_operands(shape, i, &operands, row_ends, start, panel);

    for (;;) {
        multiply_tile(shape, acc, &operands, row_ends, start, remainder, panel, block.epilogue);
        if (params.steps) {
            apply_activation(acc, count, params);
            if (params.steps & STEP_RESIDUAL) {
                add_residual(shape, acc, arguments->residual + (dst - arguments->output), stride);
                apply_sum_clamp(acc, count, params);
            }
        }
        char *row = dst;
        panel += block.panel_bytes;
        dst += shape.vectors * VEC_BYTES;
        if (--panels == 0) {
            if (__builtin_expect(--tiles == 0, 0)) {
                store_accumulators(row, stride, acc, shape.rows, shape.vectors);
                return;
            }
            UNROLL_FOR (r, shape.rows)
                ADVANCE(row_ends[r], shape.rows * block.input_stride);
            panel = block.weights;
            panels = block.panels;
            dst += shape.rows * stride - panels * shape.vectors * VEC_BYTES;
        }
        UNROLL_FOR (position, count) {
            const int i = get_stored_index(position, shape.vectors);
            store_in_row(&row, stride, i % shape.vectors, acc[i]);
            init_accumulator(shape, acc, i, panel);
            if (preloads_operands(shape))
                load_first_operands(shape, position, &operands, row_ends, start, panel);
        }
        __asm__ volatile(""); /* prevents Clang from applying the pragma above to this loop */
    }
}

#define DEFINE_BLOCK(name, ...)                                                                    \
    NOINLINE void name(const struct block *block)                                                  \
    {                                                                                              \
        multiply_block((struct tile_shape){__VA_ARGS__}, block);                                   \
    }

/* The block functions for tiles of `rows` rows, indexed by the number of vectors minus 1. */
struct block_functions {
    size_t rows;
    block_function *by_vectors[MAX_VECTORS];
};

/* Computes a last panel that ends inside a vector, through temporary buffers. */
NOINLINE void multiply_n_remainder(block_function *multiply, size_t rows, size_t columns,
                                   const struct block *block)
{
    enum { ROW_BYTES = MAX_VECTORS * VEC_BYTES };
    char output[MR * ROW_BYTES], residual[MR * ROW_BYTES];
    size_t stride = block->output_stride, bytes = columns * sizeof(element);
    struct block tile = *block;
    tile.tiles = 1;
    tile.output = output;
    tile.residual = residual;
    tile.output_stride = ROW_BYTES;
    if (block->residual)
        memset(residual, 0, sizeof residual);
    for (size_t row = 0; row < block->tiles * rows; row += rows) {
        if (block->residual)
            copy_rows(residual, ROW_BYTES, block->residual + row * stride, stride, rows, bytes);
        tile.input = block->input + row * block->input_stride;
        multiply(&tile);
        copy_rows(block->output + row * stride, stride, output, ROW_BYTES, rows, bytes);
    }
}

/* Returns the single tile of `call` at `row` and `column`. */
INLINE struct block get_block(const struct gemm_call *call,
                              const struct epilogue_constants *epilogue, size_t row, size_t column,
                              size_t nr)
{
    size_t offset = (row * call->output_stride + column) * sizeof(element);
    return (struct block){
        .tiles = 1,
        .panels = 1,
        .k = call->k,
        .input = (const char *)call->input + row * call->input_stride * sizeof(element),
        .weights = (const char *)call->weights + column / nr * call->panel_bytes,
        .residual = call->residual ? (const char *)call->residual + offset : nullptr,
        .output = (char *)call->output + offset,
        .input_stride = call->input_stride * sizeof(element),
        .panel_bytes = call->panel_bytes,
        .output_stride = call->output_stride * sizeof(element),
        .epilogue = epilogue,
    };
}

/* Computes `tiles` tiles that start at `row`, for columns [first, end). */
INLINE void multiply_rows(const struct gemm_call *call, const struct epilogue_constants *epilogue,
                          const struct block_functions *functions, size_t vectors, size_t row,
                          size_t tiles, size_t first, size_t end)
{
    size_t width = vectors * LANES, remainder = (end - first) % width;
    if (end - first >= width) {
        struct block block = get_block(call, epilogue, row, first, width);
        block.tiles = tiles;
        block.panels = (end - first) / width;
        functions->by_vectors[vectors - 1](&block);
    }
    if (remainder) {
        struct block block = get_block(call, epilogue, row, end - remainder, width);
        block.tiles = tiles;
        block_function *multiply = functions->by_vectors[(remainder - 1) / LANES];
        if (remainder % LANES)
            multiply_n_remainder(multiply, functions->rows, remainder, &block);
        else
            multiply(&block);
    }
}

INLINE void init_gemm_epilogue(struct epilogue_constants *epilogue, const struct gemm_call *call)
{
    init_epilogue(epilogue, &call->epilogue);
    epilogue->steps |= call->residual ? STEP_RESIDUAL : 0;
}

/* `by_mr` has the functions for 8, 7, 4 and 1 rows. */
static void multiply_tiled(const struct gemm_call *call, const struct block_functions *by_mr)
{
    struct epilogue_constants epilogue;
    init_gemm_epilogue(&epilogue, call);
    size_t columns = MAX(WEIGHT_BLOCK_BYTES / call->panel_bytes, 1) * NR;
    for (size_t first = 0; first < call->n; first += columns) {
        size_t end = MIN(first + columns, call->n), max_tiles = SIZE_MAX;
        if (end - first > NR && end % NR)
            max_tiles = MAX(INPUT_BLOCK_BYTES / (MR * call->k * sizeof(element)), 1);
        const bool can_preload = call->k >= K_UNROLL;
        const struct block_functions *functions = can_preload ? by_mr : by_mr + 2;
        size_t tiles = can_preload ? count_tiles_of_8(call->m) : call->m / functions->rows;
        for (size_t row = 0; row < call->m;) {
            if (tiles == 0) {
                functions++;
                tiles = (call->m - row) / functions->rows;
                continue;
            }
            size_t block_tiles = MIN(tiles, max_tiles);
            multiply_rows(call, &epilogue, functions, NR_VECTORS, row, block_tiles, first, end);
            row += block_tiles * functions->rows;
            tiles -= block_tiles;
        }
    }
}

INLINE void scale_panel(char *dst, const char *src, const element *scale, size_t k, int vectors)
{
    const int bias_bytes = vectors * ACC_BYTES, row_bytes = vectors * VEC_BYTES;
    memcpy(dst, src, (size_t)bias_bytes);
    dst += bias_bytes;
    src += bias_bytes;
    for (; k >= LANES; k -= LANES, scale += LANES) {
        vec factors = load_at(scale, 0), values[LANES * NR_VECTORS];
        UNROLL_FOR (i, LANES * vectors)
            values[i] = load_at(src, i * VEC_BYTES);
        UNROLL_FOR (i, LANES * vectors)
            values[i] = materialise(values[i] * factors[i / vectors]);
        UNROLL_FOR (i, LANES * vectors)
            store_at(dst, i * VEC_BYTES, values[i]);
        src += LANES * row_bytes;
        dst += LANES * row_bytes;
    }
    for (; k; k--, scale++, src += row_bytes, dst += row_bytes)
        UNROLL_FOR (v, vectors)
            store_at(dst, v * VEC_BYTES, load_at(src, v * VEC_BYTES) * *scale);
}

static void scale_weights(void *dst, const struct gemm_call *call, const void *scale)
{
    for (size_t column = 0; column < call->n; column += NR) {
        size_t offset = column / NR * call->panel_bytes;
        const char *src = (const char *)call->weights + offset;
        if (call->n - column > LANES)
            scale_panel((char *)dst + offset, src, scale, call->k, NR_VECTORS);
        else
            scale_panel((char *)dst + offset, src, scale, call->k, 1);
    }
}

#if ACC_PARTS == 1
#define DEFINE_BLOCKS(name, rows, ld64)                                                            \
    DEFINE_BLOCK(name##_x1, rows, 1, ld64) DEFINE_BLOCK(name##_x2, rows, 2, ld64)
#define LIST_BLOCKS(name) name##_x1, name##_x2
#else
#define DEFINE_BLOCKS(name, rows, ld64) DEFINE_BLOCK(name##_x1, rows, 1, ld64)
#define LIST_BLOCKS(name)               name##_x1
#endif

DEFINE_BLOCKS(block_8, 8, false)
DEFINE_BLOCKS(block_7, 7, false)
DEFINE_BLOCKS(block_4, 4, false)
DEFINE_BLOCKS(block_1, 1, false)

static void run_gemm(const struct gemm_call *call)
{
    static const struct block_functions by_mr[] = {{8, {LIST_BLOCKS(block_8)}},
                                                   {7, {LIST_BLOCKS(block_7)}},
                                                   {4, {LIST_BLOCKS(block_4)}},
                                                   {1, {LIST_BLOCKS(block_1)}}};
    multiply_tiled(call, by_mr);
}

/* The cycles of one k step of a tile: those of its multiply-adds, of its loads, or of the latency
 * between two steps. Out-of-order cores forward an accumulator in two cycles. */
static double estimate_step_cycles(const struct core_model *core, struct tile_shape shape)
{
    double fma_cycles = shape.rows * shape.vectors * get_fma_cycles(core, VEC_BYTES);
    double load_cycles =
        (shape.vectors + (double)shape.rows / K_UNROLL) * VEC_BYTES / core->read_bytes[LEVEL_L1];
    double latency = shape.split_k ? 1 : core->is_in_order ? 4 : 2;
    return fmax(fmax(fma_cycles, load_cycles), latency);
}

/* One k step of all `m` rows of a panel, in the tiles that multiply_tiled uses. */
static double estimate_panel_step_cycles(const struct core_model *core, size_t m, int vectors)
{
    const int row_counts[] = {8, 7, 4, 1};
    double cycles = 0;
    for (size_t i = 0; i < COUNT_OF(row_counts); i++) {
        size_t rows = (size_t)row_counts[i], tiles = i ? m / rows : count_tiles_of_8(m);
        cycles +=
            (double)tiles * estimate_step_cycles(core, (struct tile_shape){row_counts[i], vectors});
        m -= tiles * rows;
    }
    return cycles;
}

/* Adds `pass_count` reads of the weights to `step_cycles` for each k step, and for three more that
 * stand for the bias and the stores. */
static double estimate_total_cycles(const struct problem *problem, double step_cycles,
                                    size_t pass_count)
{
    const struct core_model *core = get_core_model(problem->midr);
    size_t weight_bytes = problem->n * problem->k * sizeof(element);
    return SELECTION_COST(
        overlap_cycles(core, step_cycles * (double)(problem->k + 3),
                       (double)(pass_count * weight_bytes) * get_read_cycles(core, weight_bytes)));
}

static double estimate_gemm_cycles(const struct kernel *kernel, const struct problem *problem)
{
    const struct core_model *core = get_core_model(problem->midr);
    size_t vectors = divide_up(problem->n, LANES), panels = vectors / NR_VECTORS;
    double step_cycles =
        (double)panels * estimate_panel_step_cycles(core, problem->m, NR_VECTORS) +
        (double)(vectors - panels * NR_VECTORS) * estimate_panel_step_cycles(core, problem->m, 1);
    /* Only tiles of 7 and 8 rows differ between the two schedules. */
    double penalty = problem->m < 7 ? 1 : get_schedule_penalty(kernel != &SYMBOL(gemm), problem);
    return estimate_total_cycles(problem, step_cycles * penalty, 1);
}

DEFINE_CONSTANT_TILE(get_gemm_tile, MR, NR, 1)

const struct kernel SYMBOL(gemm) = {
    .info = {KERNEL_NAME("gemm-8x" NR_NAME), "GEMM, a tile in registers" ACCUMULATOR_NOTE,
             FEATURES},
    .family = FAMILY_GEMM,
    .get_tile = get_gemm_tile,
    .pack_weights = pack_trimmed_panel,
    .estimate_cycles = estimate_gemm_cycles,
    .scale_weights = scale_weights,
    .run_gemm = run_gemm,
};

#if HAS_LD64
DEFINE_BLOCKS(block_8_ld64, 8, true)
DEFINE_BLOCKS(block_7_ld64, 7, true)

static void run_gemm_ld64(const struct gemm_call *call)
{
    static const struct block_functions by_mr[] = {{8, {LIST_BLOCKS(block_8_ld64)}},
                                                   {7, {LIST_BLOCKS(block_7_ld64)}},
                                                   {4, {LIST_BLOCKS(block_4)}},
                                                   {1, {LIST_BLOCKS(block_1)}}};
    multiply_tiled(call, by_mr);
}

const struct kernel SYMBOL(gemm_ld64) = {
    .info = {KERNEL_NAME("gemm-8x" NR_NAME "ld64"), "GEMM" LD64_NOTE, FEATURES},
    .family = FAMILY_GEMM,
    .get_tile = get_gemm_tile,
    .pack_weights = pack_trimmed_panel,
    .estimate_cycles = estimate_gemm_cycles,
    .scale_weights = scale_weights,
    .run_gemm = run_gemm_ld64,
};
#endif

DEFINE_BLOCK(gemv_x1, 1, 1, .split_k = ACC_PARTS == 1)
DEFINE_BLOCK(gemv_x2, 1, 2, .split_k = ACC_PARTS == 1)
DEFINE_BLOCK(gemv_x3, 1, 3, .split_k = ACC_PARTS == 1)
DEFINE_BLOCK(gemv_x4, 1, 4, .split_k = ACC_PARTS == 1)

static void run_gemv(const struct gemm_call *call)
{
    static const struct block_functions row = {1, {gemv_x1, gemv_x2, gemv_x3, gemv_x4}};
    struct epilogue_constants epilogue;
    init_gemm_epilogue(&epilogue, call);
    multiply_rows(call, &epilogue, &row, MAX_VECTORS, 0, call->m, 0, call->n);
}

static double estimate_gemv_cycles(const struct kernel *, const struct problem *problem)
{
    struct tile_shape shape = {1, MAX_VECTORS, .split_k = true};
    double vector_cycles = estimate_step_cycles(get_core_model(problem->midr), shape) / MAX_VECTORS;
    return estimate_total_cycles(problem, count_output_vectors(problem) * vector_cycles,
                                 problem->m);
}

DEFINE_CONSTANT_TILE(get_gemv_tile, .mr = 1, .nr = (size_t)MAX_VECTORS * LANES, .kr = 1)

const struct kernel SYMBOL(gemv) = {
    .info = {KERNEL_NAME("gemm-1x" GEMV_NR_NAME),
             "one pixel, streaming the weights" ACCUMULATOR_NOTE, FEATURES},
    .family = FAMILY_GEMM,
    .get_tile = get_gemv_tile,
    .pack_weights = pack_trimmed_panel,
    .estimate_cycles = estimate_gemv_cycles,
    .run_gemm = run_gemv,
};
