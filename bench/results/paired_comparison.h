/* The change from the base side to the new side of `ab`, for each case and each total.
 *
 * A pair is one sample of each side, from the quickest loops of its turns. A long pair is one long
 * sample of each side, by its mean. A total is estimated from the rounds that sampled all its
 * members. */
#ifndef BENCH_RESULTS_PAIRED_COMPARISON_H
#define BENCH_RESULTS_PAIRED_COMPARISON_H

#include "bench/results/confidence_sequence.h"
#include "bench/results/totals.h"

/* The probability that all intervals hold together, whenever sampling stops. */
#define PAIRED_CONFIDENCE 0.95

enum side { SIDE_BASE, SIDE_NEW, SIDE_COUNT };
enum statistic { STATISTIC_QUICKEST, STATISTIC_MEAN };

struct change {
    struct estimate log_ratio; /* of new over base */
    enum statistic statistic;
    size_t pair_count;
    double threshold;
    double standard_error; /* of the median; approximate, for scheduling only */
    bool is_gross;         /* the interval is get_range_interval's */
    bool is_decided;
};

struct paired_case {
    struct series round_indices; /* for each pair, its round; may be -1 in a resumed report */
    /* Too slow to be in every round of its totals. Totals then take its change from its own
     * interval. */
    bool is_detached;
    struct change quickest, mean;
    bool mean_departs;      /* the mean suggests another verdict than the quickest loop does */
    struct change reported; /* the one that the verdict rests on */
};

struct paired_comparison {
    struct result_set *sides[SIDE_COUNT];
    const struct plan *plan;
    double threshold, total_threshold;
    double alpha, mean_alpha, overall_alpha; /* of one interval; the last for totals and networks */
    bool has_layers;
    size_t round_count;
    struct paired_case *cases;
    struct totals totals;
    struct change *total_changes;
};

/* Call it after both sides are verified. */
void paired_comparison_create(struct result_set *base, struct result_set *new, double threshold,
                              double total_threshold, struct paired_comparison *comparison);
void paired_comparison_free(struct paired_comparison *comparison);

/* Whether case `index` is ok on both sides. */
bool is_case_paired(const struct paired_comparison *comparison, size_t index);

/* Whether case `index` is a whole network, in a comparison that also has layers. */
bool is_network_among_layers(const struct paired_comparison *comparison, size_t index);

/* Each estimates anew from the samples in the result sets. The second drops failed members. */
void update_case_change(struct paired_comparison *comparison, size_t index);
void update_total_changes(struct paired_comparison *comparison);

/* The least number of pairs, or of long pairs, that can confirm a change that is not gross. */
size_t get_confirming_pair_count(const struct paired_comparison *comparison,
                                 enum statistic statistic);

bool has_interval(const struct change *change);

/* Whether the estimate is so high that RANGE_MIN_COUNT pairs are likely to confirm it. */
bool is_grossly_slower(const struct change *change);

/* Whether enough long pairs depart that longer ones must not replace them. */
bool has_persistent_departure(const struct paired_case *item);

/* Whether totals take the change of this member from its own interval, not from rounds. */
bool uses_own_interval(const struct paired_case *item);

/* Returns a new series of log(new / base), from two series of equal length. */
struct series get_log_ratios(const struct series *base_ns, const struct series *new_ns);

#endif
