/* A tile broadcasts one input of each row against a few vectors of weights.
 *
 * A panel that ends in half a vector, such as 24 or 40 columns with 16 lanes, would waste the other
 * half. It is packed with kr = 2 instead ("paired"): each column has one lane for even and one for
 * odd k, and the two are added at the end. A panel of one vector is paired too, because it would
 * otherwise need one load per multiply-add. */
#include "kernels/x86/panel.h"

#include "kernels/x86/unrolled_steps.h"

enum { MAX_ACCUMULATORS = REGISTERS - 4, CONVERSION_PREFETCH_BYTES = 4096, CACHE_LINE_BYTES = 64 };

/* The unrolled loop prefetches in every other step, so it covers about half a cache line per step.
 */
enum { MAX_UNROLLED_PREFETCH_STEP = 33 };

struct panel_shape {
    int vectors; /* weight vectors per k step */
    bool paired;
};

static struct panel_shape get_panel_shape(size_t n, size_t k)
{
#ifdef VEC_HAS_PAIRS
    size_t half_vectors = divide_up(n, LANES / 2);
    if ((half_vectors % 2 == 1 || half_vectors == 2) && half_vectors <= MAX_PANEL_VECTORS &&
        k % 2 == 0)
        return (struct panel_shape){(int)half_vectors, true};
#endif
    (void)k;
    return (struct panel_shape){(int)divide_up(n, LANES), false};
}

/* The accumulators and one k step of weights must leave one register for the input. Each row also
 * needs an address register. */
INLINE int get_max_mr(int vectors)
{
    return MIN((REGISTERS - 1 - vectors) / vectors, MAX_MR);
}

size_t SYMBOL(pack_gemm_panel)(const struct filter *filter, struct tile tile, size_t first,
                               void *panel)
{
    bool paired = get_panel_shape(MIN(filter->n - first, tile.nr), filter->k).paired;
    struct panel_layout layout = {SCALAR_F32, SCALAR_F32, tile.nr, paired ? 2 : 1,
                                  .remainder_step = paired ? LANES / 2 : LANES};
    return pack_panel(&layout, filter, first, panel);
}

/* Applies the epilogue to acc[rows][vectors] and stores it. Only the last vector of a row can be
 * partial. */
INLINE void apply_epilogue(const struct panel_call *call, size_t row, vec *acc, int rows,
                           int vectors)
{
    apply_activation(acc, rows * vectors, get_activation(&call->epilogue));
    size_t stride = call->output_stride, lanes = call->n - (size_t)(vectors - 1) * LANES;
    if (call->residual) {
        const element *src = call->residual + row * stride;
        UNROLL_FOR (r, rows) {
            UNROLL_FOR (v, vectors)
                acc[r * vectors + v] = vec_add(acc[r * vectors + v],
                                               v + 1 < vectors ? load(src + v * LANES)
                                                               : load_last(src + v * LANES, lanes));
            src += stride;
            OPAQUE(src);
        }
        apply_sum_clamp(acc, rows * vectors, get_activation(&call->epilogue));
    }
    element *dst = call->output + row * stride;
    UNROLL_FOR (r, rows) {
        UNROLL_FOR (v, vectors - 1)
            store(dst + v * LANES, acc[r * vectors + v]);
        store_last(dst + (vectors - 1) * LANES, acc[(r + 1) * vectors - 1], lanes);
        dst += stride;
        OPAQUE(dst);
    }
}

/* Adds the products of one k step to acc[rows][shape.vectors], and advances both pointers. */
INLINE void accumulate_step(const float **input, size_t stride, const float **weights, vec *acc,
                            int rows, struct panel_shape shape)
{
    vec weight[MAX_PANEL_VECTORS];
    UNROLL_FOR (v, shape.vectors) {
        weight[v] = vec_load_f32(*weights + v * LANES);
        IN_REGISTER(weight[v]);
    }
    UNROLL_FOR (r, rows) {
        vec x = vec_set((*input)[r * stride]);
#ifdef VEC_HAS_PAIRS
        if (shape.paired)
            x = vec_load_pair(*input + r * stride);
#endif
        UNROLL_FOR (v, shape.vectors)
            acc[r * shape.vectors + v] = vec_fma(x, weight[v], acc[r * shape.vectors + v]);
    }
    *weights += shape.vectors * LANES;
    *input += shape.paired ? 2 : 1;
    OPAQUE(*input);
}

