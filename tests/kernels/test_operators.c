/* Each operator other than the convolution, alone and between guard pages, at sizes below, at and
 * above its vectors. Usage: test_operators [ISA] */
#include <math.h>

#include "bench/backends/backends.h"
#include "include/half.h"
#include "tests/kernels/graph_builder.h"

/* One more than eight vectors of eight lanes, and another vector. */
enum { MAX_CHANNELS = 73 };

/* Adds the operator under test to a graph whose INPUT has been drawn. */
typedef void build_function(struct builder *builder, enum cb_op_type type);

/* Returns nullptr if the tested instruction set leaves the operator to another set. */
static const struct operator_kernel *find_tested_kernel(enum cb_dtype dtype, enum cb_op_type type)
{
    struct cb_target target = make_target(get_tested_isa()->features, 1);
    const struct kernel_set *set =
        select_operator_set(&(struct selector){kernel_sets, dtype, &target}, type);
    return set && set->isa == get_tested_isa() ? &set->operator_kernels[type] : nullptr;
}

/* Tests each channel count up to `max_channels` in each type. One image is large enough for
 * several threads. */
static void sweep_channels(build_function *build, enum cb_op_type type, int max_channels)
{
    for (int i = 2; i < 2 * (max_channels + 1); i++) {
        enum cb_dtype dtype = i % 2 ? CB_F32 : CB_F16;
        if (!find_tested_kernel(dtype, type))
            continue;
        struct builder builder;
        set_guard_before(draw_index(3) == 0);
        struct cb_shape shape = {draw_in_range(1, 2), draw_in_range(1, 5), draw_in_range(1, 9),
                                 i / 2};
        if (i / 2 == 31)
            shape = (struct cb_shape){2, 27, 26, i / 2};
        begin_graph(&builder, dtype, shape);
        build(&builder, type);
        check_graph(&builder);
        free_graph(&builder);
    }
}

static void build_unary(struct builder *builder, enum cb_op_type type)
{
    if (type == CB_CLAMP)
        add_clamp(builder, INPUT, draw_index(2) ? -1 : -INFINITY, draw_index(2) ? 2 : INFINITY);
    else
        add_op(builder, type, INPUT, 0);
}

static void activations_match_the_reference(void **)
{
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++)
        if (op_type_get_traits(type)->category == OP_ACTIVATION)
            sweep_channels(build_unary, type, 33);
}

static void reductions_match_the_reference(void **)
{
    sweep_channels(build_unary, CB_SOFTMAX, MAX_CHANNELS);
    sweep_channels(build_unary, CB_GLOBAL_AVERAGE_POOL, 132);
}

static void the_mean_of_row_sums_matches_the_reference(void **)
{
    for (int channels = 1; channels < 72; channels++) {
        struct builder builder;
        begin_graph(&builder, channels % 3 ? CB_F16 : CB_F32,
                    (struct cb_shape){draw_in_range(1, 2), 8, draw_in_range(12, 35), channels});
        build_unary(&builder, CB_GLOBAL_AVERAGE_POOL);
        check_graph(&builder);
        free_graph(&builder);
    }
}

static struct cb_shape draw_broadcast_shape(struct cb_shape shape)
{
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        if (draw_index(3) == 0)
            shape = replace_size(shape, axis, 1);
    return shape;
}

static void build_binary(struct builder *builder, enum cb_op_type type)
{
    if (type == CB_ADD || type == CB_MULTIPLY) {
        add_op(builder, type, INPUT, type == CB_ADD ? SECOND_INPUT : SCALE);
        return;
    }
    struct cb_shape shape = get_shape(builder, INPUT);
    int input = draw_index(2) ? INPUT : add_input(builder, draw_broadcast_shape(shape));
    shape = draw_index(3) ? draw_broadcast_shape(shape) : (struct cb_shape){1, 1, 1, shape.c};
    int index = draw_index(2) ? add_constant_op(builder, type, input, shape)
                              : add_op(builder, type, input, add_input(builder, shape));
    struct cb_op *op = &builder->ops[index];
    op->binary.is_reversed = op->binary.has_constant && draw_index(2);
    op->min = draw_index(3) ? -INFINITY : -1;
    op->max = draw_index(3) ? INFINITY : 2;
}

static void binary_operators_broadcast_either_operand(void **)
{
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++) {
        if (op_type_get_traits(type)->category != OP_BINARY)
            continue;
        sweep_channels(build_binary, type, MAX_CHANNELS);
        for (int i = 0; i < 8; i++)
            sweep_channels(build_binary, type, 2);
    }
}

