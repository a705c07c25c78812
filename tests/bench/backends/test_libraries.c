/* Usage: test_libraries [BACKEND MODULE]
 * Checks a peer against the oracle: the built-in xnnpack, or the backend in MODULE. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "bench/backends/backends.h"
#include "bench/host/host.h"
#include "bench/host/pool.h"
#include "bench/verify/probe.h"
#include "half.h"
#include "models/names.h"
#include "tensor.h"

static const char *const convolutions[] = {
    "in=1x9x9x24,out=40,act=relu6",
    "in=1x1x1x72,out=19,act=relu",
    "in=2x11x10x3,out=16,k=3,s=2",
    "in=1x9x9x21,out=21,k=3,groups=21,act=relu1",
    "in=1x10x10x16,out=16,k=5,s=2,groups=16",
    "in=1x9x9x5,out=5,k=7,groups=5",
    "in=1x7x7x6,out=18,k=3,groups=6",
    "in=1x5x5x9,out=9,groups=9",
    "in=1x6x6x8,out=4,s=2",
    "in=2x12x9x12,out=6,k=2x3,s=1x2,dilation=3x2,groups=3,pad=1x0x2x3",
};

static const char *const other_operators[] = {
    "op=hardswish,in=2x5x7x19",       "op=pool,in=2x5x7x19",
    "op=multiply,in=2x5x7x19",        "op=add,in=2x5x7x19",
    "op=maxpool,in=2x9x7x19,k=3,s=2", "op=maxpool,in=1x7x11x5,k=4x5,s=1x3,pad=1x4x0x2",
};

/* Every operator. The additions take their convolution first, second, and beside its own input;
 * one hard-swish has an input that is read again later. */
static const char all_operators_network[] =
    "{\"whole\": true, \"layers\": ["
    "{\"name\": \"stem\", \"in\": [2, 12, 12, 3], \"out\": 16, \"k\": 3, \"s\": 2},"
    "{\"name\": \"act\", \"op\": \"hardswish\"},"
    "{\"name\": \"expand\", \"out\": 40, \"act\": \"relu\"},"
    "{\"name\": \"depthwise\", \"out\": 40, \"k\": 5, \"groups\": 40},"
    "{\"name\": \"pool\", \"op\": \"pool\"},"
    "{\"name\": \"gate\", \"out\": 40, \"min\": 0, \"max\": 1},"
    "{\"name\": \"scale\", \"op\": \"multiply\", \"from\": [\"depthwise\", \"gate\"]},"
    "{\"name\": \"project\", \"out\": 16},"
    "{\"name\": \"sum1\", \"op\": \"add\", \"from\": [\"project\", \"act\"]},"
    "{\"name\": \"a\", \"out\": 24},"
    "{\"name\": \"b\", \"out\": 16},"
    "{\"name\": \"sum2\", \"op\": \"add\", \"from\": [\"sum1\", \"b\"]},"
    "{\"name\": \"c\", \"out\": 16, \"k\": 3},"
    "{\"name\": \"sum3\", \"op\": \"add\", \"from\": [\"sum2\", \"c\"]},"
    "{\"name\": \"d\", \"out\": 16},"
    "{\"name\": \"act2\", \"op\": \"hardswish\"},"
    "{\"name\": \"sum4\", \"op\": \"add\", \"from\": [\"act2\", \"d\"]}]}";

/* The arena puts "sum" over both "a" and "b", so "c" must not write it while it reads "b". */
static const char sum_over_an_input[] =
    "{\"whole\": true, \"layers\": ["
    "{\"name\": \"a\", \"in\": [1, 12, 12, 32], \"out\": 16},"
    "{\"name\": \"b\", \"out\": 16},"
    "{\"name\": \"c\", \"out\": 32, \"k\": 3},"
    "{\"name\": \"sum\", \"op\": \"add\", \"from\": [\"@input\", \"c\"]},"
    "{\"name\": \"d\", \"out\": 8}]}";

static struct cb_target target = {sizeof target, .threads = 1};
static struct cb_error error;
static const struct cb_backend *peer;

static bool has_f16(void)
{
    return target.features & (CB_AVX2 | CB_NEON_FP16);
}

