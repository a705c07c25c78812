/* IEEE binary16, stored as its bits. Narrowing rounds to nearest, ties to even. */
#ifndef HALF_H
#define HALF_H

#include <stdint.h>
#include <string.h>

#ifdef __aarch64__

/* Conversion is part of every AArch64 CPU; only FP16 arithmetic is optional. */
static inline float half_to_float(uint16_t bits)
{
    __fp16 value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint16_t half_from_float(float value)
{
    __fp16 narrow = (__fp16)value;
    uint16_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}

#else

/* Every case is computed and one is selected by a mask, so that loops over these vectorise. */

union half_wide {
    float value;
    int32_t bits;
};

static inline int32_t half_select(int condition, int32_t if_true, int32_t if_false)
{
    return (if_true & -condition) | (if_false & ~-condition);
}

enum { HALF_REBIAS = (127 - 15) << 23 };

static inline float half_to_float(uint16_t bits)
{
    int32_t magnitude = bits & 0x7fff;
    int32_t normal = (magnitude << 13) + HALF_REBIAS;
    union half_wide subnormal = {.value = (float)magnitude * 0x1p-24f};
    int32_t wide = half_select(magnitude < 0x0400, subnormal.bits, normal);
    wide += half_select(magnitude >= 0x7c00, HALF_REBIAS, 0);
    return (union half_wide){.bits = wide | (int32_t)((uint32_t)(bits & 0x8000) << 16)}.value;
}

static inline uint16_t half_from_float(float value)
{
    int32_t bits = (union half_wide){.value = value}.bits;
    int32_t magnitude = bits & 0x7fffffff;
    int32_t normal = (magnitude - HALF_REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Floats in [0.5, 1) are 2^-24 apart, as FP16 subnormals are, so adding 0.5 rounds. */
    union half_wide subnormal = {.value = (union half_wide){.bits = magnitude}.value + 0.5f};
    int32_t narrow = half_select(magnitude < 0x38800000, subnormal.bits - 0x3f000000, normal);
    int32_t special = half_select(magnitude > 0x7f800000, 0x7e00, 0x7c00);
    narrow = half_select(magnitude >= 0x47800000, special, narrow);
    return (uint16_t)(narrow | (int32_t)((uint32_t)bits >> 16 & 0x8000));
}

#endif
#endif
