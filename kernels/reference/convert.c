#include <math.h>
#include <string.h>

#include "half.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Without F16C, converting takes as long as a convolution. Both functions return the number of
 * elements that they converted: a multiple of 8. */
[[gnu::target("avx,f16c")]] static size_t widen_with_f16c(const uint16_t *halves, float *floats,
                                                          size_t count)
{
    for (size_t i = 0; i + 8 <= count; i += 8)
        _mm256_storeu_ps(floats + i, _mm256_cvtph_ps(_mm_loadu_si128((const void *)(halves + i))));
    return count - count % 8;
}

[[gnu::target("avx,f16c")]] static size_t narrow_with_f16c(const float *floats, uint16_t *halves,
                                                           size_t count)
{
    for (size_t i = 0; i + 8 <= count; i += 8)
        _mm_storeu_si128((void *)(halves + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
    return count - count % 8;
}
#endif

void reference_widen(const uint16_t *halves, float *floats, size_t count)
{
    size_t i = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("f16c"))
        i = widen_with_f16c(halves, floats, count);
#endif
    for (; i < count; i++)
        floats[i] = half_to_float(halves[i]);
}

void reference_narrow(const float *floats, uint16_t *halves, size_t count)
{
    size_t i = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("f16c"))
        i = narrow_with_f16c(floats, halves, count);
#endif
    for (; i < count; i++)
        halves[i] = half_from_float(floats[i]);
}

void reference_load_real(struct cb_tensor tensor, const void *stored, float *values)
{
    size_t count = count_elements(tensor.shape);
    if (tensor.dtype == CB_F32) {
        memcpy(values, stored, count * sizeof *values);
    } else if (tensor.dtype == CB_F16) {
        reference_widen(stored, values, count);
    } else {
        const int8_t *as_signed = stored;
        const uint8_t *as_unsigned = stored;
        bool is_signed = dtype_is_signed(tensor.dtype);
        for (size_t i = 0; i < count; i++)
            values[i] =
                tensor.scale * (float)((is_signed ? as_signed[i] : as_unsigned[i]) - tensor.zero);
    }
}

void reference_store_real(struct cb_tensor tensor, const float *values, void *stored)
{
    size_t count = count_elements(tensor.shape);
    if (tensor.dtype == CB_F32) {
        memcpy(stored, values, count * sizeof *values);
    } else if (tensor.dtype == CB_F16) {
        reference_narrow(values, stored, count);
    } else {
        float lowest = dtype_is_signed(tensor.dtype) ? INT8_MIN : 0;
        for (size_t i = 0; i < count; i++) {
            float value = roundf(values[i] / tensor.scale) + (float)tensor.zero;
            ((uint8_t *)stored)[i] = (uint8_t)(int32_t)MIN(MAX(value, lowest), lowest + UINT8_MAX);
        }
    }
}

void reference_subtract_zero(const void *bytes, bool is_signed, int32_t zero, int16_t *values,
                             size_t count)
{
    const int8_t *as_signed = bytes;
    const uint8_t *as_unsigned = bytes;
    for (size_t i = 0; i < count; i++)
        values[i] = (int16_t)((is_signed ? as_signed[i] : as_unsigned[i]) - zero);
}

static inline void transpose(const char *from, char *to, size_t rows, size_t columns, size_t bytes)
{
    enum { STRIP_ROWS = 32 }; /* a cache line of each stays in L1 from one column to the next */
    for (size_t first_row = 0; first_row < rows; first_row += STRIP_ROWS)
        for (size_t column = 0; column < columns; column++)
            for (size_t row = first_row; row < MIN(first_row + STRIP_ROWS, rows); row++)
                memcpy(to + (column * rows + row) * bytes, from + (row * columns + column) * bytes,
                       bytes);
}

void reference_transpose(const void *from, void *to, size_t batches, size_t rows, size_t columns,
                         size_t element_bytes)
{
    for (size_t batch = 0; batch < batches; batch++) {
        size_t start = batch * rows * columns * element_bytes;
        const char *source = (const char *)from + start;
        char *target = (char *)to + start;
        /* A constant size turns each copy into one move. */
        if (element_bytes == 1)
            transpose(source, target, rows, columns, 1);
        else if (element_bytes == 2)
            transpose(source, target, rows, columns, 2);
        else
            transpose(source, target, rows, columns, 4);
    }
}
