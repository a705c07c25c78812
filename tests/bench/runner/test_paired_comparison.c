/* Which interval a case and its totals report, for given samples. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/memory.h"
#include "bench/results/paired_comparison.h"

enum { CASE_COUNT = 2, ENOUGH_PAIRS = 20 };

static struct network network;
static struct result_set sides[SIDE_COUNT];
static struct paired_comparison comparison;

static int create_comparison(void **)
{
    static const char *const specs[CASE_COUNT] = {"in=1x4x4x4,out=4", "in=1x4x4x8,out=4"};
    static const struct backend_spec backend;
    static const struct variant variant = {.backend = &backend, .network = &network};
    static struct bench_case cases[CASE_COUNT] = {{&variant, 0}, {&variant, 1}};
    static const struct plan plan = {.network = &network, .count = CASE_COUNT, .cases = cases};
    assert_true(network_from_specs(specs, CASE_COUNT, &network, &(struct cb_error){}));
    for (int side = 0; side < SIDE_COUNT; side++)
        sides[side] = (struct result_set){
            .plan = &plan, .cases = allocate(CASE_COUNT, sizeof(struct case_result))};
    paired_comparison_create(&sides[SIDE_BASE], &sides[SIDE_NEW], 0.015, 0.01, &comparison);
    return 0;
}

static int free_comparison(void **)
{
    paired_comparison_free(&comparison);
    for (int side = 0; side < SIDE_COUNT; side++)
        result_set_free(&sides[side]);
    network_free(&network);
    return 0;
}

/* The base side takes 1000 ns, and the new side `ratio` times as long, within 0.1%. */
static void add_pairs(size_t index, int count, double ratio, enum statistic statistic)
{
    struct case_result *base = &sides[SIDE_BASE].cases[index], *new = &sides[SIDE_NEW].cases[index];
    bool is_long = statistic == STATISTIC_MEAN;
    for (int i = 0; i < count; i++) {
        series_add(is_long ? &base->long_sample_ns : &base->real_ns, 1000);
        series_add(is_long ? &new->long_sample_ns : &new->real_ns, 1000 * ratio + sin(i));
        if (!is_long)
            series_add(&comparison.cases[index].round_indices, i);
    }
    comparison.round_count = ENOUGH_PAIRS;
    update_case_change(&comparison, index);
    update_total_changes(&comparison);
}

static bool is_slower(const struct change *change)
{
    return change->is_decided && expm1(change->log_ratio.low) > change->threshold;
}

static void a_gross_change_takes_three_pairs_and_a_small_one_more(void **)
{
    add_pairs(0, 2, 35, STATISTIC_QUICKEST);
    assert_false(has_interval(&comparison.cases[0].reported));
    add_pairs(0, 1, 35, STATISTIC_QUICKEST);
    assert_true(is_slower(&comparison.cases[0].reported));
    add_pairs(1, 5, 1.4, STATISTIC_QUICKEST);
    assert_false(has_interval(&comparison.cases[1].reported));
}

static void one_pair_without_the_change_prevents_a_gross_verdict(void **)
{
    add_pairs(0, 4, 35, STATISTIC_QUICKEST);
    add_pairs(0, 1, 1.2, STATISTIC_QUICKEST);
    assert_false(has_interval(&comparison.cases[0].reported));
}

static void a_quiet_case_is_decided_after_few_pairs(void **)
{
    add_pairs(0, STUDENT_MIN_COUNT, 1, STATISTIC_QUICKEST);
    const struct change *change = &comparison.cases[0].reported;
    assert_true(change->is_decided && !is_slower(change));
}

static void a_slowdown_has_no_interval_until_it_can_be_confirmed(void **)
{
    int count = (int)get_confirming_pair_count(&comparison, STATISTIC_QUICKEST);
    assert_true(count > STUDENT_MIN_COUNT + 1);
    add_pairs(0, count - 1, 1.1, STATISTIC_QUICKEST);
    assert_false(has_interval(&comparison.cases[0].reported));
    add_pairs(0, 1, 1.1, STATISTIC_QUICKEST);
    assert_true(is_slower(&comparison.cases[0].reported));
}

