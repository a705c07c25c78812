#include "bench/runner/run_scheduler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/results/description.h"
#include "bench/runner/case_order.h"
#include "bench/runner/case_timing.h"
#include "tensor.h"

/* The sign test's interval narrows in steps, of which two are at these sample counts. A default run
 * goes on to the second if it reaches the first within `extension_limit_ns`. */
enum { DEFAULT_ROUND_COUNT = 17, EXTENDED_ROUND_COUNT = 25 };
static constexpr double extension_limit_ns = 3.5e9;

/* When time is short, a case that costs this many times the mean stops at an earlier step. */
enum { COSTLY_ROUND_COUNT = 9 };
static constexpr double costly_case_ratio = 20;

/* A reference backend takes many times as long as the others, and its speed decides nothing. An f32
 * baseline counts only in the lead, which has no interval. These secondary cases spread the samples
 * that they need over the first rounds, and get more only if there is time. */
enum { BASELINE_MIN_SAMPLES = 3, SECONDARY_ROUND_COUNT = 12, SECONDARY_STRIDE = 4 };
enum { PEAKS_STRIDE = 8 };

/* A sample is the median of a few timed loops, so that one interrupt does not affect it. More loops
 * would not narrow an interval: processes differ by more than the loops of one do. */
enum { MAX_SAMPLE_LOOPS = 3 };
static constexpr double loop_ns = 1e5;
static constexpr double sample_ns = 3e5;

/* Long samples get a quarter of a short budget, a fortieth of a long one, and
 * `long_sample_budget_ns` in between. */
enum { MAX_LONG_ITERATIONS = 128, MAX_LONG_SAMPLES = 3 };
static constexpr double long_sample_budget_ns = 2e8;
/* A mean this far above the median must recur in MAX_LONG_SAMPLES workers to be reported. */
static constexpr double suspect_mean_ratio = 1.05;

/* An f32 baseline whose first samples are this much slower than f16 gets no more. */
static constexpr double slow_baseline_ratio = 1.3;

/* A kernel engineer's edit loop: one layer, on the default backends, a plug-in and an f32 baseline.
 */
enum { SINGLE_LAYER_MAX_CASES = 5 };
static constexpr double single_layer_budget_ns = 0.85e9;

struct case_schedule {
    double cost_ns;    /* of the last ordinary sample */
    double mean_ratio; /* the least mean over median among the long samples */
    bool gets_one_sample;
};

struct scheduler {
    struct case_runner *runner;
    const struct plan *plan;
    struct budget *budget;
    progress_callback *progress;
    size_t round;
    size_t *order;
    struct case_schedule *cases;
    double long_sample_limit_ns;
};

static int64_t get_loop_count(const struct case_runner *runner, size_t index)
{
    double duration_ns =
        runner->states[index].estimate_ns * (double)runner->results.cases[index].iteration_count;
    return is_case_warm(runner, index)
               ? (int64_t)MIN(ceil(sample_ns / duration_ns), MAX_SAMPLE_LOOPS)
               : 1;
}

void calibrate_for_run(struct case_runner *runner, size_t index)
{
    calibrate_case(runner, index, loop_ns);
    /* A cold case has no long sample, and only two calls in each later instance. These make four
     * consecutive calls that the input probe checks. */
    if (runner->results.plan->selection->cache == CACHE_COLD && is_case_ok(runner, index))
        send_case_request(runner, index, &(struct request){REQUEST_TIME, .timing = {2, 1, 1}},
                          &(struct reply){});
}

void sample_case_once(struct case_runner *runner, size_t index)
{
    if (!open_case(runner, index))
        return;
    struct case_result *result = &runner->results.cases[index];
    struct timing_params params = {1, result->iteration_count, get_loop_count(runner, index)};
    struct timing timing;
    if (time_case(runner, index, params, &timing))
        add_sample(result, timing);
    close_case(runner, index, CHECK_UNLESS_PROBED);
}

static bool is_baseline(const struct scheduler *scheduler, size_t index)
{
    return scheduler->plan->cases[index].variant->backend->is_f32_baseline;
}

static bool is_reference(const struct scheduler *scheduler, size_t index)
{
    const struct result_set *results = &scheduler->runner->results;
    return description_get_role(results->description, get_backend_spec(results, index)->name) ==
           CB_ROLE_REFERENCE;
}

static bool is_secondary(const struct scheduler *scheduler, size_t index)
{
    return is_reference(scheduler, index) || is_baseline(scheduler, index);
}

