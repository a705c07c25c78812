/* Calls every kernel directly, at sizes below, at and above its tile. The data are small integers,
 * so the sums are exact in any accumulator. Usage: test_kernels [ISA] */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "kernels/driver/format.h"
#include "kernels/driver/selection.h"
#include "tests/kernels/guarded_tensor.h"
#include "tests/kernels/isa_groups.h"

struct kernel_fixture {
    const struct kernel *kernel;
    struct tile tile;
    enum cb_dtype dtype;
    char description[200]; /* of the call under test */
};

/* A filter with its packed form, and the scratch for a layer. */
struct operands {
    struct guarded_tensor weights, bias, packed, scratch;
    size_t panel_bytes;
};

static struct operands create_operands(const struct kernel_fixture *fixture,
                                       const struct problem *problem)
{
    const struct kernel *kernel = fixture->kernel;
    struct operands operands = {create_random_tensor(fixture->dtype, problem->n * problem->k, 1),
                                create_random_tensor(fixture->dtype, problem->n, 3)};
    struct operand_types types = get_operand_types(fixture->dtype);
    struct filter filter = {problem->n,         problem->k,   operands.weights.data,
                            operands.bias.data, types.weight, types.bias};
    size_t panels = divide_up(problem->n, fixture->tile.nr);
    operands.panel_bytes = kernel->pack_weights(&filter, fixture->tile, 0, nullptr);
    operands.packed = create_aligned_buffer(panels * operands.panel_bytes, 0);
    for (size_t i = 0; i < panels; i++)
        assert_int_equal(
            operands.panel_bytes,
            kernel->pack_weights(&filter, fixture->tile, i * fixture->tile.nr,
                                 (char *)operands.packed.data + i * operands.panel_bytes));
    /* 0xff bytes are NaNs in both FP16 and FP32. */
    operands.scratch = create_aligned_buffer(
        kernel->get_scratch_bytes ? kernel->get_scratch_bytes(problem) : 0, 0xff);
    assert_true(kernel->estimate_cycles(kernel, problem) > 0);
    return operands;
}

static void free_operands(struct operands *operands)
{
    free_tensor(&operands->weights);
    free_tensor(&operands->bias);
    free_tensor(&operands->packed);
    free_tensor(&operands->scratch);
}

static struct epilogue draw_epilogue(void)
{
    return (struct epilogue){draw_index(2) ? -INFINITY : -2.0f * (float)draw_index(3),
                             draw_index(2) ? INFINITY : 6.0f, draw_index(4) == 0};
}

static double compute_hardswish(double x)
{
    return x * fmin(fmax(x + 3, 0), 6) / 6;
}

static double apply_epilogue(double sum, struct epilogue epilogue)
{
    sum = fmin(fmax(sum, epilogue.min), epilogue.max);
    return epilogue.hardswish ? compute_hardswish(sum) : sum;
}

/* `rounded` is set for hard-swish, whose division is inexact. */
static void assert_element(const char *name, const char *description,
                           const struct guarded_tensor *output, size_t index, double expected,
                           bool rounded)
{
    double unit = output->dtype == CB_F16 ? 0x1p-11 : 0x1p-24, actual = get_element(output, index);
    if (!(fabs(actual - expected) <= (rounded ? 4 * unit * (fabs(expected) + 3) : 0)))
        fail_msg("%s, %s: element %zu is %g, not %g", name, description, index, actual, expected);
}

static void run_hook(void (*hook)(void))
{
    if (hook)
        hook();
}

static void call_gemm_kernel(const struct kernel *kernel, struct gemm_call call)
{
    struct guarded_tensor packed =
        create_aligned_buffer(kernel->pack_input ? kernel->pack_input(&call, nullptr) : 0, 0xff);
    run_hook(kernel->enter_thread);
    if (kernel->pack_input) {
        kernel->pack_input(&call, packed.data);
        call.input = packed.data;
    }
    kernel->run_gemm(&call);
    run_hook(kernel->exit_thread);
    free_tensor(&packed);
}