INLINE void convert_vectors(struct pending_conversion *conversion, size_t k, int count)
{
    __builtin_prefetch(to_pointer((uintptr_t)conversion->src + CONVERSION_PREFETCH_BYTES));
    if (LANES == 8 && __builtin_expect(conversion->scale != nullptr, 0)) {
        UNROLL_FOR (i, count)
            vec_store_f32(conversion->dst + i * LANES,
                          vec_mul(load(conversion->src + i * LANES),
                                  vec_load_f32(conversion->scale + i * LANES)));
        conversion->scale += count * LANES;
        conversion->scale -= conversion->scale >= conversion->scale_end ? k : 0;
    } else {
        UNROLL_FOR (i, count)
            vec_store_f32(conversion->dst + i * LANES, load(conversion->src + i * LANES));
    }
    conversion->src += count * LANES;
    conversion->dst += count * LANES;
}

/* As K_UNROLL calls of accumulate_step. */
INLINE void accumulate_steps(const float **input, size_t stride, const float **weights, vec *acc,
                             int rows, struct panel_shape shape)
{
    accumulate_unrolled_steps(*input, stride * sizeof(float), *weights, acc, rows);
    *weights += K_UNROLL * shape.vectors * LANES;
    *input += K_UNROLL;
    OPAQUE(*input);
}

INLINE void accumulate(struct panel_call *call, size_t row, const float *weights, vec *acc,
                       int rows, struct panel_shape shape)
{
    const bool is_unrolled = has_unrolled_steps(rows, shape.vectors);
    size_t stride = call->input_stride;
    const float *input = call->input + row * stride, *end = input + call->k;
    if (ELEMENT_BITS == 16 && call->conversion.vectors) {
        struct pending_conversion conversion = call->conversion;
        size_t count = MIN(conversion.vectors, call->k >> shape.paired);
        call->conversion.vectors -= count;
        if (is_unrolled && count % K_UNROLL == 0) {
            do {
                convert_vectors(&conversion, call->k, K_UNROLL);
                accumulate_steps(&input, stride, &weights, acc, rows, shape);
            } while (count -= K_UNROLL);
        } else {
            do {
                convert_vectors(&conversion, call->k, 1);
                accumulate_step(&input, stride, &weights, acc, rows, shape);
            } while (--count);
        }
        call->conversion.src = conversion.src;
        call->conversion.dst = conversion.dst;
        call->conversion.scale = conversion.scale;
    }
    uintptr_t prefetch_address = call->prefetch_address;
    size_t prefetch_step = call->prefetch_step;
    /* With few tiles per panel, every step has to prefetch. */
    const float *unrolled_end =
        prefetch_step > MAX_UNROLLED_PREFETCH_STEP ? input : end - (size_t)(end - input) % K_UNROLL;
    if (is_unrolled && call->later_step && prefetch_step * K_UNROLL <= CACHE_LINE_BYTES) {
        uintptr_t later_address = call->later_address;
        for (size_t later_step = call->later_step; input != unrolled_end;
             prefetch_address += K_UNROLL * prefetch_step, later_address += later_step) {
            __builtin_prefetch(to_pointer(prefetch_address), 0, 2);
            __builtin_prefetch(to_pointer(later_address), 0, 2);
            accumulate_steps(&input, stride, &weights, acc, rows, shape);
        }
        call->later_address = later_address;
    }
    for (; is_unrolled && input != unrolled_end; prefetch_address += K_UNROLL * prefetch_step) {
        __builtin_prefetch(to_pointer(prefetch_address), 0, 2);
        __builtin_prefetch(to_pointer(prefetch_address + K_UNROLL / 2 * prefetch_step), 0, 2);
        accumulate_steps(&input, stride, &weights, acc, rows, shape);
    }
    for (; input != end; prefetch_address += prefetch_step) {
        __builtin_prefetch(to_pointer(prefetch_address), 0, 2);
        accumulate_step(&input, stride, &weights, acc, rows, shape);
    }
    call->prefetch_address = prefetch_address;
}

INLINE void compute_tile(struct panel_call *call, size_t row, int rows, struct panel_shape shape)
{
    vec acc[MAX_ACCUMULATORS];
    const float *bias = call->weights;
    OPAQUE(bias);
#ifdef VEC_HAS_PAIRS
    if (shape.paired) {
        int vectors = (shape.vectors + 1) / 2;
        UNROLL_FOR (i, rows * shape.vectors)
            acc[i] = vec_set(0);
        accumulate(call, row, bias + shape.vectors * LANES / 2, acc, rows, shape);
        const int32_t *lanes = vec_pair_lanes;
        OPAQUE(lanes);
        OPAQUE(bias);
        UNROLL_FOR (r, rows) {
            const vec *pairs = acc + r * shape.vectors;
            UNROLL_FOR (v, vectors)
                acc[r * vectors + v] = vec_add(
                    vec_add_pairs(pairs[2 * v], pairs[MIN(2 * v + 1, shape.vectors - 1)], lanes),
                    vec_load_f32(bias + v * LANES));
        }
        apply_epilogue(call, row, acc, rows, vectors);
        return;
    }
#endif
    UNROLL_FOR (i, rows * shape.vectors)
        acc[i] = vec_load_f32(bias + i % shape.vectors * LANES);
    accumulate(call, row, bias + shape.vectors * LANES, acc, rows, shape);
    apply_epilogue(call, row, acc, rows, shape.vectors);
}

