/* Maps each byte through a table of TABLE_SIZE entries: any function of one quantised operand. */
#include VECTOR_HEADER

#ifdef __x86_64__

enum { TABLE_ROWS = TABLE_SIZE / BLOCK_LANES, HALF_ROWS = TABLE_ROWS / 2 };

/* A shuffle looks up one row of the table, or gives 0 for a negative index. Subtracting BLOCK_LANES
 * from an index makes it negative after its own row. So each half of the table is stored as the
 * exclusive-or of each row with the previous one, and the results telescope. */
struct byte_table {
    __m256i differences[TABLE_ROWS];
};

INLINE void load_table(struct byte_table *table, const char *entries)
{
    UNROLL_FOR (i, TABLE_ROWS) {
        bytes row = load_bytes(entries + i * BLOCK_LANES, BLOCK_LANES);
        if (i % HALF_ROWS)
            row ^= load_bytes(entries + (i - 1) * BLOCK_LANES, BLOCK_LANES);
        table->differences[i] = _mm256_broadcastsi128_si256((__m128i)row);
    }
}

INLINE void look_up(const struct byte_table *table, bytes *values, int vectors)
{
    enum { MAX_PAIRS = MAX_BLOCK_VECTORS / 2 };
    const int pairs = (vectors + 1) / 2;
    __m256i inputs[MAX_PAIRS], indices[MAX_PAIRS], results[MAX_PAIRS][2] = {};
    UNROLL_FOR (p, pairs) {
        inputs[p] =
            _mm256_setr_m128i((__m128i)values[2 * p], (__m128i)values[MIN(2 * p + 1, vectors - 1)]);
        indices[p] = inputs[p] & _mm256_set1_epi8(INT8_MAX);
    }
    UNROLL_FOR (i, HALF_ROWS) {
        UNROLL_FOR (half, 2) {
            __m256i row = load_part(&table->differences[half * HALF_ROWS + i], 0);
            UNROLL_FOR (p, pairs) {
                results[p][half] ^= _mm256_shuffle_epi8(row, indices[p]);
                __asm__ volatile("" : "+x"(results[p][half]));
            }
        }
        UNROLL_FOR (p, pairs)
            indices[p] = _mm256_sub_epi8(indices[p], _mm256_set1_epi8(BLOCK_LANES));
    }
    UNROLL_FOR (v, vectors) {
        __m256i pair = _mm256_blendv_epi8(results[v / 2][0], results[v / 2][1], inputs[v / 2]);
        values[v] =
            (bytes)(v % 2 ? _mm256_extracti128_si256(pair, 1) : _mm256_castsi256_si128(pair));
    }
}

INLINE void map_block(const struct byte_table *table, char *dst, const char *src, size_t index,
                      int vectors, size_t lanes)
{
    bytes values[MAX_BLOCK_VECTORS];
    UNROLL_FOR (v, vectors)
        values[v] = load_bytes(src + index + v * BLOCK_LANES, lanes);
    look_up(table, values, vectors);
    UNROLL_FOR (v, vectors)
        store_bytes(dst + index + v * BLOCK_LANES, values[v], lanes);
}

/* `count` is a multiple of half a vector. */
INLINE void map_bytes(const struct byte_table *table, char *dst, const char *src, size_t count)
{
    FOR_EACH_BYTE_BLOCK(count, map_block, table, dst, src);
}

#else

struct byte_table {
    const char *entries;
};

INLINE void load_table(struct byte_table *table, const char *entries)
{
    table->entries = entries;
}

/* Indices are in v0-v3, and their results in v4-v7. */
#define FOR_1_VECTOR(emit, ...) emit("v0", "v4", __VA_ARGS__)
#define FOR_4_VECTORS(emit, ...)                                                                   \
    emit("v0", "v4", __VA_ARGS__) emit("v1", "v5", __VA_ARGS__) emit("v2", "v6", __VA_ARGS__)      \
        emit("v3", "v7", __VA_ARGS__)
#define EMIT_LOOKUP(index, result, size, mnemonic, quarter)                                        \
    mnemonic " " result "." size ", {" quarter "}, " index "." size "\n"
#define EMIT_NEXT_QUARTER(index, result, size)                                                     \
    "sub " index "." size ", " index "." size ", %[quarter]." size "\n"
#define LOOK_UP_NEXT(for_each, size, quarter)                                                      \
    for_each(EMIT_NEXT_QUARTER, size) for_each(EMIT_LOOKUP, size, "tbx", quarter)
#define LOOK_UP(for_each, size)                                                                    \
    for_each(EMIT_LOOKUP, size, "tbl", "v16.16b-v19.16b")                                          \
        LOOK_UP_NEXT(for_each, size, "v20.16b-v23.16b")                                            \
            LOOK_UP_NEXT(for_each, size, "v24.16b-v27.16b")                                        \
                LOOK_UP_NEXT(for_each, size, "v28.16b-v31.16b")

/* `count` is a multiple of half a vector. A lookup covers a quarter of the table, and keeps its
 * result for an index outside of that. Each quarter needs four consecutive registers, which
 * compilers fail to keep loaded. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes through `dst`. */
INLINE void map_bytes(const struct byte_table *table, char *dst, const char *src, size_t count)
{
    const char *entries = table->entries;
    /* clang-format off */
    __asm__ volatile("ld1 {v16.16b-v19.16b}, [%[entries]], 64\n"
                     "ld1 {v20.16b-v23.16b}, [%[entries]], 64\n"
                     "ld1 {v24.16b-v27.16b}, [%[entries]], 64\n"
                     "ld1 {v28.16b-v31.16b}, [%[entries]]\n"
                     "subs %[count], %[count], 64\n"
                     "b.lo 2f\n"
                     "1: ld1 {v0.16b-v3.16b}, [%[src]], 64\n"
                     LOOK_UP(FOR_4_VECTORS, "16b")
                     "subs %[count], %[count], 64\n"
                     "st1 {v4.16b-v7.16b}, [%[dst]], 64\n"
                     "b.hs 1b\n"
                     "2: adds %[count], %[count], 64\n"
                     "b.eq 4f\n"
                     "3: ldr d0, [%[src]], 8\n"
                     LOOK_UP(FOR_1_VECTOR, "8b")
                     "subs %[count], %[count], 8\n"
                     "str d4, [%[dst]], 8\n"
                     "b.ne 3b\n"
                     "4:"
                     : [dst] "+r"(dst), [src] "+r"(src), [count] "+r"(count),
                       [entries] "+r"(entries)
                     : [quarter] "w"(set_bytes(TABLE_SIZE / 4))
                     : "memory", "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7",
                       "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",
                       "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
    /* clang-format on */
}

#endif

void apply_byte_table(const struct elementwise_call *call)
{
    const uint8_t *entries = call->constants;
    const size_t columns = call->columns, vector_columns = columns - columns % (BLOCK_LANES / 2);
    struct byte_table table;
    load_table(&table, call->constants);
    for (size_t row = 0; row < call->rows; row++) {
        const char *src = (const char *)call->a.data + row * call->a.stride;
        char *dst = (char *)call->output + row * call->output_stride;
        map_bytes(&table, dst, src, vector_columns);
        for (size_t i = vector_columns; i < columns; i++)
            dst[i] = (char)entries[(uint8_t)src[i]];
    }
}
