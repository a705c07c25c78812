#include <time.h>

#include "bench/host/cpu_monitor.h"
#include "tests/bench/host/checks.h"
#include "tests/bench/host/phones.h"

#define POLICY CPU_FILES "/cpufreq/policy7/"

static struct host host;
static struct cpu_monitor *monitor;

/* Time is faked, so that the tests neither wait nor depend on this machine's load. `world`
 * runs at each look at the clock, and returns the milliseconds since the last one. */
static double now_ms, suspended_ms;
static double (*world)(void);

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    now_ms += world ? world() : 0.25;
    long long ns = (long long)((now_ms + (clock_id == CLOCK_BOOTTIME ? suspended_ms : 0)) * 1e6);
    *tp = (struct timespec){ns / 1000000000, ns % 1000000000};
    return 0;
}

int nanosleep(const struct timespec *requested_time, struct timespec *)
{
    now_ms += (double)requested_time->tv_sec * 1e3 + (double)requested_time->tv_nsec / 1e6;
    return 0;
}

static void start(double cooling_s, double (*how)(void))
{
    cpu_monitor_close(monitor);
    monitor = cpu_monitor_open(select_cpus(&host, nullptr, 1), cooling_s);
    now_ms = 0;
    world = how;
    cpu_monitor_warm_up(monitor);
    world = nullptr;
}

static enum sample_verdict sample(int first_cpu, int last_cpu)
{
    struct reading reading = cpu_monitor_read(monitor);
    return cpu_monitor_classify_sample(monitor, reading, reading, first_cpu, last_cpu);
}

static double reported(const char *key, const char *part)
{
    json_t *json = cpu_monitor_to_json(monitor), *value = json_object_get(json, key);
    double number = json_number_value(part ? json_object_get(value, part) : value);
    json_decref(json);
    return number;
}

static const char *note(void)
{
    static char line[256];
    return cpu_monitor_format_note(monitor, line, sizeof line) ? line : "";
}

TEST(a_steady_core_is_ready_at_once_and_needs_no_note)
{
    phone_write("snapdragon-855");
    start(1, nullptr);
    assert_in_range(now_ms, 30, 70);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    assert_false(cpu_monitor_prepare_retake(monitor, SAMPLE_VALID));
    assert_string_equal(note(), "");
    assert_float_equal(reported("mhz", "max"), 2841.6, 0.01);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    assert_int_equal(CPU_COUNT(&cpus), 8);
}

TEST(a_core_that_another_run_holds_gets_a_note)
{
    phone_write("snapdragon-855");
    select_cpus(&host, nullptr, 1);
    start(1, nullptr);
    assert_contains(note(), "prime core: another convbench was using it");
}

static double governor_steps_every_200_ms(void)
{
    static const char *const khz[] = {"825600", "1401600", "2227200", "2841600"};
    static int step = -1;
    if (step < 3 && now_ms >= 200 * (step + 1))
        sysroot_write(khz[++step], POLICY "scaling_cur_freq");
    return 0.25;
}

TEST(warm_up_outlasts_the_pauses_of_a_slow_governor)
{
    phone_write("snapdragon-855");
    start(1, governor_steps_every_200_ms);
    assert_in_range(now_ms, 630, 700);
}

static double speeds_up_for_400_ms(void)
{
    return 0.25 * 500 / (100 + MIN(now_ms, 400));
}

TEST(warm_up_follows_the_speed_where_the_kernel_tells_no_clock)
{
    phone_write("blank");
    start(1, speeds_up_for_400_ms);
    assert_in_range(now_ms, 400, 480);
    assert_string_equal(note(), "");
}

static double keeps_speeding_up(void)
{
    return 2000 / (600 + now_ms + now_ms * now_ms / 300);
}

TEST(warm_up_ends_after_two_seconds_and_says_so)
{
    phone_write("blank");
    start(1, keeps_speeding_up);
    assert_in_range(now_ms, 2000, 2100);
    assert_contains(note(), "not steady");
}

