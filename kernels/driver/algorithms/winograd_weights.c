#include "kernels/driver/algorithms/winograd_weights.h"

#include <math.h>

#include "include/half.h"
#include "kernels/driver/memory.h"

enum { TAP_COUNT = WINOGRAD_KERNEL_SIZE * WINOGRAD_KERNEL_SIZE };

/* The weight transform of one axis. */
struct weight_transform {
    int point_count;
    double rows[WINOGRAD_MAX_POINTS][WINOGRAD_KERNEL_SIZE];
    double max_gain; /* the largest sum of magnitudes in a row */
};

/* The row of a finite point p is (1, p, p * p) over the product of its distances to the others. */
static struct weight_transform make_weight_transform(int tile)
{
    struct weight_transform transform = {count_winograd_points(tile), .max_gain = 1};
    int finite_count = transform.point_count - 1, first = get_first_pair_index(tile);
    double points[WINOGRAD_MAX_POINTS] = {};
    for (int i = first; i < finite_count; i++)
        points[i] = get_winograd_point(tile, (i - first) / 2) * ((i - first) % 2 ? -1 : 1);
    for (int i = 0; i < finite_count; i++) {
        double coefficient = 1, gain = 0;
        for (int j = 0; j < finite_count; j++)
            coefficient /= j == i ? 1 : points[i] - points[j];
        for (int tap = 0; tap < WINOGRAD_KERNEL_SIZE; tap++) {
            transform.rows[i][tap] = coefficient;
            gain += fabs(coefficient);
            coefficient *= points[i];
        }
        transform.max_gain = fmax(transform.max_gain, gain);
    }
    transform.rows[finite_count][WINOGRAD_KERNEL_SIZE - 1] = 1;
    return transform;
}

static void load_floats(float *restrict dst, const void *src, enum cb_dtype dtype, size_t first,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        dst[i] = dtype == CB_F16 ? half_to_float(((const uint16_t *)src)[first + i])
                                 : ((const float *)src)[first + i];
}

static void store_float(void *dst, enum cb_dtype dtype, size_t index, float value)
{
    if (dtype == CB_F16)
        ((uint16_t *)dst)[index] = half_from_float(value);
    else
        ((float *)dst)[index] = value;
}

/* The temporary arrays for one panel of output channels. */
struct panel_buffers {
    float *weights;    /* [nr][TAP_COUNT][k] */
    void *transformed; /* [nr][k], for one point */
    void *zero_bias;   /* [nr] */
};

void plan_winograd_weights(struct conv *conv)
{
    const struct inner_gemm *gemm = &conv->selection.gemm;
    size_t n = gemm->problem.n, k = gemm->problem.k, nr = gemm->problem.tile.nr;
    struct operand_types types = get_operand_types(gemm->set->dtype);
    struct filter filter = {n, k, .weight_type = types.weight, .bias_type = types.bias};
    conv->panel_bytes = gemm->kernel->pack_weights(&filter, gemm->problem.tile, 0, nullptr);
    conv->winograd.point_bytes = round_up(conv->panel_count * conv->panel_bytes, CACHE_LINE_BYTES);
    conv->winograd.bias_offset =
        count_tile_points(conv->selection.problem.tile) * conv->winograd.point_bytes;
    conv->group_bytes =
        conv->winograd.bias_offset + round_up(n * get_scalar_bytes(types.bias), CACHE_LINE_BYTES);
    conv->weight_bytes = conv->selection.group_count * conv->group_bytes;
    conv->pack_buffer_bytes = nr * ((TAP_COUNT + 1) * k + 1) * sizeof(float);
}

/* FP16 products are summed at a sixteenth of the scale of the outputs. A product of F(4x4) can be
 * six times the magnitudes of an output's products together, so this rules out an overflow where
 * the direct sum has headroom. The scale is lower if a transformed weight would overflow. */
static double get_weight_scale(const struct cb_op *op, double input_scale, double max_gain)
{
    const double product_scale = 0x1p-4, max_half = 65504;
    float max_weight = 0;
    for (size_t i = 0, count = op_count_weights(op); i < count; i++)
        max_weight = fmaxf(max_weight, fabsf(half_to_float(((const uint16_t *)op->weights)[i])));
    double scale = fmax(product_scale / input_scale, 1);
    while (scale * max_gain * fmin(max_weight, max_half) > max_half)
        scale /= 2;
    return scale;
}

/* Sums the taps of `n` filters of `k` input channels, with `coefficients`. */
static void transform_filters(const struct panel_buffers *buffers, enum cb_dtype dtype, size_t n,
                              size_t k, const double *coefficients)
{
    for (size_t channel = 0; channel < n; channel++) {
        const float *taps = buffers->weights + channel * TAP_COUNT * k;
        for (size_t i = 0; i < k; i++) {
            double sum = 0;
            UNROLL_FOR (tap, TAP_COUNT)
                sum += coefficients[tap] * taps[(size_t)tap * k + i];
            store_float(buffers->transformed, dtype, channel * k + i, (float)sum);
        }
    }
}

void pack_winograd_weights(struct conv *conv)
{
    const struct selection *selection = &conv->selection;
    const struct inner_gemm *gemm = &selection->gemm;
    const struct cb_op *op = selection->problem.op;
    size_t n = gemm->problem.n, k = gemm->problem.k, nr = gemm->problem.tile.nr;
    enum cb_dtype dtype = gemm->set->dtype;
    struct operand_types types = get_operand_types(dtype);
    int tile_h = (int)selection->problem.tile.mr, tile_w = (int)selection->problem.tile.width;
    struct weight_transform y = make_weight_transform(tile_h), x = make_weight_transform(tile_w);
    double input_scale =
        get_winograd_input_scale(tile_h, dtype) * get_winograd_input_scale(tile_w, dtype);
    double scale = dtype == CB_F16 ? get_weight_scale(op, input_scale, y.max_gain * x.max_gain) : 1;
    conv->winograd.output_scale = (float)(1 / (scale * input_scale));

    float *floats = conv->pack_buffer;
    struct panel_buffers buffers = {floats, floats + nr * TAP_COUNT * k,
                                    floats + nr * (TAP_COUNT + 1) * k};
    for (size_t index = 0; index < selection->group_count * conv->panel_count; index++) {
        size_t group = index / conv->panel_count, panel = index % conv->panel_count;
        size_t first = panel * nr, count = MIN(n - first, nr);
        char *weights = conv->weights + group * conv->group_bytes;
        load_floats(buffers.weights, op->bias, selection->set->dtype, group * n + first, count);
        for (size_t i = 0; i < count; i++)
            store_float(weights + conv->winograd.bias_offset, dtype, first + i, buffers.weights[i]);

        load_floats(buffers.weights, op->weights, selection->set->dtype,
                    (group * n + first) * TAP_COUNT * k, count * TAP_COUNT * k);
        struct filter filter = {count,        k,         buffers.transformed, buffers.zero_bias,
                                types.weight, types.bias};
        for (int point = 0; point < y.point_count * x.point_count; point++) {
            double coefficients[TAP_COUNT];
            for (int tap = 0; tap < TAP_COUNT; tap++)
                coefficients[tap] = scale *
                                    y.rows[point / x.point_count][tap / WINOGRAD_KERNEL_SIZE] *
                                    x.rows[point % x.point_count][tap % WINOGRAD_KERNEL_SIZE];
            transform_filters(&buffers, dtype, count, k, coefficients);
            gemm->kernel->pack_weights(&filter, gemm->problem.tile, 0,
                                       weights + (size_t)point * conv->winograd.point_bytes +
                                           panel * conv->panel_bytes);
        }
    }
}
