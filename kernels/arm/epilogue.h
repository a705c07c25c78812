/* The AArch64 implementation of kernels/common/epilogue.h, and the stores of a tile. */
#ifndef KERNELS_ARM_EPILOGUE_H
#define KERNELS_ARM_EPILOGUE_H

#include "kernels/arm/vector.h"

/* Loaded at the end of each tile, because the tile needs all the vector registers. */
struct epilogue_constants {
    acc_part min, max, hardswish_offset, zero, hardswish_slope, one, sum_min, sum_max;
    unsigned steps; /* enum epilogue_step bits */
};

typedef struct {
    const struct epilogue_constants *constants;
    unsigned steps; /* a copy of constants->steps, which a kernel can keep in a register */
} activation_params;

#include "kernels/common/epilogue.h"

#define LOAD_CONSTANT(params, name)                                                                \
    ((acc_part)load_at((params).constants, offsetof(struct epilogue_constants, name)))

INLINE void init_epilogue(struct epilogue_constants *constants, const struct epilogue *epilogue)
{
    *constants = (struct epilogue_constants){
        .min = acc_set((acc_scalar)epilogue->min),
        .max = acc_set((acc_scalar)epilogue->max),
        .hardswish_offset = acc_set((acc_scalar)HARDSWISH_OFFSET),
        .hardswish_slope = acc_set((acc_scalar)HARDSWISH_SLOPE),
        .one = acc_set(1),
        .sum_min = acc_set((acc_scalar)epilogue->sum_min),
        .sum_max = acc_set((acc_scalar)epilogue->sum_max),
        .steps = (epilogue->min > -INFINITY ? STEP_MIN : 0) |
                 (epilogue->max < INFINITY ? STEP_MAX : 0) |
                 (epilogue->hardswish ? STEP_HARDSWISH : 0) |
                 (epilogue->clamps_sum && epilogue->sum_min > -INFINITY ? STEP_SUM_MIN : 0) |
                 (epilogue->clamps_sum && epilogue->sum_max < INFINITY ? STEP_SUM_MAX : 0),
    };
    compiler_barrier();
}

/* acc[i] = operation(acc[i], operands), issued in index order. The operands may use the accumulator
 * index i_ and the part index p_. */
#define APPLY_IN_ORDER(acc, count, operation, ...)                                                 \
    do {                                                                                           \
        UNROLL_FOR (i_, count)                                                                     \
            UNROLL_FOR (p_, ACC_PARTS) {                                                           \
                (acc)[i_].parts[p_] = operation((acc)[i_].parts[p_], __VA_ARGS__);                 \
                __asm__ volatile("" : "+w"((acc)[i_].parts[p_]));                                  \
            }                                                                                      \
    } while (0)

INLINE bool has_step(activation_params params, enum epilogue_step step)
{
    return params.steps & step;
}

INLINE void apply_min(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step)
{
    acc_part min = step == STEP_MIN ? LOAD_CONSTANT(params, min) : LOAD_CONSTANT(params, sum_min);
    APPLY_IN_ORDER(acc, count, acc_max, min);
}

INLINE void apply_max(accumulator *acc, int count, activation_params params,
                      enum epilogue_step step)
{
    acc_part max = step == STEP_MAX ? LOAD_CONSTANT(params, max) : LOAD_CONSTANT(params, sum_max);
    APPLY_IN_ORDER(acc, count, acc_min, max);
}

/* Each operation is applied to a group of 8 registers before the next, to hide its latency. */
INLINE void apply_hardswish(accumulator *acc, int count, activation_params params)
{
    enum { GROUP_SIZE = 8 / ACC_PARTS, LOAD_AHEAD = 4 };
    acc_part slope = LOAD_CONSTANT(params, hardswish_slope), zero = LOAD_CONSTANT(params, zero);
    acc_part one = LOAD_CONSTANT(params, one);
    UNROLL_FOR (group, (count + GROUP_SIZE - 1) / GROUP_SIZE) {
        accumulator *x = acc + group * GROUP_SIZE, gate[GROUP_SIZE];
        int size = MIN(GROUP_SIZE, count - group * GROUP_SIZE);
        UNROLL_FOR (i, size + LOAD_AHEAD) {
            if (i >= LOAD_AHEAD)
                APPLY_IN_ORDER(gate + i - LOAD_AHEAD, 1, acc_fma, x[i - LOAD_AHEAD].parts[p_],
                               slope);
            UNROLL_FOR (p, i < size ? ACC_PARTS : 0)
                gate[i].parts[p] = LOAD_CONSTANT(params, hardswish_offset);
        }
        APPLY_IN_ORDER(gate, size, acc_max, zero);
        APPLY_IN_ORDER(gate, size, acc_min, one);
        APPLY_IN_ORDER(x, size, acc_mul, gate[i_].parts[p_]);
    }
}

/* Stores vector `v` of a row of `vectors`. The last store, which must be that of vector 0, advances
 * `*row` by `row_bytes`. */
INLINE void store_in_row(char **row, size_t row_bytes, int v, accumulator value)
{
    if (v > 0)
        store_at(*row, v * VEC_BYTES, narrow(value.parts));
    else
        __asm__ volatile("st1 {%1.16b}, [%0], %2"
                         : "+r"(*row)
                         : "w"(narrow(value.parts)), "r"(row_bytes)
                         : "memory");
}

/* The index in acc[rows][vectors] of the accumulator that is stored at `position`. */
INLINE int get_stored_index(int position, int vectors)
{
    return position / vectors * vectors + (position + 1) % vectors;
}

/* Stores acc[rows][vectors]. */
INLINE void store_accumulators(char *dst, size_t row_bytes, const accumulator *acc, int rows,
                               int vectors)
{
    UNROLL_FOR (position, rows * vectors) {
        int i = get_stored_index(position, vectors);
        store_in_row(&dst, row_bytes, i % vectors, acc[i]);
    }
}

/* For partial tiles, which are computed into a temporary buffer. Strides are in bytes. */
static inline void copy_rows(void *dst, size_t dst_stride, const void *src, size_t src_stride,
                             size_t rows, size_t bytes)
{
    for (size_t r = 0; r < rows; r++)
        memcpy((char *)dst + r * dst_stride, (const char *)src + r * src_stride, bytes);
}

#endif
