/* The driver on whole graphs: fusion, line buffers, the arena and threads change no result. Usage:
 * test_driver [ISA] */
#include <string.h>

#include "tests/kernels/graph_builder.h"

/* Returns an earlier tensor with the shape of `tensor`, which may be `tensor` itself. */
static int draw_same_shape_tensor(const struct builder *builder, int tensor)
{
    struct cb_shape expected = get_shape(builder, tensor);
    for (int attempt = 0; attempt < 8; attempt++) {
        int other = draw_in_range(INPUT, (int)builder->graph.op_count - 1);
        struct cb_shape shape = get_shape(builder, other);
        if (!memcmp(&shape, &expected, sizeof shape))
            return other;
    }
    return tensor;
}

static void add_random_op(struct builder *builder)
{
    int last = (int)builder->graph.op_count - 1,
        input = draw_index(5) ? last : draw_in_range(INPUT, last);
    int channels = get_shape(builder, input).c,
        other_input = draw_same_shape_tensor(builder, input);
    size_t kind = draw_index(builder->graph.dtype == CB_F32 ? 8 : 6);
    if (kind < 2)
        add_pointwise(builder, input, draw_index(3) ? builder->inputs->c : draw_in_range(1, 40));
    else if (kind == 2)
        add_conv(builder, input, channels,
                 draw_index(3)
                     ? make_square_conv(3, 1, draw_in_range(1, 2), channels)
                     : make_square_conv(5, 1, draw_in_range(1, 2), 1)); /* Winograd is inexact */
    else if (kind == 3 && channels == builder->inputs->c)
        add_pointwise(builder, add_op(builder, CB_MULTIPLY, input, SCALE), channels);
    else if (kind < 6)
        add_op(builder, CB_ADD, kind == 4 ? input : other_input, kind == 4 ? other_input : input);
    else if (kind == 6)
        add_op(builder, CB_HARDSWISH, input, 0);
    else
        add_op(builder, CB_MULTIPLY, input, add_op(builder, CB_GLOBAL_AVERAGE_POOL, input, 0));
}

static void random_graphs_agree_with_the_reference(void **)
{
    for (int i = 0; i < 300; i++) {
        struct builder builder;
        set_guard_before(draw_index(2));
        begin_graph(&builder, i % 2 ? CB_F32 : CB_F16,
                    (struct cb_shape){draw_in_range(1, 2), draw_in_range(1, 5), draw_in_range(1, 5),
                                      draw_in_range(1, 20)});
        for (size_t count = 2 + draw_index(5); builder.graph.op_count < count;)
            add_random_op(&builder);
        for (int op_index = 0; op_index + 1 < (int)builder.graph.op_count; op_index++)
            if (draw_index(6) == 0)
                add_output(&builder, op_index);
        check_graph(&builder);
        free_graph(&builder);
    }
}

static void a_block_with_squeeze_excite_leaves_only_convolutions_and_the_pool(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){2, 7, 7, 8});
    int expanded = add_op(&builder, CB_HARDSWISH, add_pointwise(&builder, INPUT, 24), 0);
    expanded = add_op(&builder, CB_HARDSWISH,
                      add_conv(&builder, expanded, 24, make_square_conv(3, 1, 1, 24)), 0);
    int gate = add_pointwise(&builder, add_op(&builder, CB_GLOBAL_AVERAGE_POOL, expanded, 0), 24);
    add_op(&builder, CB_ADD, INPUT,
           add_pointwise(&builder, add_op(&builder, CB_MULTIPLY, expanded, gate), 8));
    struct program *program = create_plan(&builder, 1);
    assert_int_equal(program->step_count, 5);
    program_free(program);
    check_graph(&builder);
    free_graph(&builder);
}

