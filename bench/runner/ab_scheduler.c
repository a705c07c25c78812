/* The phases of `ab`: enough rounds of all cases to give each an interval, one of them of long
 * pairs; and then the rounds that the queues choose. */
#include "bench/runner/ab_scheduler.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/runner/ab_queues.h"
#include "bench/runner/mean_screening.h"
#include "tensor.h"

/* Sampling gets at least this share of the budget, however long verification took. */
static constexpr double min_sampling_share = 2.0 / 3;
/* The default budget grows until the initial rounds take this share of the sampling time. */
static constexpr double max_initial_share = 0.6;
static constexpr double max_default_sampling_ns = 1.2e11;

/* The first long pairs take the first share of the time that the other initial rounds leave, within
 * the other two shares of the sampling time. */
static constexpr double screening_share = 0.27;
static constexpr double min_screening_share = 0.1;
static constexpr double max_screening_share = 0.22;

static bool lacks_interval(const struct ab_schedule *schedule, size_t index)
{
    return !has_interval(&schedule->comparison->cases[index].quickest);
}

static bool lacks_pair(const struct ab_schedule *schedule, size_t index)
{
    return schedule->comparison->cases[index].quickest.pair_count == 0;
}

static double count_missing_rounds(const struct ab_schedule *schedule)
{
    return MAX(STUDENT_MIN_COUNT - (double)schedule->comparison->round_count, 0);
}

static double estimate_pair_cost_ns(const struct case_runner *runner, size_t index)
{
    return 1e6 + get_median(&runner->results.cases[index].setup_ns) +
           MIN_CALL_COUNT * runner->states[index].iteration_cost_ns;
}

/* Estimates the cost of each case's pairs, and extends the budget if it leaves too little for them.
 * Only the quicker side counts for that: a gross change needs few pairs. */
static void plan_sampling_time(struct ab_schedule *schedule)
{
    double round_ns = 0;
    for (size_t i = 0; i < schedule->case_count; i++) {
        double base_ns = estimate_pair_cost_ns(&schedule->sampler.runners[SIDE_BASE], i);
        double new_ns = estimate_pair_cost_ns(&schedule->sampler.runners[SIDE_NEW], i);
        schedule->cases[i].cost_ns[PAIR] = base_ns + new_ns;
        round_ns += is_case_paired(schedule->comparison, i) ? SIDE_COUNT * MIN(base_ns, new_ns) : 0;
    }
    struct budget *budget = schedule->budget;
    double needed_ns = min_sampling_share * budget_get_total_ns(budget);
    if (!budget->is_explicit)
        needed_ns = MAX(needed_ns, MIN(STUDENT_MIN_COUNT * round_ns / max_initial_share,
                                       max_default_sampling_ns));
    budget->end_ns += MAX(needed_ns - budget_get_remaining_ns(budget), 0);
    schedule->sampling_ns = budget_get_remaining_ns(budget);
}

/* While the initial rounds do not fit the budget, takes out of them the costliest case, provided
 * that it alone takes over a fifth of a round or is already decided. */
static void detach_slow_cases(struct ab_schedule *schedule)
{
    for (;;) {
        double round_ns = select_full_round(schedule), costliest_ns = 0;
        if (count_missing_rounds(schedule) * round_ns <= 0.8 * get_available_ns(schedule))
            return;
        struct paired_case *costliest = nullptr;
        for (size_t i = 0; i < schedule->case_count; i++) {
            struct paired_case *item = &schedule->comparison->cases[i];
            double cost_ns = schedule->cases[i].cost_ns[PAIR];
            bool is_outlier =
                cost_ns > round_ns / 5 && cost_ns < round_ns &&
                cost_ns > 4 * (round_ns - cost_ns) / (double)(schedule->case_count - 1);
            if (schedule->cases[i].is_selected && cost_ns > costliest_ns &&
                (is_outlier || item->quickest.is_gross)) {
                costliest = item;
                costliest_ns = cost_ns;
            }
        }
        if (!costliest)
            return;
        costliest->is_detached = true;
    }
}

/* Runs rounds of all undecided cases until there have been `round_count`, or none fits. */
static void run_full_rounds(struct ab_schedule *schedule, size_t round_count)
{
    while (schedule->comparison->round_count < round_count) {
        detach_slow_cases(schedule);
        select_full_round(schedule);
        /* A whole network costs as much as all its layers, and needs fewer pairs for an interval.
         */
        for (size_t i = 0; i < schedule->case_count; i++)
            if (is_network_among_layers(schedule->comparison, i))
                schedule->cases[i].is_selected &= lacks_interval(schedule, i);
        double round_ns = sum_selected_costs(schedule, PAIR);
        if (round_ns == 0 || round_ns > get_available_ns(schedule))
            return;
        run_round(schedule, PAIR);
    }
}

