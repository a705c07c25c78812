#include "models/names.h"
#include "tests/models/helpers.h"

#include <stdlib.h>

/* JSON with ' for ", so that it reads well in C. */
static bool load_single_quoted(const char *quoted, struct network *network, struct cb_error *error)
{
    char *text = strdup(quoted);
    for (char *cursor = text; (cursor = strchr(cursor, '\''));)
        *cursor = '"';
    bool ok = network_from_text(text, strlen(text), "net.json", network, error);
    free(text);
    return ok;
}

static void assert_same_layers(const struct network *a, const struct network *b)
{
    assert_int_equal(a->count, b->count);
    for (size_t i = 0; i < a->count; i++) {
        const struct layer *x = &a->layers[i], *y = &b->layers[i];
        assert_string_equal(x->name, y->name);
        assert_memory_equal(&x->op, &y->op, offsetof(struct cb_op, max) + sizeof x->op.max);
        assert_int_equal(x->same_padding, y->same_padding);
        assert_int_equal(x->weight_scale_count, y->weight_scale_count);
        const struct cb_quantisation *p = &x->op.quantisation, *q = &y->op.quantisation;
        assert_memory_equal(p, q,
                            offsetof(struct cb_quantisation, output_zero) + sizeof p->output_zero);
        assert_memory_equal(p->weight_scales, q->weight_scales,
                            x->weight_scale_count * sizeof(float));
    }
}

static void assert_round_trip(const struct network *network)
{
    json_t *json = network_to_json(network);
    char *text = json_dumps(json, JSON_REAL_PRECISION(9));
    struct network copy;
    struct cb_error error;
    assert_ok(network_from_text(text, strlen(text), "copy", &copy, &error), &error);
    assert_string_equal(copy.name, network->name);
    assert_int_equal(copy.whole, network->whole);
    assert_same_layers(network, &copy);
    network_free(&copy);
    free(text);
    json_decref(json);
}

static uint64_t count_macs(const struct network *network)
{
    uint64_t macs = 0;
    for (size_t i = 0; i < network->count; i++)
        macs += op_count_macs(&network->layers[i].op);
    return macs;
}

static void embedded_models_have_their_known_sizes(void **)
{
    static const struct {
        const char *name;
        size_t layers;
        uint64_t macs;
    } expected[] = {
        {"mobilenet-v3-large", 113, 216591040},
        {"mobilenet-v3-small", 99, 56511424},
        {"mobilenet-v2", 64, 300775552},
        {"mobilenet-v1", 29, 568741376},
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct network network = load_model(expected[i].name, (struct network_resize){});
        assert_int_equal(network.count, expected[i].layers);
        assert_int_equal(count_macs(&network), expected[i].macs);
        network_free(&network);
    }
}

static void every_model_round_trips_through_json_and_resizes_equally(void **)
{
    struct network_resize resize = {3, 97, 130};
    for (size_t i = 0; model_get_name(i); i++) {
        struct network network = load_model(model_get_name(i), (struct network_resize){}), copy;
        struct network resized = load_model(model_get_name(i), resize);
        assert_round_trip(&network);
        json_t *json = network_to_json(&network);
        struct cb_error error;
        assert_ok(network_from_json(json, &copy, &error) && network_resize(&copy, resize, &error),
                  &error);
        assert_same_layers(&copy, &resized);
        const struct cb_op *stem = &resized.layers[0].op;
        assert_memory_equal(&stem->output, (&(struct cb_shape){3, 49, 65, stem->output.c}),
                            sizeof stem->output);
        assert_int_equal(stem->conv.pad_top, 1);
        assert_int_equal(stem->conv.pad_left, 0);
        assert_int_equal(resized.layers[resized.count - 1].op.output.n, 3);
        json_decref(json);
        network_free(&network);
        network_free(&copy);
        network_free(&resized);
    }
}

static void a_spec_sets_every_field(void **)
{
    struct network network =
        load_spec(" in = 2X20x30x8, "
                  "out=4,k=3x5,s=2x1,dilation=1x3,pad=1x2x3x4,groups=2,min=-.5,max=7,name=12,"
                  "input_scale=0.5,input_zero=3,weight_scale=1x2e-1x3x4,weight_zero=-2,output_"
                  "scale=8,output_zero=200,\r\n");
    const struct cb_op *op = &network.layers[0].op;
    assert_string_equal(network.layers[0].name, "12");
    assert_memory_equal(&op->conv, (&(struct cb_conv){3, 5, 2, 1, 1, 3, 1, 2, 3, 4, 2}),
                        sizeof op->conv);
    assert_memory_equal(&op->output, (&(struct cb_shape){2, 11, 24, 4}), sizeof op->output);
    assert_true(op->min == -0.5f && op->max == 7);
    const struct cb_quantisation *q = &op->quantisation;
    assert_true(q->input_scale == 0.5f && q->weight_scales[1] == 0.2f && q->output_scale == 8);
    assert_true(q->input_zero == 3 && q->weight_zero == -2 && q->output_zero == 200);
    assert_round_trip(&network);

    struct network slice;
    struct cb_error error;
    assert_ok(network_slice(&network, 0, &slice, &error), &error);
    assert_same_layers(&network, &slice);
    network_free(&slice);
    network_free(&network);
}

