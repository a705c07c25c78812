#include "bench/results/paired_comparison.h"

#include <math.h>
#include <stdlib.h>

#include "bench/memory.h"
#include "tensor.h"

/* Shares of alpha. The all-layer totals get a large one for their number, because the gate needs
 * their intervals to be narrow, and whole networks share it, because their pairs are costly. The
 * rest is for the quickest loops of layers and class totals. */
static constexpr double overall_alpha_share = 0.2;
static constexpr double mean_alpha_share = 0.1;

/* Of the alpha of one interval of pairs. Student's interval bounds a quiet case after few pairs.
 * The pairs after the initial rounds are more precise, so they give a lower end of their own. The
 * betting interval of all pairs has the rest. */
static constexpr double student_alpha_share = 0.45;
static constexpr double late_alpha_share = 0.2;

/* An estimate this far above the threshold gets no interval until there are enough pairs to confirm
 * it, so that it cannot pass the gate for lack of time. */
static constexpr double blocking_excess = 0.02;

/* An unconfirmed rise of the mean by this much, in at least RANGE_MIN_COUNT long pairs, leaves the
 * case without an interval, so that it cannot pass the gate. */
static constexpr double blocking_mean_rise = 0.1;

bool is_case_paired(const struct paired_comparison *comparison, size_t index)
{
    return comparison->sides[SIDE_BASE]->cases[index].outcome == OUTCOME_OK &&
           comparison->sides[SIDE_NEW]->cases[index].outcome == OUTCOME_OK;
}

bool is_network_among_layers(const struct paired_comparison *comparison, size_t index)
{
    return comparison->plan->cases[index].layer == WHOLE_NETWORK && comparison->has_layers;
}

bool has_interval(const struct change *change)
{
    return isfinite(change->log_ratio.low) && isfinite(change->log_ratio.high);
}

bool is_grossly_slower(const struct change *change)
{
    return change->log_ratio.median > log(2 * RANGE_NOISE_FACTOR);
}

static double get_betting_alpha(double alpha, enum statistic statistic)
{
    return statistic == STATISTIC_MEAN ? alpha
                                       : alpha * (1 - student_alpha_share - late_alpha_share);
}

size_t get_confirming_pair_count(const struct paired_comparison *comparison,
                                 enum statistic statistic)
{
    double alpha = statistic == STATISTIC_MEAN ? comparison->mean_alpha : comparison->alpha;
    return get_betting_min_count(get_betting_alpha(alpha, statistic));
}

/* Has only a lower end. */
static struct estimate get_late_bound(const struct series *log_ratios, double alpha)
{
    size_t early_count = MIN(log_ratios->count, STUDENT_MIN_COUNT);
    struct series late = {log_ratios->count - early_count};
    late.values = late.count ? log_ratios->values + early_count : nullptr;
    struct estimate estimate = get_betting_interval(&late, 2 * alpha);
    estimate.high = INFINITY;
    return estimate;
}

static struct change estimate_change(const struct series *log_ratios, enum statistic statistic,
                                     double threshold, double alpha, bool is_early)
{
    struct change change = {get_betting_interval(log_ratios, get_betting_alpha(alpha, statistic)),
                            statistic, log_ratios->count, threshold,
                            get_median_standard_error(log_ratios)};
    if (!has_interval(&change)) {
        struct estimate range = get_range_interval(log_ratios);
        change.is_gross = is_decided(range, threshold) && (range.low > 0 || range.high < 0);
        if (change.is_gross)
            change.log_ratio = range;
    }
    bool is_blocking =
        !has_interval(&change) && expm1(change.log_ratio.median) > threshold + blocking_excess;
    if (statistic == STATISTIC_QUICKEST && !change.is_gross && !is_blocking) {
        change.log_ratio = intersect_intervals(
            change.log_ratio, get_late_bound(log_ratios, alpha * late_alpha_share));
        change.log_ratio = intersect_intervals(
            change.log_ratio,
            get_student_interval(log_ratios, alpha * student_alpha_share, is_early));
    }
    change.is_decided = is_decided(change.log_ratio, threshold);
    return change;
}

struct series get_log_ratios(const struct series *base_ns, const struct series *new_ns)
{
    struct series log_ratios = {};
    for (size_t i = 0; i < new_ns->count; i++)
        series_add(&log_ratios, log(new_ns->values[i] / base_ns->values[i]));
    return log_ratios;
}

/* 1 for a majority of the long pairs above `high`, -1 for one below `low`, else 0. */
static int get_majority_side(const struct series *log_ratios, double low, double high)
{
    size_t above = 0, below = 0;
    for (size_t i = 0; i < log_ratios->count; i++) {
        above += log_ratios->values[i] > high;
        below += log_ratios->values[i] < low;
    }
    return (2 * above > log_ratios->count) - (2 * below > log_ratios->count);
}

