#include "bench/verify/tensor_view.h"

#include "bench/verify/vectorise.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Returns the number of elements that it widened: a multiple of 4. */
[[gnu::target("avx,f16c")]] static size_t widen_with_f16c(const uint16_t *halves, size_t count,
                                                          double *values)
{
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        _mm256_storeu_pd(values + i, _mm256_cvtps_pd(_mm_cvtph_ps(_mm_loadu_si64(halves + i))));
    return i;
}
#endif

static void widen_halves(const uint16_t *halves, size_t count, double *restrict values)
{
    size_t i = 0;
#ifdef __x86_64__
    if (__builtin_cpu_supports("f16c"))
        i = widen_with_f16c(halves, count, values);
#endif
    for (; i < count; i++)
        values[i] = half_to_float(halves[i]);
}

/* Each type has a loop of its own, so that it vectorises. */
VECTORISED static void widen_elements(const void *data, enum cb_dtype dtype, size_t count,
                                      double *restrict values)
{
    if (dtype == CB_F32)
        for (size_t i = 0; i < count; i++)
            values[i] = ((const float *)data)[i];
    else if (dtype_is_signed(dtype))
        for (size_t i = 0; i < count; i++)
            values[i] = ((const int8_t *)data)[i];
    else
        for (size_t i = 0; i < count; i++)
            values[i] = ((const uint8_t *)data)[i];
}

void tensor_view_read(const struct tensor_view *view, size_t start, size_t count,
                      double *restrict values)
{
    const void *data = (const char *)view->data + start * dtype_bytes(view->dtype);
    if (view->layout != CB_NHWC)
        for (size_t i = 0; i < count; i++)
            values[i] = tensor_view_get_value(view, start + i);
    else if (view->dtype == CB_F16)
        widen_halves(data, count, values);
    else
        widen_elements(data, view->dtype, count, values);
}
