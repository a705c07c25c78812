/* `native` in the quantised types: every operator is within one step of `reference`, and neither
 * fusion nor threads change a bit. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "tests/kernels/graph_builder.h"

enum { MAX_CHANNELS = 1024 };

enum data_range {
    RANGE_TYPICAL,
    RANGE_WIDE_SCALES, /* multipliers from 2^-40 to far above 1 */
    RANGE_EXTREME,     /* only the least and the greatest byte, whose products saturate 16 bits */
    RANGE_COUNT,
};

struct fixture {
    struct builder builder;
    enum data_range range;
    float weight_scales[MAX_OPS][MAX_CHANNELS];
    struct guarded_tensor inputs[CB_MAX_INPUTS];
};

static const enum cb_dtype dtypes[] = {CB_S8_PER_CHANNEL, CB_S8, CB_U8_PER_CHANNEL, CB_U8};

static struct fixture fixture;

/* The graph is built in FP32, and quantise_graph converts it. */
static struct builder *begin_quantised_graph(struct cb_shape input)
{
    set_guard_before(draw_index(2));
    begin_graph(&fixture.builder, CB_F32, input);
    fixture.range = (enum data_range)draw_index(RANGE_COUNT);
    return &fixture.builder;
}

static void fill_bytes(void *data, size_t count, bool is_signed)
{
    for (size_t i = 0; i < count; i++)
        ((uint8_t *)data)[i] = (uint8_t)(fixture.range == RANGE_EXTREME ? draw_index(2) * UINT8_MAX
                                                                        : draw_index(256)) ^
                               (is_signed ? SIGN_BIT : 0);
}

static struct cb_tensor draw_quantisation(enum cb_dtype dtype)
{
    int zero = draw_index(4) ? draw_in_range(0, UINT8_MAX) : 0;
    return (struct cb_tensor){.scale = (float)draw_in_range(20, 60) / 1000,
                              .zero = zero - (dtype_is_signed(dtype) ? SIGN_BIT : 0)};
}

static void quantise_filter(struct cb_op *op, float *weight_scales, void *weights, int32_t *bias)
{
    assert_true(op->output.c <= MAX_CHANNELS);
    bool is_unsigned = op->output_dtype == CB_U8;
    fill_bytes(weights, op_count_weights(op), !is_unsigned);
    op->quantisation.weight_zero = is_unsigned ? SIGN_BIT : 0;
    if (!dtype_is_per_channel(op->output_dtype) && draw_index(2))
        op->quantisation.weight_zero += draw_in_range(-20, 20);
    for (int channel = 0; channel < op->output.c; channel++) {
        weight_scales[channel] = (float)draw_in_range(2, 8) / 1000 / sqrtf((float)op_get_depth(op));
        if (fixture.range == RANGE_WIDE_SCALES && op->type == CB_CONV)
            weight_scales[channel] = ldexpf(weight_scales[channel], draw_in_range(-30, 20));
        bias[channel] = draw_in_range(-5000, 5000);
    }
    op->quantisation.weight_scales = weight_scales;
    if (draw_index(2)) {
        op->min = -INFINITY;
        op->max = INFINITY;
    }
}

/* With `keeps_scales`, the operators that can keep their input's quantisation do. */
static void quantise_graph(enum cb_dtype dtype, bool keeps_scales)
{
    struct builder *builder = &fixture.builder;
    builder->graph.dtype = dtype;
    struct cb_tensor input = draw_quantisation(dtype);
    for (size_t i = 0; i < builder->graph.op_count; i++) {
        struct cb_op *op = &builder->ops[i];
        op_set_dtype(op, dtype);
        for (int j = 0; j < op_count_operands(op); j++) {
            struct cb_tensor operand = j == op_count_inputs(op) ? draw_quantisation(dtype)
                                       : op->inputs[j] < 0
                                           ? input
                                           : cb_get_output_tensor(&builder->ops[op->inputs[j]]);
            op->quantisation.input_scales[j] = operand.scale;
            op->quantisation.input_zeros[j] = operand.zero;
        }
        bool can_keep_scale =
            op_get_category(op) == OP_MOVEMENT || op->type == CB_MAX_POOL || op->type == CB_CLAMP;
        struct cb_tensor output =
            keeps_scales && can_keep_scale ? cb_get_input_tensor(op, 0) : draw_quantisation(dtype);
        bool is_product = op->type == CB_MULTIPLY || op->type == CB_BROADCAST_MULTIPLY;
        op->quantisation.output_scale = output.scale * (is_product ? 4 : 1);
        op->quantisation.output_zero = output.zero;
        if (op_get_category(op) == OP_CONVOLUTION)
            quantise_filter(op, fixture.weight_scales[i], builder->weights[i].data,
                            builder->bias[i].data);
        else if (op_has_constant(op))
            fill_bytes(builder->weights[i].data, op_count_weights(op), dtype_is_signed(dtype));
    }
    for (int i = 0; i < builder->input_count; i++) {
        fixture.inputs[i] = create_constant_tensor(dtype, count_elements(builder->inputs[i]), 0);
        fill_bytes(fixture.inputs[i].data, fixture.inputs[i].count, dtype_is_signed(dtype));
    }
}

