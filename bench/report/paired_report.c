#include "bench/report/paired_report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/outcome.h"
#include "bench/report/rows.h"

static json_t *create_change(const struct change *change)
{
    struct estimate log_ratio = change->log_ratio;
    bool is_bounded = has_interval(change);
    return json_pack("{sf so so sI ss}", "estimate", expm1(log_ratio.median), "low",
                     is_bounded ? json_real(expm1(log_ratio.low)) : json_null(), "high",
                     is_bounded ? json_real(expm1(log_ratio.high)) : json_null(), "pairs",
                     (json_int_t)change->pair_count, "statistic",
                     change->statistic == STATISTIC_MEAN ? "mean" : "quickest");
}

static json_t *create_paired_total(const struct paired_comparison *comparison, size_t index)
{
    const struct total *total = &comparison->totals.items[index];
    const struct change *change = &comparison->total_changes[index];
    json_t *row = create_total_row(comparison->sides[SIDE_NEW], total);
    json_object_update_new(row,
                           json_pack("{sf sf sf so}", "threshold", change->threshold, "base_time",
                                     get_total_ns(total, comparison->sides[SIDE_BASE]), "new_time",
                                     get_total_ns(total, comparison->sides[SIDE_NEW]), "change",
                                     create_change(change)));
    return row;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *get_code_id(const struct result_set *results)
{
    return json_string_value(
        json_object_get(json_object_get(results->description, "build"), "code_id"));
}

bool have_same_code(const struct result_set *base, const struct result_set *new)
{
    const struct backend_spec *a = get_backend_spec(base, 0), *b = get_backend_spec(new, 0);
    return is_same_text(get_code_id(base), get_code_id(new)) && is_same_text(a->name, b->name) &&
           is_same_text(a->kernel, b->kernel) &&
           get_result_variant(base, 0).dtype == get_result_variant(new, 0).dtype;
}

static void append_case(json_t *report, const struct paired_comparison *comparison, size_t index)
{
    const struct result_set *base = comparison->sides[SIDE_BASE];
    const struct result_set *new = comparison->sides[SIDE_NEW];
    if (is_case_paired(comparison, index)) {
        const struct paired_case *item = &comparison->cases[index];
        json_object_update_new(append_measured_row(report, new, index),
                               json_pack("{so so so}", "base", create_measurement(base, index),
                                         "change", create_change(&item->reported), "rounds",
                                         create_number_array(&item->round_indices)));
    } else if (!is_omitted(base, index) || !is_omitted(new, index)) {
        const struct case_result *base_result = &base->cases[index], *result = &new->cases[index];
        bool is_base_worse =
            result->outcome == OUTCOME_OK ||
            (result->outcome == OUTCOME_SKIPPED && base_result->outcome > OUTCOME_SKIPPED);
        char *reason = text_format("%s%s", is_base_worse ? "on the base side: " : "",
                                   (is_base_worse ? base_result : result)->reason);
        json_t *row = append_unmeasured_row(report, new, index, reason);
        json_object_set_new(row, "base_status", json_string(outcome_names[base_result->outcome]));
        free(reason);
    }
}

json_t *create_paired_report(const struct paired_comparison *comparison, bool is_decided,
                             const struct run_metadata *metadata)
{
    const struct result_set *base = comparison->sides[SIDE_BASE];
    const struct result_set *new = comparison->sides[SIDE_NEW];
    json_t *report = create_empty_report(new, metadata);
    json_object_set_new(json_object_get(report, "context"), "paired",
                        json_pack("{sf sf sf sb sb so}", "threshold", comparison->threshold,
                                  "total_threshold", comparison->total_threshold, "confidence",
                                  PAIRED_CONFIDENCE, "same_code", have_same_code(base, new),
                                  "decided", is_decided, "base",
                                  create_executable_context(base->executable, base->description)));
    for (size_t i = 0; i < comparison->plan->count; i++)
        append_case(report, comparison, i);
    json_t *totals = json_array();
    for (size_t i = 0; i < comparison->totals.count; i++)
        json_array_append_new(totals, create_paired_total(comparison, i));
    json_object_set_new(report, "totals", totals);
    return report;
}
