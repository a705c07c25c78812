/* Input sets, several outputs, and allocation failures. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "bench/backends/backends.h"
#include "bench/verify/alternate_input.h"
#include "bench/verify/check.h"
#include "bench/verify/tensor_view.h"

static const struct cb_target target = {.size = sizeof target, .threads = 1};

struct fixture {
    struct network network;
    struct workload workload;
    struct oracle_cache *cache;
    struct backend_instance instance;
    struct cb_error error;
};

/* `layers` is the list of a network file. */
static void create_fixture(struct fixture *fixture, const char *layers, struct data_spec data)
{
    char text[256];
    *fixture = (struct fixture){};
    snprintf(text, sizeof text, "{\"whole\": true, \"layers\": [%s]}", layers);
    if (!network_from_text(text, strlen(text), "test", &fixture->network, &fixture->error) ||
        !workload_create(&fixture->network, &data, &fixture->workload, &fixture->error))
        fail_msg("%s", fixture->error.text);
    fixture->cache =
        oracle_cache_create(&fixture->workload, (const void *const *)fixture->workload.inputs);
}

static enum outcome open_instance(struct fixture *fixture, const struct cb_backend *backend)
{
    return backend_instance_open(backend, &fixture->workload, &target, nullptr, &fixture->instance,
                                 &fixture->error);
}

static enum outcome check_current_output(struct fixture *fixture)
{
    return check_output(&fixture->instance, fixture->cache, &(struct accuracy){}, &fixture->error);
}

static void free_fixture(struct fixture *fixture)
{
    backend_instance_close(&fixture->instance);
    oracle_cache_free(fixture->cache);
    workload_free(&fixture->workload);
    network_free(&fixture->network);
}

static const char conv_layer[] = "{\"name\": \"a\", \"in\": [14, 14, 40], \"out\": 8}";

static void assert_resembles_activations(const struct workload *workload, const void *data)
{
    const struct cb_op *op = workload->graph.ops[0];
    struct tensor_view alternate = {data, workload->graph.dtype, workload->graph.layout, op->input};
    struct tensor_view primary = alternate;
    primary.data = workload->inputs[0];
    size_t count = count_elements(op->input), channels = (size_t)op->input.c;
    size_t zero_count = 0, equal_count = 0, zero_pixel_count = 0, run_length = 0;
    for (size_t i = 0; i < count; i++) {
        double value = tensor_view_get_value(&alternate, i);
        assert_true(value >= op->quantisation.input_zero);
        run_length = value == op->quantisation.input_zero ? run_length + 1 : 0;
        zero_count += run_length > 0;
        zero_pixel_count += (i + 1) % channels == 0 && run_length >= channels;
        equal_count += value == tensor_view_get_value(&primary, i);
    }
    assert_in_range(zero_count, count / 4, count * 2 / 3);
    assert_in_range(zero_pixel_count, 4, count / channels / 3);
    assert_in_range(equal_count, 0, count / 50);
}

static void the_alternate_input_resembles_activations_in_every_type_and_layout(void **)
{
    for (enum cb_dtype dtype = CB_F16; dtype <= CB_S8_PER_CHANNEL; dtype++) {
        for (enum cb_layout layout = CB_NHWC; layout <= CB_NCHW; layout++) {
            struct fixture fixture;
            create_fixture(&fixture, conv_layer, (struct data_spec){dtype, layout});
            void *data = malloc(fixture.workload.input_bytes[0]);
            fill_alternate_input(&fixture.workload, 0, data);
            assert_resembles_activations(&fixture.workload, data);
            free(data);
            free_fixture(&fixture);
        }
    }
}

static void the_alternate_input_does_not_overflow_large_weights_of_one_sign(void **)
{
    struct fixture fixture;
    create_fixture(&fixture, conv_layer, (struct data_spec){CB_F16});
    const struct cb_op *op = fixture.workload.graph.ops[0];
    for (size_t i = 0; i < op_count_weights(op); i++)
        ((uint16_t *)op->weights)[i] = half_from_float(30000);
    fixture.workload.has_real_weights = true;
    assert_int_equal(open_instance(&fixture, &reference_backend), OUTCOME_OK);
    backend_instance_load_inputs(&fixture.instance, INPUT_ALTERNATE);
    assert_int_equal(backend_instance_run(&fixture.instance, &fixture.error), OUTCOME_OK);
    assert_int_equal(check_current_output(&fixture), OUTCOME_OK);
    free_fixture(&fixture);
}

