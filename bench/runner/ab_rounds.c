#include "bench/runner/ab_rounds.h"

#include "bench/runner/case_order.h"
#include "tensor.h"

/* Kept back for the report, and for a round that takes longer than estimated. */
static constexpr double reserve_ns = 1e8;

/* A round samples for at least this long, so that starting its workers does not take most
 * of its time; but a small budget must still hold enough rounds for an interval. */
static constexpr double worker_start_ns = 2e7; /* of both sides; typical */
static constexpr double min_round_ns = 3.5e7;
static constexpr double max_extended_round_share = 1.0 / 100;

static constexpr double wide_log_ratio = 0.08;

double get_available_ns(const struct ab_schedule *schedule)
{
    return budget_get_remaining_ns(schedule->budget) - reserve_ns;
}

bool allows_optional_work(const struct ab_schedule *schedule)
{
    return schedule->budget->is_explicit || budget_get_used_share(schedule->budget) < 0.5;
}

void select_cases(struct ab_schedule *schedule, case_predicate *predicate)
{
    for (size_t i = 0; i < schedule->case_count; i++)
        schedule->cases[i].is_selected =
            is_case_paired(schedule->comparison, i) && predicate(schedule, i);
}

void deselect_cases(struct ab_schedule *schedule)
{
    for (size_t i = 0; i < schedule->case_count; i++)
        schedule->cases[i].is_selected = false;
}

double sum_selected_costs(const struct ab_schedule *schedule, enum sample_kind kind)
{
    double cost_ns = 0;
    for (size_t i = 0; i < schedule->case_count; i++)
        cost_ns += schedule->cases[i].is_selected ? schedule->cases[i].cost_ns[kind] : 0;
    return cost_ns;
}

/* The time that a case needs to reach an interval, or to narrow it. One long
 * pair is usually enough to dismiss a departure that was noise, so a case counts as that cheap
 * until it has had two. */
static double get_commitment_ns(const struct ab_schedule *schedule, size_t index,
                                enum sample_kind kind)
{
    const struct paired_case *item = &schedule->comparison->cases[index];
    const struct change *change = kind == LONG_PAIR ? &item->mean : &item->quickest;
    size_t count = change->pair_count;
    size_t missing_count = kind == PAIR ? count_values_until_narrowing(count) : 1;
    /* An outlier keeps Student's interval wide, so that the case must wait for the betting one. */
    bool needs_betting = change->log_ratio.high - change->log_ratio.median > wide_log_ratio &&
                         count >= (kind == LONG_PAIR ? 2 : STUDENT_MIN_COUNT);
    size_t betting_count = get_confirming_pair_count(schedule->comparison, change->statistic);
    if (needs_betting && count < betting_count)
        missing_count = betting_count - count;
    return schedule->cases[index].cost_ns[kind] * (double)missing_count;
}

bool select_affordable(struct ab_schedule *schedule, case_predicate *predicate,
                       enum sample_kind kind)
{
    select_cases(schedule, predicate);
    double available_ns = get_available_ns(schedule);
    for (;;) {
        size_t costliest = 0, count = 0;
        double total_ns = 0, costliest_ns = -1;
        for (size_t i = 0; i < schedule->case_count; i++) {
            if (!schedule->cases[i].is_selected)
                continue;
            double commitment_ns = get_commitment_ns(schedule, i, kind);
            count++;
            total_ns += commitment_ns;
            if (commitment_ns > costliest_ns) {
                costliest = i;
                costliest_ns = commitment_ns;
            }
        }
        if (count <= 1)
            return count && schedule->cases[costliest].cost_ns[kind] < available_ns;
        if (total_ns < (kind == LONG_PAIR ? 0.5 : 1) * available_ns)
            return true;
        schedule->cases[costliest].is_selected = false;
    }
}

double estimate_round_ns(double cost_ns)
{
    return MAX(cost_ns, min_round_ns) + worker_start_ns;
}

/* The time for each selected case's sample, or 0 if the round is long enough without. */
static double get_sample_duration_ns(const struct ab_schedule *schedule, enum sample_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < schedule->case_count; i++)
        count += schedule->cases[i].is_selected;
    double round_ns = MIN(min_round_ns, max_extended_round_share * schedule->sampling_ns);
    return sum_selected_costs(schedule, kind) < round_ns ? round_ns / (double)MAX(count, 1) : 0;
}

static void sample_case(struct ab_schedule *schedule, size_t index, enum sample_kind kind,
                        double duration_ns)
{
    struct case_schedule *item = &schedule->cases[index];
    schedule->progress("measuring", budget_get_used_share(schedule->budget));
    double cost_ns = kind == PAIR ? sample_pair(&schedule->sampler, index, duration_ns)
                                  : sample_long_pair(&schedule->sampler, index,
                                                     item->long_iteration_count, duration_ns);
    /* The first case of a round also starts the workers, so an estimate rises only slowly. */
    item->cost_ns[kind] = MIN(cost_ns, 2 * item->cost_ns[kind]);
}

/* A core may take milliseconds to reach full speed after it turns to wider or denser vector code,
 * so the cases of one variant run together. */
static void sample_selected_cases(struct ab_schedule *schedule, enum sample_kind kind)
{
    const struct plan *plan = schedule->comparison->plan;
    double duration_ns = get_sample_duration_ns(schedule, kind);
    order_cases(plan, schedule->budget->random_state, schedule->order);
    for (size_t variant = 0; variant < plan->variant_count; variant++) {
        for (size_t i = 0; i < schedule->case_count; i++) {
            size_t index = schedule->order[i];
            if (schedule->cases[index].is_selected &&
                plan->cases[index].variant == &plan->variants[variant])
                sample_case(schedule, index, kind, duration_ns);
        }
    }
}

double run_round(struct ab_schedule *schedule, enum sample_kind kind)
{
    double start_ns = clock_ns();
    schedule->comparison->round_count++;
    sample_selected_cases(schedule, kind);
    for (int side = 0; side < SIDE_COUNT; side++)
        worker_client_stop(&schedule->sampler.runners[side].client);
    update_total_changes(schedule->comparison);
    return clock_ns() - start_ns;
}
