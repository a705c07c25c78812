/* What is derived from the operator table. These tests cover a new operator type unchanged. */
#include "models/operators/definition.h"
#include "tests/models/helpers.h"

static kind_mask parse_kind(const char *word)
{
    kind_mask mask = 0;
    struct cb_error error;
    assert_ok(kind_mask_add(&mask, word, &error), &error);
    return mask;
}

static void every_operator_parses_has_a_kind_and_gets_data(void **)
{
    for (enum cb_op_type type = 0; type < CB_OP_TYPE_COUNT; type++) {
        enum op_category category = op_type_get_traits(type)->category;
        bool is_broadcast = type == CB_BROADCAST_ADD || type == CB_BROADCAST_MULTIPLY;
        char spec[64];
        snprintf(spec, sizeof spec, "op=%s,in=2x4x6x4%s", op_type_get_name(type),
                 category == OP_CONVOLUTION ? ",out=3"
                 : is_broadcast             ? ",in2=1x4x1x4"
                                            : "");
        struct network network = load_spec(spec);
        struct workload workload = create_workload(&network, (struct data_spec){.dtype = CB_F32});
        const struct cb_op *op = workload.graph.ops[0];
        assert_int_equal(op->type, type);
        assert_true(parse_kind(op_type_get_name(type)) >> op_get_kind(op) & 1);
        assert_int_equal(tensor_get_bytes(cb_get_output_tensor(op)), workload.output_bytes);
        for (int input = 0; input < op_count_inputs(op); input++) {
            assert_int_not_equal(workload.input_bytes[input], 0);
            assert_int_equal(tensor_get_bytes(cb_get_input_tensor(op, input)),
                             workload.input_bytes[input]);
        }
        workload_free(&workload);
        network_free(&network);
    }
}

static void each_kind_has_a_name_that_selects_only_it(void **)
{
    for (enum layer_kind kind = 0; kind < KIND_COUNT; kind++)
        assert_int_equal(parse_kind(kind_names[kind]), (kind_mask)1 << kind);
    assert_null(kind_names[KIND_COUNT]);
}

static void groups_of_kinds_are_selected_in_any_letter_case(void **)
{
    kind_mask conv = parse_kind("dense") | parse_kind("pointwise") | parse_kind("depthwise") |
                     parse_kind("grouped") | parse_kind("One-Pixel");
    assert_int_equal(parse_kind("CONV"), conv);
    assert_int_equal(kind_mask_get_default(),
                     conv | parse_kind("transposed-conv") | parse_kind("network"));
    assert_int_equal(parse_kind("All"), ((kind_mask)1 << KIND_COUNT) - 1);

    struct cb_error error;
    assert_rejected(kind_mask_add(&conv, "convs", &error), &error, "network, conv, all");
}

static void work_counts_the_inputs_the_constants_and_the_output(void **)
{
    static const struct {
        const char *spec;
        enum cb_dtype dtype;
        uint64_t macs;
        size_t input_bytes, constant_bytes, output_bytes;
    } cases[] = {
        {"in=4x4x3,out=5,k=3", CB_F16, 10 * 10 * 3 * 5, 96, (135 + 5) * 2, 160},
        {"in=4x4x3,out=5", CB_S8, 16 * 3 * 5, 48, 15 + 5 * 4, 80},
        {"op=multiply,in=2x4x4x3", CB_F32, 0, (96 + 6) * 4, 0, 384},
        {"op=pool,in=4x4x3", CB_F16, 0, 96, 0, 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network = load_spec(cases[i].spec);
        struct layer_work work = layer_count_work(network.layers, cases[i].dtype);
        assert_int_equal(work.macs, cases[i].macs);
        assert_int_equal(work.output_bytes, cases[i].output_bytes);
        assert_int_equal(work.bytes,
                         cases[i].input_bytes + cases[i].constant_bytes + cases[i].output_bytes);
        network_free(&network);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operator_parses_has_a_kind_and_gets_data),
        cmocka_unit_test(each_kind_has_a_name_that_selects_only_it),
        cmocka_unit_test(groups_of_kinds_are_selected_in_any_letter_case),
        cmocka_unit_test(work_counts_the_inputs_the_constants_and_the_output),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
