/* The ISA header for AVX2, FMA3 and F16C. kernels/x86/vector.h lists what it must define. */
#ifndef KERNELS_X86_AVX2_H
#define KERNELS_X86_AVX2_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#define ISA       avx2
#define FEATURES  CB_AVX2
#define LANES     8
#define REGISTERS 16

#define VEC_CONSTRAINT "v"

typedef __m256 vec;

#define vec_set           _mm256_set1_ps
#define vec_add           _mm256_add_ps
#define vec_mul           _mm256_mul_ps
#define vec_min           _mm256_min_ps
#define vec_max           _mm256_max_ps
#define vec_fma           _mm256_fmadd_ps
#define vec_load_f32      _mm256_loadu_ps
#define vec_store_f32     _mm256_storeu_ps
#define vec_load_f16(p)   _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(p)))
#define vec_narrow(value) _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT)

static inline void vec_store_f16(uint16_t *dst, vec value)
{
    _mm_storeu_si128((__m128i *)dst, vec_narrow(value));
}

static inline __m256i get_lane_mask(size_t count)
{
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline vec vec_load_partial_f32(const float *src, size_t count)
{
    return _mm256_maskload_ps(src, get_lane_mask(count));
}

static inline void vec_store_partial_f32(float *dst, vec value, size_t count)
{
    _mm256_maskstore_ps(dst, get_lane_mask(count), value);
}

/* Masked loads have 32-bit granularity, so the last FP16 element is loaded separately. */
static inline vec vec_load_partial_f16(const uint16_t *src, size_t count)
{
    __m128i pairs =
        _mm_maskload_epi32((const int *)src, _mm256_castsi256_si128(get_lane_mask(count / 2)));
    __m128i last =
        _mm_cmpeq_epi16(_mm_set1_epi16((short)(count - 1)), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_cvtph_ps(_mm_blendv_epi8(pairs, _mm_set1_epi16((short)src[count - 1]), last));
}

static inline void store_f16_lanes(uint16_t *dst, __m128i values, size_t count)
{
    if (count & 4) {
        _mm_storeu_si64(dst, values);
        values = _mm_srli_si128(values, 8);
        dst += 4;
    }
    if (count & 2) {
        _mm_storeu_si32(dst, values);
        values = _mm_srli_si128(values, 4);
        dst += 2;
    }
    if (count & 1)
        *dst = (uint16_t)_mm_extract_epi16(values, 0);
}

static inline void vec_store_partial_f16(uint16_t *dst, vec value, size_t count)
{
    if (count == LANES)
        vec_store_f16(dst, value);
    else
        store_f16_lanes(dst, vec_narrow(value), count);
}

#endif
