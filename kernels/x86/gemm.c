/* The outer GEMM loops. A block of input rows is converted to FP32 and scaled once, and then
 * multiplied by every weight panel. */
#include "kernels/x86/kernels.h"
#include "kernels/x86/panel.h"
#include "kernels/x86/unrolled_steps.h"

/* An input block fits in L2, and has enough rows to amortise reading all the weights. */
enum { BLOCK_BYTES = 192 << 10, MIN_BLOCK_ROWS = 24, MAX_BLOCK_ROWS = 240 };

static size_t get_block_rows(size_t k)
{
    size_t rows = BLOCK_BYTES / (k * sizeof(float)) / MAX_MR * MAX_MR;
    return MIN(MAX(rows, MIN_BLOCK_ROWS), MAX_BLOCK_ROWS);
}

/* Avoids a large power-of-two stride, which would map all rows to one cache set. */
static size_t get_scratch_stride(size_t k)
{
    return k % 512 ? k : k + 16;
}

INLINE void convert_and_scale(float *dst, const element *src, const element *scale, size_t count)
{
    for (size_t i = 0; i < count; i += LANES)
        vec_store_f32(dst + i,
                      vec_mul(load_up_to(src + i, count - i), load_up_to(scale + i, count - i)));
}

/* True if run_panel can scale rows of `k` elements while it converts them. */
static bool can_defer_scale(size_t k)
{
    return ELEMENT_BITS == 16 && LANES == 8 && k % LANES == 0 && k >= SCALE_OVERREAD;
}

/* Sets the input of `panel` to FP32 rows that start at row `first` of the call. */
static void prepare_input_block(const struct gemm_call *call, size_t first,
                                struct panel_call *panel)
{
    const element *src = (const element *)call->input + first * call->input_stride;
    float *dst = call->scratch;
    panel->input = dst;
    size_t stride = panel->input_stride = get_scratch_stride(call->k);
    bool is_contiguous = call->input_stride == call->k && stride == call->k;
    if (call->scale) {
        size_t rows = is_contiguous && can_defer_scale(call->k) ? MIN(panel->m, MAX_MR) : panel->m;
        for (size_t r = 0; r < rows; r++)
            convert_and_scale(dst + r * stride, src + r * call->input_stride, call->scale, call->k);
        if (rows < panel->m) {
            float *scale = dst + panel->m * stride;
            convert_to_f32(scale, call->scale, call->k);
            convert_to_f32(scale + call->k, call->scale, SCALE_OVERREAD);
            panel->conversion = (struct pending_conversion){
                src + rows * stride, dst + rows * stride, (panel->m - rows) * stride / LANES, scale,
                scale + call->k};
        }
    } else if (ELEMENT_BITS == 32) {
        panel->input = (const void *)src;
        panel->input_stride = call->input_stride;
    } else if (is_contiguous) {
        size_t count = panel->m * stride, aligned_count = count / LANES * LANES;
        size_t lead_count = MIN(round_up(MAX_MR * stride, LANES), aligned_count);
        convert_to_f32(dst, src, lead_count);
        convert_to_f32(dst + aligned_count, src + aligned_count, count - aligned_count);
        panel->conversion = (struct pending_conversion){src + lead_count, dst + lead_count,
                                                        (aligned_count - lead_count) / LANES};
    } else {
        for (size_t r = 0; r < panel->m; r++)
            convert_to_f32(dst + r * stride, src + r * call->input_stride, call->k);
    }
}

