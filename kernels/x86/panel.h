/* The inner GEMM loops: FP32 input rows times one panel of weights. */
#ifndef KERNELS_X86_PANEL_H
#define KERNELS_X86_PANEL_H

#include "kernels/core_model.h"
#include "kernels/x86/epilogue.h"

enum { MAX_PANEL_VECTORS = REGISTERS >= 32 ? 5 : 3 };

/* The maximum number of rows in a tile. */
enum { MAX_MR = 8 };

enum { SCALE_OVERREAD = 4 * LANES };

/* Input vectors that run_panel converts to FP32, one per k step, so that the multiply-adds hide the
 * cost. Each tile advances the conversion by at least MAX_MR rows. */
struct pending_conversion {
    const element *src;
    float *dst;
    size_t vectors;
    /* Optional, AVX2 only: the factors of the next vectors. They repeat with the period k before
     * scale_end, and continue for SCALE_OVERREAD floats after it. */
    const float *scale, *scale_end;
};

struct panel_call {
    size_t m, n, k;
    const float *input;
    size_t input_stride;
    const float *weights;
    element *output;
    const element *residual;
    size_t output_stride;
    struct epilogue epilogue;
    struct pending_conversion conversion; /* consumed by the call */
    /* Prefetched in each k step, and then advanced by prefetch_step bytes. */
    uintptr_t prefetch_address;
    size_t prefetch_step;
    /* The same for gemm_call.later_weights, in each iteration of the unrolled loop. */
    uintptr_t later_address;
    size_t later_step;
};

/* Implements kernel.pack_weights for an nr of up to MAX_PANEL_VECTORS vectors. */
size_t SYMBOL(pack_gemm_panel)(const struct filter *filter, struct tile tile, size_t first,
                               void *panel);
void SYMBOL(run_panel)(struct panel_call *call);
double SYMBOL(estimate_panel_cycles)(const struct core_model *core, size_t m, size_t n, size_t k);

#endif
