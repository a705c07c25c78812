#include "kernels/common/operators/copy.h"

#include SIMD_HEADER

enum { VECTOR_BYTES = sizeof(byte_vector), MAX_INTERLEAVED = 4, TRANSPOSE_BLOCK_BYTES = 256 };

typedef byte_vector unaligned_bytes __attribute__((aligned(1), may_alias));

/* Copies `bytes`, which is at least `move_bytes`, in moves of that size. The last may overlap. */
INLINE void copy_segment(char *dst, const char *src, size_t bytes, size_t move_bytes, bool is_long)
{
    if (is_long) {
        for (size_t i = 0; i + move_bytes < bytes; i += move_bytes) {
            memcpy(dst + i, src + i, move_bytes);
            OPAQUE(i); /* the compiler would otherwise call memcpy */
        }
    } else if (bytes > move_bytes) {
        memcpy(dst, src, move_bytes);
    }
    memcpy(dst + bytes - move_bytes, src + bytes - move_bytes, move_bytes);
}

INLINE void copy_each_segment(const struct copy_call *call, size_t move_bytes, bool is_long)
{
    const struct copy_axis outer = call->axes[0], middle = call->axes[1], inner = call->axes[2];
    const size_t *offsets = call->src_offsets, bytes = call->segment_bytes;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.size; i++) {
        for (ptrdiff_t j = 0; j < (ptrdiff_t)middle.size; j++) {
            const char *src = call->src + i * outer.src_stride + j * middle.src_stride;
            char *dst = call->dst + i * outer.dst_stride + j * middle.dst_stride;
            for (ptrdiff_t k = 0; k < (ptrdiff_t)inner.size; k++)
                copy_segment(dst + k * inner.dst_stride,
                             src + (offsets ? (ptrdiff_t)offsets[k] : k * inner.src_stride), bytes,
                             move_bytes, is_long);
        }
    }
}

/* Byte i of the result of interleaving the low or high halves of two vectors of `bytes`-byte
 * elements, as an index into both vectors. */
#define ZIP_INDEX(i, bytes, half)                                                                  \
    ((i) / (2 * (bytes)) * (bytes) + (i) % (bytes) + (i) / (bytes) % 2 * 16 + (half) * 8)
#define ZIP_INDICES(i, ...)                                                                        \
    ZIP_INDEX(i, __VA_ARGS__), ZIP_INDEX((i) + 1, __VA_ARGS__), ZIP_INDEX((i) + 2, __VA_ARGS__),   \
        ZIP_INDEX((i) + 3, __VA_ARGS__)
#define ZIP(a, b, ...)                                                                             \
    __builtin_shufflevector(a, b, ZIP_INDICES(0, __VA_ARGS__), ZIP_INDICES(4, __VA_ARGS__),        \
                            ZIP_INDICES(8, __VA_ARGS__), ZIP_INDICES(12, __VA_ARGS__))

INLINE byte_vector zip_halves(byte_vector a, byte_vector b, int bytes, bool is_high)
{
    if (bytes == 1)
        return is_high ? ZIP(a, b, 1, 1) : ZIP(a, b, 1, 0);
    if (bytes == 2)
        return is_high ? ZIP(a, b, 2, 1) : ZIP(a, b, 2, 0);
    return is_high ? ZIP(a, b, 4, 1) : ZIP(a, b, 4, 0);
}

/* Transposes the square tile `rows`, whose rows are one vector, by log2(size) perfect shuffles. */
#define SHUFFLE_ROWS(rows, size, zip, bytes)                                                       \
    UNROLL_FOR (pass, __builtin_ctz((unsigned)(size))) {                                           \
        typeof(*(rows)) shuffled[VECTOR_BYTES];                                                    \
        UNROLL_FOR (i, size)                                                                       \
            shuffled[i] = zip((rows)[i / 2], (rows)[i / 2 + (size) / 2], bytes, i % 2);            \
        UNROLL_FOR (i, size)                                                                       \
            (rows)[i] = shuffled[i];                                                               \
    }

