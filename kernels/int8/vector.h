/* The vector layer of the int8 kernels, which are compiled once per instruction set, with
 * -DISA=NAME and -DVECTOR_HEADER="...". That header defines these before including this one, and
 * then the functions that are declared here:
 *
 *   acc_part, PARTS   a register of 32-bit sums, and how many of them hold PANEL_CHANNELS sums
 *   KR                the products that accumulate_products adds to each sum
 *   packed_weight     the element type of its operands
 *   half_bytes        8 signed bytes
 *   bytes, words      BLOCK_LANES signed lanes of 8 and of 16 bits
 *   LOOKAHEAD         1 if there are enough registers to load operands one step early */
#ifndef KERNELS_INT8_VECTOR_H
#define KERNELS_INT8_VECTOR_H

#include <string.h>

#include "kernels/common/macros.h"
#include "kernels/core_model.h"
#include "kernels/int8/kernels.h"
#include "kernels/int8/pack.h"

enum {
    PART_BYTES = sizeof(acc_part),
    OPERAND_BYTES = PARTS * PART_BYTES, /* KR values for each channel of a panel */
    HEADER_BYTES = HEADER_FIELD_COUNT * OPERAND_BYTES,
    BLOCK_LANES = 16,
};

/* Convolutions. */

/* Loads at this point of the schedule. `offset` is a constant. The memory that it reads is not
 * declared: call compiler_barrier between a store in C and this load. */
INLINE acc_part load_part(const void *base, int offset);
/* Where an operand holds value `k`, in [0, KR), of `channel`. */
INLINE size_t get_operand_index(size_t channel, size_t k);
/* Builds an operand from 8 bytes of each of KR rows. */
INLINE void interleave_rows(const half_bytes *rows, acc_part *operand);
INLINE acc_part accumulate_products(acc_part acc, acc_part a, acc_part b);
INLINE half_bytes load_half_bytes(const char *src, bool flips_sign);

/* Where the header fields of a tile's accumulators are: acc[i] uses lanes[i % period]. */
struct header_lanes {
    const char *lanes[4];
    int period, field_bytes;
    const acc_part *multipliers; /* optional, on Arm: HEADER_MULTIPLIER, already loaded */
};

/* Requantises `vectors` * PARTS accumulators, and stores vector i at rows[i / columns], at byte
 * i % columns * PANEL_CHANNELS. */
INLINE void store_outputs(acc_part *acc, int vectors, struct header_lanes header,
                          const struct requantisation *requantisation, char *const *rows,
                          int columns);

INLINE struct header_lanes get_header_lanes(const char *panel, int panels, size_t panel_bytes)
{
    struct header_lanes header = {.period = panels * PARTS, .field_bytes = OPERAND_BYTES};
    UNROLL_FOR (i, header.period)
        header.lanes[i] = panel + i / PARTS * panel_bytes + i % PARTS * PART_BYTES;
    return header;
}

/* Implements kernel.pack_weights for the layout [k / KR][operand]. */
static inline size_t pack_operands(const struct filter *filter, struct tile, size_t first,
                                   void *panel)
{
    size_t count = panel ? count_panel_channels(filter, first) : 0;
    packed_weight *weights = panel ? pack_header(filter, first, 1, panel) : nullptr;
    for (size_t channel = 0; channel < count; channel++)
        for (size_t k = 0; k < filter->k; k++)
            weights[k / KR * KR * PANEL_CHANNELS + get_operand_index(channel, k % KR)] =
                (packed_weight)get_filter_weight(filter, first + channel, k);
    return HEADER_BYTES + divide_up(filter->k, KR) * OPERAND_BYTES;
}

/* Element-wise operators. */

INLINE words set_words(int16_t value);
INLINE words widen_bytes(bytes value);
/* value * 128 */
INLINE words widen_scaled(bytes value);
/* The caller ensures that the sums fit. */
INLINE words accumulate_bytes(words sums, bytes value);
INLINE void store_words(int16_t *dst, words value);
/* Saturates. */
INLINE words add_words(words a, words b);
/* round(a * b / 32768) */
INLINE words multiply_fractions(words a, words b);
/* value >> shift, saturated */
INLINE bytes narrow_words(words value, int shift);
INLINE bytes min_bytes(bytes a, bytes b);
INLINE bytes max_bytes(bytes a, bytes b);

INLINE bytes set_bytes(int value)
{
    return (bytes){} + (int8_t)value;
}

typedef uint64_t bytes_as_halves __attribute__((vector_size(BLOCK_LANES)));

/* These access the first `lanes` lanes, 1 to BLOCK_LANES. */
INLINE bytes load_bytes(const char *src, size_t lanes)
{
    bytes value = {};
    if (lanes == BLOCK_LANES) {
        memcpy(&value, src, BLOCK_LANES);
    } else if (lanes == BLOCK_LANES / 2) {
        uint64_t half;
        memcpy(&half, src, sizeof half);
        value = (bytes)(bytes_as_halves){half};
    } else {
        char buffer[BLOCK_LANES] = {};
        memcpy(buffer, src, lanes);
        memcpy(&value, buffer, BLOCK_LANES);
    }
    return value;
}

INLINE void store_bytes(char *dst, bytes value, size_t lanes)
{
    if (lanes == BLOCK_LANES) {
        memcpy(dst, &value, BLOCK_LANES);
    } else if (lanes == BLOCK_LANES / 2) {
        uint64_t half = ((bytes_as_halves)value)[0];
        memcpy(dst, &half, sizeof half);
    } else {
        char buffer[BLOCK_LANES];
        memcpy(buffer, &value, BLOCK_LANES);
        memcpy(dst, buffer, lanes);
    }
}

enum { MAX_BLOCK_VECTORS = 4 };

/* Calls step(ARGS, index, vectors, lanes) over [0, count): for blocks of MAX_BLOCK_VECTORS vectors,
 * for single vectors, for half a vector, and for the remainder. */
#define FOR_EACH_BYTE_BLOCK(count, step, ...)                                                      \
    do {                                                                                           \
        size_t index_ = 0, count_ = (count);                                                       \
        for (; index_ + MAX_BLOCK_VECTORS * BLOCK_LANES <= count_;                                 \
             index_ += MAX_BLOCK_VECTORS * BLOCK_LANES)                                            \
            step(__VA_ARGS__, index_, MAX_BLOCK_VECTORS, BLOCK_LANES);                             \
        for (; index_ + BLOCK_LANES <= count_; index_ += BLOCK_LANES)                              \
            step(__VA_ARGS__, index_, 1, BLOCK_LANES);                                             \
        if (index_ + BLOCK_LANES / 2 <= count_) {                                                  \
            step(__VA_ARGS__, index_, 1, BLOCK_LANES / 2);                                         \
            index_ += BLOCK_LANES / 2;                                                             \
        }                                                                                          \
        if (index_ < count_)                                                                       \
            step(__VA_ARGS__, index_, 1, (count_ - index_) % (BLOCK_LANES / 2));                   \
    } while (0)

/* The cycles per vector instruction, at the peak rate of the core of `problem`. */
static inline double get_instruction_cycles(const struct problem *problem)
{
    return get_fma_cycles(get_core_model(problem->midr), PART_BYTES);
}

#endif
