/* Fusion and views remove steps and change no result. Usage: test_fusion [ISA] */
#include <math.h>

#include "tests/kernels/graph_builder.h"

static struct cb_shape make_channel_shape(int channels)
{
    return (struct cb_shape){1, 1, 1, channels};
}

static size_t count_steps(const struct builder *builder)
{
    struct program *program = create_plan(builder, 1);
    size_t step_count = program->step_count;
    program_free(program);
    return step_count;
}

/* Checks and frees a graph that fuses to `step_count` steps. With every tensor as a graph output
 * nothing fuses, and the results match the same reference. */
static void check_fusion(struct builder *builder, size_t step_count)
{
    assert_int_equal(count_steps(builder), step_count);
    check_graph(builder);
    builder->graph.extra_output_count = 0;
    for (int i = 0; i + 1 < (int)builder->graph.op_count; i++)
        add_output(builder, i);
    assert_int_equal(count_steps(builder), builder->graph.op_count);
    check_graph(builder);
    free_graph(builder);
}

/* In any type that the tested instruction set has. */
static void begin_any_graph(struct builder *builder, struct cb_shape input)
{
    bool is_f16 = is_dtype_tested(CB_F16) && (!is_dtype_tested(CB_F32) || draw_index(2));
    begin_graph(builder, is_f16 ? CB_F16 : CB_F32, input);
}

static void a_residual_sum_and_its_clamp_join_the_epilogue(void **)
{
    for (int i = 0; i < 24; i++) {
        struct builder builder;
        struct cb_shape shape = {1, i % 4 ? 9 : 1, i % 4 ? 7 : 1, draw_in_range(9, 35)};
        int kernel_size = 1 + 2 * (i % 3);
        if (kernel_size == 3) {
            begin_graph(&builder, CB_F32, shape);
            builder.is_inexact = true; /* Winograd */
        } else {
            begin_any_graph(&builder, shape);
        }
        int conv = add_conv(&builder, INPUT, shape.c, make_square_conv(kernel_size, 1, 1, 1));
        int sum =
            add_op(&builder, CB_BROADCAST_ADD, SECOND_INPUT, add_clamp(&builder, conv, -2, 9));
        builder.ops[sum].max = i % 2 ? 4 : INFINITY;
        add_clamp(&builder, sum, 0, INFINITY);
        check_fusion(&builder, 1);
    }
}

static void activations_follow_every_kind_of_convolution(void **)
{
    static const enum cb_op_type types[] = {CB_SILU, CB_LEAKY_RELU, CB_SIGMOID, CB_PRELU};
    /* The first two are computed in several blocks, and the last two partitioned by channels. */
    static const struct {
        struct cb_shape input;
        int channels, kernel_size, stride, groups;
    } layers[] = {
        {{2, 37, 31, 4}, 28, 1, 1, 1},  {{1, 43, 33, 40}, 40, 3, 1, 40},
        {{1, 21, 19, 3}, 13, 3, 2, 1},  {{1, 1, 1, 300}, 301, 1, 1, 1},
        {{1, 2, 2, 240}, 210, 1, 1, 3},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(layers); i++) {
        struct builder builder;
        size_t j = i / 2;
        enum cb_op_type type = types[(j + i % 2 * 3) % COUNT_OF(types)];
        begin_any_graph(&builder, layers[j].input);
        int conv = add_conv(
            &builder, INPUT, layers[j].channels,
            make_square_conv(layers[j].kernel_size, layers[j].stride, 1, layers[j].groups));
        int activated = type == CB_PRELU ? add_constant_op(&builder, type, conv,
                                                           make_channel_shape(layers[j].channels))
                                         : add_op(&builder, type, conv, 0);
        add_op(&builder, CB_ADD, activated, add_input(&builder, get_shape(&builder, conv)));
        check_fusion(&builder, 1);
    }
}