static void build_pool(struct builder *builder, enum cb_op_type type)
{
    struct cb_conv window = make_square_conv(draw_in_range(1, 5), draw_in_range(1, 3), 1, 1);
    window.stride_w = draw_in_range(1, 3);
    int index = add_window_op(builder, type, INPUT, builder->inputs->c, window);
    if (type == CB_AVERAGE_POOL)
        builder->ops[index].average_pool.counts_padding = draw_index(2);
}

static void pools_match_the_reference(void **)
{
    sweep_channels(build_pool, CB_MAX_POOL, MAX_CHANNELS);
    sweep_channels(build_pool, CB_AVERAGE_POOL, MAX_CHANNELS);
}

static void build_resize(struct builder *builder, enum cb_op_type type)
{
    struct cb_shape shape = get_shape(builder, INPUT);
    shape.h = draw_index(3) ? draw_in_range(1, 3 * shape.h) : 2 * shape.h;
    shape.w = draw_index(3) ? draw_in_range(1, 3 * shape.w) : 2 * shape.w;
    builder->ops[add_shaped_op(builder, type, INPUT, shape)].resize =
        (struct cb_resize){(enum cb_coordinates)draw_index(3), (enum cb_rounding)draw_index(4)};
}

static void resizes_match_the_reference(void **)
{
    sweep_channels(build_resize, CB_RESIZE_NEAREST, MAX_CHANNELS);
    sweep_channels(build_resize, CB_RESIZE_BILINEAR, MAX_CHANNELS);
}

static void build_concat(struct builder *builder, enum cb_op_type)
{
    enum cb_axis axis = draw_index(2) ? CB_AXIS_C : (enum cb_axis)draw_index(CB_AXIS_COUNT);
    int other = add_input(builder, replace_size(*builder->inputs, axis, draw_in_range(1, 5)));
    add_concat(builder, axis, (int[]){other, INPUT, other, SECOND_INPUT}, draw_in_range(2, 4));
}

static void build_slice(struct builder *builder, enum cb_op_type type)
{
    struct cb_op *op = &builder->ops[add_op(builder, type, INPUT, 0)];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int size = shape_get_size(op->input, axis);
        int begin = op->slice.begin[axis] = draw_index(2) ? 0 : draw_in_range(0, size - 1);
        int step = op->slice.step[axis] = draw_index(3) ? 1 : draw_in_range(2, 3);
        int max_count = (size - begin - 1) / step + 1;
        op->output =
            replace_size(op->output, axis, draw_index(2) ? max_count : draw_in_range(1, max_count));
    }
}

static void build_pad(struct builder *builder, enum cb_op_type)
{
    struct cb_pad pad = {.mode = (enum cb_pad_mode)draw_index(3)};
    pad.value = pad.mode == CB_PAD_CONSTANT ? (float)draw_index(2) * 7 : 0;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int max =
            pad.mode == CB_PAD_REFLECT ? MIN(shape_get_size(*builder->inputs, axis) - 1, 3) : 3;
        pad.before[axis] = draw_index(2) ? 0 : draw_in_range(0, max);
        pad.after[axis] = draw_index(2) ? 0 : draw_in_range(0, max);
    }
    add_pad(builder, INPUT, pad);
}

static void build_shuffle(struct builder *builder, enum cb_op_type type)
{
    struct cb_shape shape = *builder->inputs;
    int groups = draw_index(4) ? draw_in_range(1, 5) : draw_in_range(6, 17);
    shape.c *= groups;
    builder->ops[add_op(builder, type, add_input(builder, shape), 0)].shuffle_groups = groups;
}

static void build_block(struct builder *builder, enum cb_op_type type)
{
    struct cb_shape shape = *builder->inputs;
    int size = draw_in_range(1, 3);
    struct cb_shape deep = {shape.n, shape.h, shape.w, shape.c * size * size},
                    wide = {shape.n, shape.h * size, shape.w * size, shape.c};
    bool is_inverse = type == CB_SPACE_TO_DEPTH;
    int input = add_input(builder, is_inverse ? wide : deep);
    builder->ops[add_shaped_op(builder, type, input, is_inverse ? deep : wide)].block.size = size;
}

