#include "bench/verify/winograd.h"

#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/oracle.h"
#include "bench/verify/tensor_view.h"
#include "bench/verify/vectorise.h"

enum { MAX_INPUT_TILE = 8 };

/* By how much the two-dimensional transforms amplify rounding errors at the worst output of a tile,
 * indexed by the input tile and the kernel size: max over i of the sum over j of
 * A[i][j]^2 * |G[j]|^2 * |B[j]|^2 / kernel. It does not depend on how the rows are scaled. */
static const uint8_t error_gains[MAX_INPUT_TILE + 1][MAX_INPUT_TILE + 1] = {
    [3] = {[2] = 2},
    [4] = {[2] = 2, 2},
    [5] = {[2] = 16, 12, 10},
    [6] = {[2] = 46, 32, 25, 20},
    [7] = {[2] = 62, 44, 34, 29, 25},
    [8] = {[2] = 66, 47, 36, 30, 26, 25},
};

/* 0 for an axis without a transform. */
static int get_axis_gain(int32_t tile, int32_t kernel)
{
    return error_gains[winograd_get_input_tile(tile, kernel)][kernel];
}

/* A one-dimensional transform gets the gain of a square one, which leaves room for the less
 * accurate points +-3 that such kernels use. */
static double get_error_gain(const struct cb_op *op, const struct cb_choice *choice)
{
    return MAX(get_axis_gain(choice->tile_h, op->conv.kernel_h),
               get_axis_gain(choice->tile_w, op->conv.kernel_w));
}

static bool is_valid_axis(int32_t tile, int32_t kernel)
{
    return tile >= 1 && tile <= MAX_INPUT_TILE - kernel + 1;
}

/* nullptr if the tile applies. */
static const char *find_objection(const struct cb_op *op, const struct cb_choice *choice)
{
    if (op->type != CB_CONV)
        return "the operator is not a convolution";
    if (op->conv.stride_h > 1 || op->conv.stride_w > 1)
        return "the stride is not 1";
    if (!is_valid_axis(choice->tile_h, op->conv.kernel_h) ||
        !is_valid_axis(choice->tile_w, op->conv.kernel_w))
        return "on each axis, the tile must be at least 1 and tile + kernel - 1 at most 8";
    if (get_error_gain(op, choice) == 0)
        return "on no axis are both the tile and the kernel larger than 1";
    return nullptr;
}

bool winograd_applies(const struct cb_op *op, const struct cb_choice *choice)
{
    return choice->algorithm == CB_ALGORITHM_WINOGRAD && !find_objection(op, choice);
}

bool winograd_validate_declaration(const struct cb_graph *graph, const struct cb_choice *choice,
                                   struct cb_error *error)
{
    for (size_t i = 0; i < graph->op_count; i++)
        if (winograd_applies(graph->ops[i], choice))
            return true;
    return cb_fail(error, "prepare declared Winograd with a tile of %dx%d, but %s", choice->tile_h,
                   choice->tile_w,
                   graph->op_count > 1 ? "no convolution of the graph can use that tile"
                                       : find_objection(graph->ops[0], choice));
}

double winograd_get_relative_error(const struct cb_op *op, const struct cb_choice *choice,
                                   double term_count)
{
    /* One rounding has a standard deviation of about 0.41 units. The transforms round about six
     * times, and the mean partial sum has half the variance of the whole one. */
    return get_error_gain(op, choice) * 0.41 * get_accumulator_precision(choice->accumulator).unit *
           sqrt(6 + term_count / 2);
}

struct precision winograd_get_sum_precision(const struct workload *workload,
                                            const struct cb_choice *choice)
{
    const struct cb_op *op = workload->graph.ops[0];
    double channels = (double)op->input.c / op->conv.groups;
    /* Eight standard deviations. With the user's weights the products may all have one sign. */
    double unit = 8 * winograd_get_relative_error(op, choice, channels) *
                  (workload->has_real_weights ? channels : 1);
    struct precision one = get_accumulator_precision(choice->accumulator);
    return (struct precision){unit, unit / one.unit * one.floor};
}

/* The indices, with a step of `dilation`, that the tiles containing `output` may read. A tile's
 * alignment is the kernel's choice. */
struct window {
    int64_t begin, end;
};

