/* The NEON implementation of vector.h. With the dot product extension it multiplies bytes, and
 * without it 16-bit values. As in kernels/arm/vector.h, volatile single-instruction statements fix
 * the schedule for in-order cores. */
#ifndef KERNELS_INT8_NEON_H
#define KERNELS_INT8_NEON_H

#include <arm_neon.h>

#define PARTS     2
#define LOOKAHEAD 1

typedef int32x4_t acc_part;
typedef int8x8_t half_bytes;
typedef int8x16_t bytes;
typedef int16x8x2_t words;

#ifdef __ARM_FEATURE_DOTPROD
#define KR 4
typedef int8_t packed_weight;
#else
#define KR 2
typedef int16_t packed_weight;
#endif

#include "kernels/arm/ld64.h"
#include "kernels/int8/vector.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): an asm template must be a bare string literal. */
#define EMIT_UNARY(text, dst, a)     __asm__ volatile(text : "=w"(dst) : "w"(a))
#define EMIT_BINARY(text, dst, a, b) __asm__ volatile(text : "=w"(dst) : "w"(a), "w"(b))
/* NOLINTEND(bugprone-macro-parentheses) */

INLINE acc_part load_part(const void *base, int offset)
{
    acc_part value;
    __asm__ volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(base), "i"(offset));
    return value;
}

/* A cost factor that makes each core prefer the variant that is scheduled for it. */
static inline double get_ld64_cost_factor(const struct problem *problem)
{
    return has_64_bit_loads(get_core_model(problem->midr)) ? 0.9 : 1.1;
}

#ifdef __ARM_FEATURE_DOTPROD

INLINE size_t get_operand_index(size_t channel, size_t k)
{
    return channel * KR + k;
}

INLINE void interleave_rows(const half_bytes *rows, acc_part *operand)
{
    acc_part first, second;
    EMIT_BINARY("zip1 %0.16b, %1.16b, %2.16b", first, rows[0], rows[1]);
    EMIT_BINARY("zip1 %0.16b, %1.16b, %2.16b", second, rows[2], rows[3]);
    operand[0] = (acc_part)vzip1q_s16((int16x8_t)first, (int16x8_t)second);
    operand[1] = (acc_part)vzip2q_s16((int16x8_t)first, (int16x8_t)second);
}

INLINE acc_part accumulate_products(acc_part acc, acc_part a, acc_part b)
{
    __asm__ volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(acc) : "w"(a), "w"(b));
    return acc;
}

#else

INLINE size_t get_operand_index(size_t channel, size_t k)
{
    return channel / 4 * 8 + k * 4 + channel % 4;
}

INLINE void interleave_rows(const half_bytes *rows, acc_part *operand)
{
    int32x2x2_t parts = vzip_s32((int32x2_t)rows[0], (int32x2_t)rows[1]);
    UNROLL_FOR (p, PARTS)
        operand[p] = (acc_part)vmovl_s8((int8x8_t)parts.val[p]);
}

INLINE acc_part accumulate_products(acc_part acc, acc_part a, acc_part b)
{
    __asm__ volatile("smlal %0.4s, %1.4h, %2.4h\n\tsmlal2 %0.4s, %1.8h, %2.8h"
                     : "+w"(acc)
                     : "w"(a), "w"(b));
    return acc;
}

/* Adds the products of each channel's two `weights` with the two inputs of `pair`. */
typedef int16x8_t input_pair;

INLINE acc_part accumulate_pair(acc_part acc, acc_part weights, input_pair pair)
{
    __asm__ volatile("smlal %0.4s, %1.4h, %2.h[0]\n\tsmlal2 %0.4s, %1.8h, %2.h[1]"
                     : "+w"(acc)
                     : "w"(weights), "x"(pair));
    return acc;
}

INLINE input_pair load_input_pair(const char *src)
{
    input_pair pair;
    __asm__ volatile("ldr %s0, %1" : "=x"(pair) : "m"(*(const char (*)[4])src));
    return pair;
}

#endif

typedef half_bytes unaligned_half __attribute__((aligned(1), may_alias));

INLINE half_bytes load_half_bytes(const char *src, bool flips_sign)
{
    half_bytes value;
    __asm__ volatile("ldr %d0, %1" : "=w"(value) : "m"(*(const unaligned_half *)src));
    return flips_sign ? value ^ vdup_n_s8(INT8_MIN) : value;
}

INLINE void load_header_field(struct header_lanes header, enum header_field field, acc_part *parts)
{
    UNROLL_FOR (i, header.period)
        parts[i] =
            field == HEADER_MULTIPLIER && header.multipliers
                ? header.multipliers[i]
                : vld1q_s32((const int32_t *)(header.lanes[i] + (int)field * header.field_bytes));
}

/* Vector i of a tile starts in acc[2 * i] and acc[2 * i + 1]. The constants are passed by value and
 * the arrays separately, because GCC otherwise keeps all of them in memory. */
