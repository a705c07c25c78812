/* GEMV: a GEMM for one or two rows. Each weight is used once, so it is bound by memory bandwidth,
 * and the weights are packed without conversion to FP32. */
#include "kernels/x86/kernels.h"

enum { VECTORS = 4, NR = VECTORS * LANES, PREFETCH_BYTES = 2048 };

static size_t pack_weights(const struct filter *filter, struct tile tile, size_t first, void *panel)
{
    struct panel_layout layout = {ELEMENT_TYPE, ELEMENT_TYPE, tile.nr, tile.kr,
                                  .remainder_step = LANES};
    return pack_panel(&layout, filter, first, panel);
}

/* Even and odd k steps have separate accumulators, to keep both FMA units busy. */
INLINE void compute_tile(const struct gemm_call *call, const float *input, const element *weights,
                         size_t offset, int vectors, size_t n)
{
    vec acc[VECTORS], odd_acc[VECTORS];
    UNROLL_FOR (v, vectors) {
        acc[v] = load(weights + v * LANES);
        odd_acc[v] = vec_set(0);
    }
    weights += vectors * LANES;
    size_t i = 0;
    for (; i + 2 <= call->k; i += 2, weights += 2 * vectors * LANES) {
        if (LANES == 8)
            UNROLL_FOR (line, 2 * vectors * LANES * (int)sizeof(element) / 64)
                __builtin_prefetch(to_pointer((uintptr_t)weights + PREFETCH_BYTES + line * 64));
        UNROLL_FOR (v, vectors)
            acc[v] = vec_fma(vec_set(input[i]), load(weights + v * LANES), acc[v]);
        UNROLL_FOR (v, vectors)
            odd_acc[v] =
                vec_fma(vec_set(input[i + 1]), load(weights + (vectors + v) * LANES), odd_acc[v]);
    }
    if (i < call->k)
        UNROLL_FOR (v, vectors)
            acc[v] = vec_fma(vec_set(input[i]), load(weights + v * LANES), acc[v]);
    UNROLL_FOR (v, vectors)
        acc[v] = vec_add(acc[v], odd_acc[v]);
    apply_activation(acc, vectors, get_activation(&call->epilogue));
    const element *residual = call->residual;
    if (residual) {
        UNROLL_FOR (v, vectors)
            acc[v] = vec_add(acc[v], load_up_to(residual + offset + v * LANES, n - v * LANES));
        apply_sum_clamp(acc, vectors, get_activation(&call->epilogue));
    }
    UNROLL_FOR (v, vectors)
        store_up_to((element *)call->output + offset + v * LANES, acc[v], n - v * LANES);
}

/* Rows that share one pass over the weights. */
enum { BLOCK_ROWS = 4 };

static void run_gemv(const struct gemm_call *call)
{
    float *rows = call->scratch;
    for (size_t first = 0; first < call->m; first += BLOCK_ROWS) {
        size_t count = MIN(call->m - first, BLOCK_ROWS);
        for (size_t r = 0; r < count; r++)
            convert_to_f32(rows + r * call->k,
                           (const element *)call->input + (first + r) * call->input_stride,
                           call->k);
        const char *panel = call->weights;
        for (size_t column = 0; column < call->n; column += NR, panel += call->panel_bytes) {
            const element *weights = (const void *)panel;
            size_t n = call->n - column;
            for (size_t r = 0; r < count; r++) {
                const float *input = rows + r * call->k;
                size_t offset = (first + r) * call->output_stride + column;
                if (n > 3 * LANES)
                    compute_tile(call, input, weights, offset, 4, n);
                else if (n > 2 * LANES)
                    compute_tile(call, input, weights, offset, 3, n);
                else if (n > LANES)
                    compute_tile(call, input, weights, offset, 2, n);
                else
                    compute_tile(call, input, weights, offset, 1, n);
            }
        }
    }
}

static size_t get_scratch_bytes(const struct problem *problem)
{
    return (BLOCK_ROWS * problem->k + LANES) * sizeof(float);
}

/* Each weight vector takes a load or a conversion, and a multiply-add. */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    const struct core_model *core = get_core_model(problem->midr);
    size_t vectors = divide_up(problem->n, LANES);
    size_t weight_bytes = vectors * LANES * problem->k * sizeof(element);
    double f16_cost = LANES == 8 ? 1.7 : 2;
    double vector_cycles =
        get_fma_cycles(core, sizeof(vec)) * (ELEMENT_BITS == 16 ? f16_cost : 1.5);
    double row_cycles = MAX((double)vectors * vector_cycles, 2) * (double)(problem->k + 4) + 12;
    return overlap_cycles(core, (double)problem->m * row_cycles,
                          (double)(divide_up(problem->m, BLOCK_ROWS) * weight_bytes) *
                              get_read_cycles(core, weight_bytes));
}

#if LANES == 16
#define TILE_NAME "1x64"
#else
#define TILE_NAME "1x32"
#endif

DEFINE_CONSTANT_TILE(get_tile, .mr = 1, .nr = NR, .kr = 1)

const struct kernel SYMBOL(gemv) = {
    .info = {KERNEL_NAME("gemm-" TILE_NAME), "one-pixel layers: streams unconverted weights",
             FEATURES},
    .family = FAMILY_GEMM,
    .get_tile = get_tile,
    .pack_weights = pack_weights,
    .estimate_cycles = estimate_cycles,
    .get_scratch_bytes = get_scratch_bytes,
    .run_gemm = run_gemv,
};