/* Returns 1 if the means suggest a worse verdict than the quickest loops, -1 for a better one. */
static int get_mean_departure(const struct series *mean_log_ratios, const struct change *quickest)
{
    double change = quickest->log_ratio.median, threshold = quickest->threshold;
    /* Different code pays different costs to refill the caches, so the margin grows with the
     * change. */
    double margin = 2 * threshold + fabs(change) / 4;
    if (expm1(quickest->log_ratio.high) < -threshold)
        return get_majority_side(mean_log_ratios, -INFINITY,
                                 MAX(change + margin, log1p(-threshold)));
    /* An undecided estimate may be noise, so the means must depart from both it and no change. A
     * slower quickest loop is a slowdown, however much the mean improves. */
    double low = expm1(change) > threshold ? -INFINITY : MIN(change, 0) - margin;
    double high = MAX(change, 0) + margin;
    return get_majority_side(mean_log_ratios, low, high);
}

static struct change choose_reported_change(const struct paired_case *item, int departure)
{
    const struct change *mean = &item->mean;
    struct change change = item->quickest;
    if (!departure)
        return change;
    if (change.is_decided && expm1(change.log_ratio.low) > change.threshold)
        return mean->log_ratio.low > change.log_ratio.low ? *mean : change;
    double rise = expm1(mean->log_ratio.median - change.log_ratio.median);
    if (has_interval(mean) || (mean->pair_count >= RANGE_MIN_COUNT && rise > blocking_mean_rise))
        return *mean;
    /* Too few long pairs to tell: widen the interval, so that the case is not called unchanged. */
    change.log_ratio.low = MIN(change.log_ratio.low, mean->log_ratio.median);
    change.log_ratio.high = MAX(change.log_ratio.high, mean->log_ratio.median);
    change.is_decided = false;
    return change;
}

void update_case_change(struct paired_comparison *comparison, size_t index)
{
    struct case_result *base = &comparison->sides[SIDE_BASE]->cases[index];
    struct case_result *new = &comparison->sides[SIDE_NEW]->cases[index];
    struct paired_case *item = &comparison->cases[index];
    struct series quickest = get_log_ratios(&base->real_ns, &new->real_ns);
    struct series means = get_log_ratios(&base->long_sample_ns, &new->long_sample_ns);
    bool is_network = is_network_among_layers(comparison, index);
    item->quickest =
        estimate_change(&quickest, STATISTIC_QUICKEST, comparison->threshold,
                        is_network ? comparison->overall_alpha : comparison->alpha, is_network);
    item->mean = estimate_change(&means, STATISTIC_MEAN, comparison->threshold,
                                 comparison->mean_alpha, false);
    int departure = get_mean_departure(&means, &item->quickest);
    item->mean_departs = departure != 0;
    item->reported = choose_reported_change(item, departure);
    base->mean_ns = get_median(&base->long_sample_ns);
    new->mean_ns = get_median(&new->long_sample_ns);
    series_free(&means);
    series_free(&quickest);
}

bool has_persistent_departure(const struct paired_case *item)
{
    return item->mean_departs && item->mean.pair_count >= RANGE_MIN_COUNT;
}

bool uses_own_interval(const struct paired_case *item)
{
    return item->is_detached || item->reported.statistic == STATISTIC_MEAN;
}

/* One log ratio for each round that has a pair of each member that does not use its own
 * interval. */
static struct series get_round_log_ratios(const struct paired_comparison *comparison,
                                          const struct total *total)
{
    struct round_sum {
        double time_ns[SIDE_COUNT];
        size_t member_count;
    } *sums = allocate(comparison->round_count, sizeof *sums);
    size_t member_count = 0;
    for (size_t i = 0; i < total->member_count; i++) {
        size_t index = total->members[i];
        const struct paired_case *item = &comparison->cases[index];
        if (uses_own_interval(item))
            continue;
        member_count++;
        for (size_t pair = 0; pair < item->round_indices.count; pair++) {
            if (item->round_indices.values[pair] < 0)
                continue;
            struct round_sum *sum = &sums[(size_t)item->round_indices.values[pair]];
            sum->member_count++;
            for (int side = 0; side < SIDE_COUNT; side++)
                sum->time_ns[side] += comparison->sides[side]->cases[index].real_ns.values[pair];
        }
    }
    struct series log_ratios = {};
    for (size_t i = 0; member_count && i < comparison->round_count; i++)
        if (sums[i].member_count == member_count)
            series_add(&log_ratios, log(sums[i].time_ns[SIDE_NEW] / sums[i].time_ns[SIDE_BASE]));
    free(sums);
    return log_ratios;
}

/* Makes `change`, which is that of the other members, cover those that use their own interval: each
 * end of the result is the time-weighted mean of the corresponding ends. */
