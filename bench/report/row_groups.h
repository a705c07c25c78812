/* The rows of a report, grouped by everything except their layer and sweep point. */
#ifndef BENCH_REPORT_ROW_GROUPS_H
#define BENCH_REPORT_ROW_GROUPS_H

#include <jansson.h>

enum scope { SCOPE_LAYERS, SCOPE_NETWORK, SCOPE_COUNT };

/* Indexed by enum scope. */
extern const char *const scope_names[SCOPE_COUNT];

struct row_group {
    const json_t *first_row;
    bool is_baseline; /* from the report's `baselines` */
    /* In report order. Two groups have the same key for the same layer at the same sweep point. */
    json_t *rows[SCOPE_COUNT];
};

struct row_groups {
    size_t count;
    struct row_group *items;
};

struct row_groups row_groups_create(const json_t *report);
void row_groups_free(struct row_groups *groups);

/* Whether the rows share their cluster and thread count. */
bool has_same_cores(const json_t *row, const json_t *other_row);

#endif
