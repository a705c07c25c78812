#include "half.h"
#include "kernels/reference/operators.h"
#include "kernels/reference/reference.h"
#include "tests/models/helpers.h"

#include <math.h>
#include <stdlib.h>

static double compute_rms(const float *values, const float *subtrahend, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i] - (subtrahend ? subtrahend[i] : 0);
        sum += value * value;
    }
    return sqrt(sum / (double)count);
}

static void run_op(struct reference_args args)
{
    const struct cb_op *op = args.op;
    float *weights = calloc(op_count_weights(op) + 1, sizeof *weights);
    if (op->weights)
        reference_transpose(op->weights, weights, 1, (size_t)op->output.c, op_get_depth(op),
                            sizeof *weights);
    args.weights = weights;
    for (size_t row = 0; row < (size_t)op->output.n * (size_t)op->output.h; row++)
        reference_find_float_kernel(op->type)(&args, row);
    free(weights);
}

/* The last output of an FP32 graph. Fails if the RMS of a layer's output is far from 1. */
static float *run_graph(const struct cb_graph *graph, const float *input)
{
    float **outputs = (float **)calloc(graph->op_count, sizeof(float *));
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        outputs[i] = malloc(count_elements(op->output) * sizeof(float));
        struct reference_args args = {.op = op, .bias = op->bias, .output = outputs[i]};
        for (int j = 0; j < op_count_inputs(op); j++)
            args.inputs[j] = op->inputs[j] < 0 ? input : outputs[op->inputs[j]];
        run_op(args);
        double size = compute_rms(outputs[i], nullptr, count_elements(op->output));
        if (!(size > 1.0 / 16 && size < 128))
            fail_msg("layer %zu has an RMS of %g", i, size);
    }
    float *last = outputs[graph->op_count - 1];
    for (size_t i = 0; i + 1 < graph->op_count; i++)
        free(outputs[i]);
    free((void *)outputs);
    return last;
}

static void assert_output_depends_on_input(const struct network *network, uint64_t seed)
{
    struct workload one =
        create_workload(network, (struct data_spec){.dtype = CB_F32, .seed = seed});
    struct workload other =
        create_workload(network, (struct data_spec){.dtype = CB_F32, .seed = ~seed});
    float *a = run_graph(&one.graph, one.inputs[0]), *b = run_graph(&one.graph, other.inputs[0]);
    size_t count = one.output_bytes / sizeof *a;
    assert_true(compute_rms(a, b, count) > 0.05 * compute_rms(a, nullptr, count));
    free(a);
    free(b);
    workload_free(&one);
    workload_free(&other);
}

static void a_models_output_depends_on_its_input(void **)
{
    for (size_t i = 0; model_get_name(i); i++) {
        struct network network = load_model(model_get_name(i), (struct network_resize){0, 48, 48});
        assert_output_depends_on_input(&network, i);
        network_free(&network);
    }
}

static void values_stay_in_range_through_hundreds_of_layers(void **)
{
    json_t *layers = json_pack("[{ss s[iii] si}]", "name", "sum0", "in", 4, 4, 8, "out", 24);
    for (int i = 1; i <= 160; i++) {
        json_t *project = json_sprintf("project%d", i);
        json_t *block = json_pack("[{so si} {so ss} {sO si} {so ss s[oo]}]", "name",
                                  json_sprintf("expand%d", i), "out", 48, "name",
                                  json_sprintf("hswish%d", i), "op", "hardswish", "name", project,
                                  "out", 24, "name", json_sprintf("sum%d", i), "op", "add", "from",
                                  project, json_sprintf("sum%d", i - 1));
        json_array_extend(layers, block);
        json_decref(block);
    }
    json_t *json = json_pack("{sb so}", "whole", true, "layers", layers);
    struct network network;
    struct cb_error error;
    assert_ok(network_from_json(json, &network, &error), &error);
    assert_output_depends_on_input(&network, 1);
    network_free(&network);
    json_decref(json);
}

static void assert_normal_and_signed(const uint16_t *values, size_t count)
{
    size_t negative = 0, abnormal = 0;
    for (size_t i = 0; i < count; i++) {
        int exponent = values[i] >> 10 & 31;
        abnormal += exponent == 0 || exponent == 31;
        negative += values[i] >> 15;
    }
    assert_int_equal(abnormal, 0);
    assert_true(fabs((double)negative - (double)count / 2) <= 3 * sqrt((double)count));
}