/* Tiles of mr and mr - 1 rows both run at full speed, and cover almost any row count: 49 rows are
 * four tiles of 6 and five of 5. Returns the number of tiles with mr rows. */
INLINE size_t count_full_tiles(size_t rows, size_t mr)
{
    size_t tiles = divide_up(rows, mr), shortfall = tiles * mr - rows;
    return shortfall <= tiles ? tiles - shortfall : tiles - 1;
}

INLINE void compute_panel(struct panel_call *call, struct panel_shape shape)
{
    int mr = get_max_mr(shape.vectors), half_mr = mr / 2;
    size_t row = 0, rows = call->m;
    for (size_t end = count_full_tiles(rows, mr) * mr; row < end; row += mr)
        compute_tile(call, row, mr, shape);
    for (; row + mr - 1 <= rows; row += mr - 1)
        compute_tile(call, row, mr - 1, shape);
    for (; row + half_mr <= rows; row += half_mr)
        compute_tile(call, row, half_mr, shape);
    for (; row < rows; row++)
        compute_tile(call, row, 1, shape);
}

#define DEFINE_SHAPE(name, vectors, paired)                                                        \
    static void name(struct panel_call *call)                                                      \
    {                                                                                              \
        compute_panel(call, (struct panel_shape){vectors, paired});                                \
    }

DEFINE_SHAPE(run_1_vectors, 1, false)
DEFINE_SHAPE(run_2_vectors, 2, false)
DEFINE_SHAPE(run_3_vectors, 3, false)
#if REGISTERS >= 32
DEFINE_SHAPE(run_4_vectors, 4, false)
DEFINE_SHAPE(run_5_vectors, 5, false)
#endif
#ifdef VEC_HAS_PAIRS
DEFINE_SHAPE(run_paired_1_vectors, 1, true)
DEFINE_SHAPE(run_paired_2_vectors, 2, true)
DEFINE_SHAPE(run_paired_3_vectors, 3, true)
DEFINE_SHAPE(run_paired_5_vectors, 5, true)
#endif

void SYMBOL(run_panel)(struct panel_call *call)
{
    static void (*const shapes[][2])(struct panel_call *) = {
        [1][0] = run_1_vectors,        [2][0] = run_2_vectors,        [3][0] = run_3_vectors,
#if REGISTERS >= 32
        [4][0] = run_4_vectors,        [5][0] = run_5_vectors,
#endif
#ifdef VEC_HAS_PAIRS
        [1][1] = run_paired_1_vectors, [2][1] = run_paired_2_vectors, [3][1] = run_paired_3_vectors,
        [5][1] = run_paired_5_vectors,
#endif
    };
    struct panel_shape shape = get_panel_shape(call->n, call->k);
    shapes[shape.vectors][shape.paired](call);
}

/* A k step is bound by its multiply-adds, by their latency of four cycles, or by just under two
 * loads per cycle. A small part of the time of each load is not hidden. */
static double estimate_tile_cycles(const struct core_model *core, size_t rows, size_t n, size_t k)
{
    enum { TILE_OVERHEAD_CYCLES = 12 };
    struct panel_shape shape = get_panel_shape(n, k);
    double fma_cycles = (double)rows * shape.vectors * get_fma_cycles(core, sizeof(vec));
    double load_count = (double)rows + shape.vectors;
    double weight_cycles =
        (double)shape.vectors * sizeof(vec) * get_read_cycles(core, n * k * sizeof(float));
    double step_cycles = MAX(fma_cycles, load_count * 0.55);
    step_cycles = MAX(step_cycles, 4) + (load_count + weight_cycles) / 48;
    return step_cycles * (double)(k >> shape.paired) + fma_cycles * (shape.paired ? 3 : 2) +
           TILE_OVERHEAD_CYCLES;
}

/* Covers the rows as compute_panel does. */
double SYMBOL(estimate_panel_cycles)(const struct core_model *core, size_t m, size_t n, size_t k)
{
    size_t mr = (size_t)get_max_mr(get_panel_shape(n, k).vectors);
    const size_t row_counts[] = {mr, mr - 1, mr / 2, 1};
    double cycles = 0;
    for (size_t i = 0; i < COUNT_OF(row_counts) && m > 0; i++) {
        size_t tile_count = i ? m / row_counts[i] : count_full_tiles(m, mr);
        cycles += (double)tile_count * estimate_tile_cycles(core, row_counts[i], n, k);
        m -= tile_count * row_counts[i];
    }
    return cycles;
}