static void the_checks_follow_the_loaded_input_set(void **)
{
    struct fixture fixture;
    create_fixture(&fixture, conv_layer, (struct data_spec){CB_F32});
    struct backend_instance *instance = &fixture.instance;
    assert_int_equal(open_instance(&fixture, &reference_backend), OUTCOME_OK);
    for (int step = 0; step < 4; step++) {
        backend_instance_load_inputs(instance, step % 2 ? INPUT_ALTERNATE : INPUT_PRIMARY);
        assert_int_equal(check_current_output(&fixture), OUTCOME_WRONG);
        assert_int_equal(backend_instance_run(instance, &fixture.error), OUTCOME_OK);
        assert_int_equal(check_current_output(&fixture), OUTCOME_OK);
        assert_true(backend_instance_check_guards(instance, &fixture.error));
        ((uint8_t *)instance->buffers.inputs[0])[1000] ^= 1;
        assert_false(backend_instance_check_guards(instance, &fixture.error));
        assert_string_equal(fixture.error.text, "wrote into the input");
    }
    free_fixture(&fixture);
}

static void every_output_is_compared_hashed_and_guarded(void **)
{
    struct fixture fixture;
    create_fixture(
        &fixture, "{\"name\": \"a\", \"in\": [4, 4, 3], \"out\": 4}, {\"name\": \"b\", \"out\": 2}",
        (struct data_spec){CB_F32});
    fixture.workload.graph.extra_output_count = 1;
    fixture.workload.graph.extra_outputs[0] = 0;
    struct backend_instance *instance = &fixture.instance;
    assert_int_equal(open_instance(&fixture, &reference_backend), OUTCOME_OK);
    assert_int_equal(backend_instance_run(instance, &fixture.error), OUTCOME_OK);
    assert_int_equal(check_current_output(&fixture), OUTCOME_OK);
    uint64_t hash = backend_instance_hash_output(instance);

    float *output = instance->buffers.outputs[1];
    output[63] += 1;
    assert_int_not_equal(backend_instance_hash_output(instance), hash);
    assert_int_equal(check_current_output(&fixture), OUTCOME_WRONG);
    assert_non_null(strstr(fixture.error.text, "layer a: output[n=0,y=3,x=3,c=3]"));
    output[64] = 0;
    assert_false(backend_instance_check_guards(instance, &fixture.error));
    assert_non_null(strstr(fixture.error.text, "past the end of the output at index 1"));
    free_fixture(&fixture);
}

static int prepare_errno;

static void *fail_to_prepare(const struct cb_graph *, const struct cb_buffers *,
                             const struct cb_target *, struct cb_choice *, struct cb_error *)
{
    errno = prepare_errno;
    return nullptr;
}

static void a_failed_allocation_is_no_verdict_on_the_backend(void **)
{
    struct fixture fixture;
    create_fixture(&fixture, conv_layer, (struct data_spec){CB_F32});
    struct cb_backend backend = reference_backend;
    backend.prepare = fail_to_prepare;
    prepare_errno = EINVAL;
    assert_int_equal(open_instance(&fixture, &backend), OUTCOME_FAILED);
    prepare_errno = ENOMEM;
    assert_int_equal(open_instance(&fixture, &backend), OUTCOME_NO_MEMORY);

    backend = reference_backend;
    backend.overread_bytes = (size_t)1 << 60;
    assert_int_equal(open_instance(&fixture, &backend), OUTCOME_NO_MEMORY);
    assert_non_null(strstr(fixture.error.text, "bytes"));
    free_fixture(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_alternate_input_resembles_activations_in_every_type_and_layout),
        cmocka_unit_test(the_alternate_input_does_not_overflow_large_weights_of_one_sign),
        cmocka_unit_test(the_checks_follow_the_loaded_input_set),
        cmocka_unit_test(every_output_is_compared_hashed_and_guarded),
        cmocka_unit_test(a_failed_allocation_is_no_verdict_on_the_backend),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