/* Also gives an ordinary sample: the median of its loops. */
static void take_long_sample(struct scheduler *scheduler, size_t index)
{
    struct case_runner *runner = scheduler->runner;
    struct case_result *result = &runner->results.cases[index];
    double iteration_count =
        MIN(floor(scheduler->long_sample_limit_ns / runner->states[index].estimate_ns),
            MAX_LONG_ITERATIONS);
    int64_t loop_count = MAX(get_loop_count(runner, index),
                             (int64_t)ceil(iteration_count / (double)result->iteration_count));
    struct series real_ns = {}, cpu_ns = {}, busy_ns = {};
    double sum_ns = 0;
    struct timing timing;
    for (int64_t i = 0; i < loop_count && time_long_sample_loop(runner, index, i == 0,
                                                                result->iteration_count, &timing);
         i++) {
        series_add(&real_ns, timing.real_ns);
        series_add(&cpu_ns, timing.cpu_ns);
        series_add(&busy_ns, timing.never_blocked ? timing.cpu_ns : timing.real_ns);
        sum_ns += busy_ns.values[i];
    }
    if (real_ns.count == (size_t)loop_count) {
        double mean_ns = sum_ns / (double)loop_count, ratio = mean_ns / get_median(&busy_ns);
        struct case_schedule *item = &scheduler->cases[index];
        item->mean_ratio = result->long_sample_ns.count ? MIN(item->mean_ratio, ratio) : ratio;
        add_long_sample(result, mean_ns, loop_count * result->iteration_count);
        timing = (struct timing){get_median(&real_ns), get_median(&cpu_ns)};
        if (!is_preempted(&scheduler->plan->cases[index], timing.real_ns, timing.cpu_ns))
            add_sample(result, timing);
    }
    series_free(&real_ns);
    series_free(&cpu_ns);
    series_free(&busy_ns);
}

static bool needs_long_sample(const struct scheduler *scheduler, size_t index)
{
    size_t count = scheduler->runner->results.cases[index].long_sample_ns.count;
    return is_case_warm(scheduler->runner, index) && !is_secondary(scheduler, index) &&
           (count == 0 ||
            (count < MAX_LONG_SAMPLES && scheduler->cases[index].mean_ratio > suspect_mean_ratio));
}

static void sample_case(struct scheduler *scheduler, size_t index, bool may_be_long)
{
    struct case_runner *runner = scheduler->runner;
    if (!may_be_long || !needs_long_sample(scheduler, index)) {
        double start_ns = clock_ns();
        sample_case_once(runner, index);
        scheduler->cases[index].cost_ns = clock_ns() - start_ns;
    } else if (open_case(runner, index)) {
        take_long_sample(scheduler, index);
        close_case(runner, index, CHECK_NEW_INPUT);
    }
}

static bool has_sample(const struct scheduler *scheduler, size_t index)
{
    return scheduler->runner->results.cases[index].real_ns.count > 0;
}

static bool is_active(const struct scheduler *scheduler, size_t index)
{
    return is_case_ok(scheduler->runner, index) &&
           !(scheduler->cases[index].gets_one_sample && has_sample(scheduler, index));
}

static size_t get_min_sample_count(const struct scheduler *scheduler, size_t index)
{
    return is_baseline(scheduler, index) ? BASELINE_MIN_SAMPLES : INTERVAL_MIN_SAMPLES;
}

static size_t count_missing_samples(const struct scheduler *scheduler, size_t index)
{
    size_t count = scheduler->runner->results.cases[index].real_ns.count;
    size_t min_count = get_min_sample_count(scheduler, index);
    return is_active(scheduler, index) && count < min_count ? min_count - count : 0;
}

/* The time that all missing samples will take. */
static double sum_missing_cost_ns(const struct scheduler *scheduler)
{
    double sum_ns = 0;
    for (size_t i = 0; i < scheduler->plan->count; i++)
        sum_ns += scheduler->cases[i].cost_ns * (double)count_missing_samples(scheduler, i);
    return sum_ns;
}

static bool is_time_short(const struct scheduler *scheduler)
{
    return sum_missing_cost_ns(scheduler) >= budget_get_remaining_ns(scheduler->budget);
}

/* If the default rounds will not fit the budget, returns the cost from which a case is too costly
 * for the later ones. Otherwise returns infinity. */