static void specs_are_named_classed_and_padded(void **)
{
    static const struct {
        const char *spec, *name, *text, *group;
        int32_t top, bottom;
    } cases[] = {
        {"in=56x56x24,out=72", "56x56x24-72", "56x56x24>72", "pointwise", 0, 0},
        {"in=56x56x24,out=72,act=relu", "56x56x24-72.2", "56x56x24>72", "pointwise", 0, 0},
        {"in=1x1x24,out=72", "1x1x24-72", "1x1x24>72", "one-pixel", 0, 0},
        {"in=56x56x72,out=72,k=5,s=2,groups=72", "56x56x72-72-k5-s2", "56x56x72>72 k5 s2",
         "depthwise-5x5", 1, 2},
        {"in=2x9x9x4,out=8,k=3x1,dilation=2,groups=2", "2x9x9x4-8-k3x1-d2-g2",
         "2x9x9x4>8 k3x1 d2 g2", "grouped-3x1", 2, 2},
        {"in=9x9x3,out=8,k=7,pad=valid", "9x9x3-8-k7", "9x9x3>8 k7", "dense-7x7", 0, 0},
        {"in=8x8x3,out=8,k=2,s=4", "8x8x3-8-k2-s4", "8x8x3>8 k2 s4", "dense-2x2", 0, 0},
        {"op=add,in=7x7x8", "7x7x8", "7x7x8", "add", 0, 0},
    };
    const char *specs[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        specs[i] = cases[i].spec;
    struct network network;
    struct cb_error error;
    assert_ok(network_from_specs(specs, COUNT_OF(specs), &network, &error), &error);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct cb_op *op = &network.layers[i].op;
        char text[64];
        assert_string_equal(network.layers[i].name, cases[i].name);
        op_format_shape(op, text, sizeof text);
        assert_string_equal(text, cases[i].text);
        op_format_class(op, text, sizeof text);
        assert_string_equal(text, cases[i].group);
        assert_int_equal(op->conv.pad_top, cases[i].top);
        assert_int_equal(op->conv.pad_bottom, cases[i].bottom);
    }
    assert_round_trip(&network);
    assert_ok(network_resize(&network, (struct network_resize){4, 56, 56}, &error), &error);
    assert_int_equal(network.layers[5].op.output.n, 4);
    assert_rejected(network_resize(&network, (struct network_resize){0, 64, 64}, &error), &error,
                    "stand alone");
}

