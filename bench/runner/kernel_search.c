#include "bench/runner/kernel_search.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/runner/case_order.h"
#include "bench/runner/run_scheduler.h"
#include "tensor.h"

/* A variant takes part in screening round i if its time is within this factor of its layer's
 * quickest. The first round goes by the estimates from calibration. */
static constexpr double screening_margins[] = {2.5, 1.8, 1.4, 1.3, 1.2, 1.15, 1.1, 1.1, 1.07, 1.05};

/* A loss is confirmed if its 95% interval lies above this. */
static constexpr double min_confirmed_loss = 0.01;

/* The cases of one layer on one backend: the default choice is `first`, and its variants follow. */
struct candidates {
    size_t first, end;
};

/* Advances to the next layer and backend that has a default choice and variants. Starts zeroed. */
static bool find_next_candidates(const struct case_runner *runner, struct candidates *candidates)
{
    const struct plan *plan = runner->results.plan;
    for (size_t first = candidates->end, end; first < plan->count; first = end) {
        const struct bench_case *item = &plan->cases[first];
        for (end = first + 1; end < plan->count; end++) {
            const struct variant *variant = plan->cases[end].variant;
            if (!variant->backend->is_from_kernel_all || plan->cases[end].layer != item->layer ||
                variant <= item->variant || variant->network != item->variant->network ||
                strcmp(variant->backend->name, item->variant->backend->name) != 0)
                break;
        }
        *candidates = (struct candidates){first, end};
        if (end > first + 1 && !item->variant->backend->is_from_kernel_all &&
            is_case_ok(runner, first))
            return true;
    }
    return false;
}

/* The median ratio of two cases' samples, round by round, which cancels the machine's drift. */
static struct estimate estimate_ratio(const struct case_runner *runner, size_t index,
                                      size_t other_index)
{
    const struct series *samples = &runner->results.cases[index].real_ns;
    const struct series *other_samples = &runner->results.cases[other_index].real_ns;
    struct series ratios = {};
    for (size_t i = 0; i < MIN(samples->count, other_samples->count); i++)
        series_add(&ratios, samples->values[i] / other_samples->values[i]);
    struct estimate ratio =
        ratios.count ? get_median_interval(&ratios) : (struct estimate){1, -INFINITY, INFINITY};
    series_free(&ratios);
    return ratio;
}

static double get_relative_time(const struct case_runner *runner, struct candidates candidates,
                                size_t index)
{
    return estimate_ratio(runner, index, candidates.first).median;
}

/* Among the default choice and the variants that are not eliminated. */
static size_t find_quickest_case(const struct case_runner *runner, struct candidates candidates,
                                 const bool *is_eliminated)
{
    size_t quickest = candidates.first;
    for (size_t i = candidates.first + 1; i < candidates.end; i++)
        if (is_case_ok(runner, i) && !is_eliminated[i] &&
            get_relative_time(runner, candidates, i) <
                get_relative_time(runner, candidates, quickest))
            quickest = i;
    return quickest;
}

static void skip_variant(struct case_runner *runner, size_t index)
{
    if (is_case_ok(runner, index))
        fail_case(runner, index, OUTCOME_SKIPPED, "it is not the fastest variant");
}

/* The variant's name as --kernel takes it, or the default choice's as its backend reports it. */
static const char *get_kernel_name(const struct case_runner *runner, size_t index)
{
    const char *variant = get_backend_spec(&runner->results, index)->kernel;
    return variant ? variant : runner->results.cases[index].choice.kernel;
}

/* A variant that is the default choice itself could only win by noise. A backend may report one
 * name for all its variants, so the variant's own name must be part of it. */
static void skip_default_duplicates(struct case_runner *runner)
{
    const struct case_result *results = runner->results.cases;
    for (struct candidates candidates = {}; find_next_candidates(runner, &candidates);)
        for (size_t i = candidates.first + 1; i < candidates.end; i++)
            if (strcmp(results[i].choice.kernel, results[candidates.first].choice.kernel) == 0 &&
                strstr(results[i].choice.kernel, get_kernel_name(runner, i)))
                skip_variant(runner, i);
}

/* Eliminates the variants that take over `margin` times their layer's quickest. The others are due
 * for a sample, and so is their default choice. */
