/* The state of `ab`'s scheduler, and its rounds. In a round, new workers of the two sides sample
 * each selected case once. */
#ifndef BENCH_RUNNER_AB_ROUNDS_H
#define BENCH_RUNNER_AB_ROUNDS_H

#include "bench/runner/budget.h"
#include "bench/runner/pair_sampler.h"

enum sample_kind { PAIR, LONG_PAIR };

struct case_schedule {
    double cost_ns[LONG_PAIR + 1]; /* of a sample of each kind: estimated, then measured */
    int64_t long_iteration_count;
    bool is_selected;
};

struct ab_schedule {
    struct pair_sampler sampler;
    struct paired_comparison *comparison;
    size_t case_count;
    struct budget *budget;
    double sampling_ns; /* the part of the budget that verification left */
    progress_callback *progress;
    size_t *order;
    struct case_schedule *cases;
};

typedef bool case_predicate(const struct ab_schedule *schedule, size_t index);

/* The rest of the budget, less a reserve. */
double get_available_ns(const struct ab_schedule *schedule);

/* The second half of the default budget is only for what may be slower or lacks a bound. */
bool allows_optional_work(const struct ab_schedule *schedule);

/* Selects the cases that are ok on both sides and match `predicate`. */
void select_cases(struct ab_schedule *schedule, case_predicate *predicate);

void deselect_cases(struct ab_schedule *schedule);

/* Of the cases that match `predicate`, selects the cheapest while the samples that they need fit
 * the budget, so that some of them are decided rather than none. Returns whether it selected any.
 */
bool select_affordable(struct ab_schedule *schedule, case_predicate *predicate,
                       enum sample_kind kind);

/* The estimated time of one sample of each selected case. */
double sum_selected_costs(const struct ab_schedule *schedule, enum sample_kind kind);

/* The estimated time of a round whose samples cost `cost_ns`. */
double estimate_round_ns(double cost_ns);

/* Samples the selected cases. Returns the time that this took. */
double run_round(struct ab_schedule *schedule, enum sample_kind kind);

#endif