static enum outcome verify_network(const struct cb_backend *backend, const struct network *network,
                                   enum cb_dtype dtype, const struct cb_target *case_target,
                                   struct cb_choice *choice)
{
    struct workload workload;
    assert_true(workload_create(network, &(struct data_spec){dtype, .seed = 1}, &workload, &error));
    struct backend_instance instance;
    enum outcome outcome =
        backend_instance_open(backend, &workload, case_target, nullptr, &instance, &error);
    if (outcome == OUTCOME_OK) {
        struct oracle_cache *oracle =
            oracle_cache_create(&workload, (const void *const *)workload.inputs);
        /* Twice: a run must not depend on what the last one left. */
        assert_true(backend->run(instance.state) && backend->run(instance.state));
        assert_true(backend_instance_check_guards(&instance, &error));
        outcome = check_output(&instance, oracle, &(struct accuracy){}, &error);
        if (outcome == OUTCOME_OK)
            outcome =
                check_exact(&(struct probe_context){backend, case_target, oracle}, true, &error);
        *choice = instance.choice;
        oracle_cache_free(oracle);
        backend_instance_close(&instance);
    }
    workload_free(&workload);
    return outcome;
}

static bool is_xnnpack(void)
{
    return strcmp(peer->name, "xnnpack") == 0;
}

static void expect_correct(const struct network *network, enum cb_dtype dtype,
                           const struct cb_target *case_target)
{
    enum outcome expected = dtype == CB_F16 && !has_f16() ? OUTCOME_SKIPPED : OUTCOME_OK;
    enum outcome outcome = verify_network(peer, network, dtype, case_target, &(struct cb_choice){});
    if (outcome == OUTCOME_SKIPPED && case_target->kernel &&
        strstr(error.text, "no f16 hard-swish"))
        return;
    if (outcome != expected)
        fail_msg("%s, %s, %s, %s: %s", peer->name,
                 case_target->kernel ? case_target->kernel : "default", network->layers[0].name,
                 dtype_names[dtype], error.text);
}

/* XNNPACK runs every type up to `last_dtype` on each of its APIs; another peer runs f32. */
static void expect_all_correct(const struct network *network, enum cb_dtype last_dtype,
                               struct cb_target case_target)
{
    if (!is_xnnpack())
        expect_correct(network, CB_F32, &case_target);
    for (size_t i = 0; is_xnnpack() && peer->kernel(i); i++) {
        case_target.kernel = peer->kernel(i)->name;
        for (enum cb_dtype dtype = CB_F16; dtype <= last_dtype; dtype++)
            expect_correct(network, dtype, &case_target);
    }
}

static struct network parse_spec(const char *spec)
{
    struct network network;
    if (!network_from_specs(&spec, 1, &network, &error))
        fail_msg("%s", error.text);
    return network;
}

static struct network parse_network(const char *text)
{
    struct network network;
    if (!network_from_text(text, strlen(text), "test", &network, &error))
        fail_msg("%s", error.text);
    return network;
}

static void convolutions_are_correct_in_every_type(void **)
{
    for (size_t i = 0; i < COUNT_OF(convolutions); i++) {
        struct network network = parse_spec(convolutions[i]);
        expect_all_correct(&network, CB_S8_PER_CHANNEL, target);
        network_free(&network);
    }
}

static void other_operators_are_correct(void **)
{
    for (size_t i = 0; i < COUNT_OF(other_operators); i++) {
        struct network network = parse_spec(other_operators[i]);
        expect_all_correct(&network, CB_F32, target);
        network_free(&network);
    }
}

static void a_network_is_correct_on_each_api(void **)
{
    struct network network = parse_network(all_operators_network);
    expect_all_correct(&network, CB_F32, target);
    network_free(&network);
}

static void a_network_runs_on_one_of_the_two_apis_by_default(void **)
{
    struct network network = parse_network(all_operators_network);
    expect_correct(&network, CB_F16, &target);
    struct cb_choice choice = {};
    assert_int_equal(verify_network(peer, &network, CB_F32, &target, &choice), OUTCOME_OK);
    assert_true(strcmp(choice.kernel, "runtime") == 0 || strcmp(choice.kernel, "operators") == 0);
    network_free(&network);
}

static void a_fused_sum_does_not_overwrite_its_convolutions_input(void **)
{
    struct network network = parse_network(sum_over_an_input);
    expect_all_correct(&network, CB_F32, target);
    network_free(&network);
}

static void a_network_is_correct_on_a_pool(void **)
{
    struct cb_target case_target = target;
    case_target.threads = 2;
    case_target.pool = pthreadpool_create(case_target.threads);
    struct network network = parse_network(all_operators_network);
    expect_all_correct(&network, CB_F32, case_target);
    network_free(&network);
    pthreadpool_destroy(case_target.pool);
}

static void store_value(void *tensor, enum cb_dtype dtype, size_t index, float value)
{
    if (dtype == CB_F16)
        ((uint16_t *)tensor)[index] = half_from_float(value);
    else
        ((float *)tensor)[index] = value;
}

