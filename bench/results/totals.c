#include "bench/results/totals.h"

#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"

static void add_member(struct totals *totals, const struct variant *variant, const char *class,
                       size_t index)
{
    size_t i = 0;
    while (i < totals->count &&
           (totals->items[i].variant != variant || strcmp(totals->items[i].class, class) != 0))
        i++;
    if (i == totals->count) {
        totals->items = reallocate(totals->items, ++totals->count, sizeof *totals->items);
        totals->items[i] = (struct total){.variant = variant};
        snprintf(totals->items[i].class, CLASS_SIZE, "%s", class);
    }
    struct total *total = &totals->items[i];
    total->members = reallocate(total->members, total->member_count + 1, sizeof index);
    total->members[total->member_count++] = index;
}

struct totals totals_create(const struct result_set *const *sets, size_t set_count)
{
    const struct plan *plan = sets[0]->plan;
    struct totals totals = {};
    for (size_t i = 0; i < plan->count; i++) {
        const struct bench_case *item = &plan->cases[i];
        bool is_member = item->layer != WHOLE_NETWORK && !item->variant->backend->is_f32_baseline;
        for (size_t set = 0; set < set_count; set++)
            is_member &= sets[set]->cases[i].outcome == OUTCOME_OK;
        if (!is_member)
            continue;
        char class[CLASS_SIZE];
        format_case_class(plan, item, class);
        add_member(&totals, item->variant, "", i);
        add_member(&totals, item->variant, class, i);
    }
    return totals;
}

void totals_free(struct totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        free(totals->items[i].members);
    free(totals->items);
    *totals = (struct totals){};
}

double get_total_ns(const struct total *total, const struct result_set *results)
{
    double total_ns = 0;
    for (size_t i = 0; i < total->member_count; i++)
        total_ns += get_median(&results->cases[total->members[i]].real_ns);
    return total_ns;
}
