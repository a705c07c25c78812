/* Every Winograd kernel through the driver, against a direct sum. Usage: test_winograd [ISA] */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kernels/driver/conv.h"
#include "tests/kernels/guarded_tensor.h"
#include "tests/kernels/isa_groups.h"

struct layer_fixture {
    const struct kernel_set *set;
    const struct kernel *kernel;
    struct cb_op op;
    struct conv conv;
    struct guarded_tensor input, weights, bias, residual, packed, scratch;
};

static int32_t draw_in_range(int32_t low, int32_t high)
{
    return low + (int32_t)draw_index((size_t)high - (size_t)low + 1);
}

static struct cb_op make_op(struct cb_shape input, int32_t output_channels, struct cb_conv conv)
{
    return (struct cb_op){
        sizeof(struct cb_op), CB_CONV, .input = input,
        .output = {input.n, input.h + conv.pad_top + conv.pad_bottom - 2 * conv.dilation_h,
                   input.w + conv.pad_left + conv.pad_right - 2 * conv.dilation_w, output_channels},
        .conv = conv};
}

static struct cb_op make_dense_op(int32_t size, int32_t channels)
{
    return make_op((struct cb_shape){1, size, size, channels}, channels,
                   (struct cb_conv){3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1});
}

static struct cb_op draw_op(void)
{
    for (;;) {
        int32_t max_dilation = draw_index(4) ? 1 : 3, max_padding = draw_index(6) ? 1 : 9;
        int32_t groups = draw_index(4) ? 1 : draw_in_range(2, 3), size = draw_index(4) ? 15 : 3;
        struct cb_conv conv = {3, 3, 1, 1, .groups = groups};
        int32_t *dilations[] = {&conv.dilation_h, &conv.dilation_w};
        int32_t *paddings[] = {&conv.pad_top, &conv.pad_right, &conv.pad_bottom, &conv.pad_left};
        for (size_t i = 0; i < COUNT_OF(dilations); i++)
            *dilations[i] = draw_in_range(1, max_dilation);
        for (size_t i = 0; i < COUNT_OF(paddings); i++)
            *paddings[i] = draw_in_range(0, max_padding);
        struct cb_shape input = {draw_in_range(1, 2), draw_in_range(1, size),
                                 draw_in_range(1, size), groups * draw_in_range(2, 18 / groups)};
        struct cb_op op = make_op(input, groups * draw_in_range(1, 36 / groups), conv);
        if (op.output.h > 0 && op.output.w > 0)
            return op;
    }
}

/* The last pixel of a strided tensor ends with its channels. */
static size_t count_strided_elements(struct cb_shape shape, size_t stride)
{
    return (count_elements(shape) / (size_t)shape.c - 1) * stride + (size_t)shape.c;
}

/* Creates random operands. The strides exceed the channel counts by `gap`. */
static void create_operands(struct layer_fixture *fixture, struct cb_op op, size_t gap)
{
    enum cb_dtype dtype = fixture->set->dtype;
    op_set_dtype(&op, dtype);
    fixture->op = op;
    fixture->conv = (struct conv){.epilogue = {-INFINITY, INFINITY},
                                  .input_stride = (size_t)op.input.c + gap,
                                  .output_stride = (size_t)op.output.c + gap};
    fixture->input = create_random_tensor(
        dtype, count_strided_elements(op.input, fixture->conv.input_stride), 2);
    fixture->residual = create_random_tensor(
        dtype, count_strided_elements(op.output, fixture->conv.output_stride), 3);
    fixture->weights = create_random_tensor(dtype, op_count_weights(&op), 1);
    fixture->bias = create_random_tensor(dtype, (size_t)op.output.c, 3);
}

static void prepare_layer(struct layer_fixture *fixture)
{
    struct conv *conv = &fixture->conv;
    struct cb_target target = {.features = get_host_features(),
                               .kernel = fixture->kernel->info.name};
    fixture->op.weights = fixture->weights.data;
    fixture->op.bias = fixture->bias.data;
    conv->selection = select_conv_kernel(
        &(struct selector){kernel_sets, fixture->set->dtype, &target}, &fixture->op);
    assert_ptr_equal(conv->selection.kernel, fixture->kernel);
    assert_true(conv_prepare(conv));
    fixture->packed = create_aligned_buffer(conv->weight_bytes, 0);
    /* 0xff bytes are NaNs in both FP16 and FP32. */
    fixture->scratch = create_aligned_buffer(conv->scratch_bytes, 0xff);
    conv_pack_weights(conv, fixture->packed.data);
}