static void build_reshape(struct builder *builder, enum cb_op_type type)
{
    struct cb_shape shape = *builder->inputs;
    add_shaped_op(builder, type, INPUT, (struct cb_shape){shape.n, shape.c, 1, shape.h * shape.w});
}

static void build_transpose(struct builder *builder, enum cb_op_type type)
{
    struct cb_op *op = &builder->ops[add_op(builder, type, INPUT, 0)];
    enum cb_axis *axes = op->transpose.axes;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        size_t other = draw_index(axis + 1);
        axes[axis] = axes[other];
        axes[other] = axis;
    }
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++)
        op->output = replace_size(op->output, axis, shape_get_size(op->input, axes[axis]));
}

static void movement_operators_match_the_reference(void **)
{
    static build_function *const builders[CB_OP_TYPE_COUNT] = {
        [CB_CONCAT] = build_concat,
        [CB_SLICE] = build_slice,
        [CB_PAD] = build_pad,
        [CB_CHANNEL_SHUFFLE] = build_shuffle,
        [CB_DEPTH_TO_SPACE] = build_block,
        [CB_SPACE_TO_DEPTH] = build_block,
        [CB_RESHAPE] = build_reshape,
        [CB_TRANSPOSE] = build_transpose,
    };
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++) {
        if (!builders[type])
            continue;
        sweep_channels(builders[type], type, 40);
        for (int i = 0; i < 4; i++)
            sweep_channels(builders[type], type, 4);
    }
}

/* Elements of one byte are included, although no kernel set has them. */
static void the_copy_kernel_transposes_every_element_size(void **)
{
    const struct operator_kernel *kernel = find_tested_kernel(CB_F32, CB_TRANSPOSE);
    static const size_t sizes[] = {1, 2, 3, 4, 5, 8, 15, 16, 17, 35, 261};
    set_guard_before(false);
    for (size_t i = 0; kernel && i < 3 * COUNT_OF(sizes) * COUNT_OF(sizes); i++) {
        size_t bytes = (size_t)1 << i % 3, rows = sizes[i / 3 % COUNT_OF(sizes)],
               columns = sizes[i / 3 / COUNT_OF(sizes)], total = rows * columns * bytes;
        struct guarded_tensor src = create_aligned_buffer(total, 0),
                              dst = create_aligned_buffer(total, 0);
        char *input = (char *)src.data + src.count - total,
             *output = (char *)dst.data + dst.count - total;
        for (size_t j = 0; j < total; j++)
            input[j] = (char)draw_index(128);
        struct copy_call call = {input,
                                 output,
                                 bytes,
                                 {{1},
                                  {rows, (ptrdiff_t)bytes, (ptrdiff_t)(columns * bytes)},
                                  {columns, (ptrdiff_t)(rows * bytes), (ptrdiff_t)bytes}}};
        kernel->run_copy(&call);
        for (size_t j = 0; j < rows * columns; j++)
            assert_memory_equal(output + j * bytes,
                                input + (j % columns * rows + j / columns) * bytes, bytes);
        free_tensor(&src);
        free_tensor(&dst);
    }
}

/* Draws the parameters of one axis of a transposed convolution, and returns its output size. */
static int draw_transposed_axis(int input_size, int32_t *kernel_size, int32_t *stride,
                                int32_t *dilation, int32_t *pad_before, int32_t *pad_after)
{
    *stride = draw_in_range(1, 4);
    *kernel_size = draw_index(3) ? draw_in_range(1, 5) : *stride;
    *dilation = draw_index(4) ? 1 : draw_in_range(2, 3);
    int size = (input_size - 1) * *stride + (*kernel_size - 1) * *dilation + 1;
    size += draw_index(4) ? 0 : draw_in_range(0, *stride - 1);
    *pad_before = draw_index(2) ? 0 : draw_in_range(0, MIN(size - 1, 6));
    *pad_after = draw_index(2) ? 0 : draw_in_range(0, MIN(size - 1 - *pad_before, 6));
    return size - *pad_before - *pad_after;
}

static void build_transposed_conv(struct builder *builder, enum cb_op_type)
{
    struct cb_shape shape = *builder->inputs;
    struct cb_conv conv = {.groups = draw_index(4) == 0 ? shape.c
                                     : shape.c % 2      ? 1
                                                        : draw_in_range(1, 2)};
    shape.h = draw_transposed_axis(shape.h, &conv.kernel_h, &conv.stride_h, &conv.dilation_h,
                                   &conv.pad_top, &conv.pad_bottom);
    shape.w = draw_transposed_axis(shape.w, &conv.kernel_w, &conv.stride_w, &conv.dilation_w,
                                   &conv.pad_left, &conv.pad_right);
    shape.c = conv.groups * draw_in_range(1, conv.groups > 2 ? 2 : 9);
    add_transposed_conv(builder, INPUT, shape, conv);
}