static double choose_screening_ns(struct ab_schedule *schedule)
{
    double available_ns = get_available_ns(schedule);
    double spare_ns =
        available_ns - MAX(count_missing_rounds(schedule) - 1, 0) * select_full_round(schedule);
    double screening_ns =
        MAX(screening_share * spare_ns, min_screening_share * schedule->sampling_ns);
    return MIN(screening_ns, MIN(max_screening_share * schedule->sampling_ns, available_ns));
}

static void run_initial_rounds(struct ab_schedule *schedule)
{
    select_cases(schedule, lacks_pair);
    if (sum_selected_costs(schedule, PAIR) > 0)
        run_round(schedule, PAIR);
    /* A few pairs first: they decide gross changes, and the means are compared with them. */
    run_full_rounds(schedule, RANGE_MIN_COUNT);
    screen_means(schedule, choose_screening_ns(schedule));
    run_full_rounds(schedule, STUDENT_MIN_COUNT);
}

static void run_remaining_rounds(struct ab_schedule *schedule)
{
    struct ab_queues queues = {};
    double catch_up_ns = 0;
    for (;;) {
        /* The gate needs an interval and a long pair for every case, so those come first. */
        bool can_catch_up = catch_up_ns < schedule->sampling_ns / 2;
        if (can_catch_up && select_affordable(schedule, lacks_interval, PAIR)) {
            catch_up_ns += run_round(schedule, PAIR);
        } else if (can_catch_up && select_affordable(schedule, lacks_long_pair, LONG_PAIR)) {
            catch_up_ns += run_round(schedule, LONG_PAIR);
        } else if (!run_queued_round(schedule, &queues)) {
            /* Too little time is left for a round of all undecided cases. */
            if (!allows_optional_work(schedule) || !select_affordable(schedule, is_undecided, PAIR))
                return;
            run_round(schedule, PAIR);
        }
    }
}

/* Even past the budget, so that a build too slow to fit it still gets its verdict: completes the
 * few pairs that decide the cheapest case that looks grossly slower, unless one is decided. */
static void confirm_gross_slowdown(struct ab_schedule *schedule)
{
    const struct paired_comparison *comparison = schedule->comparison;
    struct case_schedule *cases = schedule->cases;
    size_t cheapest = SIZE_MAX;
    for (size_t i = 0; i < schedule->case_count; i++) {
        const struct change *change = &comparison->cases[i].quickest;
        if (!is_case_paired(comparison, i) || !is_grossly_slower(change))
            continue;
        if (change->is_decided)
            return;
        if (cheapest == SIZE_MAX || cases[i].cost_ns[PAIR] < cases[cheapest].cost_ns[PAIR])
            cheapest = i;
    }
    if (cheapest == SIZE_MAX)
        return;
    deselect_cases(schedule);
    cases[cheapest].is_selected = true;
    for (size_t count = comparison->cases[cheapest].quickest.pair_count;
         count < RANGE_MIN_COUNT && is_case_paired(comparison, cheapest); count++)
        run_round(schedule, PAIR);
}

static bool is_everything_decided(const struct paired_comparison *comparison)
{
    bool is_decided = true;
    for (size_t i = 0; i < comparison->plan->count; i++)
        is_decided &= !is_case_paired(comparison, i) || comparison->cases[i].reported.is_decided;
    for (size_t i = 0; i < comparison->totals.count; i++)
        is_decided &= comparison->total_changes[i].is_decided;
    return is_decided;
}

bool sample_in_pairs(struct case_runner runners[SIDE_COUNT], struct paired_comparison *comparison,
                     struct budget *budget, progress_callback *progress)
{
    size_t case_count = comparison->plan->count;
    struct ab_schedule *schedule = &(struct ab_schedule){
        .sampler = {runners, comparison, budget->random_state},
        .comparison = comparison,
        .case_count = case_count,
        .budget = budget,
        .progress = progress,
        .order = allocate(case_count, sizeof(size_t)),
        .cases = allocate(case_count, sizeof(struct case_schedule)),
    };
    match_sides(&schedule->sampler);
    plan_sampling_time(schedule);

    run_initial_rounds(schedule);
    run_remaining_rounds(schedule);
    confirm_gross_slowdown(schedule);

    for (size_t i = 0; i < case_count; i++)
        if (is_case_paired(comparison, i))
            fail_unsampled_case(&runners[SIDE_NEW], i);
    update_total_changes(comparison);
    free(schedule->cases);
    free(schedule->order);
    return is_everything_decided(comparison);
}