static struct window get_window(int64_t output, int32_t tile, int32_t kernel, int64_t dilation,
                                int32_t padding, int32_t size)
{
    int64_t reach = kernel > 1 ? tile - 1 : 0, begin = output - padding - reach * dilation;
    int64_t end = begin + (2 * reach + kernel - 1) * dilation + 1;
    if (begin < 0)
        begin += (dilation - 1 - begin) / dilation * dilation;
    return (struct window){begin, MIN(end, size)};
}

/* The largest square of each input channel in the window of output pixel `pixel`. */
VECTORISED static void find_peak_squares(const struct cb_op *op, const struct cb_choice *choice,
                                         const double *input, int64_t pixel, double *restrict peaks)
{
    const struct cb_conv *conv = &op->conv;
    struct cb_shape shape = op->input;
    int64_t image = pixel / op->output.w / op->output.h;
    struct window rows = get_window(pixel / op->output.w % op->output.h, choice->tile_h,
                                    conv->kernel_h, conv->dilation_h, conv->pad_top, shape.h);
    struct window columns = get_window(pixel % op->output.w, choice->tile_w, conv->kernel_w,
                                       conv->dilation_w, conv->pad_left, shape.w);
    memset(peaks, 0, (size_t)shape.c * sizeof *peaks);
    for (int64_t y = rows.begin; y < rows.end; y += conv->dilation_h) {
        for (int64_t x = columns.begin; x < columns.end; x += conv->dilation_w) {
            const double *values = input + ((image * shape.h + y) * shape.w + x) * shape.c;
            for (int32_t c = 0; c < shape.c; c++)
                peaks[c] = MAX(peaks[c], values[c] * values[c]);
        }
    }
}

/* The sum of squares over the taps, as [output channel][input channel of the group]. `scratch`
 * has room for the input channels. */
static void sum_weight_squares(const struct cb_graph *graph, const struct cb_choice *choice,
                               double *squares, double *scratch)
{
    const struct cb_op *op = graph->ops[0];
    struct tensor_view weights = {op->weights, graph->dtype};
    size_t width = (size_t)(op->input.c / op->conv.groups), depth = op_get_depth(op);
    /* The weight transform scales down, and its results may be subnormal. */
    double floor =
        16 * get_error_gain(op, choice) * get_accumulator_precision(choice->accumulator).floor;
    for (size_t o = 0; o < (size_t)op->output.c; o++, squares += width) {
        for (size_t c = 0; c < width; c++)
            squares[c] = floor * floor;
        for (size_t k = 0; k < depth; k += width) {
            tensor_view_read(&weights, o * depth + k, width, scratch);
            for (size_t c = 0; c < width; c++)
                squares[c] += scratch[c] * scratch[c];
        }
    }
}

VECTORISED static double compute_dot_product(const double *a, const double *b, size_t count)
{
    double sum = 0;
#pragma omp simd simdlen(16) reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

float *winograd_compute_magnitudes(const struct workload *workload, const struct cb_choice *choice,
                                   const void *input, struct cb_error *error)
{
    const struct cb_graph *graph = &workload->graph;
    const struct cb_op *op = graph->ops[0];
    struct tensor_view bias = {op->bias, graph->dtype};
    size_t channels = (size_t)op->output.c, groups = (size_t)op->conv.groups;
    size_t width = (size_t)op->input.c / groups, count = count_elements(op->output);
    double *values = oracle_load_operand(op, 0, graph->layout, input, error);
    double *weight_squares = allocate_array(channels * width, sizeof(double), error);
    double *peaks = allocate_array((size_t)op->input.c, sizeof(double), error);
    float *magnitudes =
        values && weight_squares && peaks ? allocate_array(count, sizeof(float), error) : nullptr;

    if (magnitudes)
        sum_weight_squares(graph, choice, weight_squares, peaks);
    for (size_t pixel = 0; magnitudes && pixel < count / channels; pixel++) {
        find_peak_squares(op, choice, values, (int64_t)pixel, peaks);
        for (size_t o = 0; o < channels; o++) {
            const double *group_peaks = peaks + o / (channels / groups) * width;
            double square = pow(tensor_view_get_value(&bias, o), 2) +
                            compute_dot_product(weight_squares + o * width, group_peaks, width);
            magnitudes[pixel * channels + o] = (float)sqrt(square);
        }
    }
    free(peaks);
    free(weight_squares);
    free(values);
    return magnitudes;
}
