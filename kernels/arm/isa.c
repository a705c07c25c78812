/* The descriptor and the peak-rate loops of an AArch64 instruction set. */
#include "kernels/arm/vector.h"

/* Four FMA units with a latency of four cycles need sixteen independent accumulators. */
enum { ACCUMULATOR_COUNT = 24 / ACC_PARTS };

static uint64_t run_multiply_add_loop(enum cb_dtype dtype, enum cb_accumulator accumulator_type,
                                      uint64_t iterations)
{
    if (dtype_is_quantised(dtype) && FEATURES == CB_NEON)
        return run_multiply_add_loop_neon_int8(dtype, accumulator_type, iterations);
    if (dtype != DTYPE || accumulator_type != ACCUMULATOR_TYPE)
        return 0;
    vec factor = (vec){0} + (element)(1.0f / 64);
    accumulator acc[ACCUMULATOR_COUNT];
    UNROLL_FOR (i, ACCUMULATOR_COUNT)
        acc[i] = copy_accumulator((accumulator){0});
    for (uint64_t iteration = 0; iteration < iterations; iteration++)
        UNROLL_FOR (i, ACCUMULATOR_COUNT)
            fma_vec(acc[i].parts, factor, factor);
    return iterations * ACCUMULATOR_COUNT * LANES;
}

static void run_read_loop(const void *data, size_t bytes)
{
    compiler_barrier();
    for (size_t i = 0; i < bytes; i += 32 * VEC_BYTES)
        UNROLL_FOR (v, 32)
            load_at((const char *)data + i, v * VEC_BYTES);
}

const struct isa ISA_SYMBOL = {STRINGIFY(ISA), FEATURES, run_multiply_add_loop, run_read_loop};