TEST(a_sample_that_changed_core_is_retaken_but_not_for_ever)
{
    phone_write("snapdragon-855");
    start(1, nullptr);
    assert_true(cpu_monitor_prepare_retake(monitor, sample(7, 2)));
    assert_true(cpu_monitor_prepare_retake(monitor, sample(2, 7)));
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    assert_string_equal(note(), "prime core: 2 samples retaken after a change of core");

    int retakes = 0;
    while (retakes < 100 && cpu_monitor_prepare_retake(monitor, sample(0, 0)))
        retakes++;
    assert_in_range(retakes, 1, 10);
    assert_contains(note(), "1 sample dropped");
}

static double cools_down_by_500_ms(void)
{
    if (now_ms > 500) {
        sysroot_write("2841600", POLICY "scaling_max_freq");
        world = nullptr;
    }
    return 0.25;
}

TEST(a_throttled_sample_is_retaken_once_the_core_has_cooled)
{
    phone_write("snapdragon-855");
    start(5, nullptr);
    struct reading before = cpu_monitor_read(monitor);
    sysroot_write("1920000", POLICY "scaling_max_freq");
    sysroot_write("91300", "sys/class/thermal/thermal_zone3/temp");
    assert_int_equal(cpu_monitor_classify_sample(monitor, before, cpu_monitor_read(monitor), 7, 7),
                     SAMPLE_THROTTLED);
    world = cools_down_by_500_ms;
    assert_true(cpu_monitor_prepare_retake(monitor, SAMPLE_THROTTLED));
    assert_in_range(now_ms, 500, 650);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    assert_contains(note(), "1 sample retaken after throttling");
    assert_float_equal(reported("celsius", "max"), 91.3, 0.01);
    assert_float_equal(reported("cap_mhz", "min"), 1920, 0.01);
}

TEST(cooling_is_bounded_and_later_samples_are_kept_as_throttled)
{
    phone_write("snapdragon-855");
    start(1, nullptr);
    sysroot_write("1920000", POLICY "scaling_max_freq");
    assert_true(cpu_monitor_prepare_retake(monitor, sample(7, 7)));
    for (int i = 0; i < 3; i++)
        assert_false(cpu_monitor_prepare_retake(monitor, sample(7, 7)));
    assert_float_equal(reported("cooling_s", nullptr), 1, 0.06);
    assert_float_equal(cpu_monitor_get_cooling_ns(monitor) / 1e9, 1, 0.06);
    assert_contains(note(), "3 samples kept although throttled; capped as low as 1920 of 2841 MHz");
}

TEST(a_clock_that_fell_under_an_unchanged_cap_is_throttling_too)
{
    phone_write("snapdragon-855");
    start(1, nullptr);
    struct reading busy = cpu_monitor_read(monitor);
    sysroot_write("1401600", POLICY "scaling_cur_freq");
    struct reading slow = cpu_monitor_read(monitor);
    assert_int_equal(cpu_monitor_classify_sample(monitor, slow, busy, 7, 7), SAMPLE_VALID);
    assert_int_equal(cpu_monitor_classify_sample(monitor, slow, slow, 7, 7), SAMPLE_THROTTLED);
    cpu_monitor_warm_up(monitor);
    assert_int_equal(sample(7, 7), SAMPLE_THROTTLED);
}

TEST(a_cap_from_before_the_run_is_named_and_not_waited_for)
{
    phone_write("snapdragon-855");
    sysroot_write("1920000", POLICY "scaling_max_freq");
    sysroot_write("1920000", POLICY "scaling_cur_freq");
    start(1, nullptr);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    assert_string_equal(note(), "prime core: capped as low as 1920 of 2841 MHz");
}

TEST(the_temperature_is_the_hottest_cpu_s_and_not_the_battery_s)
{
    phone_write("snapdragon-855");
    start(1, nullptr);
    assert_int_equal(cpu_monitor_read(monitor).millicelsius, 44600);
}

