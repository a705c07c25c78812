/* The NEON implementation of kernels/common/operators/simd.h. */
#ifndef KERNELS_ARM_SIMD_H
#define KERNELS_ARM_SIMD_H

#include "kernels/arm/vector.h"

#if ELEMENT_BITS == 16 && !defined(SIMD_NEEDS_F32)
#define SIMD_BITS 16
typedef float16x8_t simd;
#else
#define SIMD_BITS 32
typedef float32x4_t simd;
#endif

#define SIMD_LANES           (128 / SIMD_BITS)
#define SIMD_UNROLL          8
#define SIMD_INTRINSIC(name) CONCAT(name##_f, SIMD_BITS)

#include "kernels/common/operators/simd.h"

INLINE simd simd_set(float value)
{
    return SIMD_INTRINSIC(vdupq_n)(value);
}

INLINE simd simd_broadcast(const element *src)
{
    return SIMD_INTRINSIC(vdupq_n)(*src);
}

#if SIMD_BITS == ELEMENT_BITS
INLINE simd simd_load(const element *src, int v, size_t lanes)
{
    return lanes == LANES ? load_at(src, v * VEC_BYTES) : load_partial(src + v * LANES, lanes);
}

INLINE void simd_store(element *dst, int v, simd value, size_t lanes)
{
    if (lanes == LANES)
        store_at((char *)dst, v * VEC_BYTES, value);
    else
        store_partial(dst + v * LANES, value, lanes);
}
#else
INLINE simd simd_load(const element *src, int v, size_t lanes)
{
    src += v * SIMD_LANES;
    return vcvt_f32_f16(lanes == SIMD_LANES ? vld1_f16(src)
                                            : vget_low_f16(load_partial(src, lanes % SIMD_LANES)));
}

INLINE void simd_store(element *dst, int v, simd value, size_t lanes)
{
    float16x4_t halves = vcvt_f16_f32(value);
    dst += v * SIMD_LANES;
    if (lanes == SIMD_LANES)
        vst1_f16(dst, halves);
    else
        store_partial(dst, vcombine_f16(halves, halves), lanes % SIMD_LANES);
}
#endif

INLINE simd simd_schedule(simd value)
{
    return (simd)materialise((vec)value);
}

INLINE simd simd_fma(simd a, simd b, simd addend)
{
    return SIMD_INTRINSIC(vfmaq)(addend, a, b);
}

INLINE simd simd_min(simd bound, simd value)
{
    return SIMD_INTRINSIC(vminq)(bound, value);
}

INLINE simd simd_max(simd bound, simd value)
{
    return SIMD_INTRINSIC(vmaxq)(bound, value);
}

INLINE simd simd_select_negative(simd sign, simd if_negative, simd otherwise)
{
    return SIMD_INTRINSIC(vbslq)(SIMD_INTRINSIC(vcltzq)(sign), if_negative, otherwise);
}

#if SIMD_BITS == 32
INLINE simd simd_swap_lanes(simd value, int distance)
{
    return distance == 2 ? vextq_f32(value, value, 2) : vrev64q_f32(value);
}
#endif

INLINE byte_vector look_up_bytes(byte_vector table, byte_vector indices)
{
    return (byte_vector)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)indices);
}

#endif
