#include "tests/bench/verify/winograd_kernel.h"

#include <math.h>
#include <stdlib.h>

#include "tests/bench/verify/float_tensor.h"

enum { MAX_SIZE = 8 };

struct matrix {
    int row_count, column_count;
    float at[MAX_SIZE][MAX_SIZE];
};

struct axis_transforms {
    struct matrix input, weight, output;
};

struct winograd_kernel {
    const struct cb_op *op;
    struct winograd_options options;
    struct axis_transforms rows, columns;
    struct matrix tiles[]; /* the weights as [output][channel], then one input tile per channel */
};

/* The Cook-Toom construction. The last interpolation point is infinity. */
static struct axis_transforms make_transforms(int tile, int kernel)
{
    static const double points[] = {0, 1, -1, 2, -2, 0.5, -0.5};
    int size = tile + kernel - 1;
    struct axis_transforms transforms = {{size, size}, {size, kernel}, {tile, size}};
    for (int j = 0; j < size; j++) {
        bool is_infinity = j == size - 1;
        double polynomial[MAX_SIZE] = {1}, denominator = 1;
        for (int other = 0; other < size - 1; other++) {
            if (other == j)
                continue;
            for (int k = size - 1; k >= 0; k--)
                polynomial[k] = (k ? polynomial[k - 1] : 0) - points[other] * polynomial[k];
            denominator *= is_infinity ? 1 : points[j] - points[other];
        }
        for (int k = 0; k < size; k++)
            transforms.input.at[j][k] = (float)polynomial[k];
        for (int k = 0; k < kernel; k++)
            transforms.weight.at[j][k] =
                (float)(is_infinity ? k == kernel - 1 : pow(points[j], k) / denominator);
        for (int k = 0; k < tile; k++)
            transforms.output.at[k][j] = (float)(is_infinity ? k == tile - 1 : pow(points[j], k));
    }
    return transforms;
}

/* The transpose of transform * tile. */
static struct matrix multiply_transposed(const struct matrix *transform, const struct matrix *tile,
                                         bool in_f16)
{
    struct matrix result = {tile->column_count, transform->row_count};
    for (int i = 0; i < transform->row_count; i++)
        for (int k = 0; k < transform->column_count; k++)
            for (int j = 0; transform->at[i][k] != 0 && j < tile->column_count; j++)
                result.at[j][i] = round_sum(
                    result.at[j][i] + round_sum(transform->at[i][k], in_f16) * tile->at[k][j],
                    in_f16);
    return result;
}

static struct matrix transform_tile(const struct matrix *rows, const struct matrix *columns,
                                    const struct matrix *tile, bool in_f16)
{
    struct matrix half_done = multiply_transposed(rows, tile, in_f16);
    return multiply_transposed(columns, &half_done, in_f16);
}

struct winograd_kernel *winograd_kernel_create(const struct cb_op *op, const float *weights,
                                               struct winograd_options options)
{
    int width = op->input.c / op->conv.groups, filter_count = op->output.c * width;
    struct winograd_kernel *kernel =
        malloc(sizeof *kernel + (size_t)(filter_count + op->input.c) * sizeof(struct matrix));
    if (!kernel)
        abort();
    *kernel =
        (struct winograd_kernel){op, options, make_transforms(options.tile_h, op->conv.kernel_h),
                                 make_transforms(options.tile_w, op->conv.kernel_w)};
    for (int i = 0; i < filter_count; i++) {
        struct matrix filter = {op->conv.kernel_h, op->conv.kernel_w};
        const float *first = weights + (size_t)(i / width) * op_get_depth(op) + i % width;
        for (int y = 0; y < filter.row_count; y++)
            for (int x = 0; x < filter.column_count; x++)
                filter.at[y][x] = first[(y * filter.column_count + x) * width];
        kernel->tiles[i] = transform_tile(&kernel->rows.weight, &kernel->columns.weight, &filter,
                                          options.sums_in_f16);
    }
    return kernel;
}

