#include <stdlib.h>

#include "bench/host/core_probe.h"
#include "tests/bench/host/checks.h"

static const struct core_model generic = {
    2, 32, false, {32 << 10, 512 << 10, 8 << 20}, {32, 24, 12, 6}};

/* A 2 GHz core with two 512-bit units, whose rates are scaled by `noise`. */
static struct core_model derive_model(double noise)
{
    struct core_measurements measurements = {
        .narrow_vector_bytes = 32,
        .narrow = {2, 16 * noise},
        .wide = {2, 32 * noise},
        .peaks = {.size_count = 4,
                  .bandwidth = {{16 << 10, 0, 256 * noise},
                                {128 << 10, 0, 128 * noise},
                                {2 << 20, 0, 21 * noise},
                                {8 << 20, 0, 8 * noise}}},
    };
    struct core_model model = generic;
    apply_measured_rates(&model, &measurements);
    return model;
}

static void assert_models_equal(struct core_model actual, struct core_model expected)
{
    json_t *actual_json = encode_core_model(&actual), *expected_json = encode_core_model(&expected);
    assert_true(json_equal(actual_json, expected_json));
    json_decref(actual_json);
    json_decref(expected_json);
}

TEST(measured_rates_are_rounded_so_that_noise_does_not_change_them)
{
    struct core_model expected = {2,   128, false, {32 << 10, 512 << 10, 8 << 20}, {128, 48, 8, 3},
                                  true};
    assert_models_equal(derive_model(1), expected);
    assert_models_equal(derive_model(0.92), expected);
    assert_models_equal(derive_model(1.08), expected);
}

TEST(a_level_without_a_measurement_is_no_faster_than_the_one_before)
{
    struct core_measurements measurements = {
        .narrow_vector_bytes = 16,
        .narrow = {1, 4},
        .wide = {1, 4},
        .peaks = {.size_count = 2, .bandwidth = {{16 << 10, 0, 16}, {8 << 20, 0, 4}}},
    };
    struct core_model model = generic;
    apply_measured_rates(&model, &measurements);
    assert_models_equal(
        model,
        (struct core_model){1, 16, false, {32 << 10, 512 << 10, 8 << 20}, {16, 16, 12, 3}, true});
}

TEST(reported_data_caches_replace_the_tabulated_sizes)
{
    struct cluster cluster = {
        .cache_count = 3,
        .caches = {{"Data", 1, 48 << 10}, {"Instruction", 1, 64 << 10}, {"Unified", 3, 300 << 20}},
    };
    struct core_model model = generic;
    apply_cache_sizes(&model, &cluster);
    assert_int_equal(model.cache_bytes[LEVEL_L1], 48 << 10);
    assert_int_equal(model.cache_bytes[LEVEL_L2], generic.cache_bytes[LEVEL_L2]);
    assert_int_equal(model.cache_bytes[LEVEL_L3], 32 << 20);
}

TEST(hardware_is_measured_on_request_and_an_emulated_core_never)
{
    static struct host host;
    const struct cpu_selection *cpu_selection = select_cpus(&host, nullptr, 1);
    setenv("CONVBENCH_MEASURE_CORE", "1", 1);
    assert_int_equal(probe_core_model(&host, cpu_selection).is_measured,
                     !host.emulated && cpu_selection->features);
    host.emulated = true;
    assert_models_equal(probe_core_model(&host, cpu_selection),
                        *get_tabulated_core_model(cpu_selection->cluster->midr));
}

TEST(a_model_survives_encoding_and_a_zero_rate_is_rejected)
{
    struct core_model model = derive_model(1), decoded;
    struct cb_error error = {};
    json_t *object = encode_core_model(&model);
    assert_true(decode_core_model(object, &decoded, &error));
    assert_models_equal(decoded, model);
    json_object_set_new(object, "fma_bytes", json_integer(0));
    assert_false(decode_core_model(object, &decoded, &error));
    json_object_del(object, "fma_bytes");
    assert_false(decode_core_model(object, &decoded, &error));
    json_decref(object);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(measured_rates_are_rounded_so_that_noise_does_not_change_them),
        cmocka_unit_test(a_level_without_a_measurement_is_no_faster_than_the_one_before),
        cmocka_unit_test(reported_data_caches_replace_the_tabulated_sizes),
        cmocka_unit_test(hardware_is_measured_on_request_and_an_emulated_core_never),
        cmocka_unit_test(a_model_survives_encoding_and_a_zero_rate_is_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