TEST(an_old_sensor_counts_in_degrees)
{
    phone_write("snapdragon-810");
    start(1, nullptr);
    assert_int_equal(cpu_monitor_read(monitor).millicelsius, 47000);
}

TEST(a_sample_across_a_system_suspend_is_retaken_after_a_new_warm_up)
{
    phone_write("snapdragon-855");
    suspended_ms += 60000;
    start(1, nullptr);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);

    suspended_ms += 500;
    double start_ms = now_ms;
    assert_true(cpu_monitor_prepare_retake(monitor, sample(7, 7)));
    assert_true(now_ms - start_ms >= 30);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    assert_string_equal(note(), "prime core: 1 sample retaken after a system suspend");

    int retake_count = 0;
    do
        suspended_ms += 500;
    while (cpu_monitor_prepare_retake(monitor, sample(7, 7)) && ++retake_count < 100);
    assert_int_equal(retake_count, 5);
    assert_contains(note(), "1 sample kept although the system was suspended");
}

TEST(a_cap_on_the_core_of_another_thread_is_throttling)
{
    phone_write("snapdragon-855");
    cpu_monitor_close(monitor);
    monitor = cpu_monitor_open(select_cpus(&host, nullptr, 2), 1);
    cpu_monitor_warm_up(monitor);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    sysroot_write("1401600", CPU_FILES "/cpufreq/policy4/scaling_max_freq");
    assert_int_equal(sample(7, 7), SAMPLE_THROTTLED);
}

static double run_25_percent_slower(void)
{
    return 0.25 * 1.25;
}

TEST(throttling_that_the_kernel_does_not_show_is_measured_on_arm)
{
    phone_write("snapdragon-855");
    static struct cpu_selection cpu_selection;
    cpu_selection = *select_cpus(&host, nullptr, 1);
    cpu_selection.features = CB_NEON;
    cpu_monitor_close(monitor);
    monitor = cpu_monitor_open(&cpu_selection, 1);
    cpu_monitor_warm_up(monitor);
    assert_int_equal(sample(7, 7), SAMPLE_VALID);
    world = run_25_percent_slower;
    enum sample_verdict verdict = sample(7, 7);
    world = nullptr;
    assert_int_equal(verdict, host.emulated ? SAMPLE_VALID : SAMPLE_THROTTLED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SYSROOT_TEST(a_steady_core_is_ready_at_once_and_needs_no_note),
        SYSROOT_TEST(a_core_that_another_run_holds_gets_a_note),
        SYSROOT_TEST(warm_up_outlasts_the_pauses_of_a_slow_governor),
        SYSROOT_TEST(warm_up_follows_the_speed_where_the_kernel_tells_no_clock),
        SYSROOT_TEST(warm_up_ends_after_two_seconds_and_says_so),
        SYSROOT_TEST(a_sample_that_changed_core_is_retaken_but_not_for_ever),
        SYSROOT_TEST(a_throttled_sample_is_retaken_once_the_core_has_cooled),
        SYSROOT_TEST(cooling_is_bounded_and_later_samples_are_kept_as_throttled),
        SYSROOT_TEST(a_clock_that_fell_under_an_unchanged_cap_is_throttling_too),
        SYSROOT_TEST(a_cap_from_before_the_run_is_named_and_not_waited_for),
        SYSROOT_TEST(the_temperature_is_the_hottest_cpu_s_and_not_the_battery_s),
        SYSROOT_TEST(an_old_sensor_counts_in_degrees),
        SYSROOT_TEST(a_sample_across_a_system_suspend_is_retaken_after_a_new_warm_up),
        SYSROOT_TEST(a_cap_on_the_core_of_another_thread_is_throttling),
        SYSROOT_TEST(throttling_that_the_kernel_does_not_show_is_measured_on_arm),
    };
    int failures = cmocka_run_group_tests(tests, nullptr, nullptr);
    cpu_monitor_close(monitor);
    return failures;
}