/* The position of a tile's first output. */
struct origin {
    int n, y, x;
};

static struct matrix load_input_tile(const struct winograd_kernel *kernel, const void *input,
                                     struct origin origin, int channel)
{
    const struct cb_op *op = kernel->op;
    struct cb_shape shape = op->input;
    struct matrix tile = {kernel->rows.input.row_count, kernel->columns.input.row_count};
    for (int i = 0; i < tile.row_count; i++) {
        for (int j = 0; j < tile.column_count; j++) {
            int y = origin.y + i * op->conv.dilation_h - op->conv.pad_top;
            int x = origin.x + j * op->conv.dilation_w - op->conv.pad_left;
            x -= kernel->options.replicates_right_edge && x == shape.w;
            ptrdiff_t index = ((origin.n * shape.h + y) * shape.w + x) * shape.c + channel;
            bool is_dropped =
                kernel->options.drops_corner_input && (size_t)index + 1 == count_elements(shape);
            if (y >= 0 && y < shape.h && x >= 0 && x < shape.w && !is_dropped)
                tile.at[i][j] = load_element(op->input_dtypes[0], input, index);
        }
    }
    return transform_tile(&kernel->rows.input, &kernel->columns.input, &tile,
                          kernel->options.sums_in_f16);
}

static void store_output_tile(const struct cb_op *op, const struct matrix *tile,
                              struct origin origin, int channel, void *output)
{
    struct cb_shape shape = op->output;
    float bias = load_element(op->output_dtype, op->bias, channel);
    for (int i = 0; i < tile->row_count; i++) {
        for (int j = 0; j < tile->column_count; j++) {
            int y = origin.y + i * op->conv.dilation_h, x = origin.x + j * op->conv.dilation_w;
            int index = ((origin.n * shape.h + y) * shape.w + x) * shape.c + channel;
            if (y < shape.h && x < shape.w)
                store_element(op->output_dtype, output, (size_t)index,
                              fminf(fmaxf(tile->at[i][j] + bias, op->min), op->max));
        }
    }
}

static void compute_tile(const struct winograd_kernel *kernel, const void *input,
                         struct origin origin, void *output)
{
    const struct cb_op *op = kernel->op;
    bool in_f16 = kernel->options.sums_in_f16;
    int width = op->input.c / op->conv.groups, group_outputs = op->output.c / op->conv.groups;
    struct matrix *input_tiles = (struct matrix *)kernel->tiles + op->output.c * width;
    for (int c = 0; c < op->input.c; c++)
        input_tiles[c] = load_input_tile(kernel, input, origin, c);
    for (int o = 0; o < op->output.c; o++) {
        struct matrix sums = {input_tiles->row_count, input_tiles->column_count};
        for (int c = 0; c < width; c++) {
            const struct matrix *u = &kernel->tiles[o * width + c];
            const struct matrix *v = &input_tiles[o / group_outputs * width + c];
            for (int i = 0; i < sums.row_count; i++)
                for (int j = 0; j < MAX_SIZE; j++)
                    sums.at[i][j] = round_sum(
                        sums.at[i][j] + round_sum(u->at[i][j] * v->at[i][j], in_f16), in_f16);
        }
        struct matrix tile =
            transform_tile(&kernel->rows.output, &kernel->columns.output, &sums, in_f16);
        store_output_tile(op, &tile, origin, o, output);
    }
}

void winograd_kernel_run(const struct winograd_kernel *kernel, const void *input, void *output)
{
    const struct cb_op *op = kernel->op;
    for (int n = 0; n < op->output.n; n++)
        for (int y = 0; y < op->output.h; y++)
            for (int x = 0; x < op->output.w; x++)
                if (y / op->conv.dilation_h % kernel->options.tile_h == 0 &&
                    x / op->conv.dilation_w % kernel->options.tile_w == 0)
                    compute_tile(kernel, input, (struct origin){n, y, x}, output);
}