static void free_layer(struct layer_fixture *fixture)
{
    struct guarded_tensor *tensors[] = {&fixture->input,    &fixture->weights, &fixture->bias,
                                        &fixture->residual, &fixture->packed,  &fixture->scratch};
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        free_tensor(tensors[i]);
    conv_free(&fixture->conv);
}

/* Splits [0, count), a multiple of `step`, evenly at multiples of `step`. Returns part `task`. */
static struct range partition_range(size_t count, size_t step, size_t task, size_t task_count)
{
    return multiply_range(scale_range((struct range){task, task + 1}, task_count, count / step),
                          step);
}

/* Runs the layer as `task_count` ranges of rows times `task_count` ranges of slices. Each task must
 * leave the rows after its own unwritten. */
static struct guarded_tensor run_layer(const struct layer_fixture *fixture, size_t task_count)
{
    const struct conv *conv = &fixture->conv;
    struct guarded_tensor output =
        create_constant_tensor(fixture->set->dtype, fixture->residual.count, SENTINEL);
    for (size_t i = 0; i < task_count * task_count; i++) {
        struct conv_task task = {
            .pixels = partition_range(conv->selection.problem.m, (size_t)fixture->op.output.w,
                                      i / task_count, task_count),
            .slices = partition_range(conv->selection.group_count * conv->slice_count, 1,
                                      i % task_count, task_count),
            .input = fixture->input.data,
            .output = output.data,
            .residual = conv->epilogue.clamps_sum ? fixture->residual.data : nullptr,
            .scratch = fixture->scratch.data,
        };
        conv_run(conv, &task);
        if (task.pixels.end < conv->selection.problem.m)
            assert_true(get_element(&output, task.pixels.end * conv->output_stride) == SENTINEL);
    }
    return output;
}

static double compute_sum(const struct layer_fixture *fixture, size_t pixel, size_t channel)
{
    const struct cb_op *op = &fixture->op;
    size_t k = (size_t)(op->input.c / op->conv.groups);
    size_t group = channel / (size_t)(op->output.c / op->conv.groups);
    int32_t row = (int32_t)pixel / op->output.w, image = row / op->output.h;
    double sum = get_element(&fixture->bias, channel);
    for (int32_t tap = 0; tap < 9; tap++) {
        int32_t y = row % op->output.h + tap / 3 * op->conv.dilation_h - op->conv.pad_top;
        int32_t x =
            (int32_t)pixel % op->output.w + tap % 3 * op->conv.dilation_w - op->conv.pad_left;
        if (y < 0 || y >= op->input.h || x < 0 || x >= op->input.w)
            continue;
        int32_t input_pixel = (image * op->input.h + y) * op->input.w + x;
        size_t first = (size_t)input_pixel * fixture->conv.input_stride + group * k;
        for (size_t i = 0; i < k; i++)
            sum += get_element(&fixture->input, first + i) *
                   get_element(&fixture->weights, (channel * 9 + (size_t)tap) * k + i);
    }
    return sum;
}

static double compute_output(const struct layer_fixture *fixture, size_t index)
{
    struct epilogue epilogue = fixture->conv.epilogue;
    size_t stride = fixture->conv.output_stride;
    if (index % stride >= (size_t)fixture->op.output.c)
        return SENTINEL;
    double value = compute_sum(fixture, index / stride, index % stride);
    value = fmin(fmax(value, epilogue.min), epilogue.max);
    if (epilogue.hardswish)
        value *= fmin(fmax(value + 3, 0), 6) / 6;
    if (epilogue.clamps_sum)
        value = fmin(fmax(value + get_element(&fixture->residual, index), epilogue.sum_min),
                     epilogue.sum_max);
    return value;
}

/* Beside the last rounding, allows under half of `min_product`, so that a lost product fails. With
 * FP32 sums it allows far less than one FP16 rounding of a product's transform would cause. */
static void check_output(const struct layer_fixture *fixture, const struct guarded_tensor *output,
                         double min_product)
{
    bool has_f16_sums = fixture->set->accumulator == CB_ACCUMULATE_F16;
    double unit = output->dtype == CB_F16 ? 0x1p-11 : 0x1p-24;
    const struct cb_op *op = &fixture->op;
    for (size_t i = 0; i < output->count; i++) {
        double expected = compute_output(fixture, i), actual = get_element(output, i);
        if (!(fabs(actual - expected) <=
              min_product * (has_f16_sums ? 0.45 : 0.001) + unit * fabs(expected)))
            fail_msg("%s on %dx%dx%dx%d to %d channels: element %zu is %g, expected %g",
                     fixture->kernel->info.name, op->input.n, op->input.h, op->input.w, op->input.c,
                     op->output.c, i, actual, expected);
    }
}