static void free_fixture(void)
{
    for (int i = 0; i < fixture.builder.input_count; i++)
        free_tensor(&fixture.inputs[i]);
    free_graph(&fixture.builder);
}

/* results[i] is the output of operator i on `native`. */
static void check_operator(size_t index, const struct guarded_tensor *results, const char *kernel)
{
    struct builder single;
    begin_graph(&single, fixture.builder.graph.dtype, (struct cb_shape){});
    struct cb_op *op = &single.ops[single.graph.op_count++];
    *op = fixture.builder.ops[index];
    single.pointers[0] = op;
    single.input_count = op_count_inputs(op);
    struct guarded_tensor inputs[CB_MAX_INPUTS], expected;
    for (int i = 0; i < single.input_count; i++) {
        int source = op->inputs[i];
        inputs[i] = source < 0 ? fixture.inputs[CB_GRAPH_INPUT(source)] : results[source];
        op->inputs[i] = CB_GRAPH_INPUT(i);
    }
    run_backend(&reference_backend, &single, inputs, make_target(get_host_features(), 1),
                &expected);
    for (size_t i = 0; i < expected.count; i++)
        if (fabs(get_element(&results[index], i) - get_element(&expected, i)) > 1)
            fail_msg("operator %zu (%s, %s) to %dx%dx%d, dtype %d: element %zu is %g, expected %g",
                     index, op_type_get_name(op->type), kernel ? kernel : "default kernel",
                     op->output.h, op->output.w, op->output.c, op->output_dtype, i,
                     get_element(&results[index], i), get_element(&expected, i));
    free_tensor(&expected);
}

/* Runs the graph with every tensor as an output, which prevents fusion, and then as it is. */
static void check_quantised_graph(struct cb_target target)
{
    struct builder *builder = &fixture.builder;
    size_t last = builder->graph.op_count - 1;
    struct guarded_tensor outputs[CB_MAX_OUTPUTS], results[MAX_OPS], fused;
    for (size_t i = 0; i < last; i++)
        add_output(builder, (int)i);
    run_backend(&native_backend, builder, fixture.inputs, target, outputs);
    for (size_t i = 0; i <= last; i++) {
        results[i] = outputs[(i + 1) % (last + 1)];
        check_operator(i, results, target.kernel);
    }
    builder->graph.extra_output_count = 0;
    struct cb_target threaded = make_target(target.features, 1 + draw_index(4));
    threaded.kernel = target.kernel;
    run_backend(&native_backend, builder, fixture.inputs, threaded, &fused);
    assert_memory_equal(fused.data, results[last].data, fused.count);
    free_tensor(&fused);
    for (size_t i = 0; i <= last; i++)
        free_tensor(&results[i]);
}

static enum cb_dtype draw_dtype(void)
{
    return dtypes[draw_index(COUNT_OF(dtypes))];
}

static void check_in_random_dtype(void)
{
    quantise_graph(draw_dtype(), draw_index(4));
    check_quantised_graph(make_target(get_tested_isa()->features, 1));
    free_fixture();
}

