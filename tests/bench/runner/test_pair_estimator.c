#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "bench/runner/pair_estimator.h"
#include "tensor.h"

static constexpr double true_ratio = 1.02;

static double get_ratio(struct timing_pair pair)
{
    return pair.sides[SIDE_NEW].real_ns / pair.sides[SIDE_BASE].real_ns;
}

/* `base_ns` is what each turn would take on the base side. Tries both orders of the sides. */
static void check_ratio(const double *base_ns, size_t turn_count)
{
    for (int first_side = 0; first_side < SIDE_COUNT; first_side++) {
        struct timing turns[MAX_TURN_COUNT];
        for (size_t i = 0; i < turn_count; i++) {
            double time_ns = base_ns[i] * ((first_side + i) % 2 == SIDE_NEW ? true_ratio : 1);
            turns[i] = (struct timing){time_ns, time_ns};
        }
        assert_float_equal(get_ratio(get_median_window(turns, turn_count, first_side)), true_ratio,
                           1e-6);
    }
}

static void interrupted_turns_do_not_change_the_ratio(void **)
{
    check_ratio((double[]){100, 100}, 2);
    check_ratio((double[]){105, 100, 100, 130}, 4);
}

static void a_change_of_the_core_speed_does_not_change_the_ratio(void **)
{
    check_ratio((double[]){160, 140, 120, 120, 105, 100, 100, 100, 100, 100}, 10);
    check_ratio((double[]){100, 130, 130, 130, 130, 130, 130, 130}, 8);
}

static void turns_are_steady_when_each_side_repeats_its_time(void **)
{
    struct timing turns[] = {{150}, {300}, {100}, {300}, {101}, {299}};
    assert_false(are_turns_steady(turns, 4));
    assert_true(are_turns_steady(turns, 6));
}

static void the_trimmed_mean_omits_the_extreme_ratios(void **)
{
    struct timing_pair pairs[] = {{{{100, 1}, {300, 1}}},
                                  {{{100, 1}, {101, 1}}},
                                  {{{900, 1}, {100, 1}}},
                                  {{{400, 1}, {404, 1}}}};
    struct timing_pair mean = get_trimmed_mean(pairs, COUNT_OF(pairs), 1);
    assert_float_equal(mean.sides[SIDE_BASE].real_ns, 200, 1e-3);
    assert_float_equal(mean.sides[SIDE_NEW].real_ns, 202, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interrupted_turns_do_not_change_the_ratio),
        cmocka_unit_test(a_change_of_the_core_speed_does_not_change_the_ratio),
        cmocka_unit_test(turns_are_steady_when_each_side_repeats_its_time),
        cmocka_unit_test(the_trimmed_mean_omits_the_extreme_ratios),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
