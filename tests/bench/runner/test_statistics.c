#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/statistics.h"
#include "tests/bench/runner/noise.h"

static struct series counting_to(int count)
{
    struct series series = {};
    for (int value = count; value > 0; value--)
        series_add(&series, value);
    return series;
}

static void median_interval_has_the_ranks_of_the_sign_test(void **)
{
    static const int expected[][3] = {{6, 1, 6}, {9, 2, 8}, {25, 8, 18}, {100, 40, 61}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        struct series series = counting_to(expected[i][0]);
        struct estimate estimate = get_median_interval(&series);
        assert_true(estimate.median == (expected[i][0] + 1) / 2.0);
        assert_true(estimate.low == expected[i][1] && estimate.high == expected[i][2]);
        series_free(&series);
    }
}

static void too_few_values_give_no_ends(void **)
{
    struct series series = counting_to(INTERVAL_MIN_SAMPLES - 1);
    assert_true(isinf(get_median_interval(&series).high));
    series_free(&series);
}

static void median_interval_covers_with_heavy_tails(void **)
{
    enum { TRIALS = 4000 };
    double (*const noises[])(void) = {draw_normal, draw_cauchy, draw_skewed};
    for (size_t noise = 0; noise < 3; noise++) {
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct series series = {};
            while (series.count < 25)
                series_add(&series, noises[noise]());
            covered += is_covered(get_median_interval(&series), 0);
            series_free(&series);
        }
        /* Exactly 95.7% at this count; the margins are three standard errors. */
        assert_in_range(covered, 0.947 * TRIALS, 0.967 * TRIALS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(median_interval_has_the_ranks_of_the_sign_test),
        cmocka_unit_test(too_few_values_give_no_ends),
        cmocka_unit_test_setup(median_interval_covers_with_heavy_tails, reset_seed),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
