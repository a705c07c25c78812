/* The instruction sets of this architecture, and loops that measure their peak rates.
 *
 * An instruction set is a named set of cb_feature bits. Neither of two sets has to include the
 * other, so test for support with has_features, not by index. */
#ifndef KERNELS_ISA_H
#define KERNELS_ISA_H

#include "convbench.h"

struct isa {
    const char *name;  /* the argument of --isa */
    uint32_t features; /* every feature that its code requires */
    /* These implement isa_multiply_add_loop and isa_read_loop. */
    uint64_t (*run_multiply_add_loop)(enum cb_dtype dtype, enum cb_accumulator accumulator,
                                      uint64_t iterations);
    void (*run_read_loop)(const void *data, size_t bytes);
};

static inline bool has_features(uint32_t available, uint32_t required)
{
    return !(required & ~available);
}

/* Returns instruction set `index`, or nullptr past the last. A set follows all of its subsets. */
const struct isa *isa_get_by_index(size_t index);

/* Runs `iterations` iterations of independent multiply-adds on `dtype` values, with the widest
 * instructions that `features` allow for `accumulator`. Returns the number of multiply-adds, or 0
 * if there is no such instruction. */
uint64_t isa_multiply_add_loop(uint32_t features, enum cb_dtype dtype,
                               enum cb_accumulator accumulator, uint64_t iterations);

/* The int8 loops of the lowest instruction sets, whose descriptors are with their float kernels. */
uint64_t run_multiply_add_loop_avx2_int8(enum cb_dtype, enum cb_accumulator, uint64_t iterations);
uint64_t run_multiply_add_loop_neon_int8(enum cb_dtype, enum cb_accumulator, uint64_t iterations);

/* Reads `data` with the widest loads that `features` allow. `data` is aligned to 64 bytes, and
 * `bytes` is a multiple of 1024. */
void isa_read_loop(uint32_t features, const void *data, size_t bytes);

#endif
