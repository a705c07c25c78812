#include "bench/host/counters.h"
#include "bench/host/pmu.h"
#include "bench/host/pool.h"
#include "tests/bench/host/checks.h"
#include "tests/bench/host/phones.h"

static struct counters *counters;
static struct count counts[COUNTERS_MAX];
static struct cb_error error;

/* What the fake PMU counts in one go. */
static uint64_t of_event(uint64_t code)
{
    return 1000 * (code + 1);
}

static void run_passes(void)
{
    for (size_t pass = 0; pass < counters_pass_count(counters); pass++) {
        counters_start(counters, pass);
        counters_stop(counters, pass);
    }
}

static size_t count_on(int cpu, const char *names)
{
    counters_close(counters);
    assert_true(pin_thread(cpu, &error));
    counters = counters_open(names, &error);
    assert_non_null(counters);
    run_passes();
    return counters_collect(counters, counts);
}

static void assert_count(size_t index, uint64_t value)
{
    if (counts[index].status != COUNT_OK)
        fail_msg("%s: %s", counts[index].name, counts[index].reason);
    assert_int_equal(counts[index].value, value);
}

static void assert_no_count(size_t index, enum count_status status, const char *part)
{
    assert_int_equal(counts[index].status, status);
    assert_contains(counts[index].reason, part);
}

TEST(six_events_on_two_counters_take_three_passes_and_one_is_unsupported)
{
    phone_write("snapdragon-855");
    sysroot_write("2", "fake/counters");
    assert_int_equal(count_on(7, "cycles,instructions,bus-cycles,L1D_CACHE,r3,branch-misses"), 6);
    assert_int_equal(counters_pass_count(counters), 3);
    assert_no_count(2, COUNT_UNSUPPORTED, "no such event");
    static const uint64_t codes[] = {0, 1, 0, 4, 3, 5};
    for (size_t i = 0; i < COUNT_OF(codes); i++)
        if (i != 2)
            assert_count(i, of_event(codes[i]));
}

TEST(a_counter_held_by_another_program_costs_a_pass_and_no_accuracy)
{
    phone_write("snapdragon-855");
    sysroot_write("5", "fake/held");
    count_on(7, nullptr);
    assert_int_equal(counters_pass_count(counters), 2);
    assert_count(1, of_event(1));

    sysroot_write("6", "fake/held");
    run_passes();
    counters_collect(counters, counts);
    assert_no_count(0, COUNT_UNAVAILABLE, "in use by another program");
}

TEST(cycles_that_stay_at_zero_on_one_cluster_are_unavailable)
{
    phone_write("snapdragon-855");
    sysroot_write("4-7", "fake/dead");
    count_on(7, "cycles,instructions,INST_RETIRED,r11");
    for (size_t i = 0; i < 4; i++)
        assert_no_count(i, COUNT_UNAVAILABLE, "stays at 0");
    count_on(0, nullptr);
    assert_int_equal(counts[0].status, COUNT_OK);
}

TEST(a_denial_names_the_settings)
{
    phone_write("snapdragon-855");
    sysroot_write("1", "fake/denied");
    assert_false(counters_have_pmu(&error));
    assert_int_equal(count_on(7, nullptr), 2);
    assert_int_equal(counters_pass_count(counters), 0);
    assert_no_count(0, COUNT_UNAVAILABLE, "security.perf_harden");
    assert_no_count(1, COUNT_UNAVAILABLE, "perf_event_paranoid");
}

TEST(without_a_pmu_every_event_has_the_same_reason)
{
    phone_write("blank");
    count_on(0, "cycles,L1D_CACHE,r11");
    for (size_t i = 0; i < 3; i++)
        assert_no_count(i, COUNT_UNAVAILABLE, "no PMU");
}

TEST(a_core_that_libpfm_does_not_know_takes_arm_kernel_and_raw_names)
{
    phone_write("snapdragon-8-gen-3");
    count_on(7, "ASE_SPEC,stall_backend_mem,r8162,0x1B,L3D_CACHE_REFILL,nonsense,cycles:k,../type");
    static const uint64_t codes[] = {0x74, 0x4005, 0x8162, 0x1b};
    for (size_t i = 0; i < 8; i++) {
        if (i < COUNT_OF(codes))
            assert_count(i, of_event(codes[i]));
        else
            assert_no_count(i, COUNT_UNSUPPORTED, "no such event");
    }
}

TEST(each_thread_is_counted_on_the_pmu_of_its_own_cluster)
{
    phone_write("snapdragon-855");
    pthreadpool_t pool = pool_create((int[]){7, 4, 0}, 3, &error);
    assert_non_null(pool);
    count_on(7, "instructions,L1D_CACHE");
    pthreadpool_destroy(pool);
    assert_count(0, 3 * of_event(1));
    assert_count(1, 3 * of_event(4));
}

TEST(counts_add_up_until_they_are_collected)
{
    phone_write("snapdragon-855");
    count_on(7, "r0");
    run_passes();
    run_passes();
    counters_collect(counters, counts);
    assert_count(0, 2 * of_event(0));
}

