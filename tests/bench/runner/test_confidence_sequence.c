#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/results/confidence_sequence.h"
#include "tensor.h"
#include "tests/bench/runner/noise.h"

static constexpr double true_change = 0.03;

/* Each returns the noise of the next log ratio of `series`. */
typedef double noise_model(const struct series *series);

static double draw_normal_noise(const struct series *)
{
    return 0.01 * draw_normal();
}

static double draw_heavy_tailed_noise(const struct series *)
{
    return 0.005 * draw_cauchy();
}

static double draw_varying_noise(const struct series *series)
{
    return 0.01 * (1.1 + sin((double)series->count / 3)) * draw_normal();
}

/* An interrupt delays each side with probability 1/2. */
static double draw_interrupt_noise(const struct series *)
{
    bool is_base_delayed = draw_fraction() < 0.5, is_new_delayed = draw_fraction() < 0.5;
    return 0.03 * (is_new_delayed - is_base_delayed) + 0.002 * draw_normal();
}

static double draw_skewed_sides_noise(const struct series *)
{
    double base_noise = draw_skewed();
    return 0.003 * (draw_skewed() - base_noise);
}

/* As under the scheduler, a case that looks slower gets more precise pairs. */
static double draw_adaptive_noise(const struct series *series)
{
    bool looks_slower = series->count >= STUDENT_MIN_COUNT && get_median(series) > true_change;
    return (looks_slower ? 0.004 : 0.02) * draw_normal();
}

static struct estimate get_combined_interval(const struct series *series, double alpha)
{
    return intersect_intervals(get_betting_interval(series, alpha / 2),
                               get_student_interval(series, alpha / 2, false));
}

static struct estimate get_fixed_count_interval(const struct series *series, double)
{
    return get_median_interval(series);
}

enum { TRIAL_COUNT = 200, MAX_PAIR_COUNT = 30 };

/* Looks repeatedly and stops at the first miss, which is the worst stopping rule. */
static int count_misses(struct estimate (*get_interval)(const struct series *, double alpha),
                        noise_model *draw_noise)
{
    int miss_count = 0;
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        struct series series = {};
        bool is_missed = false;
        while (!is_missed && series.count < MAX_PAIR_COUNT) {
            for (size_t n = MAX(count_values_until_narrowing(series.count), 2); n > 0; n--)
                series_add(&series, true_change + draw_noise(&series));
            is_missed = !is_covered(get_interval(&series, 0.05), true_change);
        }
        miss_count += is_missed;
        series_free(&series);
    }
    return miss_count;
}

static void intervals_cover_under_any_stopping_rule(void **)
{
    noise_model *const models[] = {draw_normal_noise,       draw_heavy_tailed_noise,
                                   draw_varying_noise,      draw_interrupt_noise,
                                   draw_skewed_sides_noise, draw_adaptive_noise};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        int miss_count = count_misses(get_combined_interval, models[i]);
        print_message("noise model %zu: %d of %d trials missed\n", i, miss_count, TRIAL_COUNT);
        assert_in_range(miss_count, 0, 0.05 * TRIAL_COUNT);
    }
    /* The simulation detects an interval that is not valid under optional stopping. */
    assert_true(count_misses(get_fixed_count_interval, draw_normal_noise) > 0.05 * TRIAL_COUNT);
}

static void student_interval_has_the_tabulated_quantiles(void **)
{
    /* One-sided 0.5% points for 3, 5 and 7 degrees of freedom. */
    static const struct {
        size_t count;
        double quantile;
    } expected[] = {{4, 5.8409}, {6, 4.0321}, {8, 3.4995}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        struct series series = {};
        while (series.count < expected[i].count)
            series_add(&series, series.count % 2 ? 1 : -1);
        double high = get_student_interval(&series, 0.005 * 5 / 0.85, true).high;
        assert_float_equal(high * sqrt((double)series.count - 1), expected[i].quantile, 1e-3);
        series_free(&series);
    }
}

static void only_the_betting_interval_confirms_a_change(void **)
{
    double alpha = 0.05 / 142;
    struct series series = {};
    while (series.count + 1 < get_betting_min_count(alpha))
        series_add(&series, 0.2);
    assert_true(isinf(get_betting_interval(&series, alpha).low));
    assert_true(get_student_interval(&series, alpha, false).low == 0);
    series_add(&series, 0.2);
    assert_float_equal(get_betting_interval(&series, alpha).low, 0.2, 1e-6);
    series_free(&series);
}

static void a_long_series_keeps_narrowing(void **)
{
    struct series series = {};
    while (series.count < 5000)
        series_add(&series, true_change + draw_normal_noise(&series));
    struct estimate estimate = get_betting_interval(&series, 1e-4);
    assert_true(is_covered(estimate, true_change) && estimate.high - estimate.low < 0.002);
    series_free(&series);
}

static void a_real_change_is_decided_and_none_is_not_flagged(void **)
{
    for (int trial = 0; trial < 20; trial++) {
        double change = trial % 2 ? true_change : 0;
        struct series series = {};
        struct estimate estimate;
        do {
            series_add(&series, change + draw_heavy_tailed_noise(&series));
            estimate = get_combined_interval(&series, 0.05 / 142);
        } while (!is_decided(estimate, 0.015) && series.count < 200);
        assert_true(change ? expm1(estimate.low) > 0.015 : expm1(estimate.high) <= 0.015);
        series_free(&series);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(intervals_cover_under_any_stopping_rule, reset_seed),
        cmocka_unit_test(student_interval_has_the_tabulated_quantiles),
        cmocka_unit_test(only_the_betting_interval_confirms_a_change),
        cmocka_unit_test_setup(a_long_series_keeps_narrowing, reset_seed),
        cmocka_unit_test_setup(a_real_change_is_decided_and_none_is_not_flagged, reset_seed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
