/* What one element of a tensor can hold. */
#ifndef MODELS_DATA_ELEMENT_H
#define MODELS_DATA_ELEMENT_H

#include "half.h"
#include "tensor.h"

#include <string.h>

static inline enum scalar_type activation_element(enum cb_dtype dtype)
{
    return get_operand_types(dtype).activation;
}

static inline enum scalar_type weight_element(enum cb_dtype dtype)
{
    return get_operand_types(dtype).weight;
}

static inline enum scalar_type bias_element(enum cb_dtype dtype)
{
    return get_operand_types(dtype).bias;
}

/* The lowest value of an 8-bit type. The highest is 255 more. */
static inline int32_t element_get_min(enum scalar_type element)
{
    return element == SCALAR_U8 ? 0 : INT8_MIN;
}

/* For an 8-bit type. */
static inline bool element_holds(enum scalar_type element, int32_t value)
{
    return value >= element_get_min(element) && value <= element_get_min(element) + UINT8_MAX;
}

/* `values` need not be aligned. */
static inline double element_load(enum scalar_type element, const void *values, size_t index)
{
    if (element == SCALAR_U8)
        return ((const uint8_t *)values)[index];
    if (element == SCALAR_S8)
        return ((const int8_t *)values)[index];
    union {
        uint16_t f16;
        float f32;
        int32_t s32;
    } item;
    if (element == SCALAR_F16) {
        memcpy(&item, (const char *)values + index * sizeof item.f16, sizeof item.f16);
        return half_to_float(item.f16);
    }
    memcpy(&item, (const char *)values + index * sizeof item, sizeof item);
    return element == SCALAR_F32 ? (double)item.f32 : item.s32;
}

/* `value` is within the element's range. */
static inline void element_store(enum scalar_type element, void *values, size_t index, double value)
{
    if (element == SCALAR_F16)
        ((uint16_t *)values)[index] = half_from_float((float)value);
    else if (element == SCALAR_F32)
        ((float *)values)[index] = (float)value;
    else if (element == SCALAR_S32)
        ((int32_t *)values)[index] = (int32_t)value;
    else
        ((uint8_t *)values)[index] = (uint8_t)(int32_t)value;
}

#endif