static void half_data_are_normal_and_signed(void **)
{
    static const char *const specs[] = {
        "in=9x9x3,out=17,k=3", "in=1x1x1000000,out=2,min=0,max=0.001",
        "in=5x5x31,out=31,groups=31,min=-250,max=1e30", "in=1x1x9,out=5,k=3,pad=40,dilation=40"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct network network = load_spec(specs[i]);
        struct workload workload = create_workload(&network, (struct data_spec){.seed = i});
        const struct cb_op *op = workload.graph.ops[0];
        assert_normal_and_signed(workload.inputs[0], count_elements(op->input));
        assert_normal_and_signed(op->weights, op_count_weights(op));
        assert_normal_and_signed(op->bias, (size_t)op->output.c);
        workload_free(&workload);
        network_free(&network);
    }
}

static void a_single_layer_reaches_both_bounds_of_its_clamp(void **)
{
    static const char *const specs[] = {"in=9x9x64,out=64,act=relu6",
                                        "in=9x9x64,out=64,k=5,groups=64,act=relu1",
                                        "in=1x1x24,out=960,min=0,max=1"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct network network = load_spec(specs[i]);
        struct workload workload = create_workload(&network, (struct data_spec){.dtype = CB_F32});
        const struct cb_op *op = workload.graph.ops[0];
        float *output = run_graph(&workload.graph, workload.inputs[0]);
        size_t count = count_elements(op->output), low = 0, high = 0;
        for (size_t j = 0; j < count; j++) {
            low += output[j] == op->min;
            high += output[j] == op->max;
        }
        assert_in_range(100 * low / count, 2, 60);
        assert_in_range(100 * high / count, 2, 15);
        free(output);
        workload_free(&workload);
        network_free(&network);
    }
}

static bool has_same_weights(const char *spec, uint64_t seed, const struct workload *first)
{
    struct network network = load_spec(spec);
    struct workload workload = create_workload(&network, (struct data_spec){.seed = seed});
    const struct cb_op *op = workload.graph.ops[0];
    bool same = memcmp(op->weights, first->graph.ops[0]->weights, 2 * op_count_weights(op)) == 0;
    workload_free(&workload);
    network_free(&network);
    return same;
}

static void data_follow_the_seed_and_the_name(void **)
{
    struct network network = load_spec("in=4x4x9,out=7,name=ab");
    struct workload first = create_workload(&network, (struct data_spec){.seed = 1});
    assert_true(has_same_weights("in=4x4x9,out=7,name=ab", 1, &first));
    assert_false(has_same_weights("in=4x4x9,out=7,name=ab", 2, &first));
    assert_false(has_same_weights("in=4x4x9,out=7,name=ba", 1, &first));
    workload_free(&first);
    network_free(&network);
}

static void exact_data_read_every_tap_in_at_most_16384_products(void **)
{
    static const char *const specs[] = {"in=3x3x5,out=4,k=3", "in=1x1x16384,out=3",
                                        "in=1x1x16385,out=3", "in=3x3x4001,out=7,k=3"};
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        struct network network = load_spec(specs[i]);
        struct workload workload = create_workload(&network, (struct data_spec){.exact = true});
        const struct cb_op *op = workload.graph.ops[0];
        const uint16_t *weights = op->weights, *bias = op->bias, *input = workload.inputs[0];
        size_t depth = op_get_depth(op);
        bool read[9 * 4001] = {false};
        for (size_t channel = 0; channel < (size_t)op->output.c; channel++) {
            float max_sum = fabsf(half_to_float(bias[channel]));
            for (size_t k = 0; k < depth; k++) {
                float size = fabsf(half_to_float(weights[channel * depth + k]));
                assert_true(size == 1 || (size == 0 && depth > 16384));
                read[k] |= size == 1;
                max_sum += size;
            }
            assert_true(max_sum <= 16384 + 1);
        }
        assert_null(memchr(read, false, depth));
        for (size_t j = 0; j < count_elements(op->input); j++)
            assert_true(fabsf(half_to_float(input[j])) == 1);
        workload_free(&workload);
        network_free(&network);
    }
}