TEST(a_kernel_event_is_spread_over_the_bits_of_its_format)
{
#define PMU "sys/bus/event_source/devices/cpu/"
    sysroot_write("4", PMU "type");
    sysroot_write("config:0-7,32-35", PMU "format/event");
    sysroot_write("config:23", PMU "format/inv");
    sysroot_write("config1:0-15", PMU "format/ldlat");
    sysroot_write("event=0x1c2,inv,ldlat=3", PMU "events/wide");
    sysroot_write("event=0x10000", PMU "events/too-wide");
    struct pmu pmu = pmu_of_cpu(0);
    struct encoding encoding;
    assert_false(pmu_named_event(&pmu, "too-wide", &encoding));
    assert_true(pmu_named_event(&pmu, "WIDE", &encoding));
    assert_int_equal(encoding.config[0], 0x1008000c2);
    assert_int_equal(encoding.config[1], 3);
}

TEST(a_list_is_taken_as_people_type_it_or_refused)
{
    phone_write("snapdragon-855");
    assert_int_equal(count_on(7, " cycles , instructions,CYCLES\r\n"), 2);
    assert_string_equal(counts[1].name, "instructions");

    char many[256] = "r0", long_name[COUNTER_NAME_SIZE + 1] = "";
    for (int i = 1; i <= COUNTERS_MAX; i++)
        snprintf(many + strlen(many), sizeof many - strlen(many), ",r%x", i);
    memset(long_name, 'x', COUNTER_NAME_SIZE);
    const char *const bad[] = {"", "cycles,,r1", "cycles instructions", "\xff", many, long_name};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_null(counters_open(bad[i], &error));
        assert_contains(error.text, "--counters");
    }
}

static void count_listed(void *context, const char *source, const char *name, const char *)
{
    if (strcmp(source, "Arm architecture") != 0 && strcmp(source, "armv8_cortex_a76") != 0)
        return;
    count_on(7, name);
    assert_int_equal(counts[0].status, COUNT_OK);
    ++*(int *)context;
}

TEST(the_listed_events_of_a_core_can_be_counted_on_it)
{
    phone_write("snapdragon-855");
    int listed = 0;
    counters_list(7, count_listed, &listed);
    assert_true(listed > 12);
}

/* SELinux denies the shell user these files. */
static void hide_pmu_files(void)
{
    static const char *const names[] = {"armv8_cortex_a55", "armv8_cortex_a76"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        sysroot_delete("sys/bus/event_source/devices/%s/cpus", names[i]);
}

TEST(zero_is_a_count_only_if_the_kernel_confirms_the_event)
{
    phone_write("snapdragon-855");
    sysroot_write("0x24", "fake/missing");
    sysroot_write("0-7", "fake/missing-on");
    count_on(7, "STALL_BACKEND");
    assert_count(0, 0);

    hide_pmu_files();
    count_on(7, "STALL_BACKEND,r24,L1D_CACHE");
    assert_no_count(0, COUNT_UNAVAILABLE, "does not confirm");
    assert_no_count(1, COUNT_UNAVAILABLE, "does not confirm");
    assert_count(2, of_event(4));
}

TEST(an_event_that_one_cluster_lacks_gives_no_partial_sum)
{
    phone_write("snapdragon-855");
    sysroot_write("0x74", "fake/missing");
    sysroot_write("0-3", "fake/missing-on");
    hide_pmu_files();
    pthreadpool_t pool = pool_create((int[]){7, 0}, 2, &error);
    assert_non_null(pool);
    count_on(7, "ASE_SPEC");
    pthreadpool_destroy(pool);
    assert_no_count(0, COUNT_UNAVAILABLE, "does not confirm");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSROOT_TEST(six_events_on_two_counters_take_three_passes_and_one_is_unsupported),
        SYSROOT_TEST(a_counter_held_by_another_program_costs_a_pass_and_no_accuracy),
        SYSROOT_TEST(cycles_that_stay_at_zero_on_one_cluster_are_unavailable),
        SYSROOT_TEST(a_denial_names_the_settings),
        SYSROOT_TEST(without_a_pmu_every_event_has_the_same_reason),
        SYSROOT_TEST(a_core_that_libpfm_does_not_know_takes_arm_kernel_and_raw_names),
        SYSROOT_TEST(each_thread_is_counted_on_the_pmu_of_its_own_cluster),
        SYSROOT_TEST(counts_add_up_until_they_are_collected),
        SYSROOT_TEST(a_kernel_event_is_spread_over_the_bits_of_its_format),
        SYSROOT_TEST(a_list_is_taken_as_people_type_it_or_refused),
        SYSROOT_TEST(the_listed_events_of_a_core_can_be_counted_on_it),
        SYSROOT_TEST(zero_is_a_count_only_if_the_kernel_confirms_the_event),
        SYSROOT_TEST(an_event_that_one_cluster_lacks_gives_no_partial_sum),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    counters_close(counters);
    return failures;
}