struct output_shape {
    int vectors, period;
    bool pairs_rows; /* from SMMLA: each accumulator holds two columns of two rows */
};

enum output_stage {
    STAGE_SHIFT,
    STAGE_MULTIPLY,
    STAGE_TRUNCATE,
    STAGE_SATURATE_LOW,
    STAGE_SATURATE_HIGH,
    STAGE_SEPARATE_ROWS,
    STAGE_NARROW,
    STAGE_MAX,
    STAGE_MIN,
};

/* With paired rows, an odd count includes a last vector that is not stored. */
INLINE int count_scaled_vectors(struct output_shape shape)
{
    return shape.vectors + (shape.pairs_rows && shape.vectors % 2);
}

/* Does nothing if there is no vector `i`. `operands` are header fields, or a bound of the clamp. */
INLINE void run_output_stage(struct output_shape shape, enum output_stage stage, acc_part *tile,
                             int i, const acc_part *operands)
{
    if (i < 0 || i >= (stage < STAGE_NARROW ? count_scaled_vectors(shape) : shape.vectors))
        return;
    acc_part *acc = tile + 2 * i, first_row;
    switch (stage) {
    case STAGE_SHIFT:
        UNROLL_FOR (p, 2)
            EMIT_BINARY("sqshl %0.4s, %1.4s, %2.4s", acc[p], acc[p],
                        operands[(2 * i + p) % shape.period]);
        break;
    case STAGE_MULTIPLY:
        UNROLL_FOR (p, 2)
            EMIT_BINARY("sqrdmulh %0.4s, %1.4s, %2.4s", acc[p], acc[p],
                        operands[(2 * i + p) % shape.period]);
        break;
    case STAGE_TRUNCATE:
        EMIT_BINARY("uzp1 %0.8h, %1.8h, %2.8h", acc[0], acc[0], acc[1]);
        break;
    case STAGE_SATURATE_LOW:
        EMIT_UNARY("sqxtn %0.4h, %1.4s", acc[0], acc[0]);
        break;
    case STAGE_SATURATE_HIGH:
        __asm__ volatile("sqxtn2 %0.8h, %1.4s" : "+w"(acc[0]) : "w"(acc[1]));
        break;
    case STAGE_SEPARATE_ROWS:
        if (!shape.pairs_rows || i % 2)
            break;
        EMIT_BINARY("uzp1 %0.4s, %1.4s, %2.4s", first_row, acc[0], acc[2]);
        EMIT_BINARY("uzp2 %0.4s, %1.4s, %2.4s", acc[2], acc[0], acc[2]);
        acc[0] = first_row;
        break;
    case STAGE_NARROW:
        EMIT_UNARY("sqxtn %0.8b, %1.8h", acc[0], acc[0]);
        break;
    case STAGE_MAX:
        EMIT_BINARY("smax %0.8b, %1.8b, %2.8b", acc[0], acc[0], operands[0]);
        break;
    case STAGE_MIN:
        EMIT_BINARY("smin %0.8b, %1.8b, %2.8b", acc[0], acc[0], operands[0]);
    }
}

INLINE void run_stage_on_tile(struct output_shape shape, enum output_stage stage, acc_part *acc,
                              const acc_part *operands)
{
    UNROLL_FOR (i, count_scaled_vectors(shape))
        run_output_stage(shape, stage, acc, i, operands);
}

INLINE void store_vector(const acc_part *acc, int i, char *const *rows, int columns)
{
    char *dst = rows[i / columns] + i % columns * PANEL_CHANNELS;
    __asm__ volatile("str %d1, %0" : "=m"(*(unaligned_half *)dst) : "w"(acc[2 * i]));
}

/* Each stage follows the previous one by enough vectors to cover its latency. The multiplications,
 * the narrowing and the stores use different units, and so overlap. */
INLINE void store_bounded_outputs(struct output_shape shape, acc_part *acc,
                                  struct header_lanes header, const struct output_range *range,
                                  bool clamps, char *const *rows, int columns)
{
    const int narrow_delay = shape.pairs_rows ? 5 : 3,
              store_delay = narrow_delay + (clamps ? 5 : 2);
    const acc_part min = (acc_part)set_bytes(range->min), max = (acc_part)set_bytes(range->max);
    acc_part multipliers[COUNT_OF(header.lanes)];
    load_header_field(header, HEADER_MULTIPLIER, multipliers);
    UNROLL_FOR (i, shape.vectors + store_delay) {
        run_output_stage(shape, STAGE_MULTIPLY, acc, i, multipliers);
        run_output_stage(shape, STAGE_TRUNCATE, acc, i - 2, nullptr);
        if (i >= store_delay)
            store_vector(acc, i - store_delay, rows, columns);
        run_output_stage(shape, STAGE_SEPARATE_ROWS, acc, i - 4, nullptr);
        run_output_stage(shape, STAGE_NARROW, acc, i - narrow_delay, nullptr);
        if (clamps) {
            run_output_stage(shape, STAGE_MAX, acc, i - narrow_delay - 2, &min);
            run_output_stage(shape, STAGE_MIN, acc, i - narrow_delay - 4, &max);
        }
    }
}

