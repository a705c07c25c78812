#include "bench/runner/ab_queues.h"

#include <math.h>

#include "bench/runner/mean_screening.h"
#include "tensor.h"

/* An upper end above these, and above the threshold, is no useful bound. `compare` requires 3% of
 * an all-layer total. */
static constexpr double case_bound = 0.049;
static constexpr double total_bound = 0.028;

/* An estimate within this many standard errors of the threshold may hide a slowdown. */
static constexpr double unsure_error_count = 2.5;
static constexpr double minor_mean_departure = 0.08;

/* A gross change is decided, but a cheap case still gets the pairs for a narrow interval. */
static bool needs_pairs(const struct ab_schedule *schedule, size_t index)
{
    const struct paired_case *item = &schedule->comparison->cases[index];
    bool is_cheap = schedule->cases[index].cost_ns[PAIR] < 2e-3 * schedule->sampling_ns;
    if (item->reported.statistic == STATISTIC_MEAN && item->reported.is_decided)
        return false;
    return !item->quickest.is_decided || (item->quickest.is_gross && is_cheap);
}

bool is_undecided(const struct ab_schedule *schedule, size_t index)
{
    return !schedule->comparison->cases[index].is_detached && needs_pairs(schedule, index);
}

static bool is_detached_and_undecided(const struct ab_schedule *schedule, size_t index)
{
    return schedule->comparison->cases[index].is_detached && needs_pairs(schedule, index);
}

/* `sign` is 1 for a slowdown and -1 for a speed-up. */
static bool exceeds_threshold(const struct change *change, int sign)
{
    return sign * expm1(change->log_ratio.median) > change->threshold;
}

static bool lacks_bound(const struct change *change, double bound)
{
    return expm1(change->log_ratio.high) > MAX(bound, change->threshold);
}

/* A false lead on a whole network is costly, so its estimate must be clearly above the threshold.
 */
static bool looks_slower(const struct ab_schedule *schedule, size_t index)
{
    const struct change *change = &schedule->comparison->cases[index].quickest;
    bool is_network = is_network_among_layers(schedule->comparison, index);
    double margin = is_network ? change->standard_error : 0;
    return is_undecided(schedule, index) &&
           expm1(change->log_ratio.median - margin) > change->threshold;
}

static bool looks_faster(const struct ab_schedule *schedule, size_t index)
{
    return is_undecided(schedule, index) &&
           exceeds_threshold(&schedule->comparison->cases[index].quickest, -1);
}

static bool may_be_slower(const struct ab_schedule *schedule, size_t index)
{
    const struct change *change = &schedule->comparison->cases[index].quickest;
    double plausible_high = change->log_ratio.median + unsure_error_count * change->standard_error;
    return is_undecided(schedule, index) && !looks_slower(schedule, index) &&
           (expm1(plausible_high) > change->threshold || lacks_bound(change, case_bound));
}

static bool is_unsure_layer(const struct ab_schedule *schedule, size_t index)
{
    return may_be_slower(schedule, index) && !is_network_among_layers(schedule->comparison, index);
}

static bool is_unsure_network(const struct ab_schedule *schedule, size_t index)
{
    return may_be_slower(schedule, index) && is_network_among_layers(schedule->comparison, index);
}

static bool needs_long_pairs(const struct paired_case *item, bool is_minor)
{
    double departure = fabs(item->mean.log_ratio.median - item->quickest.log_ratio.median);
    return item->mean_departs && !item->mean.is_decided &&
           is_minor == (departure < minor_mean_departure);
}

static bool has_major_departure(const struct ab_schedule *schedule, size_t index)
{
    return needs_long_pairs(&schedule->comparison->cases[index], false);
}

static bool has_minor_departure(const struct ab_schedule *schedule, size_t index)
{
    return needs_long_pairs(&schedule->comparison->cases[index], true);
}

static bool is_total_urgent(const struct total *total, const struct change *change)
{
    return change->statistic == STATISTIC_QUICKEST &&
           (exceeds_threshold(change, 1) || (!*total->class && lacks_bound(change, total_bound)));
}

/* Adds the members of the undecided totals to the selection. */
static void select_total_members(struct ab_schedule *schedule, bool is_urgent_only)
{
    const struct paired_comparison *comparison = schedule->comparison;
    for (size_t i = 0; i < comparison->totals.count; i++) {
        const struct total *total = &comparison->totals.items[i];
        const struct change *change = &comparison->total_changes[i];
        if (change->is_decided || (is_urgent_only && !is_total_urgent(total, change)))
            continue;
        for (size_t j = 0; j < total->member_count; j++)
            schedule->cases[total->members[j]].is_selected |=
                !uses_own_interval(&comparison->cases[total->members[j]]);
    }
}

