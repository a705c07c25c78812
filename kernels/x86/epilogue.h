/* The x86 implementation of kernels/common/epilogue.h.
 *
 * Constants are loaded at the end of each tile, through an opaque pointer. The compiler would
 * otherwise keep them in registers throughout, and spill accumulators. */
#ifndef KERNELS_X86_EPILOGUE_H
#define KERNELS_X86_EPILOGUE_H

#include <string.h>

#include "kernels/x86/vector.h"

typedef vec accumulator;
typedef const struct epilogue *activation_params;

#include "kernels/common/epilogue.h"

INLINE activation_params get_activation(const struct epilogue *epilogue)
{
    OPAQUE(epilogue);
    return epilogue;
}

/* An integer test, which needs no vector register. */
INLINE bool is_bounded(const float *bound)
{
    uint32_t bits;
    memcpy(&bits, bound, sizeof bits);
    return bits << 1 != 0xff000000;
}

INLINE bool has_step(activation_params params, enum epilogue_step step)
{
    if (step == STEP_HARDSWISH)
        return params->hardswish;
    if (step == STEP_SUM_MIN || step == STEP_SUM_MAX)
        return params->clamps_sum &&
               is_bounded(step == STEP_SUM_MIN ? &params->sum_min : &params->sum_max);
    return is_bounded(step == STEP_MIN ? &params->min : &params->max);
}

INLINE void apply_min(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step)
{
    vec min = vec_set(step == STEP_MIN ? params->min : params->sum_min);
    UNROLL_FOR (i, count)
        acc[i] = vec_max(min, acc[i]);
}

INLINE void apply_max(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step)
{
    vec max = vec_set(step == STEP_MAX ? params->max : params->sum_max);
    UNROLL_FOR (i, count)
        acc[i] = vec_min(max, acc[i]);
}

INLINE void apply_hardswish(accumulator *acc, int count, activation_params)
{
    static const float table[] = {HARDSWISH_SLOPE, HARDSWISH_OFFSET, 0, 1};
    const float *constants = table;
    OPAQUE(constants);
    UNROLL_FOR (i, count) {
        vec gate = vec_fma(acc[i], vec_set(constants[0]), vec_set(constants[1]));
        gate = vec_min(vec_max(gate, vec_set(constants[2])), vec_set(constants[3]));
        acc[i] = vec_mul(acc[i], gate);
    }
}

#endif
