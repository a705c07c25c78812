/* The outer product in the GEMM and direct kernels: acc[rows][vectors] += one input lane per row x
 * one row of weights. The loads of the next row of weights are interleaved with the multiply-adds.
 */
#ifndef KERNELS_ARM_OUTER_PRODUCT_H
#define KERNELS_ARM_OUTER_PRODUCT_H

#include "kernels/arm/kernels.h"

/* The accumulators take 16 registers: two vectors of columns, or one with FP32 accumulators for
 * FP16. */
enum { MR = 8, NR_VECTORS = ACC_PARTS == 1 ? 2 : 1, NR = NR_VECTORS * LANES };
enum { MAX_VECTORS = 4 };

struct tile_shape {
    int rows, vectors;
    bool ld64; /* see ld64.h */
    /* A single row has enough registers for one accumulator per input lane. That halves the
     * rounding error, and hides the multiply-add latency even with one vector of columns. */
    bool split_k;
};

struct weight_row {
    vec vectors[MAX_VECTORS];
    uint64_t high[MAX_VECTORS];
};

/* Emits the part of the load of `row` that follows multiply-add number `slot`. With two vectors, it
 * leaves the odd slots free. */
INLINE void load_weights_in_slot(struct tile_shape shape, int slot, struct weight_row *row,
                                 const char *base, int offset)
{
    if (!shape.ld64) {
        if (slot < shape.vectors)
            row->vectors[slot] = load_at(base, offset + slot * VEC_BYTES);
        return;
    }
    if (slot % shape.vectors)
        return;
    int index = slot / shape.vectors, v = index / 2, inserted = index - 4;
    if (v < shape.vectors && index % 2 == 0)
        LOAD_HIGH_HALF(row->high[v], base, "i", offset + v * VEC_BYTES + HALF_BYTES);
    else if (v < shape.vectors)
        LOAD_LOW_HALF(row->vectors[v], base, "i", offset + v * VEC_BYTES);
    else if (inserted >= 0 && inserted < shape.vectors)
        INSERT_HIGH_HALF(row->vectors[inserted], row->high[inserted]);
}

INLINE void load_weights(struct tile_shape shape, struct weight_row *row, const char *base)
{
    UNROLL_FOR (v, shape.vectors)
        row->vectors[v] = load_at(base, v * VEC_BYTES);
}

/* With 128-bit loads, reloading the bias is cheaper than a copy, which occupies an FMA unit. The
 * first row must be initialised first. */
INLINE void init_accumulator(struct tile_shape shape, accumulator *acc, int i, const char *bias)
{
    int v = i % shape.vectors;
    acc[i] = shape.ld64 && i > v ? copy_accumulator(acc[v]) : load_accumulator(bias, v * ACC_BYTES);
}

INLINE void init_accumulators(struct tile_shape shape, accumulator *acc, const char *bias)
{
    UNROLL_FOR (i, shape.rows * shape.vectors)
        init_accumulator(shape, acc, i, bias);
}

/* A cost factor that makes each core prefer the variant that is scheduled for it. */
static inline double get_schedule_penalty(bool ld64, const struct problem *problem)
{
    return ld64 == has_64_bit_loads(get_core_model(problem->midr)) ? 1 : 1.2;
}

#endif