static void check_layer(struct layer_fixture *fixture, double min_product)
{
    prepare_layer(fixture);
    struct guarded_tensor whole = run_layer(fixture, 1);
    struct guarded_tensor partitioned = run_layer(fixture, 2 + draw_index(2));
    check_output(fixture, &whole, min_product);
    assert_memory_equal(whole.data, partitioned.data, whole.count * dtype_bytes(whole.dtype));
    free_tensor(&whole);
    free_tensor(&partitioned);
    free_layer(fixture);
}

static void check_each_kernel(void (*check)(struct layer_fixture *fixture))
{
    struct layer_fixture fixture;
    size_t tested_count = 0;
    for (size_t i = 0; (fixture.kernel = get_kernel(kernel_sets, i, &fixture.set)); i++) {
        if (fixture.set->isa == get_tested_isa() && fixture.kernel->family == FAMILY_WINOGRAD) {
            check(&fixture);
            tested_count++;
        }
    }
    if (!tested_count)
        skip();
}

static void check_random_layers(struct layer_fixture *fixture)
{
    for (int i = 0; i < 40; i++) {
        set_guard_before(i % 4 == 0);
        create_operands(fixture, draw_op(), draw_index(3) ? 0 : 3);
        fixture->conv.epilogue = (struct epilogue){
            draw_index(3) ? -INFINITY : -9,           draw_index(3) ? INFINITY : 12,
            .hardswish = draw_index(4) == 0,          .clamps_sum = draw_index(3) == 0,
            .sum_min = draw_index(2) ? -INFINITY : 0, .sum_max = draw_index(2) ? INFINITY : 6};
        check_layer(fixture, 1);
    }
}

static void random_layers_are_correct_and_independent_of_the_partitioning(void **)
{
    check_each_kernel(check_random_layers);
}

static void check_several_blocks(struct layer_fixture *fixture)
{
    struct tile tile = fixture->kernel->get_tile();
    create_operands(fixture, make_dense_op(15 * (int32_t)tile.width - 1, 4), 0);
    check_layer(fixture, 1);
    assert_true(fixture->conv.selection.gemm.problem.m < (size_t)15 * 15);
}

static void a_large_image_runs_as_several_blocks_of_tiles(void **)
{
    check_each_kernel(check_several_blocks);
}

static void scale_tensor(const struct guarded_tensor *tensor, float factor)
{
    for (size_t i = 0; i < tensor->count; i++)
        set_element(tensor, i, (float)get_element(tensor, i) * factor);
}

/* Inputs near the FP16 limit, then weights, then sums. A sum has at most 72 times the smallest
 * product, so a direct sum overflows in none of the three. */
static void check_extreme_magnitudes(struct layer_fixture *fixture)
{
    static const float factors[][2] = {{32000, 0x1p-7f}, {0x1p-7f, 64000}, {56, 16}};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        create_operands(fixture, make_dense_op(12, 4), 0);
        scale_tensor(&fixture->input, factors[i][0]);
        scale_tensor(&fixture->weights, factors[i][1]);
        check_layer(fixture, (double)factors[i][0] * factors[i][1]);
    }
}

static void transforms_do_not_overflow_where_a_direct_sum_cannot(void **)
{
    check_each_kernel(check_extreme_magnitudes);
}

static void check_default_selection(struct layer_fixture *fixture)
{
    struct cb_target target = {.features = fixture->set->isa->features};
    struct selector selector = {kernel_sets, fixture->set->dtype, &target};
    struct cb_op large = make_dense_op(56, 64), one_pixel = make_dense_op(1, 64);
    assert_int_equal(select_conv_kernel(&selector, &large).kernel->family, FAMILY_WINOGRAD);
    assert_int_not_equal(select_conv_kernel(&selector, &one_pixel).kernel->family, FAMILY_WINOGRAD);
    selector.excludes_winograd = true;
    assert_int_not_equal(select_conv_kernel(&selector, &large).kernel->family, FAMILY_WINOGRAD);
}

static void winograd_is_selected_where_it_saves_multiplications(void **)
{
    check_each_kernel(check_default_selection);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layers_are_correct_and_independent_of_the_partitioning),
        cmocka_unit_test(a_large_image_runs_as_several_blocks_of_tiles),
        cmocka_unit_test(transforms_do_not_overflow_where_a_direct_sum_cannot),
        cmocka_unit_test(winograd_is_selected_where_it_saves_multiplications),
    };
    return run_isa_groups(tests, COUNT_OF(tests), argc > 1 ? argv[1] : nullptr);
}