static void precise_late_pairs_outweigh_scattered_initial_ones(void **)
{
    add_pairs(0, STUDENT_MIN_COUNT, 0.99, STATISTIC_QUICKEST);
    add_pairs(0, (int)get_confirming_pair_count(&comparison, STATISTIC_QUICKEST), 1.02,
              STATISTIC_QUICKEST);
    assert_true(is_slower(&comparison.cases[0].reported));
}

static void a_risen_mean_is_never_reported_as_unchanged(void **)
{
    const struct change *change = &comparison.cases[0].reported;
    add_pairs(0, ENOUGH_PAIRS, 1, STATISTIC_QUICKEST);
    add_pairs(1, ENOUGH_PAIRS, 1, STATISTIC_QUICKEST);
    assert_true(change->is_decided && !is_slower(change));
    add_pairs(0, 1, 1.2, STATISTIC_MEAN);
    assert_true(has_interval(change) && !change->is_decided);
    add_pairs(0, 2, 1.2, STATISTIC_MEAN);
    assert_false(has_interval(change) || has_interval(&comparison.total_changes[0]));
    add_pairs(0, ENOUGH_PAIRS, 1.2, STATISTIC_MEAN);
    assert_true(is_slower(change) && change->statistic == STATISTIC_MEAN);
    assert_true(is_slower(&comparison.total_changes[0]));
    assert_float_equal(expm1(comparison.total_changes[0].log_ratio.median), 0.1, 0.002);
}

static void one_disturbed_long_pair_is_dismissed_by_the_next(void **)
{
    add_pairs(0, ENOUGH_PAIRS, 1, STATISTIC_QUICKEST);
    add_pairs(0, 1, 3, STATISTIC_MEAN);
    assert_true(comparison.cases[0].mean_departs);
    add_pairs(0, 1, 1, STATISTIC_MEAN);
    assert_false(comparison.cases[0].mean_departs);
    assert_true(comparison.cases[0].reported.is_decided);
}

static void a_cost_that_moved_into_occasional_calls_is_no_gain(void **)
{
    add_pairs(0, ENOUGH_PAIRS, 0.8, STATISTIC_QUICKEST);
    add_pairs(0, ENOUGH_PAIRS, 1, STATISTIC_MEAN);
    assert_float_equal(comparison.cases[0].reported.log_ratio.median, 0, 0.002);
}

static void a_better_mean_does_not_excuse_a_slower_quickest_loop(void **)
{
    add_pairs(0, ENOUGH_PAIRS, 1.1, STATISTIC_QUICKEST);
    add_pairs(0, ENOUGH_PAIRS, 0.5, STATISTIC_MEAN);
    assert_true(is_slower(&comparison.cases[0].reported));
}

static void a_total_takes_a_detached_member_from_its_own_interval(void **)
{
    comparison.cases[0].is_detached = true;
    add_pairs(0, 3, 400, STATISTIC_QUICKEST);
    add_pairs(1, ENOUGH_PAIRS, 1, STATISTIC_QUICKEST);
    struct estimate total = comparison.total_changes[0].log_ratio;
    assert_float_equal(exp(total.median), 200.5, 0.1);
    assert_float_equal(exp(total.low), (400 / RANGE_NOISE_FACTOR + 1) / 2, 0.1);
}

#define COMPARISON_TEST(name)                                                                      \
    cmocka_unit_test_setup_teardown(name, create_comparison, free_comparison)

int main(void)
{
    const struct CMUnitTest tests[] = {
        COMPARISON_TEST(a_gross_change_takes_three_pairs_and_a_small_one_more),
        COMPARISON_TEST(one_pair_without_the_change_prevents_a_gross_verdict),
        COMPARISON_TEST(a_quiet_case_is_decided_after_few_pairs),
        COMPARISON_TEST(a_slowdown_has_no_interval_until_it_can_be_confirmed),
        COMPARISON_TEST(precise_late_pairs_outweigh_scattered_initial_ones),
        COMPARISON_TEST(a_risen_mean_is_never_reported_as_unchanged),
        COMPARISON_TEST(one_disturbed_long_pair_is_dismissed_by_the_next),
        COMPARISON_TEST(a_cost_that_moved_into_occasional_calls_is_no_gain),
        COMPARISON_TEST(a_better_mean_does_not_excuse_a_slower_quickest_loop),
        COMPARISON_TEST(a_total_takes_a_detached_member_from_its_own_interval),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