INLINE void transpose_tile(char *dst, ptrdiff_t dst_stride, const char *src, ptrdiff_t src_stride,
                           int bytes)
{
    const int size = VECTOR_BYTES / bytes;
    byte_vector rows[VECTOR_BYTES];
    UNROLL_FOR (i, size)
        rows[i] = *(const unaligned_bytes *)(src + i * src_stride);
    SHUFFLE_ROWS(rows, size, zip_halves, bytes)
    UNROLL_FOR (i, size)
        *(unaligned_bytes *)(dst + i * dst_stride) = rows[i];
}

#ifdef HAS_BYTE_VECTOR_PAIRS
/* Transposes two tiles that are adjacent in the destination, one in each half of the vectors. */
INLINE void transpose_tile_pair(char *dst, ptrdiff_t dst_stride, const char *src,
                                ptrdiff_t src_stride, int bytes)
{
    const int size = VECTOR_BYTES / bytes;
    byte_vector_pair rows[VECTOR_BYTES];
    UNROLL_FOR (i, size) {
        rows[i] = load_byte_vector_pair(src, src + size * src_stride);
        src += src_stride;
        OPAQUE(src);
    }
    SHUFFLE_ROWS(rows, size, zip_pair_halves, bytes)
    UNROLL_FOR (i, size) {
        memcpy(dst, &rows[i], sizeof rows[i]);
        dst += dst_stride;
        OPAQUE(dst);
    }
}
#endif

/* A block of columns fills whole cache lines of the destination, and its source lines stay in L1
 * for the next rows. The last tile along each axis may overlap the previous one. */
INLINE void transpose_tiles(const struct copy_call *call, int bytes)
{
    const struct copy_axis outer = call->axes[0], rows = call->axes[1], columns = call->axes[2];
    const ptrdiff_t size = VECTOR_BYTES / bytes, block_columns = TRANSPOSE_BLOCK_BYTES / bytes;
    const ptrdiff_t last_row = (ptrdiff_t)rows.size - size,
                    last_column = (ptrdiff_t)columns.size - size;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.size; i++) {
        for (ptrdiff_t first = 0; first < last_column + size; first += block_columns) {
            const ptrdiff_t end = MIN(first + block_columns, last_column + size);
            for (ptrdiff_t j = 0; j < last_row + size; j += size) {
                const char *src = call->src + i * outer.src_stride + MIN(j, last_row) * bytes;
                char *dst = call->dst + i * outer.dst_stride + MIN(j, last_row) * rows.dst_stride;
                ptrdiff_t k = first;
#ifdef HAS_BYTE_VECTOR_PAIRS
                for (; k + 2 * size <= end; k += 2 * size)
                    transpose_tile_pair(dst + k * bytes, rows.dst_stride,
                                        src + k * columns.src_stride, columns.src_stride, bytes);
#endif
                for (; k < end; k += size)
                    transpose_tile(dst + MIN(k, last_column) * bytes, rows.dst_stride,
                                   src + MIN(k, last_column) * columns.src_stride,
                                   columns.src_stride, bytes);
            }
        }
    }
}

/* A transposition between a few planes and their interleaved form, in either direction. */
struct interleaving {
    struct copy_axis planes;    /* its strides are those between the vectors of a block */
    struct copy_axis positions; /* along a plane */
    /* [destination vector][source vector], for look_up_bytes */
    byte_vector indices[MAX_INTERLEAVED][MAX_INTERLEAVED];
};

INLINE void permute_blocks(const struct copy_call *call, const struct interleaving *interleaving,
                           int plane_count)
{
    const struct copy_axis outer = call->axes[0], planes = interleaving->planes,
                           positions = interleaving->positions;
    const ptrdiff_t size = VECTOR_BYTES / (ptrdiff_t)call->segment_bytes,
                    last = (ptrdiff_t)positions.size - size;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)outer.size; i++) {
        for (ptrdiff_t j = 0; j < last + size; j += size) {
            const char *src =
                call->src + i * outer.src_stride + MIN(j, last) * positions.src_stride;
            char *dst = call->dst + i * outer.dst_stride + MIN(j, last) * positions.dst_stride;
            byte_vector inputs[MAX_INTERLEAVED];
            UNROLL_FOR (s, plane_count)
                inputs[s] = *(const unaligned_bytes *)(src + s * planes.src_stride);
            UNROLL_FOR (d, plane_count) {
                byte_vector output = {};
                UNROLL_FOR (s, plane_count)
                    output |= look_up_bytes(inputs[s], interleaving->indices[d][s]);
                *(unaligned_bytes *)(dst + d * planes.dst_stride) = output;
            }
        }
    }
}

