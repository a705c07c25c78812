/* The steps of struct epilogue on a tile of accumulators. The architecture's epilogue.h defines the
 * types `accumulator` and `activation_params` before including this, and then the functions that
 * are declared here. */
#ifndef KERNELS_COMMON_EPILOGUE_H
#define KERNELS_COMMON_EPILOGUE_H

#include "kernels/common/macros.h"
#include "kernels/epilogue.h"

enum epilogue_step {
    STEP_MIN = 1,
    STEP_MAX = 2,
    STEP_HARDSWISH = 4,
    STEP_RESIDUAL = 8,
    STEP_SUM_MIN = 16,
    STEP_SUM_MAX = 32,
};

INLINE bool has_step(activation_params params, enum epilogue_step step);
/* `step` selects the bound. */
INLINE void apply_min(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step);
INLINE void apply_max(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step);
INLINE void apply_hardswish(accumulator *acc, int count, activation_params params);

/* Applies the steps before the residual add. An infinite clamp bound is skipped, because the clamp
 * competes with the multiply-adds for execution units. */
INLINE void apply_activation(accumulator *acc, int count, activation_params params)
{
    if (has_step(params, STEP_MIN))
        apply_min(acc, count, params, STEP_MIN);
    if (has_step(params, STEP_MAX))
        apply_max(acc, count, params, STEP_MAX);
    if (has_step(params, STEP_HARDSWISH))
        apply_hardswish(acc, count, params);
}

/* Applies the steps after the residual add. */
INLINE void apply_sum_clamp(accumulator *acc, int count, activation_params params)
{
    if (has_step(params, STEP_SUM_MIN))
        apply_min(acc, count, params, STEP_SUM_MIN);
    if (has_step(params, STEP_SUM_MAX))
        apply_max(acc, count, params, STEP_SUM_MAX);
}

#endif
