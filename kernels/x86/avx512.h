/* The ISA header for AVX-512. kernels/x86/vector.h lists what it must define. */
#ifndef KERNELS_X86_AVX512_H
#define KERNELS_X86_AVX512_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ISA       avx512
#define FEATURES  (CB_AVX2 | CB_AVX512)
#define LANES     16
#define REGISTERS 32

#define VEC_CONSTRAINT "v"
#define VEC_HAS_MASKED_ACCESS

typedef __m512 vec;

#define vec_set           _mm512_set1_ps
#define vec_add           _mm512_add_ps
#define vec_mul           _mm512_mul_ps
#define vec_min           _mm512_min_ps
#define vec_max           _mm512_max_ps
#define vec_fma           _mm512_fmadd_ps
#define vec_load_f32      _mm512_loadu_ps
#define vec_store_f32     _mm512_storeu_ps
#define vec_load_f16(p)   _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(p)))
#define vec_narrow(value) _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)

static inline void vec_store_f16(uint16_t *dst, vec value)
{
    _mm256_storeu_si256((__m256i *)dst, vec_narrow(value));
}

static inline __mmask16 get_lane_mask(size_t count)
{
    return (__mmask16)((1u << count) - 1);
}

static inline vec vec_load_partial_f32(const float *src, size_t count)
{
    return _mm512_maskz_loadu_ps(get_lane_mask(count), src);
}

static inline vec vec_load_partial_f16(const uint16_t *src, size_t count)
{
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(get_lane_mask(count), src));
}

static inline void vec_store_partial_f32(float *dst, vec value, size_t count)
{
    _mm512_mask_storeu_ps(dst, get_lane_mask(count), value);
}

static inline void vec_store_partial_f16(uint16_t *dst, vec value, size_t count)
{
    _mm256_mask_storeu_epi16(dst, get_lane_mask(count), vec_narrow(value));
}

#define VEC_HAS_PAIRS

static inline vec vec_load_pair(const float *src)
{
    double pair;
    memcpy(&pair, src, sizeof pair);
    return _mm512_castpd_ps(_mm512_set1_pd(pair));
}

static alignas(64) const int32_t vec_pair_lanes[2 * LANES] = {
    0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30,
    1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31,
};

static inline vec vec_add_pairs(vec a, vec b, const int32_t *lanes)
{
    __m512i even = _mm512_load_si512(lanes), odd = _mm512_load_si512(lanes + LANES);
    return vec_add(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
}

#endif