/* Of a pointwise layer before saturation, in quantisation steps from the zero point. */
static double compute_quantised_output_rms(const struct workload *workload)
{
    const struct cb_op *op = workload->graph.ops[0];
    const struct cb_quantisation *q = &op->quantisation;
    enum cb_dtype dtype = workload->data.dtype;
    size_t depth = op_get_depth(op), channels = (size_t)op->output.c;
    static int16_t input[2000], weights[2000 * 300];
    reference_subtract_zero(workload->inputs[0], dtype_is_signed(dtype), q->input_zero, input,
                            depth);
    reference_subtract_zero(op->weights, dtype != CB_U8, q->weight_zero, weights, depth * channels);
    double squares = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        double sum = ((const int32_t *)op->bias)[channel];
        for (size_t i = 0; i < depth; i++)
            sum += input[i] * weights[channel * depth + i];
        squares +=
            pow(sum * q->input_scale * q->weight_scales[dtype_is_per_channel(dtype) ? channel : 0] /
                    q->output_scale,
                2);
    }
    return sqrt(squares / (double)channels);
}

static void quantised_outputs_fill_their_range(void **)
{
    static const char *const specs[] = {
        "in=1x1x32,out=300", "in=1x1x2000,out=300,act=relu6",
        "in=1x1x64,out=300,input_scale=0.5,input_zero=100,weight_scale=0.25,output_scale=4"};
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        for (enum cb_dtype dtype = CB_U8; dtype <= CB_S8_PER_CHANNEL; dtype++) {
            struct network network = load_spec(specs[i]);
            struct workload workload =
                create_workload(&network, (struct data_spec){.dtype = dtype, .seed = i});
            assert_in_range((unsigned)compute_quantised_output_rms(&workload), 20, 2 * UINT8_MAX);
            if (!network.layers[0].weight_scale_count)
                assert_in_range((unsigned)compute_quantised_output_rms(&workload), 30, 55);
            workload_free(&workload);
            network_free(&network);
        }
}

#define SCALES "in=2x2x2,out=2,input_scale=1,output_scale=1,weight_scale=1"

static void products_with_padding_are_not_counted_as_inside(void **)
{
    static const struct {
        const char *spec;
        uint64_t macs;
    } cases[] = {
        {"in=2x4x4x3,out=5,k=3,pad=valid", 2 * 6 * 6 * 3 * 5},
        {"in=4x4x3,out=5,k=3", 10 * 10 * 3 * 5},
        {"in=4x5x6,out=6,groups=6,k=3,s=2", 5 * 7 * 6},
        {"in=2x2x1,out=1,k=3,dilation=4", 2 * 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network = load_spec(cases[i].spec);
        assert_int_equal(op_count_unpadded_macs(&network.layers[0].op), cases[i].macs);
        network_free(&network);
    }
}

static void an_invalid_data_spec_is_rejected(void **)
{
    static const struct {
        const char *spec;
        struct data_spec data;
        const char *expected_text;
    } cases[] = {
        {SCALES "x2", {.dtype = CB_S8}, "weight_scale: s8 takes one scale"},
        {SCALES ",weight_zero=1", {.dtype = CB_U8_PER_CHANNEL}, "weight_zero: must be 0"},
        {SCALES ",input_zero=128", {.dtype = CB_S8}, "input_zero: must be from -128 to 127 for s8"},
        {SCALES ",output_zero=-1", {.dtype = CB_U8}, "output_zero: must be from 0 to 255 for u8"},
        {SCALES "e20", {.dtype = CB_U8}, "below 2^30"},
        {"in=2x2x2,out=2",
         {.dtype = CB_U8, .files.inputs[0] = "x.npy"},
         "are needed with tensor files"},
        {"in=2x2x2,out=2", {.files.expected[0] = "x.npy"}, "needs the input and the weights"},
        {"in=2x2x2,op=pool", {.files.inputs[0] = "x.npy"}, "for one convolution"},
        {"in=2x2x2,op=pool", {.exact = true}, "for one float convolution"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network = load_spec(cases[i].spec);
        struct workload workload;
        struct cb_error error;
        assert_rejected(workload_create(&network, &cases[i].data, &workload, &error), &error,
                        cases[i].expected_text);
        network_free(&network);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_models_output_depends_on_its_input),
        cmocka_unit_test(values_stay_in_range_through_hundreds_of_layers),
        cmocka_unit_test(half_data_are_normal_and_signed),
        cmocka_unit_test(a_single_layer_reaches_both_bounds_of_its_clamp),
        cmocka_unit_test(data_follow_the_seed_and_the_name),
        cmocka_unit_test(exact_data_read_every_tap_in_at_most_16384_products),
        cmocka_unit_test(quantised_outputs_fill_their_range),
        cmocka_unit_test(products_with_padding_are_not_counted_as_inside),
        cmocka_unit_test(an_invalid_data_spec_is_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