static void a_bad_spec_names_the_layer_and_the_field(void **)
{
    static const char *const cases[][2] = {
        {"", "in: is missing"},
        {"in=8x8x4", "out: is missing"},
        {"in=8x8,out=4", "in: must be four numbers"},
        {"in=1x0x8x4,out=4", "in (height): must be at least 1, not 0"},
        {"in=8x8x-4,out=4", "in (channels): must be at least 1, not -4"},
        {"in=8x8x4,out=0x10", "out: must be a whole number"},
        {"in=8x8x4,out=2.5", "out: must be a whole number"},
        {"in=8x8x4,out=nan", "out: must be a whole number, not the text 'nan'"},
        {"in=8x8x4,out=99999999999999999999", "out: 1e+20 is past the limit"},
        {"in=8x8x4,out=4,k=0", "k: must be at least 1"},
        {"in=8x8x4,out=4,s=1x2x3", "s: needs one number, or height and width"},
        {"in=8x8x4,out=4,dilation=-1", "dilation: must be at least 1"},
        {"in=8x8x4,out=4,pad=-1", "pad: must be at least 0"},
        {"in=8x8x4,out=4,pad=1x2", "pad: must be same, valid"},
        {"in=8x8x4,out=4,pad=full", "not the text 'full'"},
        {"in=8x8x4,out=6,groups=3", "groups: 3 does not divide the 4 input channels"},
        {"in=8x8x4,out=6,groups=4", "groups: 4 does not divide the 6 output channels"},
        {"in=8x4x4,out=4,k=3,dilation=2,pad=0",
         "k: the output is empty: the kernel spans 5 columns"},
        {"in=8x8x4,out=4,act=gelu", "unknown act 'gelu'; choose from none, relu, relu1, relu6"},
        {"in=8x8x4,out=4,act=relu,max=1", "act: give either"},
        {"in=8x8x4,out=4,min=2,max=1", "min: 2 is not below max"},
        {"in=8x8x4,out=4,min=1e5", "min: the clamp lies wholly outside"},
        {"in=8x8x4,out=4,max=-1e5", "max: the clamp lies wholly outside"},
        {"in=8x8x4,out=4,stride=2", "unknown field 'stride'"},
        {"in=8x8x4,out=4,out=5", "out: is given twice"},
        {"in=8,8,4,out=4", "'8' is not key=value"},
        {"in=8x8x4,out=4,name=total", "name: 'network', 'total'"},
        {"in=8x8x4,out=4,input_zero=1", "input_scale: is missing"},
        {"in=8x8x4,out=4,input_scale=0", "input_scale: must be from"},
        {"in=8x8x4,out=4,input_scale=1,weight_scale=1x2",
         "weight_scale: needs one number, or one for each"},
        {"in=65536x65536x65536x65536,out=4",
         "in: 18446744073709551616 input elements are past the limit"},
        {"in=4096x4096x1,out=1024", "out: 17179869184 output elements are past"},
        {"in=1x1x65536,out=65536", "k and out: 4294967296 weights are past"},
        {"in=1x1x1024,out=1,k=99", "k: 10036224 products for one output are past"},
        {"in=512x512x512,out=512,k=3", "multiply-adds are past"},
        {"in=8x8x4,out=4,pad=60000,s=4096", "padded input elements are past"},
        {"in=8x8x1,out=1,k=1x4096,dilation=4096", "pad: 8386560 columns are past"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network;
        struct cb_error error;
        assert_rejected(network_from_specs(cases[i], 1, &network, &error), &error, cases[i][1]);
        assert_rejected(false, &error, cases[i][0]);
        assert_null(network.layers);
    }
}

#define FIRST       "{'name': 'a', 'in': [1, 8, 8, 4], 'out': 8}"
#define WHOLE(rest) "{'whole': true, 'layers': [" FIRST rest "]}"

static void a_bad_file_is_rejected_with_the_cause(void **)
{
    static const char *const cases[][2] = {
        {"", "network file 'net.json': it is empty"},
        {"\xff\xfe{", "not UTF-8"},
        {"{'layers': [", "cut short"},
        {"{'layers': [],}", "not valid JSON (line 1"},
        {"{'benchmarks': []}", "no list of \"layers\""},
        {"{'format_version': 3, 'graph': {}}", "newer convbench"},
        {"{'format_version': '1', 'layers': []}", "format_version: must be the number 1"},
        {"{'layers': []}", "layers: there are none"},
        {"{'hole': true, 'layers': []}", "unknown field 'hole'"},
        {"{'whole': 1, 'layers': []}", "whole: must be true or false"},
        {"{'layers': [3]}", "layers[0]: must be an object"},
        {"{'layers': [" FIRST ", {'out': 1}]}", "layers[1]: name: must be text"},
        {"{'layers': [{'name': 'a\\u001b'}]}", "name: has a control character"},
        {"{'layers': [" FIRST "," FIRST "]}", "layer 'a': name: an earlier layer has the same"},
        {"{'layers': [{'name': 'a', 'out': 1, 'out': 2}]}", "duplicate"},
        {"{'layers': [" FIRST ", {'name': 'b', 'out': 1}]}", "layer 'b': in: is missing"},
        {"{'layers': [" FIRST ", {'name': 'b', 'out': 1, 'from': ['a']}]}",
         "layer 'b': from: only"},
        {"{'whole': true, 'layers': [{'name': 'a', 'out': 1}]}", "layer 'a': in: is missing"},
        {WHOLE(", {'name': 'b', 'op': 'pool', 'k': 3}"), "layer 'b': unknown field 'k'"},
        {WHOLE(", {'name': 'b', 'op': 'add'}"), "layer 'b': from: must be a list of 2 layer names"},
        {WHOLE(", {'name': 'b', 'op': 'add', 'from': ['a', 'b']}"),
         "no earlier layer is named 'b'"},
        {WHOLE(", {'name': 'b', 'op': 'add', 'from': ['a', '@input']}"),
         "from: 1x8x8x4 does not broadcast with the input, 1x8x8x8"},
        {WHOLE(", {'name': 'b', 'op': 'multiply', 'from': ['a', 'a'], 'constant': [1, 1, 8]}"),
         "not both"},
        {WHOLE(", {'name': 'b', 'in': [1, 4, 4, 8], 'out': 1}"),
         "in: needs 1x4x4x8, but 'a' gives"},
        {WHOLE(", {'name': 'b', 'from': ['@input'], 'out': 1}"),
         "layer 'a': from: no later layer reads it"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct network network;
        struct cb_error error;
        assert_rejected(load_single_quoted(cases[i][0], &network, &error), &error, cases[i][1]);
        assert_null(network.layers);
    }
}

static void a_spec_accepts_any_letter_case(void **)
{
    struct network lower = load_spec("op=conv,in=8x8x4,out=4,k=3,pad=valid,act=relu6,name=Stem");
    struct network upper = load_spec("OP=Conv,IN=8X8X4,Out=4,K=3,PAD=VALID,act=ReLU6,NAME=Stem");
    assert_same_layers(&lower, &upper);
    assert_string_equal(upper.layers[0].name, "Stem");
    network_free(&lower);
    network_free(&upper);

    upper = load_spec("in=8x8x4,out=4,k=3,pad=SAME");
    assert_int_equal(upper.layers[0].op.conv.pad_top, 1);
    network_free(&upper);

    struct cb_error error;
    assert_rejected(
        network_from_specs(&(const char *){"in=8x8x4,out=4,k=3,K=5"}, 1, &upper, &error), &error,
        "k: is given twice");
    /* A JSON key in another case would be accepted and then never read. */
    assert_rejected(load_single_quoted(WHOLE(", {'name': 'b', 'out': 1, 'K': 3}"), &upper, &error),
                    &error, "unknown field 'K'");
}

static void names_accept_any_letter_case_and_type_aliases(void **)
{
    static const char *const cases[][2] = {
        {"F16", "f16"},     {"FP16", "f16"},
        {"float16", "f16"}, {"fp32", "f32"},
        {"Float32", "f32"}, {"UINT8", "u8"},
        {"int8", "s8"},     {"INT8-Per-Channel", "s8-per-channel"},
    };
    struct cb_error error;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int index = name_find(dtype_names, cases[i][0], "dtype", &error);
        assert_ok(index >= 0, &error);
        assert_string_equal(dtype_names[index], cases[i][1]);
    }
    assert_int_equal(name_find(layout_names, "NCHW", "layout", &error), CB_NCHW);
    assert_rejected(name_find(dtype_names, "fp160", "dtype", &error) >= 0, &error,
                    "unknown dtype 'fp160'; choose from f16, f32");
}

static void a_partial_import_stays_partial_in_its_file(void **)
{
    struct network network;
    struct cb_error error;
    assert_ok(load_single_quoted("{'layers': [" FIRST "], 'left_out': []}", &network, &error),
              &error);
    assert_false(network_is_partial_import(&network));
    network_free(&network);

    assert_ok(load_single_quoted("{'layers': [" FIRST
                                 "], 'left_out': [{'type': 'Softmax', 'count': 2}]}",
                                 &network, &error),
              &error);
    assert_true(network_is_partial_import(&network));
    json_t *json = network_to_json(&network);
    char *text = json_dumps(json_object_get(json, "left_out"), 0);
    assert_string_equal(text, "[{\"type\": \"Softmax\", \"count\": 2}]");
    free(text);
    json_decref(json);
    network_free(&network);
}

static void a_file_from_a_windows_editor_loads(void **)
{
    struct network clean, saved;
    struct cb_error error;
    assert_ok(load_single_quoted(WHOLE(""), &clean, &error), &error);
    assert_ok(load_single_quoted("\xef\xbb\xbf{\r\n\t'whole': true,\r\n\t'layers': [\r\n" FIRST
                                 "]\r\n}\r\n",
                                 &saved, &error),
              &error);
    assert_same_layers(&clean, &saved);
    network_free(&clean);
    network_free(&saved);
}

static void a_message_with_a_long_name_keeps_the_cause_and_is_valid_utf8(void **)
{
    char spec[1200] = "in=8x8x4,out=0,name=x";
    for (size_t used = strlen(spec); used + 3 < sizeof spec; used += 2)
        memcpy(spec + used, "\xc3\xa9", 3);
    struct network network;
    struct cb_error error;
    assert_rejected(network_from_specs(&(const char *){spec}, 1, &network, &error), &error,
                    "\xc3\xa9': out: must be");
    json_t *text = json_string(error.text);
    assert_non_null(text);
    json_decref(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(embedded_models_have_their_known_sizes),
        cmocka_unit_test(every_model_round_trips_through_json_and_resizes_equally),
        cmocka_unit_test(a_spec_sets_every_field),
        cmocka_unit_test(specs_are_named_classed_and_padded),
        cmocka_unit_test(a_bad_spec_names_the_layer_and_the_field),
        cmocka_unit_test(a_bad_file_is_rejected_with_the_cause),
        cmocka_unit_test(a_spec_accepts_any_letter_case),
        cmocka_unit_test(names_accept_any_letter_case_and_type_aliases),
        cmocka_unit_test(a_partial_import_stays_partial_in_its_file),
        cmocka_unit_test(a_file_from_a_windows_editor_loads),
        cmocka_unit_test(a_message_with_a_long_name_keeps_the_cause_and_is_valid_utf8),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
