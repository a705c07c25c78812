/* Cores that the kernel isolates when they idle. */
#include <unistd.h>

#include "bench/host/cpus.h"
#include "bench/host/pool.h"
#include "bench/host/sysfs.h"
#include "tests/bench/host/checks.h"
#include "tests/bench/host/phones.h"

static struct host host;
static struct cb_error error;

/* The isolated CPUs stay released once load has woken them, until isolate_idle_cpus. */
static void create_phone(const char *managed_cpus)
{
    phone_write("snapdragon-855");
    cpu_set_t all;
    cpus_parse("0-7", &all);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    sysroot_write("Name:\ttest\nCpus_allowed:\tff\nCpus_allowed_list:\t0-7", "proc/self/status");
    sysroot_write(managed_cpus, "fake/core-ctl");
    sysroot_write("1000000", "fake/idle-ms");
}

static struct cpus_text get_affinity(void)
{
    cpu_set_t cpus;
    assert_int_equal(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    return cpus_format(&cpus);
}

static void isolate_idle_cpus(const char *expected_affinity)
{
    sysroot_write("100", "fake/idle-ms");
    usleep(150000);
    assert_string_equal(get_affinity().text, expected_affinity);
}

TEST(detection_finds_an_isolated_prime_core_and_selects_it)
{
    create_phone("6-7");
    assert_string_equal(get_affinity().text, "0-5");
    assert_int_equal(select_cpus(&host, nullptr, 1)->cpus[0], 7);
    assert_string_equal(cpus_format(&host.allowed).text, "0-7");
    isolate_idle_cpus("0-5");
    assert_int_equal(select_cpus(&host, "prime", 1)->cpus[0], 7);
}

TEST(pinning_wakes_the_core_after_every_pause)
{
    create_phone("7");
    for (int pause = 0; pause < 2; pause++) {
        assert_true(pin_thread(7, &error));
        isolate_idle_cpus("0-6");
    }
}

TEST(an_evicted_pool_thread_is_detected_and_pinned_again)
{
    static const int cpus[] = {4, 7};
    create_phone("7");
    pthreadpool_t pool = pool_create(cpus, 2, &error);
    assert_non_null(pool);
    assert_true(pool_is_on_cpus(pool, cpus));

    isolate_idle_cpus("4");
    assert_true(pool_is_on_cpus(nullptr, cpus));
    assert_false(pool_is_on_cpus(pool, cpus));

    sysroot_delete("fake/busy-cpu7");
    sysroot_write("1000000", "fake/idle-ms");
    assert_true(pool_repin(pool, cpus, &error));
    assert_true(pool_is_on_cpus(pool, cpus));
    pthreadpool_destroy(pool);
}

TEST(a_forbidden_or_offline_core_causes_no_load)
{
    create_phone("7");
    sysroot_write("Cpus_allowed_list:\t0-6", "proc/self/status");
    assert_int_equal(select_cpus(&host, nullptr, 1)->cpus[0], 6);
    sysroot_write("0-6", CPU_FILES "/online");
    assert_false(pin_thread(7, &error));
    assert_int_equal(sysfs_number("/fake/load-seen"), 0);
}

TEST(a_core_that_stays_isolated_is_reported)
{
    create_phone("7");
    sysroot_write("7", "fake/overheated");
    assert_int_equal(select_cpus(&host, nullptr, 1)->cpus[0], 6);
    assert_contains(host.notes[host.note_count - 1], "(CPU 7) is offline, isolated or not allowed");
    assert_false(pin_thread(7, &error));
    assert_contains(error.text, "isolated even under load");
    assert_int_equal(sysfs_number("/fake/load-seen"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSROOT_TEST(detection_finds_an_isolated_prime_core_and_selects_it),
        SYSROOT_TEST(pinning_wakes_the_core_after_every_pause),
        SYSROOT_TEST(an_evicted_pool_thread_is_detected_and_pinned_again),
        SYSROOT_TEST(a_forbidden_or_offline_core_causes_no_load),
        SYSROOT_TEST(a_core_that_stays_isolated_is_reported),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
