/* The transforms of kernels/winograd.h, on one vector of channels at a time. Before including this,
 * the architecture's winograd.c defines:
 *
 *   TRANSFORMED_BITS, transformed_element       the type of the lanes of a `vec`
 *   multiply_add(vec, transformed_element, addend)
 *   load_up_to(src, lanes), store_up_to(dst, vec, lanes)     as in kernels/x86/vector.h
 *   to_accumulator(vec), from_accumulator(accumulator)
 *   DECLARE_ACTIVATION(name, epilogue)          declares the activation_params `name` */
#ifndef KERNELS_COMMON_WINOGRAD_H
#define KERNELS_COMMON_WINOGRAD_H

#include "kernels/common/winograd_points.h"
#include "kernels/core_model.h"

#define TRANSFORMED_DTYPE CONCAT(CB_F, TRANSFORMED_BITS)

static_assert(sizeof(vec) <= WINOGRAD_VECTOR_BYTES);

typedef vec transformed_vec __attribute__((aligned(sizeof(transformed_element)), may_alias));

/* `factor` is a compile-time constant in these two. */
INLINE vec scale_vec(vec value, double factor)
{
    if (factor == 1)
        return value;
    return value * (transformed_element)factor;
}

INLINE vec add_scaled(vec sum, vec value, double factor)
{
    if (factor == 1)
        return sum + value;
    if (factor == -1)
        return sum - value;
    return multiply_add(value, (transformed_element)factor, sum);
}

/* Evaluates the product of (z - p * p) over all pairs but `omitted_pair`, with values[2 * i] in
 * place of z to the power i. `omitted_pair` may be -1. */
INLINE vec apply_pair_polynomial(int tile, int omitted_pair, const vec *values)
{
    double scale = get_winograd_input_scale(tile, TRANSFORMED_DTYPE);
    double a = omitted_pair == 0 ? 0 : get_winograd_point(tile, 0);
    double b = omitted_pair == 1 ? 0 : get_winograd_point(tile, 1);
    double c = omitted_pair == 2 ? 0 : get_winograd_point(tile, 2);
    a *= a;
    b *= b;
    c *= c;
    int degree = count_winograd_pairs(tile) - (omitted_pair >= 0);
    vec sum = scale_vec(values[2 * degree], scale);
    if (degree > 0)
        sum = add_scaled(sum, values[2 * degree - 2], -scale * (a + b + c));
    if (degree > 1)
        sum = add_scaled(sum, values[2 * degree - 4], scale * (a * b + a * c + b * c));
    if (degree > 2)
        sum = add_scaled(sum, values[2 * degree - 6], -scale * a * b * c);
    return sum;
}

/* The input transform along one axis. The row of each point has the coefficients of the monic
 * polynomial that is zero at all other finite points. */
INLINE void evaluate_points(int tile, const vec *inputs, vec *points)
{
    int first = get_first_pair_index(tile);
    if (first)
        points[0] = apply_pair_polynomial(tile, -1, inputs);
    UNROLL_FOR (pair, count_winograd_pairs(tile)) {
        vec even = apply_pair_polynomial(tile, pair, inputs + first + 1);
        vec odd = apply_pair_polynomial(tile, pair, inputs + first);
        points[first + 2 * pair] = add_scaled(even, odd, get_winograd_point(tile, pair));
        points[first + 2 * pair + 1] = add_scaled(even, odd, -get_winograd_point(tile, pair));
    }
    points[count_winograd_points(tile) - 1] = apply_pair_polynomial(tile, -1, inputs + first);
}

/* The output transform along one axis: output i sums each product times its point to the power i.
 */
INLINE void interpolate_points(int tile, const vec *products, vec *outputs)
{
    int first = get_first_pair_index(tile);
    outputs[0] = products[0];
    outputs[tile - 1] = products[count_winograd_points(tile) - 1];
    UNROLL_FOR (pair, count_winograd_pairs(tile)) {
        const vec *values = products + first + 2 * pair;
        vec sum = values[0] + values[1], difference = values[0] - values[1];
        double power = 1;
        UNROLL_FOR (i, tile) {
            vec term = i % 2 ? difference : sum;
            bool has_value = pair > 0 || i == tile - 1 || (i == 0 && first);
            outputs[i] = has_value ? add_scaled(outputs[i], term, power) : scale_vec(term, power);
            power *= get_winograd_point(tile, pair);
        }
    }
}