static void eliminate_variants(const struct case_runner *runner, double margin, bool *is_eliminated,
                               bool *is_due)
{
    for (struct candidates candidates = {}; find_next_candidates(runner, &candidates);) {
        size_t quickest = find_quickest_case(runner, candidates, is_eliminated);
        double limit = margin * get_relative_time(runner, candidates, quickest);
        is_due[candidates.first] = false;
        for (size_t i = candidates.first + 1; i < candidates.end; i++) {
            is_eliminated[i] |=
                !is_case_ok(runner, i) || get_relative_time(runner, candidates, i) > limit;
            is_due[i] = !is_eliminated[i];
            is_due[candidates.first] |= is_due[i];
        }
    }
}

/* Takes at most half of an explicit budget. */
static void screen_candidates(struct case_runner *runner, struct budget *budget,
                              bool *is_eliminated, progress_callback *progress)
{
    const struct plan *plan = runner->results.plan;
    size_t round_count = COUNT_OF(screening_margins);
    size_t *order = allocate(plan->count, sizeof *order);
    bool *is_due = allocate(plan->count, sizeof *is_due);
    for (size_t i = 0; i < plan->count; i++)
        if (is_case_ok(runner, i))
            series_add(&runner->results.cases[i].real_ns, runner->states[i].estimate_ns);
    for (size_t round = 0; round < round_count; round++) {
        eliminate_variants(runner, screening_margins[round], is_eliminated, is_due);
        order_cases(plan, budget->random_state, order);
        for (size_t i = 0; i < plan->count; i++) {
            if (!is_due[order[i]] || !is_case_ok(runner, order[i]) ||
                (budget->is_explicit && budget_get_used_share(budget) > 0.5))
                continue;
            progress("screening",
                     ((double)round + (double)i / (double)plan->count) / (double)round_count);
            sample_case_once(runner, order[i]);
        }
        worker_client_stop(&runner->client);
    }
    free(is_due);
    free(order);
}

/* Records every candidate's time relative to the default choice, and skips the variants that did
 * not win. */
static void keep_winner(struct case_runner *runner, struct candidates candidates,
                        const bool *is_eliminated)
{
    struct case_result *results = runner->results.cases;
    size_t winner = find_quickest_case(runner, candidates, is_eliminated);
    json_t *relative_times = json_object();
    for (size_t i = candidates.first; i < candidates.end; i++)
        if (is_case_ok(runner, i))
            json_object_set_new(relative_times, get_kernel_name(runner, i),
                                json_real(get_relative_time(runner, candidates, i)));
    results[candidates.first].row_fields =
        json_pack("{s{so}}", "fastest", "candidates", relative_times);
    for (size_t i = candidates.first + 1; i < candidates.end; i++)
        if (i != winner)
            skip_variant(runner, i);
}

static void record_loss(struct case_runner *runner, struct candidates candidates)
{
    size_t winner = candidates.first;
    for (size_t i = candidates.first + 1; i < candidates.end; i++)
        if (is_case_ok(runner, i))
            winner = i;
    struct estimate ratio = estimate_ratio(runner, candidates.first, winner);
    /* A variant that is slower in the new samples won the screening by chance. */
    if (ratio.median < 1) {
        winner = candidates.first;
        ratio = estimate_ratio(runner, winner, winner);
    }
    const struct case_result *results = runner->results.cases;
    json_object_update_new(json_object_get(results[candidates.first].row_fields, "fastest"),
                           json_pack("{so sf sf so? sb}", "kernel",
                                     json_text(get_kernel_name(runner, winner)), "real_time",
                                     get_median(&results[winner].real_ns), "loss", ratio.median - 1,
                                     "interval", json_pack("[ff]", ratio.low - 1, ratio.high - 1),
                                     "confirmed", ratio.low - 1 > min_confirmed_loss));
}

void search_fastest_kernels(struct case_runner *runner, struct budget *budget,
                            progress_callback *progress)
{
    skip_default_duplicates(runner);
    bool *is_eliminated = allocate(runner->results.plan->count, sizeof *is_eliminated);
    screen_candidates(runner, budget, is_eliminated, progress);
    for (struct candidates candidates = {}; find_next_candidates(runner, &candidates);)
        keep_winner(runner, candidates, is_eliminated);
    /* The winners were selected for their samples, and the estimates are none. */
    for (size_t i = 0; i < runner->results.plan->count; i++)
        runner->results.cases[i].real_ns.count = runner->results.cases[i].cpu_ns.count = 0;
    free(is_eliminated);
    struct budget confirmation_budget =
        budget->is_explicit ? *budget : budget_start(RUN_DEFAULT_BUDGET_S, false, budget->machine);
    sample_in_rounds(runner, &confirmation_budget, progress);
    for (struct candidates candidates = {}; find_next_candidates(runner, &candidates);)
        record_loss(runner, candidates);
}
