/* The descriptor and the peak-rate loops of an x86 instruction set. */
#include "kernels/isa.h"

#include ISA_HEADER

#include "include/tensor.h"
#include "kernels/common/macros.h"

/* Two FMA units with a latency of up to five cycles need ten independent accumulators. */
enum { ACCUMULATOR_COUNT = 12 };

static uint64_t run_multiply_add_loop(enum cb_dtype dtype, enum cb_accumulator accumulator,
                                      uint64_t iterations)
{
    if (dtype_is_quantised(dtype))
        return run_multiply_add_loop_avx2_int8(dtype, accumulator, iterations);
    if (accumulator != CB_ACCUMULATE_F32)
        return 0;
    vec acc[ACCUMULATOR_COUNT], factor = vec_set(1.0f / 1024);
    UNROLL_FOR (i, ACCUMULATOR_COUNT)
        acc[i] = vec_set((float)i);
    for (uint64_t iteration = 0; iteration < iterations; iteration++) {
        UNROLL_FOR (i, ACCUMULATOR_COUNT)
            __asm__ volatile("vfmadd231ps %1, %1, %0" : "+v"(acc[i]) : "v"(factor));
    }
    return iterations * ACCUMULATOR_COUNT * LANES;
}

static void run_read_loop(const void *data, size_t bytes)
{
    const volatile vec *vectors = data;
    for (size_t i = 0; i < bytes / sizeof(vec); i += 16) {
        UNROLL_FOR (j, 16)
            (void)vectors[i + j];
    }
}

const struct isa ISA_SYMBOL = {STRINGIFY(ISA), FEATURES, run_multiply_add_loop, run_read_loop};
