/* A 128-bit load in three instructions. One 128-bit load stalls a Cortex-A55, but two 64-bit loads
 * and an insert each dual-issue with a 128-bit multiply-add. */
#ifndef KERNELS_ARM_LD64_H
#define KERNELS_ARM_LD64_H

#include "kernels/core_model.h"

enum { HALF_BYTES = 8 };

/* `high` is a uint64_t. `constraint` is "i" if `offset` is a constant, and otherwise "r". The loads
 * do not declare the memory that they read. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a constraint must be a bare string literal. */
#define LOAD_HIGH_HALF(high, base, constraint, offset)                                             \
    __asm__ volatile("ldr %0, [%1, %2]" : "=r"(high) : "r"(base), constraint(offset))
#define LOAD_LOW_HALF(vector, base, constraint, offset)                                            \
    __asm__ volatile("ldr %d0, [%1, %2]" : "=w"(vector) : "r"(base), constraint(offset))
/* NOLINTEND(bugprone-macro-parentheses) */
#define INSERT_HIGH_HALF(vector, high)                                                             \
    __asm__ volatile("ins %0.d[1], %1" : "+w"(vector) : "r"(high))

static inline bool has_64_bit_loads(const struct core_model *core)
{
    return core->read_bytes[LEVEL_L1] <= HALF_BYTES;
}

#endif