static double get_cost_limit_ns(const struct scheduler *scheduler)
{
    double round_ns = 0, case_count = 0;
    for (size_t i = 0; i < scheduler->plan->count; i++) {
        if (is_active(scheduler, i) && !is_secondary(scheduler, i)) {
            round_ns += scheduler->cases[i].cost_ns;
            case_count++;
        }
    }
    double needed_ns = (DEFAULT_ROUND_COUNT - (double)scheduler->round) * round_ns +
                       sum_missing_cost_ns(scheduler);
    bool is_limited = !scheduler->budget->is_explicit && case_count > 0 &&
                      needed_ns > budget_get_remaining_ns(scheduler->budget);
    return is_limited ? costly_case_ratio * round_ns / case_count : INFINITY;
}

/* Every case gets one sample. Beyond the default budget, it also gets those of an interval. */
static bool is_due(const struct scheduler *scheduler, size_t index, bool only_missing)
{
    const struct budget *budget = scheduler->budget;
    if (budget->is_explicit && has_sample(scheduler, index) && budget_get_remaining_ns(budget) <= 0)
        return false;
    return only_missing ? count_missing_samples(scheduler, index) > 0 : is_active(scheduler, index);
}

static bool is_any_due(const struct scheduler *scheduler, bool only_missing)
{
    for (size_t i = 0; i < scheduler->plan->count; i++)
        if (is_due(scheduler, i, only_missing))
            return true;
    return false;
}

/* `cost_limit_ns` is from get_cost_limit_ns. */
static bool is_in_round(const struct scheduler *scheduler, size_t index, double cost_limit_ns)
{
    size_t round = scheduler->round;
    if (!is_secondary(scheduler, index))
        return round < COSTLY_ROUND_COUNT || scheduler->cases[index].cost_ns <= cost_limit_ns;
    if (count_missing_samples(scheduler, index))
        return round % (SECONDARY_ROUND_COUNT / get_min_sample_count(scheduler, index)) == 0;
    return round % SECONDARY_STRIDE == 0 && isinf(cost_limit_ns);
}

static void run_round(struct scheduler *scheduler, bool only_missing)
{
    struct case_runner *runner = scheduler->runner;
    struct budget *budget = scheduler->budget;
    double cost_limit_ns = get_cost_limit_ns(scheduler);
    double reserved_ns = sum_missing_cost_ns(scheduler);
    order_cases(scheduler->plan, budget->random_state, scheduler->order);
    for (size_t i = 0; i < scheduler->plan->count; i++) {
        size_t index = scheduler->order[i];
        if (!is_due(scheduler, index, only_missing) ||
            !(only_missing || is_in_round(scheduler, index, cost_limit_ns)))
            continue;
        if (count_missing_samples(scheduler, index))
            reserved_ns -= scheduler->cases[index].cost_ns;
        else if (budget_get_remaining_ns(budget) <= reserved_ns)
            continue;
        double round_share =
            budget->is_explicit ? 0 : (double)scheduler->round / EXTENDED_ROUND_COUNT;
        scheduler->progress("measuring", MAX(budget_get_used_share(budget), round_share));
        sample_case(scheduler, index, !only_missing);
    }
    worker_client_stop(&runner->client);
    struct cpu_target *cpu_target = runner->machine->current;
    if (scheduler->round++ % PEAKS_STRIDE == 0)
        peaks_refresh(cpu_target->cpu_selection, cpu_target->features, &cpu_target->peaks);
}

static bool is_single_layer(const struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->cases[i].layer == WHOLE_NETWORK || plan->cases[i].layer != plan->cases[0].layer)
            return false;
    return plan->count <= SINGLE_LAYER_MAX_CASES && count_plan_networks(plan) == 1;
}

static double sum_long_sample_ns(const struct scheduler *scheduler, double limit_ns)
{
    double sum_ns = 0;
    for (size_t i = 0; i < scheduler->plan->count; i++)
        if (is_case_ok(scheduler->runner, i) && !is_secondary(scheduler, i))
            sum_ns += MIN(MAX_LONG_ITERATIONS * scheduler->runner->states[i].estimate_ns, limit_ns);
    return sum_ns;
}

/* Returns about the largest limit on the time of a long sample at which all of them fit. */
static double choose_long_sample_limit_ns(const struct scheduler *scheduler)
{
    double total_ns = budget_get_total_ns(scheduler->budget);
    double available_ns = MIN(total_ns / 4, MAX(long_sample_budget_ns, total_ns / 40));
    double limit_ns = available_ns;
    while (sum_long_sample_ns(scheduler, limit_ns) > available_ns)
        limit_ns *= 0.9;
    return limit_ns;
}