static void stages_run_on_line_buffers(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 53, 79, 4});
    int expanded = add_constant_op(&builder, CB_PRELU, add_pointwise(&builder, INPUT, 32),
                                   make_channel_shape(32));
    int filtered = add_conv(&builder, expanded, 32, make_square_conv(3, 1, 1, 32));
    filtered =
        add_op(&builder, CB_ADD, filtered, add_input(&builder, get_shape(&builder, filtered)));
    add_op(&builder, CB_SILU, add_pointwise(&builder, filtered, 4), 0);
    struct program *program = create_plan(&builder, 1);
    assert_int_equal(program->steps->group_size, 3);
    program_free(program);
    check_fusion(&builder, 3);
}

static void scale_shift_and_clamp_are_one_stage(void **)
{
    static const int channel_counts[] = {1, 3, 16, 37, 130};
    for (size_t i = 0; i < COUNT_OF(channel_counts); i++) {
        struct builder builder;
        struct cb_shape constant = make_channel_shape(channel_counts[i]);
        begin_any_graph(&builder, (struct cb_shape){2, 11, 13, constant.c});
        int scaled = add_constant_op(&builder, CB_BROADCAST_MULTIPLY, INPUT, constant);
        add_clamp(&builder, add_constant_op(&builder, CB_BROADCAST_ADD, scaled, constant), 0, 6);
        struct program *program = create_plan(&builder, 1);
        assert_int_equal(program->steps->stage_count, 1);
        program_free(program);
        check_fusion(&builder, 1);
    }
}

static void padding_joins_a_window_only_where_it_is_equivalent(void **)
{
    static const struct {
        enum cb_op_type type;
        float value, input_min;
        int padding, window_padding;
        size_t step_count;
    } cases[] = {
        {CB_CONV, 0, -3, 4, 1, 2},         {CB_CONV, 1, -3, 1, 0, 3},
        {CB_MAX_POOL, 0, 0, 1, 1, 2},      {CB_MAX_POOL, 0, -3, 1, 0, 3},
        {CB_MAX_POOL, -5, 0, 3, 0, 3},     {CB_AVERAGE_POOL, 0, -3, 4, 0, 2},
        {CB_AVERAGE_POOL, 0, -3, 1, 1, 3},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct builder builder;
        begin_any_graph(&builder, (struct cb_shape){2, 6, 7, 9});
        int padding = cases[i].padding, own = cases[i].window_padding;
        int padded = add_pad(
            &builder, add_clamp(&builder, INPUT, cases[i].input_min, 3),
            (struct cb_pad){{0, padding, 1, 0}, {0, 1, padding, 0}, .value = cases[i].value});
        struct cb_conv window = {3, 3, 2, 1, 1, 1, own, own, own, own, 1};
        if (cases[i].type == CB_CONV)
            add_conv(&builder, padded, 5, window);
        else
            add_window_op(&builder, cases[i].type, padded, 9, window);
        check_fusion(&builder, cases[i].step_count);
    }
}

static void detection_heads_write_into_the_output(void **)
{
    struct builder builder;
    begin_any_graph(&builder, (struct cb_shape){1, 5, 3, 7});
    int heads[2];
    for (int i = 0; i < 2; i++)
        heads[i] = add_shaped_op(&builder, CB_RESHAPE, add_pointwise(&builder, INPUT, 3 * (i + 1)),
                                 (struct cb_shape){1, 1, 15 * (i + 1), 3});
    add_concat(&builder, CB_AXIS_W, heads, 2);
    check_fusion(&builder, 2);
}

static void channel_slices_and_concatenations_are_views(void **)
{
    for (int i = 0; i < 8; i++) {
        struct builder builder;
        int channels = draw_in_range(9, 20);
        begin_graph(&builder, CB_F32, (struct cb_shape){2, 12, 13, 2 * channels});
        builder.is_inexact = true; /* Winograd */
        int half = add_slice(&builder, INPUT, CB_AXIS_C, channels, channels);
        int first =
            add_conv(&builder, half, channels, make_square_conv(3, 1, 1, i % 2 ? channels : 1));
        int second = add_op(&builder, CB_SILU, add_pointwise(&builder, first, 11), 0);
        int inner = add_concat(&builder, CB_AXIS_C, (int[]){first, second}, 2);
        int pooled = add_window_op(&builder, CB_MAX_POOL, inner, channels + 11,
                                   make_square_conv(3, 1, 1, 1));
        add_concat(&builder, CB_AXIS_C, (int[]){pooled, inner}, 2);
        check_fusion(&builder, 3);
    }
}

