/* The reference's arithmetic, against values worked out from NNAPI's definitions. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/reference/operators.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

static int32_t rescale(int32_t sum, float multiplier)
{
    return reference_rescale(sum, reference_compute_multiplier(multiplier, 1, 1));
}

static void ties_of_the_multiplication_go_up(void **)
{
    assert_int_equal(rescale(3, 0.5f), 2);
    assert_int_equal(rescale(-3, 0.5f), -1);
    assert_int_equal(rescale(-1, 0.5f), 0);
}

static void ties_of_the_shift_go_away_from_zero(void **)
{
    assert_int_equal(rescale(6, 0.25f), 2);
    assert_int_equal(rescale(-6, 0.25f), -2);
    assert_int_equal(rescale(-2, 0.25f), -1);
}

static void the_result_is_rounded_twice(void **)
{
    assert_int_equal(rescale(5, 0.25f), 2); /* 2.5 becomes 3, and 1.5 becomes 2 */
    assert_int_equal(rescale(-5, 0.25f), -1);
}

static void a_multiplier_above_one_shifts_left_and_saturates(void **)
{
    assert_int_equal(rescale(-7, 3), -21);
    assert_true(rescale(INT32_MAX, 1e20f) > UINT8_MAX);
    assert_true(rescale(INT32_MIN, 1e20f) < INT8_MIN);
}

static void a_tiny_multiplier_is_zero(void **)
{
    assert_int_equal(reference_compute_multiplier(0x1p-32f, 1, 1).exponent, -31);
    assert_int_equal(reference_compute_multiplier(0x1p-33f, 1, 1).fraction, 0);
    assert_int_equal(rescale(INT32_MIN, 0x1p-32f), -1);
}

static void the_product_of_the_scales_is_rounded_to_float(void **)
{
    /* (1 + 2^-12)^2 is 1 + 2^-11 + 2^-24, and a float drops the last term. */
    struct reference_multiplier multiplier =
        reference_compute_multiplier(1 + 0x1p-12f, 1 + 0x1p-12f, 1);
    assert_int_equal(multiplier.fraction, (1 << 30) + (1 << 19));
    assert_int_equal(multiplier.exponent, 1);
}

static void the_clamp_is_rounded_to_steps_and_kept_in_range(void **)
{
    struct cb_op op = {.output = {1, 1, 2, 1}, .min = -1, .max = 1};
    op.quantisation = (struct cb_quantisation){.output_scale = 0.4f, .output_zero = -127};
    struct reference_multiplier one = reference_compute_multiplier(1, 1, 1);
    const int32_t sums[] = {-100, 100};
    int8_t output[2];
    reference_requantise(&op, CB_S8, &one, sums, (uint8_t *)output);
    assert_int_equal(output[0], -128);
    assert_int_equal(output[1], -127 + 3);
}

static void floats_are_summed_by_rows_with_the_bias_last(void **)
{
    struct cb_op op = {
        .input = {1, 2, 2, 1},
        .output = {1, 1, 1, 1},
        .conv = {2, 2, 1, 1, 1, 1, .groups = 1},
        .min = -INFINITY,
        .max = INFINITY,
    };
    /* The first 1 is lost beside 2^25. By columns it would not be, and a bias added first would. */
    const float input[] = {0x1p25f, 1, -0x1p25f, 1}, weights[] = {1, 1, 1, 1}, bias = 0.5f;
    float output;
    reference_conv_float(&(struct reference_args){&op, {input}, weights, &bias, &output}, 0);
    assert_true(output == 1.5f);
}

static void assert_output(enum cb_op_type type, const float *expected, size_t count)
{
    const float a[] = {-4, -1.5f, 0, 1.5f, 3, 6, -3, 12}, b[] = {1, 2, 3, 4, 5, 6, 7, 8};
    struct cb_op op = {.type = type,
                       .input_shapes = {{2, 2, 1, 2}, {2, type == CB_MULTIPLY ? 1 : 2, 1, 2}},
                       .output = {2, (int32_t)count / 4, 1, 2},
                       .min = -INFINITY,
                       .max = INFINITY};
    float output[COUNT_OF(a)];
    reference_kernel *kernel = reference_find_float_kernel(type);
    for (size_t row = 0; row < count / 2; row++)
        kernel(&(struct reference_args){&op, {a, b}, .output = output}, row);
    for (size_t i = 0; i < count; i++)
        assert_true(output[i] == expected[i]);
}

static void the_other_operators_keep_images_and_channels_apart(void **)
{
    assert_output(CB_HARDSWISH, (float[]){0, -0.375f, 0, 1.125f, 3, 6, 0, 12}, 8);
    assert_output(CB_GLOBAL_AVERAGE_POOL, (float[]){-2, 0, 0, 9}, 4);
    assert_output(CB_MULTIPLY, (float[]){-4, -3, 0, 3, 9, 24, -9, 48}, 8);
    assert_output(CB_ADD, (float[]){-3, 0.5f, 3, 5.5f, 8, 12, 4, 20}, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ties_of_the_multiplication_go_up),
        cmocka_unit_test(ties_of_the_shift_go_away_from_zero),
        cmocka_unit_test(the_result_is_rounded_twice),
        cmocka_unit_test(a_multiplier_above_one_shifts_left_and_saturates),
        cmocka_unit_test(a_tiny_multiplier_is_zero),
        cmocka_unit_test(the_product_of_the_scales_is_rounded_to_float),
        cmocka_unit_test(the_clamp_is_rounded_to_steps_and_kept_in_range),
        cmocka_unit_test(floats_are_summed_by_rows_with_the_bias_last),
        cmocka_unit_test(the_other_operators_keep_images_and_channels_apart),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