INLINE void convert_any_sums(struct output_shape shape, acc_part *acc, struct header_lanes header,
                             const struct requantisation *requantisation)
{
    const struct output_range *range = &requantisation->range;
    acc_part fields[COUNT_OF(header.lanes)];
    if (!requantisation->is_bounded) {
        load_header_field(header, HEADER_GUARD, fields);
        run_stage_on_tile(shape, STAGE_SHIFT, acc, fields);
    }
    load_header_field(header, HEADER_MULTIPLIER, fields);
    run_stage_on_tile(shape, STAGE_MULTIPLY, acc, fields);
    run_stage_on_tile(shape, STAGE_SATURATE_LOW, acc, nullptr);
    run_stage_on_tile(shape, STAGE_SATURATE_HIGH, acc, nullptr);
    int16x8_t zero = vdupq_n_s16(requantisation->is_bounded ? 0 : range->zero);
    UNROLL_FOR (i, count_scaled_vectors(shape))
        EMIT_BINARY("sqadd %0.8h, %1.8h, %2.8h", acc[2 * i], acc[2 * i], zero);
    run_stage_on_tile(shape, STAGE_SEPARATE_ROWS, acc, nullptr);
    run_stage_on_tile(shape, STAGE_NARROW, acc, nullptr);
    if (range->is_plain)
        return;
    const acc_part min = (acc_part)set_bytes(range->min), max = (acc_part)set_bytes(range->max);
    run_stage_on_tile(shape, STAGE_MAX, acc, &min);
    run_stage_on_tile(shape, STAGE_MIN, acc, &max);
    UNROLL_FOR (i, shape.vectors)
        EMIT_BINARY("eor %0.8b, %1.8b, %2.8b", acc[2 * i], acc[2 * i], set_bytes(range->sign_flip));
}

INLINE void store_outputs(acc_part *acc, int vectors, struct header_lanes header,
                          const struct requantisation *requantisation, char *const *rows,
                          int columns)
{
    const struct output_shape shape = {vectors, header.period, header.field_bytes > OPERAND_BYTES};
    const struct output_range *range = &requantisation->range;
    if (__builtin_expect(requantisation->is_bounded && range->is_plain, 1)) {
        store_bounded_outputs(shape, acc, header, range, false, rows, columns);
    } else if (requantisation->is_bounded && !range->sign_flip) {
        store_bounded_outputs(shape, acc, header, range, true, rows, columns);
    } else {
        convert_any_sums(shape, acc, header, requantisation);
        UNROLL_FOR (i, vectors)
            store_vector(acc, i, rows, columns);
    }
}

INLINE words set_words(int16_t value)
{
    return (words){{vdupq_n_s16(value), vdupq_n_s16(value)}};
}

INLINE words widen_bytes(bytes value)
{
    return (words){{vmovl_s8(vget_low_s8(value)), vmovl_high_s8(value)}};
}

INLINE words widen_scaled(bytes value)
{
    words result;
    EMIT_UNARY("sshll %0.8h, %1.8b, #7", result.val[0], value);
    EMIT_UNARY("sshll2 %0.8h, %1.16b, #7", result.val[1], value);
    return result;
}

INLINE words accumulate_bytes(words sums, bytes value)
{
    return (words){{vaddw_s8(sums.val[0], vget_low_s8(value)), vaddw_high_s8(sums.val[1], value)}};
}

INLINE void store_words(int16_t *dst, words value)
{
    UNROLL_FOR (i, 2)
        vst1q_s16(dst + i * BLOCK_LANES / 2, value.val[i]);
}

INLINE words add_words(words a, words b)
{
    UNROLL_FOR (i, 2)
        EMIT_BINARY("sqadd %0.8h, %1.8h, %2.8h", a.val[i], a.val[i], b.val[i]);
    return a;
}

INLINE words multiply_fractions(words a, words b)
{
    UNROLL_FOR (i, 2)
        EMIT_BINARY("sqrdmulh %0.8h, %1.8h, %2.8h", a.val[i], a.val[i], b.val[i]);
    return a;
}

INLINE bytes narrow_words(words value, int shift)
{
    int16x8_t count = vdupq_n_s16((int16_t)-shift);
    return vqmovn_high_s16(vqmovn_s16(vshlq_s16(value.val[0], count)),
                           vshlq_s16(value.val[1], count));
}

INLINE bytes min_bytes(bytes a, bytes b)
{
    return vminq_s8(a, b);
}

INLINE bytes max_bytes(bytes a, bytes b)
{
    return vmaxq_s8(a, b);
}

#endif