static void a_producer_writes_into_its_channel_padding(void **)
{
    struct builder builder;
    begin_any_graph(&builder, (struct cb_shape){1, 5, 4, 6});
    int conv = add_pointwise(&builder, INPUT, 10);
    int padded = add_pad(&builder, conv, (struct cb_pad){.after = {0, 0, 0, 4}});
    add_op(&builder, CB_ADD, padded, add_pointwise(&builder, conv, 14));
    struct program *program = create_plan(&builder, 1);
    assert_int_equal(program->tensors[FIRST_OP_TENSOR + conv].parent, FIRST_OP_TENSOR + padded);
    program_free(program);
    check_fusion(&builder, 3);
}

/* Returns an earlier tensor with the shape of `tensor` on every axis but `axis`. */
static int draw_compatible_tensor(const struct builder *builder, int tensor, enum cb_axis axis)
{
    struct cb_shape expected = replace_size(get_shape(builder, tensor), axis, 1);
    for (int attempt = 0; attempt < 8; attempt++) {
        int other = draw_in_range(INPUT, (int)builder->graph.op_count - 1);
        if (shapes_are_equal(replace_size(get_shape(builder, other), axis, 1), expected))
            return other;
    }
    return tensor;
}

/* Every operator keeps the values small integers, so the results are exact. */
static void add_random_op(struct builder *builder)
{
    int last = (int)builder->graph.op_count - 1,
        input = draw_index(3) ? last : draw_in_range(INPUT, last);
    struct cb_shape shape = get_shape(builder, input);
    enum cb_axis axis = draw_index(3) ? CB_AXIS_C : (enum cb_axis)draw_index(CB_AXIS_COUNT);
    int other = draw_compatible_tensor(builder, input, axis), size = shape_get_size(shape, axis);
    int begin = draw_in_range(0, size - 1), index;
    struct cb_pad pad = {};
    switch (draw_index(13)) {
    case 0:
        add_pointwise(builder, input, draw_index(2) ? shape.c : draw_in_range(1, 20));
        break;
    case 1:
        add_conv(builder, input, shape.c, make_square_conv(5, 1, 1, draw_index(2) ? shape.c : 1));
        break;
    case 2:
    case 3:
        add_concat(builder, axis, (int[]){other, input}, 2);
        break;
    case 4:
        add_slice(builder, input, axis, begin, draw_in_range(1, size - begin));
        break;
    case 5:
        pad.before[axis] = draw_in_range(0, 2);
        pad.after[axis] = draw_in_range(0, 2);
        add_pad(builder, input, pad);
        break;
    case 6:
        add_shaped_op(builder, CB_RESHAPE, input,
                      (struct cb_shape){shape.n, shape.w, shape.h, shape.c});
        break;
    case 7:
        index = add_op(builder, draw_index(2) ? CB_BROADCAST_ADD : CB_SUBTRACT,
                       shapes_are_equal(get_shape(builder, other), shape) ? other : input, input);
        builder->ops[index].min = -4;
        builder->ops[index].max = 5;
        break;
    case 8:
        add_constant_op(builder, draw_index(2) ? CB_PRELU : CB_BROADCAST_ADD, input,
                        make_channel_shape(shape.c));
        break;
    case 9:
        add_window_op(builder, CB_MAX_POOL, input, shape.c, make_square_conv(3, 1, 1, 1));
        break;
    case 10:
        add_transposed_conv(builder, input, shape, make_square_conv(3, 1, 1, 1));
        break;
    case 11:
        index = add_shaped_op(builder, CB_TRANSPOSE, input,
                              (struct cb_shape){shape.n, shape.w, shape.h, shape.c});
        builder->ops[index].transpose =
            (struct cb_transpose){{CB_AXIS_N, CB_AXIS_W, CB_AXIS_H, CB_AXIS_C}};
        break;
    default:
        add_clamp(builder, input, (float)draw_in_range(-3, 0), (float)draw_in_range(0, 3));
    }
}

