#include "bench/report/row_groups.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"

const char *const scope_names[SCOPE_COUNT] = {"layers", "network"};

bool has_same_cores(const json_t *row, const json_t *other_row)
{
    return has_same_text(row, other_row, "cluster") &&
           get_number(row, "threads") == get_number(other_row, "threads");
}

static struct row_group *ensure_group(struct row_groups *groups, const json_t *row,
                                      bool is_baseline)
{
    for (size_t i = 0; i < groups->count; i++) {
        const json_t *first_row = groups->items[i].first_row;
        if (has_same_text(row, first_row, "variant") && has_same_text(row, first_row, "backend") &&
            has_same_text(row, first_row, "dtype") && has_same_cores(row, first_row))
            return &groups->items[i];
    }
    groups->items = reallocate(groups->items, groups->count + 1, sizeof *groups->items);
    groups->items[groups->count] =
        (struct row_group){row, is_baseline, {json_object(), json_object()}};
    return &groups->items[groups->count++];
}

static void add_rows(struct row_groups *groups, const json_t *rows, bool is_baseline)
{
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        enum scope scope = has_text(row, "kind", "network") ? SCOPE_NETWORK : SCOPE_LAYERS;
        char *key = text_format("%s %.0f", get_sweep_value(row), get_number(row, "op_index"));
        json_object_set(ensure_group(groups, row, is_baseline)->rows[scope], key, row);
        free(key);
    }
}

struct row_groups row_groups_create(const json_t *report)
{
    struct row_groups groups = {};
    add_rows(&groups, json_object_get(report, "benchmarks"), false);
    add_rows(&groups, json_object_get(report, "baselines"), true);
    return groups;
}

void row_groups_free(struct row_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
            json_decref(groups->items[i].rows[scope]);
    free(groups->items);
    *groups = (struct row_groups){};
}