/* Returns whether `kernel` supports the convolution. */
static bool check_kernel(const struct kernel *kernel, struct cb_shape input, int channels,
                         struct cb_conv conv)
{
    add_conv(begin_quantised_graph(input), INPUT, channels, conv);
    quantise_graph(draw_dtype(), true);
    struct cb_target target = make_target(get_tested_isa()->features, 1);
    target.kernel = kernel->info.name;
    bool is_supported =
        program_supports(kernel_sets, &fixture.builder.graph, &target, &(struct cb_error){});
    if (is_supported)
        check_quantised_graph(target);
    free_fixture();
    return is_supported;
}

static size_t sweep_gemm(const struct kernel *kernel)
{
    size_t checked_count = 0;
    for (int m = 1; m <= 19; m++)
        for (int n = 1; n <= 34; n += draw_in_range(1, 6))
            checked_count += check_kernel(kernel, (struct cb_shape){1, 1, m, draw_in_range(1, 42)},
                                          n, make_square_conv(1, 1, 1, 1));
    for (int i = 0; i < 4; i++) {
        checked_count += check_kernel(kernel, (struct cb_shape){1, 3, 7, 520 + i}, 70 + i,
                                      make_square_conv(1, 1, 1, 1));
        checked_count += check_kernel(kernel, (struct cb_shape){2, 19, 15, 6}, 18,
                                      make_square_conv(3, 1 + i % 2, 1, 1 + i / 2));
    }
    return checked_count;
}

static size_t sweep_depthwise(const struct kernel *kernel)
{
    size_t checked_count = 0;
    for (int width = 1; width <= 64; width += width < 32 ? 1 : 8) {
        int channels = draw_in_range(MAX(kernel->min_channels, 1), 26);
        int size = kernel->kernel_size ? kernel->kernel_size : draw_in_range(1, 4);
        int stride = kernel->stride ? kernel->stride : draw_in_range(1, 3);
        struct cb_conv conv =
            make_square_conv(size, stride, stride == 1 && !draw_index(4) ? 2 : 1, channels);
        conv.pad_top += draw_index(4) ? 0 : size;
        conv.pad_right += draw_index(4) ? 0 : size;
        struct cb_shape input = {1, draw_in_range(1, width % 4 ? 6 : 40), width, channels};
        checked_count += check_kernel(kernel, input, channels * (draw_index(8) ? 1 : 2), conv);
    }
    return checked_count;
}

static void each_kernel_agrees_at_sizes_around_its_tile(void **)
{
    const struct kernel_set *set;
    const struct kernel *kernel;
    for (size_t i = 0; (kernel = get_kernel(kernel_sets, i, &set)); i++)
        if (set->isa == get_tested_isa() && dtype_is_quantised(set->dtype))
            assert_true((kernel->family == FAMILY_GEMM ? sweep_gemm : sweep_depthwise)(kernel) >
                        10);
}

static int add_random_op(struct builder *builder, int input)
{
    static const enum cb_op_type binary_types[] = {
        CB_BROADCAST_ADD, CB_BROADCAST_MULTIPLY, CB_SUBTRACT, CB_MINIMUM, CB_MAXIMUM, CB_PRELU};
    enum cb_op_type binary_type = binary_types[draw_index(COUNT_OF(binary_types))];
    struct cb_shape shape = get_shape(builder, input);
    switch (draw_index(12)) {
    case 0:
        return add_pointwise(builder, input, draw_in_range(1, 90));
    case 1:
        return add_conv(builder, input, shape.c, make_square_conv(3, 1, 1, shape.c));
    case 2:
        return add_op(builder, (enum cb_op_type)draw_in_range(CB_LEAKY_RELU, CB_GELU), input, 0);
    case 3:
        return add_clamp(builder, input, -1, 2);
    case 4:
        return add_op(builder, CB_ADD, input, add_pointwise(builder, input, shape.c));
    case 5:
        return add_op(builder, binary_type, add_op(builder, CB_HARDSWISH, input, 0), input);
    case 6: {
        struct cb_shape constant = {1, 1, 1, draw_index(2) ? shape.c : 1};
        int index = add_constant_op(builder, binary_type, input, constant);
        builder->ops[index].binary.is_reversed = draw_index(2);
        return index;
    }
    case 7:
        return add_op(builder, CB_MULTIPLY, input,
                      add_op(builder, CB_GLOBAL_AVERAGE_POOL, input, 0));
    case 8:
        return add_window_op(builder, draw_index(2) ? CB_MAX_POOL : CB_AVERAGE_POOL, input, shape.c,
                             make_square_conv(3, draw_in_range(1, 2), 1, 1));
    case 9:
        return add_pad(builder, input,
                       (struct cb_pad){{0, 1, 0, 0}, {0, 0, 1, 0}, .value = (float)draw_index(2)});
    case 10:
        return add_concat(
            builder, CB_AXIS_C,
            (int[]){input, add_slice(builder, input, CB_AXIS_C, 0, (shape.c + 1) / 2)}, 2);
    default:
        shape.c = draw_in_range(1, 20);
        return add_transposed_conv(builder, input, shape, make_square_conv(3, 1, 1, 1));
    }
}

