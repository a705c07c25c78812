#include "bench/runner/mean_screening.h"

#include <math.h>

#include "tensor.h"

enum {
    MIN_ITERATION_COUNT = 2,
    USUAL_ITERATION_COUNT = 10,
    RESCREENING_ITERATION_COUNT = 50,
    MAX_ITERATION_COUNT = 256
};

/* A warm long pair takes at least this long: always, and if the budget is ample. */
static constexpr double min_long_pair_ns = 3e6;
static constexpr double ample_long_pair_ns = 6e7;
/* Shares of the sampling time: for one long pair, so that enough of them fit to confirm a change,
 * and for one round of rescreening. */
static constexpr double max_long_pair_share = 1.0 / 30;
static constexpr double rescreening_round_share = 1.0 / 50;

static int64_t get_screened_count(const struct ab_schedule *schedule, size_t index)
{
    return schedule->comparison->sides[SIDE_NEW]->cases[index].long_iteration_count;
}

bool lacks_long_pair(const struct ab_schedule *schedule, size_t index)
{
    const struct paired_case *item = &schedule->comparison->cases[index];
    return item->mean.pair_count == 0 && !is_grossly_slower(&item->quickest);
}

/* Adapts `count`, which is that of a layer, to case `index`. */
static int64_t get_iteration_count(const struct ab_schedule *schedule, size_t index, double count)
{
    const struct paired_comparison *comparison = schedule->comparison;
    double iteration_ns = get_iteration_cost_ns(&schedule->sampler, index);
    bool is_ample = count >= MAX_ITERATION_COUNT;
    /* A whole network costs as much as all its layers, and has no other code than they do. */
    if (is_network_among_layers(comparison, index) && !is_ample)
        count /= 4;
    if (comparison->plan->selection->cache == CACHE_WARM)
        count = MAX(count, (is_ample ? ample_long_pair_ns : min_long_pair_ns) / iteration_ns);
    count = MIN(count, max_long_pair_share * schedule->sampling_ns / iteration_ns);
    return (int64_t)MAX(count, MIN_ITERATION_COUNT);
}

static double estimate_cost_ns(const struct ab_schedule *schedule, size_t index, int64_t count)
{
    return 1.05 * (double)count * get_iteration_cost_ns(&schedule->sampler, index) +
           schedule->cases[index].cost_ns[PAIR] / 2;
}

static void set_iteration_count(struct ab_schedule *schedule, size_t index, int64_t count)
{
    schedule->cases[index].long_iteration_count = count;
    schedule->cases[index].cost_ns[LONG_PAIR] = estimate_cost_ns(schedule, index, count);
}

/* Returns the estimated time of a long pair of each selected case. A resumed measurement keeps its
 * iteration counts. */
static double size_long_pairs(struct ab_schedule *schedule, int count)
{
    for (size_t i = 0; i < schedule->case_count; i++) {
        int64_t earlier_count = get_screened_count(schedule, i);
        if (is_case_paired(schedule->comparison, i))
            set_iteration_count(schedule, i,
                                earlier_count > 0 ? earlier_count
                                                  : get_iteration_count(schedule, i, count));
    }
    return sum_selected_costs(schedule, LONG_PAIR);
}

void screen_means(struct ab_schedule *schedule, double duration_ns)
{
    select_cases(schedule, lacks_long_pair);
    int count = MAX_ITERATION_COUNT;
    while (size_long_pairs(schedule, count) > duration_ns && count > MIN_ITERATION_COUNT)
        count--;
    /* The time for a count between these is better left to the queues. */
    if (count > USUAL_ITERATION_COUNT && count < RESCREENING_ITERATION_COUNT)
        size_long_pairs(schedule, USUAL_ITERATION_COUNT);
    double cost_ns = sum_selected_costs(schedule, LONG_PAIR);
    if ((cost_ns > 0 && cost_ns < get_available_ns(schedule)) ||
        select_affordable(schedule, lacks_long_pair, LONG_PAIR))
        run_round(schedule, LONG_PAIR);
}

/* Infinite unless the case needs rescreening. */
static double get_rescreening_cost_ns(const struct ab_schedule *schedule, size_t index)
{
    const struct paired_case *item = &schedule->comparison->cases[index];
    if (!is_case_paired(schedule->comparison, index) || !item->mean.pair_count ||
        has_persistent_departure(item))
        return INFINITY;
    int64_t count = get_iteration_count(schedule, index, RESCREENING_ITERATION_COUNT);
    return count > get_screened_count(schedule, index) ? estimate_cost_ns(schedule, index, count)
                                                       : INFINITY;
}

double select_for_rescreening(struct ab_schedule *schedule)
{
    deselect_cases(schedule);
    double round_ns = 0;
    while (round_ns < rescreening_round_share * schedule->sampling_ns) {
        size_t cheapest = 0;
        double cheapest_ns = INFINITY;
        for (size_t i = 0; i < schedule->case_count; i++) {
            double cost_ns = get_rescreening_cost_ns(schedule, i);
            if (!schedule->cases[i].is_selected && cost_ns < cheapest_ns) {
                cheapest = i;
                cheapest_ns = cost_ns;
            }
        }
        if (round_ns + cheapest_ns >= get_available_ns(schedule))
            break;
        schedule->cases[cheapest].is_selected = true;
        set_iteration_count(schedule, cheapest,
                            get_iteration_count(schedule, cheapest, RESCREENING_ITERATION_COUNT));
        round_ns += cheapest_ns;
    }
    return round_ns;
}
