/* CB_SOFTMAX. A row is converted to FP32 in the scratch, so each output is rounded once. */
#define SIMD_NEEDS_F32

#include "kernels/common/operators/exp.h"

/* Returns the sum or the maximum of all lanes, in every lane. */
INLINE simd reduce_lanes(simd value, bool is_sum)
{
    UNROLL_FOR (i, __builtin_ctz(SIMD_LANES)) {
        simd other = simd_swap_lanes(value, 1 << i);
        value = is_sum ? value + other : simd_max(value, other);
    }
    return value;
}

/* Lanes past the end of the row become -infinity, whose exponential is 0. */
INLINE void convert_block(float *scratch, const element *src, simd *max, size_t index, int vectors,
                          size_t lanes)
{
    static const float lane_indices[] = {0, 1, 2, 3, 4, 5, 6, 7};
    static_assert(COUNT_OF(lane_indices) >= SIMD_LANES);
    simd x[EXP_UNROLL];
    SIMD_MAP(x, vectors, simd_load(src + index, v, lanes));
    if (lanes < SIMD_LANES)
        x[0] = simd_select_negative(*(const unaligned_simd *)lane_indices - simd_set((float)lanes),
                                    x[0], simd_set(-INFINITY));
    UNROLL_FOR (v, vectors) {
        ((unaligned_simd *)(scratch + index))[v] = x[v];
        *max = simd_max(*max, x[v]);
    }
}

INLINE void exponentiate_block(float *scratch, simd max, simd *sum, size_t index, int vectors,
                               size_t)
{
    unaligned_simd *values = (unaligned_simd *)(scratch + index);
    simd x[EXP_UNROLL];
    SIMD_MAP(x, vectors, simd_max(simd_set(EXP_MIN), values[v] - max));
    apply_exp2(x, vectors, LOG2_E);
    simd block_sum = x[0];
    UNROLL_FOR (v, vectors) {
        values[v] = x[v];
        block_sum = v ? block_sum + x[v] : block_sum;
    }
    *sum += block_sum;
}

INLINE void scale_block(element *dst, const float *scratch, simd factor, size_t index, int vectors,
                        size_t lanes)
{
    UNROLL_FOR (v, vectors)
        simd_store(dst + index, v, ((const unaligned_simd *)(scratch + index))[v] * factor, lanes);
}

void SYMBOL(run_softmax)(const struct softmax_call *call)
{
    float *scratch = call->scratch;
    size_t columns = call->columns;
    for (size_t row = 0; row < call->rows; row++) {
        const element *src = (const element *)call->input + row * call->input_stride;
        element *dst = (element *)call->output + row * call->output_stride;
        simd max = simd_set(-INFINITY), sum = simd_set(0);
        FOR_EACH_BLOCK(columns, EXP_UNROLL, convert_block, scratch, src, &max);
        max = reduce_lanes(max, false);
        FOR_EACH_BLOCK(round_up(columns, SIMD_LANES), EXP_UNROLL, exponentiate_block, scratch, max,
                       &sum);
        simd factor = simd_set(1) / reduce_lanes(sum, true);
        FOR_EACH_BLOCK(columns, EXP_UNROLL, scale_block, dst, scratch, factor);
    }
}