static void add_own_intervals(const struct paired_comparison *comparison, const struct total *total,
                              struct change *change)
{
    struct estimate new_ns = {};
    double base_ns = 0;
    bool has_any = false;
    for (size_t i = 0; i < total->member_count; i++)
        has_any |= uses_own_interval(&comparison->cases[total->members[i]]);
    if (!has_any)
        return;
    for (size_t i = 0; i < total->member_count; i++) {
        const struct paired_case *item = &comparison->cases[total->members[i]];
        const struct case_result *base = &comparison->sides[SIDE_BASE]->cases[total->members[i]];
        struct change part = uses_own_interval(item) ? item->reported : *change;
        double weight_ns = get_median(&base->real_ns);
        if (item->reported.statistic == STATISTIC_MEAN) {
            change->statistic = STATISTIC_MEAN;
            weight_ns = base->mean_ns;
        }
        if (weight_ns == 0)
            continue;
        base_ns += weight_ns;
        new_ns.median += weight_ns * exp(part.log_ratio.median);
        new_ns.low += weight_ns * exp(part.log_ratio.low);
        new_ns.high += weight_ns * exp(part.log_ratio.high);
        if (!change->pair_count)
            change->pair_count = part.pair_count;
    }
    if (base_ns > 0)
        change->log_ratio = (struct estimate){
            log(new_ns.median / base_ns), log(new_ns.low / base_ns), log(new_ns.high / base_ns)};
    change->is_decided = has_interval(change) && is_decided(change->log_ratio, change->threshold);
}

static struct change estimate_total_change(const struct paired_comparison *comparison,
                                           const struct total *total)
{
    /* A total of one layer is as sensitive to code layout as that layer. */
    double threshold =
        total->member_count == 1 ? comparison->threshold : comparison->total_threshold;
    struct series log_ratios = get_round_log_ratios(comparison, total);
    struct change change =
        estimate_change(&log_ratios, STATISTIC_QUICKEST, threshold,
                        *total->class ? comparison->alpha : comparison->overall_alpha, false);
    series_free(&log_ratios);
    add_own_intervals(comparison, total, &change);
    return change;
}

static void group_totals(struct paired_comparison *comparison)
{
    totals_free(&comparison->totals);
    comparison->totals =
        totals_create((const struct result_set *const *)comparison->sides, SIDE_COUNT);
}

void update_total_changes(struct paired_comparison *comparison)
{
    group_totals(comparison);
    free(comparison->total_changes);
    comparison->total_changes = allocate(comparison->totals.count, sizeof(struct change));
    for (size_t i = 0; i < comparison->totals.count; i++)
        comparison->total_changes[i] =
            estimate_total_change(comparison, &comparison->totals.items[i]);
}

/* A Bonferroni correction within each share. */
static void split_alpha(struct paired_comparison *comparison)
{
    size_t case_count = 0, overall_count = 0;
    for (size_t i = 0; i < comparison->plan->count; i++) {
        case_count += is_case_paired(comparison, i);
        overall_count += is_case_paired(comparison, i) && is_network_among_layers(comparison, i);
    }
    for (size_t i = 0; i < comparison->totals.count; i++)
        overall_count += !*comparison->totals.items[i].class;
    size_t other_count = case_count + comparison->totals.count - overall_count;
    double alpha = 1 - PAIRED_CONFIDENCE, overall_share = overall_count ? overall_alpha_share : 0;
    comparison->overall_alpha = alpha * overall_share / (double)MAX(overall_count, 1);
    comparison->mean_alpha = alpha * mean_alpha_share / (double)MAX(case_count, 1);
    comparison->alpha =
        alpha * (1 - overall_share - mean_alpha_share) / (double)MAX(other_count, 1);
}

void paired_comparison_create(struct result_set *base, struct result_set *new, double threshold,
                              double total_threshold, struct paired_comparison *comparison)
{
    *comparison = (struct paired_comparison){
        .sides = {base, new},
        .plan = new->plan,
        .threshold = threshold,
        .total_threshold = total_threshold,
        .cases = allocate(new->plan->count, sizeof *comparison->cases),
    };
    group_totals(comparison);
    comparison->has_layers = comparison->totals.count > 0;
    split_alpha(comparison);
    for (size_t i = 0; i < comparison->plan->count; i++)
        update_case_change(comparison, i);
    update_total_changes(comparison);
}

void paired_comparison_free(struct paired_comparison *comparison)
{
    for (size_t i = 0; comparison->plan && i < comparison->plan->count; i++)
        series_free(&comparison->cases[i].round_indices);
    totals_free(&comparison->totals);
    free(comparison->total_changes);
    free(comparison->cases);
    *comparison = (struct paired_comparison){};
}
