/* The AVX2 implementation of vector.h. It multiplies 16-bit values, because the 8-bit multiply-add
 * saturates. */
#ifndef KERNELS_INT8_AVX2_H
#define KERNELS_INT8_AVX2_H

#include <immintrin.h>
#include <stdint.h>

#define PARTS     1
#define KR        2
#define LOOKAHEAD 0

typedef __m256i acc_part, words;
typedef __m128i half_bytes;
typedef int16_t packed_weight;
typedef int8_t bytes __attribute__((vector_size(16)));

#include "kernels/int8/vector.h"

INLINE acc_part load_part(const void *base, int offset)
{
    return *(const volatile __m256i_u *)((const char *)base + offset);
}

INLINE size_t get_operand_index(size_t channel, size_t k)
{
    return channel * KR + k;
}

INLINE void interleave_rows(const half_bytes *rows, acc_part *operand)
{
    operand[0] = _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(rows[0], rows[1]));
}

/* One statement, so that the compiler neither reassociates the sums nor spills the products. */
INLINE acc_part accumulate_products(acc_part acc, acc_part a, acc_part b)
{
    acc_part products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(acc), "=&x"(products)
                     : "x"(a), "x"(b));
    return acc;
}

/* Adds the products of each channel's two `weights` with the two inputs of `pair`. */
typedef acc_part input_pair;
#define accumulate_pair accumulate_products

INLINE input_pair load_input_pair(const char *src)
{
    return (input_pair)_mm256_broadcast_ss((const float *)src);
}

INLINE half_bytes load_half_bytes(const char *src, bool flips_sign)
{
    half_bytes value = _mm_loadu_si64(src);
    return flips_sign ? _mm_xor_si128(value, _mm_set1_epi8(INT8_MIN)) : value;
}

/* The statements work in place, so that a tile of 12 accumulators is not spilled. */
INLINE void limit_sums(acc_part *acc, int vectors, struct header_lanes header)
{
    UNROLL_FOR (i, vectors)
        __asm__ volatile("vpminsd %c2(%1), %0, %0"
                         : "+x"(acc[i])
                         : "r"(header.lanes[i % header.period]), "i"(HEADER_GUARD * OPERAND_BYTES));
}

INLINE void scale_sums(acc_part *acc, int vectors, struct header_lanes header)
{
    acc_part multipliers[COUNT_OF(header.lanes)];
    UNROLL_FOR (i, header.period)
        multipliers[i] = load_part(header.lanes[i], HEADER_MULTIPLIER * header.field_bytes);
    UNROLL_FOR (i, vectors)
        __asm__ volatile("vcvtdq2ps %0, %0\n\tvmulps %1, %0, %0\n\tvcvtps2dq %0, %0"
                         : "+&x"(acc[i])
                         : "x"(multipliers[i % header.period]));
}

INLINE void store_outputs(acc_part *acc, int vectors, struct header_lanes header,
                          const struct requantisation *requantisation, char *const *rows,
                          int columns)
{
    const struct output_range *range = &requantisation->range;
    const int pairs = (vectors + 1) / 2, quads = (pairs + 1) / 2;
    if (!requantisation->is_bounded)
        limit_sums(acc, vectors, header);
    scale_sums(acc, vectors, header);
    UNROLL_FOR (i, pairs)
        acc[i] = _mm256_packs_epi32(acc[2 * i], acc[MIN(2 * i + 1, vectors - 1)]);
    if (!requantisation->is_bounded)
        UNROLL_FOR (i, pairs)
            acc[i] = _mm256_adds_epi16(acc[i], _mm256_set1_epi16(range->zero));
    UNROLL_FOR (i, quads)
        acc[i] = _mm256_permutevar8x32_epi32(
            _mm256_packs_epi16(acc[2 * i], acc[MIN(2 * i + 1, pairs - 1)]),
            _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    if (!range->is_plain)
        UNROLL_FOR (i, quads)
            acc[i] = _mm256_min_epi8(_mm256_max_epi8(acc[i], _mm256_set1_epi8(range->min)),
                                     _mm256_set1_epi8(range->max)) ^
                     _mm256_set1_epi8((char)range->sign_flip);
    UNROLL_FOR (i, pairs) {
        __m128i pair =
            i % 2 ? _mm256_extracti128_si256(acc[i / 2], 1) : _mm256_castsi256_si128(acc[i / 2]);
        if (columns == 2) {
            _mm_storeu_si128((__m128i_u *)rows[i], pair);
            continue;
        }
        _mm_storeu_si64(rows[2 * i], pair);
        if (2 * i + 1 < vectors)
            _mm_storeh_pi((__m64 *)rows[2 * i + 1], (__m128)pair);
    }
}

INLINE words set_words(int16_t value)
{
    return _mm256_set1_epi16(value);
}

INLINE words widen_bytes(bytes value)
{
    return _mm256_cvtepi8_epi16((__m128i)value);
}

INLINE words widen_scaled(bytes value)
{
    return _mm256_slli_epi16(widen_bytes(value), 7);
}

INLINE words accumulate_bytes(words sums, bytes value)
{
    return _mm256_add_epi16(sums, widen_bytes(value));
}

INLINE void store_words(int16_t *dst, words value)
{
    _mm256_storeu_si256((__m256i_u *)dst, value);
}

INLINE words add_words(words a, words b)
{
    return _mm256_adds_epi16(a, b);
}

INLINE words multiply_fractions(words a, words b)
{
    return _mm256_mulhrs_epi16(a, b);
}

INLINE bytes narrow_words(words value, int shift)
{
    value = _mm256_sra_epi16(value, _mm_cvtsi32_si128(shift));
    return (bytes)_mm_packs_epi16(_mm256_castsi256_si128(value),
                                  _mm256_extracti128_si256(value, 1));
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    return (bytes)_mm_min_epi8((__m128i)a, (__m128i)b);
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    return (bytes)_mm_max_epi8((__m128i)a, (__m128i)b);
}

#endif