static void large_blocks_run_through_line_buffers(void **)
{
    static const struct {
        enum cb_dtype dtype;
        int batch, multiplier;
        struct cb_conv window;
    } blocks[] = {
        {CB_F16, 1, 1, {3, 3, 1, 1, 1, 1, 1, 1, 1, 1, 32}},
        {CB_F32, 2, 1, {3, 3, 2, 2, 1, 1, 0, 1, 1, 0, 32}},
        {CB_F32, 1, 2, {3, 1, 1, 2, 3, 1, 3, 0, 3, 0, 32}},
        {CB_F32,
         1,
         1,
         {2, 1, 3, 1, 1, 1, 70, 0, 70, 0, 32}}, /* some iterations read only padding */
        {CB_F32, 1, 1, {2, 2, 1, 4, 1, 1, 1, 0, 0, 0, 8}},
    };
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        struct builder builder;
        begin_graph(
            &builder, blocks[i].dtype,
            (struct cb_shape){blocks[i].batch, 53, blocks[i].dtype == CB_F16 ? 158 : 79, 4});
        int expanded = add_pointwise(&builder, INPUT, 32);
        int projected = add_pointwise(
            &builder, add_conv(&builder, expanded, 32 * blocks[i].multiplier, blocks[i].window), 4);
        if (i == 0)
            add_op(&builder, CB_ADD, projected, INPUT);
        struct program *program = create_plan(&builder, 1);
        assert_in_range(program->steps->group_size, 2, 3);
        assert_null(program->tensors[program->steps->output].data);
        program_free(program);
        check_graph(&builder);
        free_graph(&builder);
    }
}

static void graph_outputs_are_neither_fused_away_nor_line_buffered(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 53, 79, 4});
    int expanded = add_pointwise(&builder, INPUT, 32);
    int projected = add_pointwise(&builder, expanded, 4);
    add_op(&builder, CB_ADD, projected, SECOND_INPUT);
    struct program *program = create_plan(&builder, 1);
    assert_int_equal(program->step_count, 2);
    assert_int_equal(program->steps->group_size, 2);
    program_free(program);
    check_graph(&builder);

    add_output(&builder, projected);
    add_output(&builder, expanded);
    program = create_plan(&builder, 1);
    assert_int_equal(program->step_count, 3);
    assert_int_equal(program->steps->group_size, 1);
    program_free(program);
    check_graph(&builder);
    free_graph(&builder);
}

static void every_kind_of_layer_is_partitioned_between_threads(void **)
{
    static const struct {
        struct cb_shape input;
        int channels, kernel_size, stride, dilation, groups;
    } layers[] = {
        {{1, 31, 29, 24}, 40, 1, 1, 1, 1},   {{1, 3, 3, 200}, 330, 1, 1, 1, 1},
        {{1, 1, 1, 500}, 601, 1, 1, 1, 1},   {{2, 33, 31, 3}, 37, 3, 2, 1, 1},
        {{3, 11, 13, 12}, 18, 5, 1, 2, 3},   {{2, 27, 25, 35}, 35, 3, 1, 1, 35},
        {{1, 2, 9, 999}, 999, 5, 1, 1, 999}, {{1, 29, 31, 17}, 51, 3, 2, 3, 17},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(layers); i++) {
        struct builder builder;
        size_t j = i / 2;
        begin_graph(&builder, i % 2 ? CB_F32 : CB_F16, layers[j].input);
        add_conv(&builder, INPUT, layers[j].channels,
                 make_square_conv(layers[j].kernel_size, layers[j].stride, layers[j].dilation,
                                  layers[j].groups));
        if (builder.graph.dtype == CB_F32) {
            struct program *program = create_plan(&builder, 2);
            assert_true(program->steps->partition.unit_count >= 2);
            program_free(program);
        }
        check_graph(&builder);
        free_graph(&builder);
    }
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){2, 23, 23, 101});
    int sum = add_op(&builder, CB_ADD, INPUT, add_op(&builder, CB_HARDSWISH, INPUT, 0));
    add_op(&builder, CB_MULTIPLY, sum, add_op(&builder, CB_GLOBAL_AVERAGE_POOL, sum, 0));
    check_graph(&builder);
}