double select_full_round(struct ab_schedule *schedule)
{
    select_cases(schedule, is_undecided);
    select_total_members(schedule, false);
    return sum_selected_costs(schedule, PAIR);
}

static double select_urgent_totals(struct ab_schedule *schedule)
{
    deselect_cases(schedule);
    select_total_members(schedule, true);
    return sum_selected_costs(schedule, PAIR);
}

static const struct {
    double weight;
    enum sample_kind kind;
    /* One of the two: for any affordable subset of the cases, or for a whole selection. */
    case_predicate *predicate;
    double (*select)(struct ab_schedule *schedule);
    bool is_optional; /* see allows_optional_work */
} queue_specs[QUEUE_COUNT] = {
    [QUEUE_SLOWER] = {96, PAIR, looks_slower},
    [QUEUE_UNSURE] = {16, PAIR, is_unsure_layer},
    [QUEUE_NETWORK] = {0.5, PAIR, is_unsure_network, .is_optional = true},
    [QUEUE_FASTER] = {0.25, PAIR, looks_faster, .is_optional = true},
    [QUEUE_DETACHED] = {4, PAIR, is_detached_and_undecided},
    [QUEUE_TOTALS] = {32, PAIR, .select = select_urgent_totals},
    [QUEUE_FULL] = {0.25, PAIR, .select = select_full_round, .is_optional = true},
    [QUEUE_MEAN] = {96, LONG_PAIR, has_major_departure},
    [QUEUE_MINOR_MEAN] = {0.25, LONG_PAIR, has_minor_departure, .is_optional = true},
    [QUEUE_RESCREEN] = {3, LONG_PAIR, .select = select_for_rescreening},
};

/* Returns the estimated time of the queue's round, or 0 if it has no work that fits the budget. */
static double select_queue(struct ab_schedule *schedule, enum ab_queue queue)
{
    enum sample_kind kind = queue_specs[queue].kind;
    if (queue_specs[queue].predicate)
        return select_affordable(schedule, queue_specs[queue].predicate, kind)
                   ? sum_selected_costs(schedule, kind)
                   : 0;
    double cost_ns = queue_specs[queue].select(schedule);
    return cost_ns < get_available_ns(schedule) ? cost_ns : 0;
}

/* The search for a slowdown that nothing suggests yet gives way to one that many pairs show. */
static double get_weight(const struct ab_schedule *schedule, enum ab_queue queue)
{
    for (size_t i = 0; queue == QUEUE_RESCREEN && i < schedule->case_count; i++) {
        const struct change *change = &schedule->comparison->cases[i].quickest;
        if (is_case_paired(schedule->comparison, i) && exceeds_threshold(change, 1) &&
            change->log_ratio.median > unsure_error_count * change->standard_error)
            return queue_specs[QUEUE_MINOR_MEAN].weight;
    }
    return queue_specs[queue].weight;
}

bool run_queued_round(struct ab_schedule *schedule, struct ab_queues *queues)
{
    /* The next round is the one that would end first in virtual time. */
    enum ab_queue next = QUEUE_COUNT;
    double *virtual_ns = queues->virtual_ns, cost_ns[QUEUE_COUNT], next_end_ns = INFINITY;
    for (enum ab_queue queue = 0; queue < QUEUE_COUNT; queue++) {
        bool is_enabled = !queue_specs[queue].is_optional || allows_optional_work(schedule);
        cost_ns[queue] = is_enabled ? select_queue(schedule, queue) : 0;
        double end_ns =
            virtual_ns[queue] + estimate_round_ns(cost_ns[queue]) / get_weight(schedule, queue);
        if (cost_ns[queue] > 0 && end_ns < next_end_ns) {
            next = queue;
            next_end_ns = end_ns;
        }
    }
    if (next == QUEUE_COUNT)
        return false;
    /* An idle queue saves up no time. */
    for (enum ab_queue queue = 0; queue < QUEUE_COUNT; queue++)
        if (cost_ns[queue] == 0)
            virtual_ns[queue] = MAX(virtual_ns[queue], virtual_ns[next]);
    double weight = get_weight(schedule, next);
    select_queue(schedule, next);
    virtual_ns[next] += run_round(schedule, queue_specs[next].kind) / weight;
    return true;
}