static void check_gemm(struct kernel_fixture *fixture, size_t m, size_t n, size_t k)
{
    struct cb_op op = {.input = {1, 1, (int32_t)m, (int32_t)k},
                       .output = {1, 1, (int32_t)m, (int32_t)n},
                       .conv = {1, 1, 1, 1, 1, 1, .groups = 1}};
    struct operands operands =
        create_operands(fixture, &(struct problem){m, n, k, fixture->tile, &op});
    size_t input_stride = k + 3 * draw_index(2), output_stride = n + 5 * draw_index(2);
    struct guarded_tensor input =
        create_random_tensor(fixture->dtype, (m - 1) * input_stride + k, 1);
    struct guarded_tensor scale = create_random_tensor(fixture->dtype, k, 2);
    struct guarded_tensor output =
        create_constant_tensor(fixture->dtype, (m - 1) * output_stride + n, SENTINEL);
    struct guarded_tensor residual = create_random_tensor(fixture->dtype, output.count, 3);
    struct gemm_call call = {
        .m = m,
        .n = n,
        .k = k,
        .input = input.data,
        .input_stride = input_stride,
        .scale = fixture->kernel->scales_input && draw_index(3) == 0 ? scale.data : nullptr,
        .weights = operands.packed.data,
        .panel_bytes = operands.panel_bytes,
        .output = output.data,
        .residual = draw_index(3) == 0 ? residual.data : nullptr,
        .output_stride = output_stride,
        .epilogue = draw_epilogue(),
        .scratch = operands.scratch.data,
    };
    if (call.residual && draw_index(2)) {
        call.epilogue.clamps_sum = true;
        call.epilogue.sum_min = draw_index(3) ? -1 : -INFINITY;
        call.epilogue.sum_max = draw_index(3) ? 4 : INFINITY;
    }
    snprintf(fixture->description, sizeof fixture->description, "m = %zu, n = %zu, k = %zu", m, n,
             k);
    call_gemm_kernel(fixture->kernel, call);

    for (size_t i = 0; i < output.count; i++) {
        size_t row = i / output_stride, column = i % output_stride;
        double value = SENTINEL;
        if (column < n) {
            value = get_element(&operands.bias, column);
            for (size_t j = 0; j < k; j++)
                value += get_element(&input, row * input_stride + j) *
                         (call.scale ? get_element(&scale, j) : 1) *
                         get_element(&operands.weights, column * k + j);
            value = apply_epilogue(value, call.epilogue) +
                    (call.residual ? get_element(&residual, i) : 0);
            if (call.epilogue.clamps_sum)
                value = fmin(fmax(value, call.epilogue.sum_min), call.epilogue.sum_max);
        }
        assert_element(fixture->kernel->info.name, fixture->description, &output, i, value,
                       call.epilogue.hardswish && column < n);
    }
    free_tensor(&input);
    free_tensor(&scale);
    free_tensor(&output);
    free_tensor(&residual);
    free_operands(&operands);
}

static size_t draw_n(const struct kernel_fixture *fixture)
{
    const struct kernel *kernel = fixture->kernel;
    size_t min_n = MAX(kernel->min_channels, 1);
    return min_n + draw_index(MAX(min_n, fixture->tile.nr) + fixture->tile.nr + 2 - min_n);
}

static void sweep_gemm(struct kernel_fixture *fixture)
{
    const struct kernel *kernel = fixture->kernel;
    size_t mr = fixture->tile.mr, nr = fixture->tile.nr;
    size_t min_n = MAX(kernel->min_channels, 1), m = MAX(2 * mr + 1, 17);
    for (size_t n = min_n; n <= 2 * nr + 1; n++)
        check_gemm(fixture, 1 + draw_index(m), n, 1 + draw_index(10));
    /* A partial panel may have its own code for each multiple of four columns. */
    for (size_t n = round_up(min_n, 4); n <= nr; n += 4)
        for (size_t count = 1; count <= MAX(mr + 1, 9); count++)
            check_gemm(fixture, count, n, 2 + 2 * draw_index(2));
    for (size_t k = 1; k <= 35; k++)
        check_gemm(fixture, 1 + draw_index(mr + 1), draw_n(fixture), k);
    /* Large enough for several blocks in m and in k. */
    check_gemm(fixture, 211, min_n + 8, 12);
    check_gemm(fixture, mr + 1, MAX(min_n, nr + 1), 530);
}