static void random_graphs_with_views_match_the_reference(void **)
{
    for (int i = 0; i < 200; i++) {
        struct builder builder;
        int size = draw_in_range(1, 4);
        set_guard_before(draw_index(2));
        begin_any_graph(&builder,
                        (struct cb_shape){draw_in_range(1, 2), size, size, draw_in_range(1, 12)});
        for (size_t count = 2 + draw_index(7); builder.graph.op_count < count;)
            add_random_op(&builder);
        for (int op_index = 0; op_index + 1 < (int)builder.graph.op_count; op_index++)
            if (draw_index(8) == 0)
                add_output(&builder, op_index);
        check_graph(&builder);
        free_graph(&builder);
    }
}

static void inexact_operators_read_and_write_views(void **)
{
    static const enum cb_op_type types[] = {CB_SOFTMAX, CB_RESIZE_BILINEAR, CB_RESIZE_NEAREST,
                                            CB_GLOBAL_AVERAGE_POOL, CB_TANH};
    for (size_t i = 0; i < 4 * COUNT_OF(types); i++) {
        struct builder builder;
        begin_any_graph(&builder, (struct cb_shape){2, 3, 4, 23});
        int parts[2];
        for (int j = 0; j < 2; j++) {
            int slice = add_slice(&builder, INPUT, CB_AXIS_C, 5 * j, draw_in_range(1, 18));
            struct cb_op *op = &builder.ops[parts[j] = add_op(&builder, types[i / 4], slice, 0)];
            if (op->type == CB_RESIZE_BILINEAR || op->type == CB_RESIZE_NEAREST)
                op->output.h = op->output.w = 7;
        }
        add_concat(&builder, CB_AXIS_C, parts, 2);
        check_fusion(&builder, 2);
    }
}

/* The AVX2 GEMM scales all but the first rows inside its tiles, in groups of 32 channels. */
static void a_fused_scale_reaches_every_row_and_channel(void **)
{
    static const int channel_counts[] = {24, 32, 40, 56, 72, 76};
    for (size_t i = 0; i < 2 * COUNT_OF(channel_counts); i++) {
        struct builder builder;
        struct cb_shape input = {2, draw_in_range(3, 9), 7, channel_counts[i / 2]};
        begin_graph(&builder, i % 2 ? CB_F32 : CB_F16, input);
        add_pointwise(&builder, add_op(&builder, CB_MULTIPLY, INPUT, SCALE), draw_in_range(8, 50));
        check_graph(&builder);
        free_graph(&builder);
    }
}

static void a_gemm_prefetches_the_weights_of_later_one_pixel_layers(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 16, 16, 64});
    int mean = add_op(&builder, CB_GLOBAL_AVERAGE_POOL, add_pointwise(&builder, INPUT, 128), 0);
    add_pointwise(&builder, add_pointwise(&builder, mean, 64), 64);
    struct program *program = create_plan(&builder, 1);
    const struct conv *gemm = &program->steps->conv;
    const struct conv *last = &program->steps[program->step_count - 1].conv;
    assert_ptr_equal(gemm->later_weights, gemm->weights + gemm->weight_bytes);
    assert_ptr_equal(gemm->later_weights + gemm->later_weight_bytes,
                     last->weights + last->weight_bytes);
    assert_int_equal(last->later_weight_bytes, 0);
    program_free(program);
    check_graph(&builder);
    free_graph(&builder);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_residual_sum_and_its_clamp_join_the_epilogue),
        cmocka_unit_test(activations_follow_every_kind_of_convolution),
        cmocka_unit_test(stages_run_on_line_buffers),
        cmocka_unit_test(scale_shift_and_clamp_are_one_stage),
        cmocka_unit_test(a_fused_scale_reaches_every_row_and_channel),
        cmocka_unit_test(a_gemm_prefetches_the_weights_of_later_one_pixel_layers),
        cmocka_unit_test(padding_joins_a_window_only_where_it_is_equivalent),
        cmocka_unit_test(detection_heads_write_into_the_output),
        cmocka_unit_test(channel_slices_and_concatenations_are_views),
        cmocka_unit_test(a_producer_writes_into_its_channel_padding),
        cmocka_unit_test(random_graphs_with_views_match_the_reference),
        cmocka_unit_test(inexact_operators_read_and_write_views),
    };
    return run_graph_tests(tests, COUNT_OF(tests), argc, argv);
}
