/* Builds the groups of depthwise.c for SDOT. A group is two pairs of rows, and shares one pair with
 * the next group. So this walks down a few columns at a time, and keeps that pair in registers. */
#ifndef KERNELS_INT8_INTERLEAVE_DOT_H
#define KERNELS_INT8_INTERLEAVE_DOT_H

enum { MAX_INTERLEAVED_COLUMNS = 8 };

struct interleave_shape {
    int columns;
    bool flips_sign;
};

INLINE half_bytes load_row_bytes(struct interleave_shape shape, const char *base, size_t offset)
{
    half_bytes value;
    LOAD_LOW_HALF(value, base, "r", offset);
    return shape.flips_sign ? value ^ vdup_n_s8(INT8_MIN) : value;
}

/* Replaces `pairs` with the interleaved bytes of rows[0] and rows[1]. If `writes_group`, it writes
 * the group of the old and the new pairs to `dst`. */
INLINE void interleave_next_pair(struct interleave_shape shape, bool may_be_padding,
                                 bool writes_group, const struct input_row *rows, size_t channel,
                                 const size_t *offsets, acc_part *pairs, char *dst)
{
    enum { ZIP_DELAY = 2, GROUP_DELAY = 3, STORE_DELAY = 4 };
    const char *bases[] = {rows[0].start + channel, rows[1].start + channel};
    const size_t masks[] = {may_be_padding && !rows[0].step ? 0 : SIZE_MAX,
                            may_be_padding && !rows[1].step ? 0 : SIZE_MAX};
    half_bytes values[MAX_INTERLEAVED_COLUMNS][2];
    acc_part new_pairs[MAX_INTERLEAVED_COLUMNS], parts[MAX_INTERLEAVED_COLUMNS][PARTS];
    UNROLL_FOR (i, shape.columns + STORE_DELAY) {
        const int zipped = i - ZIP_DELAY, grouped = i - GROUP_DELAY, stored = i - STORE_DELAY;
        if (zipped >= 0 && zipped < shape.columns)
            EMIT_BINARY("zip1 %0.16b, %1.16b, %2.16b", new_pairs[zipped], values[zipped][0],
                        values[zipped][1]);
        UNROLL_FOR (p, PARTS) {
            if (i < shape.columns)
                values[i][p] = load_row_bytes(shape, bases[p], offsets[i] & masks[p]);
            if (writes_group && grouped >= 0 && grouped < shape.columns && p == 0)
                EMIT_BINARY("zip1 %0.8h, %1.8h, %2.8h", parts[grouped][0], pairs[grouped],
                            new_pairs[grouped]);
            if (writes_group && grouped >= 0 && grouped < shape.columns && p == 1)
                EMIT_BINARY("zip2 %0.8h, %1.8h, %2.8h", parts[grouped][1], pairs[grouped],
                            new_pairs[grouped]);
            if (writes_group && stored >= 0)
                __asm__ volatile("str %q0, [%1, %2]"
                                 :
                                 : "w"(parts[stored][p]), "r"(dst),
                                   "i"(stored * OPERAND_BYTES + p * PART_BYTES)
                                 : "memory");
        }
    }
    UNROLL_FOR (i, shape.columns)
        pairs[i] = new_pairs[i];
}

/* The last columns overlap the previous ones. */
INLINE void interleave_columns(struct interleave_shape shape, char *groups,
                               const struct block_rows *block, size_t channel)
{
    const size_t column_count = block->column_count, step = block->column_step;
    const struct input_row *end = block->rows + 2 * (block->group_count + 1);
    for (size_t done = 0; done < column_count; done += (size_t)shape.columns) {
        const size_t first = MIN(done, column_count - (size_t)shape.columns);
        size_t offsets[MAX_INTERLEAVED_COLUMNS];
        UNROLL_FOR (i, shape.columns) {
            offsets[i] = i ? offsets[i - 1] + step : first * step;
            OPAQUE(offsets[i]);
        }
        acc_part pairs[MAX_INTERLEAVED_COLUMNS];
        char *dst = groups + first * OPERAND_BYTES;
        interleave_next_pair(shape, true, false, block->rows, channel, offsets, pairs, dst);
        const struct input_row *rows = block->rows + 2;
        /* The rows that are not padding are consecutive. Two pairs per iteration alternate between
         * two sets of registers. */
        for (; rows + 4 <= end && rows[0].step && rows[3].step; rows += 4, dst += 2 * GROUP_BYTES)
            UNROLL_FOR (i, 2)
                interleave_next_pair(shape, false, true, rows + 2 * i, channel, offsets, pairs,
                                     dst + i * GROUP_BYTES);
        for (; rows != end; rows += 2, dst += GROUP_BYTES)
            interleave_next_pair(shape, true, true, rows, channel, offsets, pairs, dst);
    }
}

INLINE void interleave_groups(char *groups, const struct block_rows *block, size_t channel,
                              bool flips_sign)
{
    enum { WIDE = MAX_INTERLEAVED_COLUMNS, NARROW = WIDE - 1 };
    const size_t count = block->column_count;
    compiler_barrier();
    if (count < NARROW)
        interleave_columns((struct interleave_shape){1, flips_sign}, groups, block, channel);
    else if (divide_up(count, NARROW) == divide_up(count, WIDE))
        interleave_columns((struct interleave_shape){NARROW, flips_sign}, groups, block, channel);
    else
        interleave_columns((struct interleave_shape){WIDE, flips_sign}, groups, block, channel);
}

#endif
