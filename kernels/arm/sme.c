/* The kernel set for SME: an FP16 GEMM with FP32 sums. The NEON sets supply all other kernels. */
#include "kernels/arm/sme.h"

#include <math.h>

#include "include/half.h"
#include "kernels/common/macros.h"
#include "kernels/core_model.h"
#include "kernels/kernel.h"

#define FEATURES (CB_NEON | CB_NEON_FP16 | CB_NEON_FHM | CB_SME)

static struct tile get_tile(void)
{
    size_t size = sme_get_vector_bytes() / sizeof(uint16_t);
    return (struct tile){.mr = size, .nr = size, .kr = 2};
}

static size_t pack_weights(const struct filter *filter, struct tile tile, size_t first, void *panel)
{
    size_t lanes = tile.nr / 2, n = MIN(filter->n - first, tile.nr), vectors = divide_up(n, lanes);
    for (size_t column = 0; panel && column < n; column++) {
        size_t lane = column % vectors * lanes + column / vectors;
        float *bias = panel;
        uint16_t *dst = (uint16_t *)(bias + vectors * lanes) + 2 * lane;
        const uint16_t *src = (const uint16_t *)filter->weights + (first + column) * filter->k;
        bias[lane] = half_to_float(((const uint16_t *)filter->bias)[first + column]);
        for (size_t i = 0; i < filter->k; i++)
            dst[i / 2 * 2 * vectors * lanes + i % 2] = src[i];
    }
    return tile.nr * (sizeof(float) + round_up(filter->k, 2) * sizeof(uint16_t));
}

static size_t get_scratch_bytes(const struct problem *problem)
{
    return problem->tile.mr * round_up(problem->k, 2) * sizeof(uint16_t);
}

/* Today's units do about 100 multiply-adds per core cycle at 512 bits, which is 5 cycles per FMOPA.
 * They are outside the core and read from L2 at best, and a change of mode drains both pipelines.
 */
static double estimate_cycles(const struct kernel *, const struct problem *problem)
{
    enum { FMOPA_CYCLES = 5, SLICE_CYCLES = 4, MODE_CHANGE_CYCLES = 500 };
    const struct core_model *core = get_core_model(problem->midr);
    size_t size = problem->tile.nr, lanes = size / 2, m = problem->m, n = problem->n;
    size_t fmopa_count = divide_up(m, lanes) * divide_up(n, lanes) * (divide_up(problem->k, 2) + 1);
    size_t slice_count = m * (2 * divide_up(problem->k, size) + 2 * divide_up(n, size));
    size_t weight_bytes = n * problem->k * sizeof(uint16_t);
    double read_cycles = fmax(get_read_cycles(core, weight_bytes), 1 / core->read_bytes[LEVEL_L2]);
    return MODE_CHANGE_CYCLES +
           overlap_cycles(core, (double)(FMOPA_CYCLES * fmopa_count + SLICE_CYCLES * slice_count),
                          (double)(divide_up(m, size) * weight_bytes) * read_cycles);
}

static void run_gemm(const struct gemm_call *call)
{
    const struct epilogue *epilogue = &call->epilogue;
    sme_run_gemm(&(struct sme_gemm_call){
        .m = call->m,
        .n = call->n,
        .k = call->k,
        .input = call->input,
        .input_stride = call->input_stride * sizeof(uint16_t),
        .weights = call->weights,
        .panel_bytes = call->panel_bytes,
        .output = call->output,
        .residual = call->residual,
        .output_stride = call->output_stride * sizeof(uint16_t),
        .packed_input = call->scratch,
        .flags = (epilogue->hardswish ? 1u << SME_HARDSWISH_BIT : 0) |
                 (call->residual ? 1u << SME_RESIDUAL_BIT : 0),
        .min = epilogue->min,
        .max = epilogue->max,
        .sum_min = epilogue->clamps_sum ? epilogue->sum_min : -INFINITY,
        .sum_max = epilogue->clamps_sum ? epilogue->sum_max : INFINITY,
        .hardswish_slope = HARDSWISH_SLOPE,
    });
}

static const struct kernel gemm = {
    .info = {"f16-gemm-2vlx2vl-sme", "GEMM on the matrix unit; FP32 accumulators", FEATURES},
    .family = FAMILY_GEMM,
    .get_tile = get_tile,
    .pack_weights = pack_weights,
    .estimate_cycles = estimate_cycles,
    .get_scratch_bytes = get_scratch_bytes,
    .run_gemm = run_gemm,
};

/* It has no peak-rate loops: several cores may share the unit, so a case on it has no limit. */
const struct isa ISA_SYMBOL = {STRINGIFY(ISA), FEATURES};

const struct kernel_set set_sme_f16 = {
    .isa = &ISA_SYMBOL,
    .dtype = CB_F16,
    .accumulator = CB_ACCUMULATE_F32,
    .kernels = (const struct kernel *const[]){&gemm, nullptr},
};