static void transposed_convolutions_match_the_reference(void **)
{
    sweep_channels(build_transposed_conv, CB_TRANSPOSED_CONV, 31);
    for (int i = 0; i < 12; i++)
        sweep_channels(build_transposed_conv, CB_TRANSPOSED_CONV, 8);
}

/* Sets `scale` to the magnitude that the error is relative to. */
static double compute_activation(enum cb_op_type type, double x, double alpha, double *scale)
{
    const double values[] = {
        [CB_ELU] = x < 0 ? alpha * expm1(x) : x, [CB_SIGMOID] = 1 / (1 + exp(-x)),
        [CB_SILU] = x / (1 + exp(-x)),           [CB_TANH] = tanh(x),
        [CB_GELU] = x * erfc(-x / M_SQRT2) / 2,
    };
    *scale = type == CB_SIGMOID ? 1 : fabs(type == CB_ELU || type == CB_TANH ? values[type] : x);
    return values[type];
}

/* The inputs are every third finite FP16 value, in FP32 with random low bits and extremes too. */
static void check_accuracy(enum cb_op_type type, enum cb_dtype dtype)
{
    enum { FINITE_COUNT = 0x7c00, COUNT = 2 * FINITE_COUNT / 3, MAX_ROUNDINGS = 5 };
    struct builder builder;
    begin_graph(&builder, dtype, (struct cb_shape){1, 1, 1, COUNT});
    add_op(&builder, type, INPUT, 0);
    struct guarded_tensor inputs[CB_MAX_INPUTS] = {create_constant_tensor(dtype, COUNT, NAN)},
                          output;
    for (size_t i = 1; i < COUNT; i++) {
        float magnitude = half_to_float((uint16_t)(i / 2 * 3));
        if (dtype == CB_F32)
            magnitude *= i + 4 < COUNT ? 1 + (float)draw_index(8192) * 0x1p-23f : 1e33f;
        set_element(inputs, i, i % 2 ? -magnitude : magnitude);
    }
    run_backend(&native_backend, &builder, inputs, make_target(get_tested_isa()->features, 1),
                &output);
    assert_true(isnan(get_element(&output, 0)));
    double unit = dtype == CB_F16 ? 0x1p-11 : 0x1p-24, underflow = dtype == CB_F16 ? 0x1p-24 : 0;
    for (size_t i = 1; i < COUNT; i++) {
        double x = get_element(inputs, i), scale, actual = get_element(&output, i);
        double expected = compute_activation(type, x, builder.ops->activation.alpha, &scale);
        if (!(fabs(actual - expected) <= MAX_ROUNDINGS * unit * scale + underflow))
            fail_msg("%s(%.9g) is %.9g, expected %.9g", op_type_get_name(type), x, actual,
                     expected);
    }
    free_tensor(inputs);
    free_tensor(&output);
}

static void transcendental_functions_are_accurate_over_the_whole_range(void **)
{
    static const enum cb_op_type types[] = {CB_ELU, CB_SIGMOID, CB_SILU, CB_TANH, CB_GELU};
    for (size_t i = 0; i < 2 * COUNT_OF(types); i++)
        if (find_tested_kernel(i % 2 ? CB_F32 : CB_F16, types[i / 2]))
            check_accuracy(types[i / 2], i % 2 ? CB_F32 : CB_F16);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations_match_the_reference),
        cmocka_unit_test(reductions_match_the_reference),
        cmocka_unit_test(binary_operators_broadcast_either_operand),
        cmocka_unit_test(the_mean_of_row_sums_matches_the_reference),
        cmocka_unit_test(pools_match_the_reference),
        cmocka_unit_test(resizes_match_the_reference),
        cmocka_unit_test(movement_operators_match_the_reference),
        cmocka_unit_test(the_copy_kernel_transposes_every_element_size),
        cmocka_unit_test(transposed_convolutions_match_the_reference),
        cmocka_unit_test(transcendental_functions_are_accurate_over_the_whole_range),
    };
    return run_graph_tests(tests, COUNT_OF(tests), argc, argv);
}
