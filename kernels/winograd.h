/* The interface between the driver and the transforms of Winograd's F(m, 3).
 *
 * Along each axis, a tile of m outputs reads m + 2 inputs. The input transform evaluates them at
 * m + 2 points, a GEMM per pair of points multiplies by the transformed weights, and the output
 * transform interpolates the products.
 * Strides and steps are in elements. */
#ifndef KERNELS_WINOGRAD_H
#define KERNELS_WINOGRAD_H

#include "include/tensor.h"
#include "kernels/epilogue.h"

enum { WINOGRAD_KERNEL_SIZE = 3, WINOGRAD_MAX_TILE = 6, WINOGRAD_MAX_POINTS = 8 };

/* The input transform reads and writes whole vectors, so up to this far past the last channel. */
enum { WINOGRAD_VECTOR_BYTES = 32 };

/* The transformed values of consecutive tiles, as [point along y][point along x][tile][channel]. */
struct winograd_matrices {
    void *data;
    size_t point_stride, tile_stride;
};

/* Consecutive tiles along x. Column 0 is the first input of the first tile. */
struct winograd_input_call {
    size_t tile_count, channels;
    size_t first_column, column_count;     /* the other columns are padding */
    const void *rows[WINOGRAD_MAX_POINTS]; /* at first_column; a row of padding points to zeros */
    size_t column_step;
    struct winograd_matrices transformed;
};

/* output = epilogue(bias + scale * the interpolated products), for consecutive tiles along x. */
struct winograd_output_call {
    size_t tile_count, channels;
    struct winograd_matrices products; /* readable up to a whole vector of channels */
    const void *bias;                  /* the same; it has the type of the products */
    float scale;
    size_t first_row, row_count, column_count; /* the other outputs are not stored */
    void *output;                              /* at first_row */
    const void *residual;                      /* optional; has the layout of the output */
    size_t row_step, column_step;
    struct epilogue epilogue;
};

struct winograd_transforms {
    enum cb_dtype dtype; /* of the transformed values, and so of the GEMM */
    void (*transform_input)(const struct winograd_input_call *call);
    void (*transform_output)(const struct winograd_output_call *call);
};

#endif