INLINE void transform_input(const struct winograd_input_call *call, int tile_h, int tile_w)
{
    const int height = count_winograd_points(tile_h), width = count_winograd_points(tile_w);
    const size_t step = call->column_step, column_count = call->column_count;
    const size_t point_stride = call->transformed.point_stride;
    const element *rows[WINOGRAD_MAX_POINTS];
    UNROLL_FOR (y, height)
        rows[y] = call->rows[y];

    for (size_t tile = 0; tile < call->tile_count; tile++) {
        for (size_t channel = 0; channel < call->channels; channel += LANES) {
            vec columns[WINOGRAD_MAX_POINTS][WINOGRAD_MAX_POINTS];
            /* An index in the leading padding wraps around and exceeds column_count. */
            size_t column = tile * (size_t)tile_w - call->first_column;
            size_t offset = column * step + channel;
            UNROLL_FOR (x, width) {
                OPAQUE(offset);
                if (__builtin_expect(column + (size_t)x < column_count, 1)) {
                    vec inputs[WINOGRAD_MAX_POINTS];
                    UNROLL_FOR (y, height)
                        inputs[y] = load_up_to(rows[y] + offset, LANES);
                    evaluate_points(tile_h, inputs, columns[x]);
                } else {
                    UNROLL_FOR (y, height)
                        columns[x][y] = (vec){};
                }
                offset += step;
            }
            transformed_element *dst = call->transformed.data;
            dst += tile * call->transformed.tile_stride + channel;
            UNROLL_FOR (y, height) {
                vec inputs[WINOGRAD_MAX_POINTS], points[WINOGRAD_MAX_POINTS];
                UNROLL_FOR (x, width)
                    inputs[x] = columns[x][y];
                evaluate_points(tile_w, inputs, points);
                UNROLL_FOR (x, width) {
                    *(transformed_vec *)dst = points[x];
                    dst += point_stride;
                    OPAQUE(dst);
                }
            }
        }
    }
}

/* Applies the epilogue to acc[tile_w], and stores `lanes` channels of the first `count` pixels. */
INLINE void store_row(const struct winograd_output_call *call, activation_params params,
                      accumulator *acc, int tile_w, size_t offset, size_t count, size_t lanes)
{
    const size_t step = call->column_step;
    apply_activation(acc, tile_w, params);
    if (call->residual) {
        const element *src = (const element *)call->residual + offset;
        UNROLL_FOR (x, tile_w)
            if ((size_t)x < count)
                acc[x] =
                    to_accumulator(from_accumulator(acc[x]) + load_up_to(src + x * step, lanes));
        apply_sum_clamp(acc, tile_w, params);
    }
    element *dst = (element *)call->output + offset;
    UNROLL_FOR (x, tile_w)
        if ((size_t)x < count)
            store_up_to(dst + x * step, from_accumulator(acc[x]), lanes);
}

/* Transforms `lanes` channels of one tile, whose first `count` columns are stored. */
INLINE void transform_output_tile(const struct winograd_output_call *call, activation_params params,
                                  int tile_h, int tile_w, size_t tile, size_t channel, size_t count,
                                  size_t lanes)
{
    const int height = count_winograd_points(tile_h), width = count_winograd_points(tile_w);
    const size_t point_stride = call->products.point_stride;
    const transformed_element *src = call->products.data;
    src += tile * call->products.tile_stride + channel;
    vec rows[WINOGRAD_MAX_TILE][WINOGRAD_MAX_POINTS];
    UNROLL_FOR (x, width) {
        vec products[WINOGRAD_MAX_POINTS], outputs[WINOGRAD_MAX_TILE];
        const transformed_element *point = src + (size_t)x * point_stride;
        UNROLL_FOR (y, height) {
            OPAQUE(point);
            products[y] = *(const transformed_vec *)point;
            point += (size_t)width * point_stride;
        }
        interpolate_points(tile_h, products, outputs);
        UNROLL_FOR (y, tile_h)
            rows[y][x] = outputs[y];
    }
    vec bias = *(const transformed_vec *)((const transformed_element *)call->bias + channel);
    transformed_element scale = (transformed_element)call->scale;
    size_t offset = tile * (size_t)tile_w * call->column_step + channel;
    for (size_t y = 0; y < call->row_count; y++, offset += call->row_step) {
        vec outputs[WINOGRAD_MAX_TILE];
        accumulator acc[WINOGRAD_MAX_TILE];
        interpolate_points(tile_w, rows[call->first_row + y], outputs);
        UNROLL_FOR (x, tile_w)
            acc[x] =
                to_accumulator(TRANSFORMED_DTYPE == CB_F16 ? multiply_add(outputs[x], scale, bias)
                                                           : add_scaled(bias, outputs[x], 1));
        store_row(call, params, acc, tile_w, offset, count, lanes);
    }
}