/* Computes a = 2 * x + 1, b = a + y and c = b + z, each of which is an output. */
static void expect_three_outputs(enum cb_dtype dtype, const struct cb_target *case_target)
{
    enum { CHANNELS = 4, ELEMENTS = 6 * CHANNELS, CAPACITY = 64 };
    const struct cb_shape shape = {1, 2, 3, CHANNELS};
    alignas(64) float inputs[3][CAPACITY] = {}, outputs[3][CAPACITY] = {},
                      expected[3][CAPACITY] = {}, weights[CAPACITY] = {}, bias[CAPACITY] = {};
    for (size_t i = 0; i < CHANNELS; i++) {
        store_value(weights, dtype, i * CHANNELS + i, 2);
        store_value(bias, dtype, i, 1);
    }
    for (size_t i = 0; i < ELEMENTS; i++) {
        const float values[] = {(float)i, 100, 10 * (float)i};
        float sum = values[0] + 1;
        for (size_t tensor = 0; tensor < 3; tensor++) {
            sum += values[tensor];
            store_value(inputs[tensor], dtype, i, values[tensor]);
            store_value(expected[tensor], dtype, i, sum);
        }
    }

    struct cb_op ops[] = {
        {.type = CB_CONV,
         .inputs = {CB_GRAPH_INPUT(0)},
         .conv = {1, 1, 1, 1, 1, 1, .groups = 1},
         .weights = weights,
         .bias = bias},
        {.type = CB_ADD, .inputs = {0, CB_GRAPH_INPUT(1)}},
        {.type = CB_ADD, .inputs = {1, CB_GRAPH_INPUT(2)}},
    };
    for (struct cb_op *op = ops; op < ops + COUNT_OF(ops); op++) {
        op->size = sizeof *op;
        op->input_shapes[0] = op->input_shapes[1] = op->output = shape;
        op->min = -INFINITY;
        op->max = INFINITY;
        op_set_dtype(op, dtype);
    }
    const struct cb_op *const op_pointers[] = {&ops[0], &ops[1], &ops[2]};
    struct cb_graph graph = {sizeof graph, dtype, CB_NHWC, COUNT_OF(ops), op_pointers, 2, {0, 1}};
    struct cb_buffers buffers = {sizeof buffers,
                                 {inputs[0], inputs[1], inputs[2]},
                                 .outputs = {outputs[2], outputs[0], outputs[1]}};
    void *state = peer->prepare(&graph, &buffers, case_target, &(struct cb_choice){}, &error);
    if (!state && case_target->kernel && strstr(error.text, "only one f16 output"))
        return;
    if (!state)
        fail_msg("%s: %s", dtype_names[dtype], error.text);
    assert_true(peer->run(state));
    assert_memory_equal(outputs, expected, sizeof outputs);
    peer->release(state);
}

static void a_graph_may_have_several_inputs_and_outputs(void **)
{
    struct cb_target case_target = target;
    expect_three_outputs(CB_F32, &case_target);
    if (is_xnnpack() && has_f16())
        expect_three_outputs(CB_F16, &case_target);
    for (size_t i = 0; is_xnnpack() && peer->kernel(i); i++) {
        case_target.kernel = peer->kernel(i)->name;
        for (enum cb_dtype dtype = has_f16() ? CB_F16 : CB_F32; dtype <= CB_F32; dtype++)
            expect_three_outputs(dtype, &case_target);
    }
}

static void a_graph_of_mixed_types_is_declined(void **)
{
    struct network network = parse_spec("op=add,in=2x2x4");
    struct cb_op *op = &network.layers[0].op;
    struct cb_graph graph = {sizeof graph, CB_F32, CB_NHWC, 1, &(const struct cb_op *){op}};
    op_set_dtype(op, CB_F32);
    assert_true(peer->supports(&graph, &target, &error));
    op->input_dtypes[1] = CB_F16;
    assert_false(peer->supports(&graph, &target, &error));
    assert_non_null(strstr(error.text, "operator 0 ('add') has a tensor whose type differs"));
    network_free(&network);
}

static void signed_weights_may_have_a_zero_point(void **)
{
    struct network network = parse_spec("in=1x6x6x8,out=8,k=3,act=relu6,input_scale=0.05,"
                                        "input_zero=-7,weight_scale=0.01,weight_zero=9,"
                                        "output_scale=0.1,output_zero=-20");
    expect_correct(&network, CB_S8, &target);
    network_free(&network);
}

