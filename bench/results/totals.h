/* Which cases a total sums: the layers of one variant, all of them or those of one class. */
#ifndef BENCH_RESULTS_TOTALS_H
#define BENCH_RESULTS_TOTALS_H

#include "bench/results/result_set.h"

struct total {
    const struct variant *variant;
    char class[CLASS_SIZE]; /* empty for all layers */
    size_t member_count;
    size_t *members; /* indices of cases */
};

struct totals {
    size_t count;
    struct total *items;
};

/* Groups the layers that are ok in each of the `set_count` result sets, which share a plan. */
struct totals totals_create(const struct result_set *const *sets, size_t set_count);
void totals_free(struct totals *totals);

/* The sum of the members' median times. */
double get_total_ns(const struct total *total, const struct result_set *results);

#endif