static void run_panels(const struct gemm_call *call, size_t mr, size_t nr)
{
    struct panel_call panel = {
        .k = call->k, .output_stride = call->output_stride, .epilogue = call->epilogue};
    size_t block_rows = get_block_rows(call->k);
    if (call->later_weight_bytes) {
        size_t steps = divide_up(call->m, mr) * divide_up(call->n, nr) * call->k;
        panel.later_address = (uintptr_t)call->later_weights;
        panel.later_step = MIN(divide_up(call->later_weight_bytes * K_UNROLL, steps), 64);
    }
    for (size_t row = 0; row < call->m; row += panel.m) {
        panel.m = call->m - row < block_rows + block_rows / 2 ? call->m - row : block_rows;
        prepare_input_block(call, row, &panel);
        /* The tiles of one panel prefetch the next panel, at most one cache line per k step. */
        size_t prefetch_step = MIN(nr * sizeof(float) / divide_up(panel.m, mr) + 1, 64);
        const char *weights = call->weights;
        for (size_t column = 0; column < call->n; column += nr) {
            size_t offset = row * call->output_stride + column;
            panel.n = MIN(call->n - column, nr);
            panel.weights = (const void *)weights;
            panel.output = (element *)call->output + offset;
            panel.residual = call->residual ? (const element *)call->residual + offset : nullptr;
            weights += call->panel_bytes;
            bool is_last_panel = column + nr >= call->n;
            panel.prefetch_address = (uintptr_t)(is_last_panel ? call->weights : weights);
            panel.prefetch_step = prefetch_step;
            if (is_last_panel && row + panel.m == call->m) {
                size_t steps = divide_up(panel.m, MAX_MR) * call->k;
                panel.prefetch_address =
                    call->next_weights ? (uintptr_t)call->next_weights : panel.prefetch_address;
                panel.prefetch_step = MIN(divide_up(call->next_weight_bytes, steps), 64);
            }
            SYMBOL(run_panel)(&panel);
        }
    }
}

static size_t get_scratch_bytes(const struct problem *problem)
{
    size_t block_rows = get_block_rows(problem->k);
    size_t input_rows = MIN(problem->m, block_rows + block_rows / 2), scale_rows = 1;
    return ((input_rows + scale_rows) * get_scratch_stride(problem->k) + SCALE_OVERREAD) *
           sizeof(float);
}

static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    const struct core_model *core = get_core_model(problem->midr);
    size_t m = problem->m, k = problem->k, nr = problem->tile.nr;
    size_t panels = problem->n / nr, remainder = problem->n % nr;
    double cycles = (double)(m * k) / LANES * get_fma_cycles(core, sizeof(vec)) +
                    (double)panels * SYMBOL(estimate_panel_cycles)(core, m, nr, k);
    if (remainder)
        cycles += SYMBOL(estimate_panel_cycles)(core, m, remainder, k);
    /* Each block reads all the weights. A panel that exceeds L2 is read again for every tile. */
    size_t column_bytes = k * sizeof(float), weight_bytes = problem->n * column_bytes;
    size_t passes = nr * column_bytes > core->cache_bytes[LEVEL_L2] ? divide_up(m, problem->tile.mr)
                                                                    : MAX(m / get_block_rows(k), 1);
    double read_cycles = (double)(passes * weight_bytes) * get_read_cycles(core, weight_bytes);
    /* One AVX2 tile is too short to prefetch the next panel, so more of the read is exposed. */
    if (LANES == 8 && m < problem->tile.mr)
        cycles += read_cycles / 4;
    return overlap_cycles(core, cycles, read_cycles);
}

#define DEFINE_GEMM(name, mr, nr)                                                                  \
    static void run_##name(const struct gemm_call *call)                                           \
    {                                                                                              \
        run_panels(call, mr, nr);                                                                  \
    }                                                                                              \
    DEFINE_CONSTANT_TILE(get_##name##_tile, mr, nr, 1)                                             \
    const struct kernel SYMBOL(name) = {                                                           \
        .info = {KERNEL_NAME("gemm-" #mr "x" #nr), "pointwise, and any layer through im2col",      \
                 FEATURES},                                                                        \
        .family = FAMILY_GEMM,                                                                     \
        .scales_input = true,                                                                      \
        .get_tile = get_##name##_tile,                                                             \
        .pack_weights = SYMBOL(pack_gemm_panel),                                                   \
        .estimate_cycles = estimate_cycles,                                                        \
        .get_scratch_bytes = get_scratch_bytes,                                                    \
        .run_gemm = run_##name,                                                                    \
    }

#if LANES == 16
DEFINE_GEMM(gemm_narrow, 8, 48);
DEFINE_GEMM(gemm_medium, 6, 64);
DEFINE_GEMM(gemm_wide, 5, 80);
#else
DEFINE_GEMM(gemm_narrow, 8, 8);
DEFINE_GEMM(gemm_medium, 6, 16);
DEFINE_GEMM(gemm_wide, 4, 24);
#endif