static void a_small_layer_stays_on_one_thread(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 1, 1, 72});
    add_pointwise(&builder, INPUT, 24);
    struct program *program = create_plan(&builder, 4);
    assert_int_equal(program->thread_count, 1);
    program_free(program);
    free_graph(&builder);
}

static void sequential_layers_alternate_between_two_buffers(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 4, 4, 8});
    for (int tensor = INPUT; tensor < 7;)
        tensor = add_pointwise(&builder, tensor, 8);
    struct program *program = create_plan(&builder, 1);
    const struct tensor *outputs = program->tensors + FIRST_OP_TENSOR;
    assert_ptr_not_equal(outputs[0].data, outputs[1].data);
    for (size_t i = 2; i < 7; i++)
        assert_ptr_equal(outputs[i].data, outputs[i % 2].data);
    program_free(program);
    free_graph(&builder);
}

static void assert_declined(const struct builder *builder, struct cb_target target,
                            const char *expected)
{
    struct cb_error reason;
    assert_false(program_supports(kernel_sets, &builder->graph, &target, &reason));
    if (!strstr(reason.text, expected))
        fail_msg("reason '%s' does not contain '%s'", reason.text, expected);
}

static void a_requested_kernel_is_selected_or_declined_with_a_reason(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F32, (struct cb_shape){1, 4, 4, 8});
    add_pointwise(&builder, INPUT, 64);
    const struct kernel_set *set;
    const struct kernel *kernel;
    for (size_t i = 0; (kernel = get_kernel(kernel_sets, i, &set)); i++) {
        for (size_t j = 0; j < i; j++)
            assert_string_not_equal(kernel->info.name,
                                    get_kernel(kernel_sets, j, nullptr)->info.name);
        struct cb_target target = make_target(get_host_features(), 1);
        target.kernel = kernel->info.name;
        if (set->dtype != CB_F32) {
            assert_declined(&builder, target, "another data type");
        } else if (!has_features(target.features, set->isa->features | kernel->info.features)) {
            assert_declined(&builder, target, "this CPU lacks");
        } else if (kernel->family == FAMILY_DEPTHWISE) {
            assert_declined(&builder, target, "does not fit");
        } else if (kernel->family == FAMILY_GEMM) {
            struct cb_choice choice = {sizeof choice};
            program_free(program_create(kernel_sets, &builder.graph, &(struct cb_buffers){},
                                        &target, &choice, &(struct cb_error){}));
            assert_string_equal(choice.kernel, kernel->info.name);
            assert_string_equal(choice.isa, set->isa->name);
        }
    }
    free_graph(&builder);
}

static void unsupported_graphs_are_declined_with_a_reason(void **)
{
    struct builder builder;
    begin_graph(&builder, CB_F16, (struct cb_shape){1, 4, 4, 8});
    add_pointwise(&builder, INPUT, 8);
    assert_declined(&builder, make_target(0, 1), "this CPU lacks");
    assert_declined(&builder, (struct cb_target){.features_capped = true}, "--isa");
    builder.graph.dtype = CB_F32;
    assert_declined(&builder, make_target(get_host_features(), 1),
                    "operator 0 ('conv') has a tensor whose type");
    builder.graph.layout = CB_NCHW;
    assert_declined(&builder, make_target(get_host_features(), 1), "NHWC");
    free_graph(&builder);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_agree_with_the_reference),
        cmocka_unit_test(a_block_with_squeeze_excite_leaves_only_convolutions_and_the_pool),
        cmocka_unit_test(large_blocks_run_through_line_buffers),
        cmocka_unit_test(graph_outputs_are_neither_fused_away_nor_line_buffered),
        cmocka_unit_test(every_kind_of_layer_is_partitioned_between_threads),
        cmocka_unit_test(a_small_layer_stays_on_one_thread),
        cmocka_unit_test(sequential_layers_alternate_between_two_buffers),
        cmocka_unit_test(a_requested_kernel_is_selected_or_declined_with_a_reason),
        cmocka_unit_test(unsupported_graphs_are_declined_with_a_reason),
    };
    return run_graph_tests(tests, COUNT_OF(tests), argc, argv);
}
