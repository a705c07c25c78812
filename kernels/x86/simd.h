/* The AVX2 implementation of kernels/common/operators/simd.h. Its arithmetic is always FP32. */
#ifndef KERNELS_X86_SIMD_H
#define KERNELS_X86_SIMD_H

#include "kernels/x86/vector.h"

#define SIMD_BITS   32
#define SIMD_LANES  LANES
#define SIMD_UNROLL 4

typedef float simd __attribute__((vector_size(sizeof(vec))));

#include "kernels/common/operators/simd.h"

INLINE simd simd_set(float value)
{
    return vec_set(value);
}

INLINE simd simd_broadcast(const element *src)
{
#if ELEMENT_BITS == 16
    return _mm256_cvtph_ps(_mm_set1_epi16((short)*src));
#else
    return vec_set(*src);
#endif
}

INLINE simd simd_load(const element *src, int v, size_t lanes)
{
    return load_up_to(src + v * LANES, lanes);
}

INLINE void simd_store(element *dst, int v, simd value, size_t lanes)
{
    store_up_to(dst + v * LANES, value, lanes);
}

INLINE simd simd_schedule(simd value)
{
    return value;
}

INLINE simd simd_fma(simd a, simd b, simd addend)
{
    return vec_fma(a, b, addend);
}

INLINE simd simd_min(simd bound, simd value)
{
    return vec_min(bound, value);
}

INLINE simd simd_max(simd bound, simd value)
{
    return vec_max(bound, value);
}

INLINE simd simd_select_negative(simd sign, simd if_negative, simd otherwise)
{
    return _mm256_blendv_ps(otherwise, if_negative, sign);
}

INLINE simd simd_swap_lanes(simd value, int distance)
{
    return distance == 4   ? _mm256_permute2f128_ps(value, value, 1)
           : distance == 2 ? _mm256_permute_ps(value, 0x4e)
                           : _mm256_permute_ps(value, 0xb1);
}

INLINE byte_vector look_up_bytes(byte_vector table, byte_vector indices)
{
    return (byte_vector)_mm_shuffle_epi8((__m128i)table, (__m128i)indices);
}

/* Two byte vectors in one register, for transpositions. */
#define HAS_BYTE_VECTOR_PAIRS
typedef __m256i byte_vector_pair;

INLINE byte_vector_pair load_byte_vector_pair(const void *low, const void *high)
{
    return _mm256_loadu2_m128i(high, low);
}

/* Interleaves the low or the high `bytes`-byte elements within each of the two vectors. */
INLINE byte_vector_pair zip_pair_halves(byte_vector_pair a, byte_vector_pair b, int bytes,
                                        bool is_high)
{
    if (bytes == 1)
        return is_high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    if (bytes == 2)
        return is_high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    return is_high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
}

#if ELEMENT_BITS == 16
/* The maximum of FP16 values without conversion, on twice as many lanes. As signed integers, the
 * greatest is the maximum if it is not negative, and otherwise the least is. */
#define RAW_MAX_LANES 16

struct raw_max {
    __m256i greatest, least;
};

INLINE struct raw_max load_raw_max(const element *src)
{
    __m256i value = _mm256_loadu_si256((const void *)src);
    IN_REGISTER(value);
    return (struct raw_max){value, value};
}

INLINE struct raw_max merge_raw_max(struct raw_max a, struct raw_max b)
{
    return (struct raw_max){_mm256_max_epi16(a.greatest, b.greatest),
                            _mm256_min_epi16(a.least, b.least)};
}

INLINE void store_raw_max(element *dst, struct raw_max max)
{
    __m256i is_negative = _mm256_srai_epi16(max.greatest, 15);
    _mm256_storeu_si256((void *)dst, _mm256_blendv_epi8(max.greatest, max.least, is_negative));
}
#endif

#endif