/* Usually draws a padding as in real networks, and sometimes windows that are all padding. */
static struct axis draw_axis(const struct kernel *kernel, size_t output_size)
{
    struct axis axis = {.output_size = output_size,
                        .kernel_size =
                            kernel->kernel_size ? kernel->kernel_size : 1 + draw_index(5),
                        .stride = kernel->stride ? kernel->stride : 1 + draw_index(3)};
    size_t extent = (output_size - 1) * axis.stride + axis.kernel_size;
    size_t limit = draw_index(5) ? axis.kernel_size / 2 + 1 : 2 * axis.kernel_size + 2,
           trailing_padding = draw_index(limit);
    axis.padding = draw_index(limit);
    axis.input_size =
        extent > axis.padding + trailing_padding ? extent - axis.padding - trailing_padding : 0;
    return axis;
}

static double compute_window_sum(const struct window_call *call, const struct guarded_tensor *input,
                                 const struct operands *operands, bool is_direct,
                                 const size_t index[3])
{
    size_t tap_channels = is_direct ? call->input_channels : 1, channel = index[2];
    size_t weight = channel * call->y.kernel_size * call->x.kernel_size * tap_channels;
    double sum = get_element(&operands->bias, channel);
    for (size_t ky = 0; ky < call->y.kernel_size; ky++) {
        for (size_t kx = 0; kx < call->x.kernel_size; kx++, weight += tap_channels) {
            /* An index in the leading padding wraps around and exceeds input_size. */
            size_t y = index[0] * call->y.stride + ky - call->y.padding;
            size_t x = index[1] * call->x.stride + kx - call->x.padding;
            if (y >= call->y.input_size || x >= call->x.input_size)
                continue;
            size_t first =
                y * call->y.input_step + x * call->x.input_step + (is_direct ? 0 : channel);
            for (size_t i = 0; i < tap_channels; i++)
                sum += get_element(input, first + i) * get_element(&operands->weights, weight + i);
        }
    }
    return sum;
}

static void check_window(struct kernel_fixture *fixture, size_t height, size_t width,
                         size_t channels)
{
    const struct kernel *kernel = fixture->kernel;
    bool is_direct = kernel->family == FAMILY_DIRECT;
    struct axis y = draw_axis(kernel, height), x = draw_axis(kernel, width);
    size_t input_channels = !is_direct               ? channels
                            : kernel->input_channels ? kernel->input_channels
                                                     : 1 + draw_index(5);
    x.input_step = input_channels + (is_direct ? 0 : 3 * draw_index(2));
    y.input_step = x.input_size * x.input_step + draw_index(2);
    x.output_step = channels + 5 * draw_index(2);
    y.output_step = width * x.output_step + draw_index(2);
    struct cb_op op = {
        .input = {1, (int32_t)MAX(y.input_size, 1), (int32_t)MAX(x.input_size, 1),
                  (int32_t)input_channels},
        .output = {1, (int32_t)height, (int32_t)width, (int32_t)channels},
        .conv = {(int32_t)y.kernel_size, (int32_t)x.kernel_size, (int32_t)y.stride,
                 (int32_t)x.stride, 1, 1, .pad_top = (int32_t)y.padding,
                 .pad_left = (int32_t)x.padding, .groups = is_direct ? 1 : (int32_t)channels},
    };
    struct operands operands =
        create_operands(fixture, &(struct problem){height * width, channels, op_get_depth(&op),
                                                   fixture->tile, &op});
    size_t last_input = (y.input_size - 1) * y.input_step + (x.input_size - 1) * x.input_step;
    size_t last_output = (height - 1) * y.output_step + (width - 1) * x.output_step;
    struct guarded_tensor input = create_random_tensor(
        fixture->dtype, y.input_size && x.input_size ? last_input + input_channels : 0, 3);
    struct guarded_tensor output =
        create_constant_tensor(fixture->dtype, last_output + channels, SENTINEL);
    struct guarded_tensor padding_pixel =
        create_aligned_buffer(input_channels * dtype_bytes(fixture->dtype) + 64, 0);
    struct window_call call = {y,
                               x,
                               channels,
                               input_channels,
                               input.data,
                               operands.packed.data,
                               operands.panel_bytes,
                               output.data,
                               draw_epilogue(),
                               padding_pixel.data,
                               operands.scratch.data};
    snprintf(fixture->description, sizeof fixture->description,
             "%zux%zux%zu to %zux%zux%zu, window %zux%zu, stride %zux%zu, padding %zu and %zu",
             y.input_size, x.input_size, input_channels, height, width, channels, y.kernel_size,
             x.kernel_size, y.stride, x.stride, y.padding, x.padding);
    run_hook(kernel->enter_thread);
    kernel->run_window(&call);
    run_hook(kernel->exit_thread);

    for (size_t i = 0; i < output.count; i++) {
        size_t in_row = i % y.output_step;
        size_t index[3] = {i / y.output_step, in_row / x.output_step, in_row % x.output_step};
        bool written = index[1] < width && index[2] < channels;
        assert_element(
            kernel->info.name, fixture->description, &output, i,
            written ? apply_epilogue(compute_window_sum(&call, &input, &operands, is_direct, index),
                                     call.epilogue)
                    : SENTINEL,
            written && call.epilogue.hardswish);
    }
    free_tensor(&input);
    free_tensor(&output);
    free_tensor(&padding_pixel);
    free_operands(&operands);
}

