/* The table of `ab`: each case, then each total. Verdicts are for `compare` to give. */
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"

static void add_change_cells(struct grid *grid, double base_ns, double new_ns, const json_t *change)
{
    grid_amount(grid, base_ns / 1e3);
    grid_amount(grid, new_ns / 1e3);
    grid_cell(grid, "%s%+.1f%%", has_text(change, "statistic", "mean") ? "mean " : "",
              100 * get_number(change, "estimate"));
    if (isnan(get_number(change, "low")))
        grid_cell(grid, "too few pairs");
    else
        grid_cell(grid, "%+.1f%% to %+.1f%%", 100 * get_number(change, "low"),
                  100 * get_number(change, "high"));
    grid_figure(grid, get_number(change, "pairs"), 0, "");
}

static void add_backend_cell(struct grid *grid, const json_t *row)
{
    const json_t *base = json_object_get(row, "base");
    bool is_same_backend = has_text(base, "backend", get_text(row, "backend"));
    if (!has_text(base, "dtype", get_text(row, "dtype")))
        grid_cell(grid, "%s %s → %s%s%s", get_text(base, "backend"), get_text(base, "dtype"),
                  is_same_backend ? "" : get_text(row, "backend"), is_same_backend ? "" : " ",
                  get_text(row, "dtype"));
    else if (is_same_backend)
        grid_cell(grid, "%s", get_backend_label(row));
    else
        grid_cell(grid, "%s → %s", get_text(base, "backend"), get_text(row, "backend"));
}

void print_changes(FILE *file, const json_t *report, struct section section)
{
    struct grid grid = {"ttrrrrr"};
    grid_heading(&grid, "layer|backend|base µs|new µs|change|interval|pairs");
    json_t *by_name = json_object(), *total;
    size_t i;
    for (i = section.first; i < section.end; i++) {
        json_t *row = json_array_get(section.rows, i);
        json_object_set(by_name, get_text(row, "name"), row);
        grid_cell(&grid, "%s", get_text(row, "layer"));
        add_backend_cell(&grid, row);
        const json_t *change = json_object_get(row, "change");
        const char *time_key = has_text(change, "statistic", "mean") ? "mean_time" : "real_time";
        add_change_cells(&grid, get_number(json_object_get(row, "base"), time_key),
                         get_number(row, time_key), change);
    }
    bool first = true;
    json_array_foreach (json_object_get(report, "totals"), i, total) {
        const json_t *cases = json_object_get(total, "cases");
        const json_t *member =
            json_object_get(by_name, json_string_value(json_array_get(cases, 0)));
        if (!member || json_array_size(cases) == 1)
            continue;
        if (first)
            grid_blank_row(&grid);
        first = false;
        const char *class = get_text(total, "class");
        grid_cell(&grid, "%zu %s%slayers%s", json_array_size(cases), class, *class ? " " : "",
                  !*class && is_partial_import(report) ? " (partial import)" : "");
        add_backend_cell(&grid, member);
        add_change_cells(&grid, get_number(total, "base_time"), get_number(total, "new_time"),
                         json_object_get(total, "change"));
    }
    grid_print(&grid, file);
    json_decref(by_name);
}