static void random_graphs_agree_with_the_reference(void **)
{
    for (int i = 0; i < 60; i++) {
        struct builder *builder = begin_quantised_graph((struct cb_shape){
            draw_in_range(1, 2), draw_in_range(1, 6), draw_in_range(1, 6), draw_in_range(1, 90)});
        int tensor = INPUT;
        for (int count = draw_in_range(1, 6); count > 0; count--)
            tensor = add_random_op(builder, tensor);
        check_in_random_dtype();
    }
}

static void the_mean_of_a_large_image_does_not_overflow(void **)
{
    add_op(begin_quantised_graph((struct cb_shape){1, 30, 30, 27}), CB_GLOBAL_AVERAGE_POOL, INPUT,
           0);
    quantise_graph(CB_S8, true);
    memset(fixture.inputs[0].data, INT8_MIN, fixture.inputs[0].count);
    fixture.builder.ops[0].quantisation.output_scale = 0.1f;
    fixture.builder.ops[0].quantisation.output_zero = 100;
    check_quantised_graph(make_target(get_tested_isa()->features, 1));
    free_fixture();
}

static void a_block_with_squeeze_excite_leaves_only_convolutions_and_the_pool(void **)
{
    struct builder *builder = begin_quantised_graph((struct cb_shape){2, 7, 7, 24});
    int expanded = add_op(builder, CB_HARDSWISH, add_pointwise(builder, INPUT, 72), 0);
    int filtered = add_conv(builder, expanded, 72, make_square_conv(5, 1, 1, 72));
    filtered = add_op(builder, CB_SILU, add_op(builder, CB_TANH, filtered, 0), 0);
    int mean = add_op(builder, CB_GLOBAL_AVERAGE_POOL, filtered, 0);
    int gate = add_op(builder, CB_HARDSIGMOID, add_pointwise(builder, mean, 72), 0);
    int product = add_op(builder, CB_MULTIPLY, filtered, gate);
    add_clamp(builder, add_op(builder, CB_ADD, add_pointwise(builder, product, 24), INPUT), 0, 1);
    quantise_graph(CB_S8_PER_CHANNEL, true);
    check_quantised_graph(make_target(get_tested_isa()->features, 1));
    struct program *program = create_plan(builder, 1);
    assert_int_equal(program->step_count, 5);
    for (size_t i = 0; i < program->step_count; i++)
        assert_int_equal(program->steps[i].stage_count, is_conv_step(&program->steps[i]));
    program_free(program);
    free_fixture();
}

static void large_blocks_run_through_line_buffers(void **)
{
    struct builder *builder = begin_quantised_graph((struct cb_shape){1, 91, 91, 8});
    int expanded = add_op(builder, CB_HARDSWISH, add_pointwise(builder, INPUT, 64), 0);
    add_conv(builder, expanded, 64, make_square_conv(3, 2, 1, 64));
    quantise_graph(CB_S8_PER_CHANNEL, true);
    check_quantised_graph(make_target(get_tested_isa()->features, 1));
    struct program *program = create_plan(builder, 1);
    assert_int_equal(program->steps->group_size, 2);
    program_free(program);
    free_fixture();
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_agrees_at_sizes_around_its_tile),
        cmocka_unit_test(random_graphs_agree_with_the_reference),
        cmocka_unit_test(the_mean_of_a_large_image_does_not_overflow),
        cmocka_unit_test(a_block_with_squeeze_excite_leaves_only_convolutions_and_the_pool),
        cmocka_unit_test(large_blocks_run_through_line_buffers),
    };
    return run_graph_tests(tests, COUNT_OF(tests), argc, argv);
}