static void sweep_window(struct kernel_fixture *fixture)
{
    const struct kernel *kernel = fixture->kernel;
    size_t height = 2 * fixture->tile.mr + 1;
    size_t width = 2 * (size_t)MAX(fixture->tile.width, 4) + 2;
    for (size_t y = 1; y <= height; y++)
        for (size_t x = 1; x <= width; x++)
            check_window(fixture, y, x, draw_n(fixture));
    for (size_t channels = MAX(kernel->min_channels, 1); channels <= 2 * fixture->tile.nr + 1;
         channels++)
        check_window(fixture, 1 + draw_index(height), 1 + draw_index(width), channels);
    check_window(fixture, 11, 71, MAX(kernel->min_channels, 3));
    /* Tiles of 7 pixels may have code of their own, also for rows that have no padding. */
    check_window(fixture, 11, 28, MAX(kernel->min_channels, 3));
}

static void sweep_family(enum kernel_family family, void (*sweep)(struct kernel_fixture *fixture))
{
    size_t tested_count = 0, skipped_count = 0;
    for (const struct kernel_set *const *set = kernel_sets; *set; set++) {
        for (const struct kernel *const *kernel = (*set)->kernels; *kernel; kernel++) {
            if ((*set)->isa != get_tested_isa() || (*kernel)->family != family ||
                dtype_is_quantised((*set)->dtype))
                continue;
            if (!has_features(get_host_features(), (*kernel)->info.features)) {
                skipped_count++;
                continue;
            }
            struct kernel_fixture fixture = {*kernel, (*kernel)->get_tile(), (*set)->dtype};
            for (int before = 0; before < 2; before++) {
                set_guard_before(before);
                sweep(&fixture);
            }
            tested_count++;
        }
    }
    if (skipped_count || !tested_count)
        skip();
}

static void gemm_kernels_are_exact_around_their_tiles(void **)
{
    sweep_family(FAMILY_GEMM, sweep_gemm);
}

static void depthwise_kernels_are_exact_around_their_tiles(void **)
{
    sweep_family(FAMILY_DEPTHWISE, sweep_window);
}

static void direct_kernels_are_exact_around_their_tiles(void **)
{
    sweep_family(FAMILY_DIRECT, sweep_window);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gemm_kernels_are_exact_around_their_tiles),
        cmocka_unit_test(depthwise_kernels_are_exact_around_their_tiles),
        cmocka_unit_test(direct_kernels_are_exact_around_their_tiles),
    };
    return run_isa_groups(tests, COUNT_OF(tests), argc > 1 ? argv[1] : nullptr);
}
