#include "bench/host/peaks.h"
#include "tests/bench/host/checks.h"

/* f16/f16, f16/f32 and f32/f32; two caches and memory. */
static const struct peaks core = {
    .features = CB_NEON | CB_NEON_FP16,
    .macs_per_ns = {40, 20, 20},
    .size_count = 3,
    .bandwidth = {{500, 1000, 100}, {4000, 11000, 50}, {1000000, SIZE_MAX, 10}},
};

static void assert_limit(const struct peaks *peaks, struct roofline_work work, double ns,
                         bool by_memory)
{
    struct roofline_bound limit = get_roofline_bound(peaks, work);
    assert_float_equal(limit.time_ns, ns, 1e-3);
    assert_int_equal(limit.by_memory, by_memory);
}

TEST(the_accumulator_and_the_threads_set_the_compute_limit)
{
    struct roofline_work work = {.macs = 8000, .bytes = 100, .dtype = CB_F16, .threads = 1};
    assert_limit(&core, work, 400, false);
    work.accumulator = CB_ACCUMULATE_F16;
    assert_limit(&core, work, 200, false);
    work.threads = 2;
    assert_limit(&core, work, 100, false);
}

TEST(each_cache_serves_as_much_as_it_holds)
{
    assert_limit(&core, (struct roofline_work){.bytes = 1000, .threads = 1}, 10, true);
    assert_limit(&core, (struct roofline_work){.bytes = 2000, .threads = 1}, 10 + 20, true);
    assert_limit(&core, (struct roofline_work){.bytes = 12000, .threads = 1}, 10 + 200 + 100, true);
}

TEST(when_cold_all_but_the_output_comes_from_memory)
{
    struct roofline_work work = {.bytes = 1000, .output_bytes = 200, .threads = 1, .cold = true};
    assert_limit(&core, work, 80, true);
}

TEST(arithmetic_without_a_measured_peak_has_no_limit)
{
    struct roofline_work work = {.macs = 8000, .bytes = 100, .dtype = CB_S8, .threads = 1};
    assert_limit(&core, work, 0, false);

    work.dtype = CB_F16;
    work.accumulator = CB_ACCUMULATE_F16;
    struct peaks x86 = {.features = CB_AVX2, .macs_per_ns = {0, 20, 20}};
    assert_limit(&x86, work, 400, false);
    x86.features |= CB_AVX512_FP16;
    assert_limit(&x86, work, 0, false);
}

TEST(probes_cover_each_cache_and_leave_the_affinity_alone)
{
    static struct host host;
    const struct cpu_selection *cpu_selection = select_cpus(&host, nullptr, 1);
    host.clusters[cpu_selection->cluster - host.clusters] = (struct cluster){
        .cache_count = 3,
        .caches = {{"Data", 1, 32768}, {"Instruction", 1, 65536}, {"Unified", 2, 262144}},
    };
    struct peaks peaks;
    peaks_measure(&host, cpu_selection, cpu_selection->features, &peaks);
    assert_int_equal(peaks.size_count, 3);
    assert_int_equal(peaks.bandwidth[0].bytes, 16384);
    assert_int_equal(peaks.bandwidth[1].bytes, 131072);
    assert_int_equal(peaks.bandwidth[1].holds_bytes, 32768 + 262144);
    for (size_t i = 0; i < peaks.size_count; i++)
        assert_true(peaks.bandwidth[i].bytes_per_ns > 0);

    struct roofline_work work = {.macs = 1000000, .dtype = CB_F32, .threads = 1};
    double limit_ns = get_roofline_bound(&peaks, work).time_ns;
    assert_int_equal(limit_ns > 0, cpu_selection->features != 0);
    peaks_refresh(cpu_selection, cpu_selection->features, &peaks);
    assert_true(get_roofline_bound(&peaks, work).time_ns <= limit_ns);

    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    assert_true(CPU_EQUAL(&cpus, &host.allowed));
}

TEST(bandwidth_is_measured_at_every_size_when_a_cache_size_is_unknown)
{
    static struct host host;
    const struct cpu_selection *cpu_selection = select_cpus(&host, nullptr, 1);
    host.clusters[cpu_selection->cluster - host.clusters] = (struct cluster){
        .has_unsized_cache = true, .cache_count = 1, .caches = {{"Data", 1, 65536}}};
    struct peaks peaks;
    peaks_measure(&host, cpu_selection, cpu_selection->features, &peaks);
    assert_in_range(peaks.size_count, 3, PEAKS_MAX_SIZES);
    for (size_t i = 0; i + 1 < peaks.size_count; i++)
        assert_int_equal(peaks.bandwidth[i].bytes, (size_t)16384 << 2 * i);
    assert_true(peaks.bandwidth[peaks.size_count - 2].holds_bytes >=
                peaks.bandwidth[peaks.size_count - 1].bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_accumulator_and_the_threads_set_the_compute_limit),
        cmocka_unit_test(each_cache_serves_as_much_as_it_holds),
        cmocka_unit_test(when_cold_all_but_the_output_comes_from_memory),
        cmocka_unit_test(arithmetic_without_a_measured_peak_has_no_limit),
        cmocka_unit_test(probes_cover_each_cache_and_leave_the_affinity_alone),
        cmocka_unit_test(bandwidth_is_measured_at_every_size_when_a_cache_size_is_unknown),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