static void expect_declined(const char *spec, enum cb_dtype dtype,
                            const struct cb_target *case_target, const char *expected_text)
{
    struct network network = parse_spec(spec);
    assert_int_equal(verify_network(peer, &network, dtype, case_target, &(struct cb_choice){}),
                     OUTCOME_SKIPPED);
    assert_non_null(strstr(error.text, expected_text));
    network_free(&network);
}

static void what_xnnpack_cannot_do_is_declined_with_the_reason(void **)
{
    struct cb_target old_core = target;
    old_core.features &= CB_NEON;
    expect_declined(convolutions[0], CB_F16, &old_core, "this CPU lacks");
    expect_declined("in=1x4x4x8,out=8,input_scale=2,weight_scale=2,output_scale=0.01", CB_U8,
                    &target, "below 256");
    expect_declined("in=1x4x4x8,out=8,act=relu1,input_scale=1,weight_scale=1,output_scale=10",
                    CB_S8, &target, "one value");
    expect_declined("in=1x4x4x8,out=8,min=1,max=1.0001", CB_F16, &target,
                    has_f16() ? "one value" : "f16");
    expect_declined("in=1x4x4x8,out=8,min=-1e-10,max=1e-10", CB_F16, &target,
                    has_f16() ? "one value" : "f16");
}

/* In FP16 the spacing at 2048 is 2, so halves added to it one by one are lost. */
static void the_declared_accumulator_is_the_one_in_use(void **)
{
    if (!has_f16())
        skip();
    enum { CHANNELS = 8, TAPS = 9, VALUES = CHANNELS * CHANNELS * TAPS };
    static uint16_t input[VALUES], weights[VALUES], bias[VALUES], output[CHANNELS];
    for (size_t i = 0; i < VALUES; i++) {
        input[i] = half_from_float(1);
        weights[i] = half_from_float(0.5f);
        bias[i] = half_from_float(2048);
    }
    const char *const specs[] = {"in=1x1x1x8,out=8", "in=1x3x3x8,out=8,k=3,pad=valid",
                                 "in=1x3x3x8,out=8,k=3,pad=valid,groups=8"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct network network = parse_spec(specs[i]);
        struct cb_op *op = &network.layers[0].op;
        op->weights = weights;
        op->bias = bias;
        op_set_dtype(op, CB_F16);
        struct cb_graph graph = {sizeof graph, CB_F16, CB_NHWC, 1, &(const struct cb_op *){op}};
        struct cb_buffers buffers = {sizeof buffers, {input}, .output = output};
        struct cb_choice choice = {sizeof choice};
        void *state = peer->prepare(&graph, &buffers, &target, &choice, &error);
        assert_true(state && peer->run(state));
        bool is_exact = output[0] == half_from_float(2048 + 0.5f * (float)op_get_depth(op));
        assert_int_equal(choice.accumulator, is_exact ? CB_ACCUMULATE_F32 : CB_ACCUMULATE_F16);
        peer->release(state);
        op->weights = op->bias = nullptr;
        network_free(&network);
    }
}

int main(int argc, char **argv)
{
    if ((argc == 3 && !backend_override(argv[1], argv[2], &error)) ||
        !(peer = backend_load(argc == 3 ? argv[1] : "xnnpack", &error))) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    struct host host;
    host_detect(&host);
    target.features = host.features;
    const struct CMUnitTest peer_tests[] = {
        cmocka_unit_test(convolutions_are_correct_in_every_type),
        cmocka_unit_test(other_operators_are_correct),
        cmocka_unit_test(a_network_is_correct_on_each_api),
        cmocka_unit_test(a_fused_sum_does_not_overwrite_its_convolutions_input),
        cmocka_unit_test(a_graph_may_have_several_inputs_and_outputs),
        cmocka_unit_test(a_graph_of_mixed_types_is_declined),
        cmocka_unit_test(a_network_is_correct_on_a_pool),
    };
    const struct CMUnitTest xnnpack_tests[] = {
        cmocka_unit_test(a_network_runs_on_one_of_the_two_apis_by_default),
        cmocka_unit_test(signed_weights_may_have_a_zero_point),
        cmocka_unit_test(what_xnnpack_cannot_do_is_declined_with_the_reason),
        cmocka_unit_test(the_declared_accumulator_is_the_one_in_use),
    };
    int failure_count = cmocka_run_group_tests(peer_tests, nullptr, nullptr);
    if (is_xnnpack())
        failure_count += cmocka_run_group_tests(xnnpack_tests, nullptr, nullptr);
    return failure_count;
}
