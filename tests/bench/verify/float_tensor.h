/* Element access for the test kernels, which take FP16 and FP32 tensors. */
#ifndef TESTS_BENCH_VERIFY_FLOAT_TENSOR_H
#define TESTS_BENCH_VERIFY_FLOAT_TENSOR_H

#include "half.h"
#include "tensor.h"

static inline float load_element(enum cb_dtype dtype, const void *data, ptrdiff_t index)
{
    return dtype == CB_F16 ? half_to_float(((const uint16_t *)data)[index])
                           : ((const float *)data)[index];
}

static inline void store_element(enum cb_dtype dtype, void *data, size_t index, float value)
{
    if (dtype == CB_F16)
        ((uint16_t *)data)[index] = half_from_float(value);
    else
        ((float *)data)[index] = value;
}

static inline float round_sum(float value, bool sums_in_f16)
{
    return sums_in_f16 ? half_to_float(half_from_float(value)) : value;
}

#endif