INLINE void transform_output(const struct winograd_output_call *arguments, int tile_h, int tile_w)
{
    /* A local copy, which the stores cannot alias. */
    const struct winograd_output_call call = *arguments;
    DECLARE_ACTIVATION(params, &arguments->epilogue);
    for (size_t tile = 0; tile < call.tile_count; tile++) {
        size_t count = call.column_count - tile * (size_t)tile_w, channel = 0;
        for (; count >= (size_t)tile_w && channel + LANES <= call.channels; channel += LANES)
            transform_output_tile(&call, params, tile_h, tile_w, tile, channel, (size_t)tile_w,
                                  LANES);
        for (; channel < call.channels; channel += LANES)
            transform_output_tile(&call, params, tile_h, tile_w, tile, channel, count,
                                  MIN(call.channels - channel, LANES));
    }
}

/* Implements kernel.estimate_cycles, for both transforms of problem->m tiles. The counts are of
 * vector instructions; a load or a store is taken as one. */
static double estimate_transform_cycles(const struct kernel *, const struct problem *problem)
{
    int tile_h = (int)problem->tile.mr, tile_w = (int)problem->tile.width;
    double height = count_winograd_points(tile_h), width = count_winograd_points(tile_w);
    double pairs_h = count_winograd_pairs(tile_h), pairs_w = count_winograd_pairs(tile_w);
    double input_count = height * width * (pairs_h + pairs_w + 2);
    double output_count =
        width * (pairs_h * (tile_h + 2) + height) + tile_h * (pairs_w * (tile_w + 2) + 3 * tile_w);
    const struct core_model *core = get_core_model(problem->midr);
    return (double)problem->m * get_fma_cycles(core, sizeof(vec)) * (core->is_in_order ? 1.5 : 1) *
           (input_count * (double)divide_up(problem->k, LANES) +
            output_count * (double)divide_up(problem->n, LANES));
}

#define DEFINE_WINOGRAD_KERNEL(tile_h, tile_w)                                                     \
    static void transform_input_##tile_h##x##tile_w(const struct winograd_input_call *call)        \
    {                                                                                              \
        transform_input(call, tile_h, tile_w);                                                     \
    }                                                                                              \
    static void transform_output_##tile_h##x##tile_w(const struct winograd_output_call *call)      \
    {                                                                                              \
        transform_output(call, tile_h, tile_w);                                                    \
    }                                                                                              \
    DEFINE_CONSTANT_TILE(get_tile_##tile_h##x##tile_w, tile_h, LANES, 1, tile_w)                   \
    const struct kernel SYMBOL(winograd_##tile_h##x##tile_w) = {                                   \
        .info = {KERNEL_NAME("winograd-" #tile_h "x" #tile_w),                                     \
                 "3x3 at stride 1, by Winograd's F(" #tile_h "x" #tile_w ", 3x3)", FEATURES},      \
        .family = FAMILY_WINOGRAD,                                                                 \
        .kernel_size = WINOGRAD_KERNEL_SIZE,                                                       \
        .get_tile = get_tile_##tile_h##x##tile_w,                                                  \
        .estimate_cycles = estimate_transform_cycles,                                              \
        .winograd = &(const struct winograd_transforms){TRANSFORMED_DTYPE,                         \
                                                        transform_input_##tile_h##x##tile_w,       \
                                                        transform_output_##tile_h##x##tile_w},     \
    }

DEFINE_WINOGRAD_KERNEL(2, 2);
DEFINE_WINOGRAD_KERNEL(2, 4);
DEFINE_WINOGRAD_KERNEL(3, 3);
DEFINE_WINOGRAD_KERNEL(4, 4);
/* In FP16, larger tiles would have over five times the error of a direct sum. */
#if TRANSFORMED_BITS == 32
DEFINE_WINOGRAD_KERNEL(5, 5);
DEFINE_WINOGRAD_KERNEL(6, 6);
#endif

#endif
