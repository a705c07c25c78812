/* The vector layer of the x86 kernels, which compute in FP32. They are compiled once per
 * instruction set and type, with -DISA_HEADER="..." and -DELEMENT_BITS=16 or 32.
 *
 * The ISA header defines:
 *   ISA, FEATURES, LANES, REGISTERS
 *   vec                          LANES floats
 *   vec_set(x), vec_add, vec_mul, vec_fma(a, b, addend)
 *   vec_min, vec_max             return NaN if the second operand is NaN
 *   vec_load_T(p), vec_store_T(p, v)     for T = f32 and f16
 *   vec_load_partial_T(p, n), vec_store_partial_T(p, v, n)
 *                                the first 1..LANES lanes; the others load as 0
 *   VEC_CONSTRAINT               the inline assembly constraint of a vector register
 *   VEC_HAS_MASKED_ACCESS        if partial accesses are as fast as full ones
 * If a half-empty vector is worth avoiding, it also defines VEC_HAS_PAIRS and:
 *   vec_load_pair(p)             p[0], p[1], p[0], p[1], ...
 *   vec_add_pairs(a, b, vec_pair_lanes)     a[0] + a[1], a[2] + a[3], ..., b[0] + b[1], ... */
#ifndef KERNELS_X86_VECTOR_H
#define KERNELS_X86_VECTOR_H

#include ISA_HEADER

#define ACCUMULATOR_TYPE   CB_ACCUMULATE_F32
#define PACKED_BIAS_TYPE   SCALAR_F32
#define PACKED_WEIGHT_TYPE SCALAR_F32

#include "kernels/common/template.h"

#if ELEMENT_BITS == 16
typedef uint16_t element;
#else
typedef float element;
#endif

/* Prevents the compiler from reloading `vector` for each use. */
#define IN_REGISTER(vector) __asm__("" : "+" VEC_CONSTRAINT(vector))

#define load          CONCAT(vec_load_f, ELEMENT_BITS)
#define store         CONCAT(vec_store_f, ELEMENT_BITS)
#define load_partial  CONCAT(vec_load_partial_f, ELEMENT_BITS)
#define store_partial CONCAT(vec_store_partial_f, ELEMENT_BITS)

/* Addresses that may be outside their tensor (padding, prefetch targets) are kept as integers. */
INLINE const void *to_pointer(uintptr_t address)
{
    return (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Accesses MIN(lanes, LANES) elements. */
INLINE vec load_up_to(const element *src, size_t lanes)
{
    return lanes >= LANES ? load(src) : load_partial(src, lanes);
}

INLINE void store_up_to(element *dst, vec value, size_t lanes)
{
    if (lanes >= LANES)
        store(dst, value);
    else
        store_partial(dst, value, lanes);
}

/* The same for `lanes` in 1..LANES, without the branch if masked accesses are fast. */
#ifdef VEC_HAS_MASKED_ACCESS
#define load_last  load_partial
#define store_last store_partial
#else
#define load_last  load_up_to
#define store_last store_up_to
#endif

/* Writes whole vectors, so up to LANES - 1 floats past dst[count - 1]. */
INLINE void convert_to_f32(float *dst, const element *src, size_t count)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        vec_store_f32(dst + i, load(src + i));
    if (i < count)
        vec_store_f32(dst + i, load_partial(src + i, count - i));
}

#endif
