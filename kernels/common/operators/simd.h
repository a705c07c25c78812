/* The vector primitives of the kernels in this directory, which include SIMD_HEADER. That header
 * defines these before including this one, and then the functions that are declared here:
 *
 *   simd          a vector of SIMD_LANES floats of SIMD_BITS bits, with C's arithmetic operators
 *   SIMD_UNROLL   the number of independent vectors that keeps a core busy on simple operations
 *
 * FP16 elements may be computed in FP16, unless the source file defines SIMD_NEEDS_F32 first. */
#ifndef KERNELS_COMMON_OPERATORS_SIMD_H
#define KERNELS_COMMON_OPERATORS_SIMD_H

#include <math.h>
#include <string.h>

#include "kernels/common/operators/kernels.h"

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef CONCAT(CONCAT(uint, SIMD_BITS), _t) simd_bits __attribute__((vector_size(sizeof(simd))));

INLINE simd simd_set(float value);
INLINE simd simd_broadcast(const element *src);
/* These access the first `lanes` lanes, 1 to SIMD_LANES, of vector `v`, which is a constant. The
 * other lanes load as 0. */
INLINE simd simd_load(const element *src, int v, size_t lanes);
INLINE void simd_store(element *dst, int v, simd value, size_t lanes);
/* Returns `value`. For in-order cores, it fixes the computation at this point of the schedule. */
INLINE simd simd_schedule(simd value);
INLINE simd simd_fma(simd a, simd b, simd addend);
/* These two return NaN if `value` is NaN. */
INLINE simd simd_min(simd bound, simd value);
INLINE simd simd_max(simd bound, simd value);
/* Either result is possible where `sign` is -0 or NaN. */
INLINE simd simd_select_negative(simd sign, simd if_negative, simd otherwise);
/* Byte i is table[indices[i]], or 0 if indices[i] is 128. */
INLINE byte_vector look_up_bytes(byte_vector table, byte_vector indices);

#if SIMD_BITS == 32
/* Lane i is value[i ^ distance]. `distance` is a constant power of two. */
INLINE simd simd_swap_lanes(simd value, int distance);

typedef simd unaligned_simd __attribute__((aligned(sizeof(float)), may_alias));
#endif

/* array[v] = expression, for each v in [0, count). A sequence of these interleaves the dependency
 * chains of the vectors. */
#define SIMD_MAP(array, count, expression)                                                         \
    UNROLL_FOR (v, count)                                                                          \
    (array)[v] = simd_schedule(expression)

/* Calls step(ARGS, index, vectors, lanes) over [0, count): for blocks of `unroll` vectors, for
 * single vectors, and for the remainder. */
#define FOR_EACH_BLOCK(count, unroll, step, ...)                                                   \
    do {                                                                                           \
        size_t index_ = 0, count_ = (count);                                                       \
        for (; index_ + (unroll) * SIMD_LANES <= count_; index_ += (unroll) * SIMD_LANES)          \
            step(__VA_ARGS__, index_, unroll, SIMD_LANES);                                         \
        for (; index_ + SIMD_LANES <= count_; index_ += SIMD_LANES)                                \
            step(__VA_ARGS__, index_, 1, SIMD_LANES);                                              \
        if (index_ < count_)                                                                       \
            step(__VA_ARGS__, index_, 1, (count_ - index_) % SIMD_LANES);                          \
    } while (0)

#endif
