/* The vector layer of the AArch64 kernels. They are compiled once per instruction set, with
 * -DISA_HEADER="...". That header defines:
 *
 *   ISA, FEATURES, ELEMENT_BITS, LANES, ACCUMULATOR_TYPE, PACKED_BIAS_TYPE
 *   element, vec             a tensor element, and a register of LANES elements
 *   acc_scalar, acc_part     the same for accumulators
 *   ACC_PARTS                the number of acc_part registers that accumulate one vec
 *   acc_set, acc_add, acc_mul, acc_fma, acc_min, acc_max     operations on acc_part
 *   widen(vec, part index), narrow(parts)
 *   fma_vec(parts, vec, vec), fma_lane(parts, vec, vec, constant lane)
 *
 * An in-order core depends on instruction order, and a compiler schedules for one core at most. It
 * also merges loads into pairs and widths that stall a Cortex-A55. The inner loops therefore
 * consist of volatile single-instruction statements, which fix the schedule and leave register
 * allocation to the compiler. */
#ifndef KERNELS_ARM_VECTOR_H
#define KERNELS_ARM_VECTOR_H

#include <arm_neon.h>
#include <math.h>
#include <string.h>

#include "kernels/common/macros.h"

#include ISA_HEADER

#define PACKED_WEIGHT_TYPE ELEMENT_TYPE

#include "kernels/common/template.h"

enum { VEC_BYTES = sizeof(vec), ACC_BYTES = ACC_PARTS * sizeof(acc_part) };

/* The accumulators of LANES outputs. */
typedef struct {
    acc_part parts[ACC_PARTS];
} accumulator;

/* `offset` must be a compile-time constant. These loads do not declare the memory that they read:
 * call compiler_barrier between a store in C and such a load. */
INLINE vec load_at(const void *base, int offset)
{
    vec value;
    __asm__ volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(base), "i"(offset));
    return value;
}

INLINE vec load_indexed(const void *base, ptrdiff_t offset)
{
    vec value;
    __asm__ volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(base), "r"(offset));
    return value;
}

/* Loads lane 0. */
INLINE vec load_element(const void *base, size_t offset)
{
    vec value;
#if ELEMENT_BITS == 16
    __asm__ volatile("ldr %h0, [%1, %2]" : "=w"(value) : "r"(base), "r"(offset));
#else
    __asm__ volatile("ldr %s0, [%1, %2]" : "=w"(value) : "r"(base), "r"(offset));
#endif
    return value;
}

INLINE accumulator load_accumulator(const void *base, int offset)
{
    accumulator value;
    UNROLL_FOR (p, ACC_PARTS)
        value.parts[p] = (acc_part)load_at(base, offset + p * VEC_BYTES);
    return value;
}

INLINE accumulator copy_accumulator(accumulator src)
{
    accumulator dst;
    UNROLL_FOR (p, ACC_PARTS)
        __asm__ volatile("mov %0.16b, %1.16b" : "=w"(dst.parts[p]) : "w"(src.parts[p]));
    return dst;
}

INLINE void store_at(char *base, int offset, vec value)
{
    if (offset == 0)
        __asm__ volatile("st1 {%0.16b}, [%1]" : : "w"(value), "r"(base) : "memory");
    else
        __asm__ volatile("str %q0, [%1, %2]" : : "w"(value), "r"(base), "i"(offset) : "memory");
}

/* Forces `value` to be computed at this point, instead of just before its first use. */
INLINE vec materialise(vec value)
{
    __asm__ volatile("" : "+w"(value));
    return value;
}

/* variable += amount, at this point of the schedule. */
#define ADVANCE(variable, amount)                                                                  \
    __asm__ volatile("add %0, %0, %1" : "+r"(variable) : "rI"((size_t)(amount)))

/* For unaligned accesses. GCC would implement a memcpy through general-purpose registers. */
typedef vec unaligned_vec __attribute__((aligned(sizeof(element)), may_alias));

/* Compiler-scheduled accesses to the first `count` lanes, for remainders and simple loops. */
INLINE vec load_partial(const element *src, size_t count)
{
    vec value = {};
    if (count == LANES)
        value = *(const unaligned_vec *)src;
    else
        UNROLL_FOR (i, LANES - 1)
            if ((size_t)i < count)
                value[i] = src[i];
    return value;
}

INLINE void store_partial(element *dst, vec value, size_t count)
{
    if (count == LANES)
        *(unaligned_vec *)dst = value;
    else
        UNROLL_FOR (i, LANES - 1)
            if ((size_t)i < count)
                dst[i] = value[i];
}

/* Kernels with accumulators wider than their elements run only if requested by name. */
#define SELECTION_COST(cycles) (ACC_PARTS > 1 ? INFINITY : (double)(cycles))

#endif