/* Returns the estimated time of the same peer and layer as the baseline case `index`, in f16. */
static double get_f16_estimate_ns(const struct scheduler *scheduler, size_t index)
{
    const struct bench_case *cases = scheduler->plan->cases, *baseline = &cases[index];
    for (size_t distance = 1; distance <= MIN(index, scheduler->plan->selection->backend_count);
         distance++) {
        const struct bench_case *item = baseline - distance;
        const struct backend_spec *backend = item->variant->backend;
        if (item->layer == baseline->layer &&
            item->variant->network == baseline->variant->network && !backend->is_from_kernel_all &&
            strcmp(backend->name, baseline->variant->backend->name) == 0 &&
            is_case_ok(scheduler->runner, index - distance))
            return scheduler->runner->states[index - distance].estimate_ns;
    }
    return INFINITY;
}

static void mark_slow_baselines(struct scheduler *scheduler)
{
    const struct plan *plan = scheduler->plan;
    double *excess_ns = allocate(plan->variant_count, sizeof *excess_ns);
    for (size_t i = 0; i < plan->count; i++)
        if (is_baseline(scheduler, i) && is_case_ok(scheduler->runner, i))
            excess_ns[plan->cases[i].variant - plan->variants] +=
                scheduler->runner->states[i].estimate_ns -
                slow_baseline_ratio * get_f16_estimate_ns(scheduler, i);
    for (size_t i = 0; i < plan->count; i++)
        scheduler->cases[i].gets_one_sample =
            excess_ns[plan->cases[i].variant - plan->variants] > 0;
    free(excess_ns);
}

/* On a large input, intervals for the secondary cases could take more than the default budget. */
static void limit_secondary_samples(struct scheduler *scheduler)
{
    double secondary_ns = 0;
    bool has_primary = false;
    for (size_t i = 0; i < scheduler->plan->count; i++) {
        if (is_secondary(scheduler, i))
            secondary_ns +=
                scheduler->cases[i].cost_ns * (double)count_missing_samples(scheduler, i);
        else
            has_primary |= is_active(scheduler, i);
    }
    if (!has_primary || scheduler->budget->is_explicit ||
        secondary_ns <= budget_get_total_ns(scheduler->budget))
        return;
    for (size_t i = 0; i < scheduler->plan->count; i++)
        scheduler->cases[i].gets_one_sample |= is_secondary(scheduler, i);
}

static bool needs_another_round(const struct scheduler *scheduler)
{
    const struct budget *budget = scheduler->budget;
    if (budget->is_explicit)
        return true;
    if (scheduler->round == DEFAULT_ROUND_COUNT)
        return budget_get_total_ns(budget) - budget_get_remaining_ns(budget) < extension_limit_ns;
    return scheduler->round < EXTENDED_ROUND_COUNT;
}

void sample_in_rounds(struct case_runner *runner, struct budget *budget,
                      progress_callback *progress)
{
    const struct plan *plan = runner->results.plan;
    if (!budget->is_explicit && is_single_layer(plan))
        budget->end_ns = budget->start_ns + single_layer_budget_ns;
    struct scheduler scheduler = {runner, plan, budget, progress};
    scheduler.order = allocate(plan->count, sizeof *scheduler.order);
    scheduler.cases = allocate(plan->count, sizeof *scheduler.cases);
    mark_slow_baselines(&scheduler);
    scheduler.long_sample_limit_ns = choose_long_sample_limit_ns(&scheduler);
    for (size_t i = 0; i < plan->count; i++)
        scheduler.cases[i].cost_ns = 2 * runner->states[i].estimate_ns;
    limit_secondary_samples(&scheduler);

    while (needs_another_round(&scheduler) && is_any_due(&scheduler, false) &&
           !is_time_short(&scheduler))
        run_round(&scheduler, false);
    /* Bounded, because a sample that migrated to another CPU is not kept. */
    for (int i = 0; i < 2 * INTERVAL_MIN_SAMPLES && is_any_due(&scheduler, true); i++)
        run_round(&scheduler, true);

    for (size_t i = 0; i < plan->count; i++) {
        struct case_result *result = &runner->results.cases[i];
        fail_unsampled_case(runner, i);
        /* As a multiple of the median, which makes it independent of the machine's drift. */
        result->mean_ns = scheduler.cases[i].mean_ratio * get_median(&result->real_ns);
    }
    free(scheduler.cases);
    free(scheduler.order);
}