static void interleave_planes(const struct copy_call *call, bool is_inverse)
{
    struct interleaving interleaving = {call->axes[is_inverse ? 1 : 2],
                                        call->axes[is_inverse ? 2 : 1]};
    *(is_inverse ? &interleaving.planes.src_stride : &interleaving.planes.dst_stride) =
        VECTOR_BYTES;
    memset(interleaving.indices, 128, sizeof interleaving.indices);
    size_t plane_count = interleaving.planes.size, bytes = call->segment_bytes;
    for (size_t plane = 0; plane < plane_count; plane++) {
        for (size_t i = 0; i < VECTOR_BYTES; i++) {
            size_t in_element = i & (bytes - 1);
            size_t offset = (i - in_element) * plane_count + plane * bytes + in_element;
            size_t vector = offset / VECTOR_BYTES, lane = offset % VECTOR_BYTES;
            if (is_inverse)
                interleaving.indices[plane][vector][i] = (uint8_t)lane;
            else
                interleaving.indices[vector][plane][lane] = (uint8_t)i;
        }
    }
    if (plane_count == 2)
        permute_blocks(call, &interleaving, 2);
    else if (plane_count == 3)
        permute_blocks(call, &interleaving, 3);
    else
        permute_blocks(call, &interleaving, 4);
}

static bool is_interleaved(size_t plane_count, ptrdiff_t position_stride, size_t bytes)
{
    return plane_count >= 2 && plane_count <= MAX_INTERLEAVED &&
           position_stride == (ptrdiff_t)(plane_count * bytes);
}

/* Returns false unless the two inner axes are a transposition that vectors can perform. */
static bool try_transpose(const struct copy_call *call)
{
    const struct copy_axis rows = call->axes[1], columns = call->axes[2];
    size_t bytes = call->segment_bytes;
    if ((bytes != 1 && bytes != 2 && bytes != 4) || call->src_offsets ||
        rows.src_stride != (ptrdiff_t)bytes || columns.dst_stride != (ptrdiff_t)bytes)
        return false;
    bool has_many_rows = rows.size * bytes >= VECTOR_BYTES,
         has_many_columns = columns.size * bytes >= VECTOR_BYTES;
    if (has_many_rows && has_many_columns) {
        if (bytes == 1)
            transpose_tiles(call, 1);
        else if (bytes == 2)
            transpose_tiles(call, 2);
        else
            transpose_tiles(call, 4);
    } else if (has_many_rows && is_interleaved(columns.size, rows.dst_stride, bytes)) {
        interleave_planes(call, false);
    } else if (has_many_columns && is_interleaved(rows.size, columns.src_stride, bytes)) {
        interleave_planes(call, true);
    } else {
        return false;
    }
    return true;
}

/* A call to memcpy costs several times the copy of a short segment. */
void copy_block(const struct copy_call *call)
{
    enum { MIN_MEMCPY_BYTES = 512 };
    size_t bytes = call->segment_bytes;
    if (try_transpose(call))
        return;
    if (bytes >= MIN_MEMCPY_BYTES)
        copy_each_segment(call, bytes, false);
    else if (bytes > 64)
        copy_each_segment(call, 32, true);
    else if (bytes >= 32)
        copy_each_segment(call, 32, false);
    else if (bytes >= 16)
        copy_each_segment(call, 16, false);
    else if (bytes >= 8)
        copy_each_segment(call, 8, false);
    else if (bytes >= 4)
        copy_each_segment(call, 4, false);
    else if (bytes >= 2)
        copy_each_segment(call, 2, false);
    else
        copy_each_segment(call, 1, false);
}
