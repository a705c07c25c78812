/* Counts per iteration, a few events to a table. */
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"

enum { EVENTS_PER_TABLE = 3 };

/* NaN rather than a ratio to nothing. */
static double per_cycle(double count, const json_t *counts)
{
    double cycles = get_number(counts, "cycles");
    return count > 0 && cycles > 0 ? count / cycles : NAN;
}

static void print_some(FILE *file, struct section section, const char *const *events,
                       bool with_ratios)
{
    struct grid grid = {"ttrrrrr"};
    grid_heading(&grid, "layer|backend");
    for (int i = 0; i < EVENTS_PER_TABLE; i++)
        grid_cell(&grid, "%s", events[i]);
    grid_heading(&grid, "IPC|MACs/cycle");
    for (size_t at = section.first; at < section.end; at++) {
        const json_t *row = json_array_get(section.rows, at);
        const json_t *counts = json_object_get(row, "counters");
        add_layer_cell(&grid, section, row);
        grid_cell(&grid, "%s", get_backend_label(row));
        for (int i = 0; i < EVENTS_PER_TABLE; i++)
            grid_figure(&grid, get_number(counts, events[i]), 0, "");
        grid_figure(&grid,
                    with_ratios ? per_cycle(get_number(counts, "instructions"), counts) : NAN, 2,
                    "");
        grid_figure(&grid, with_ratios ? per_cycle(get_number(row, "macs"), counts) : NAN, 2, "");
    }
    fputc('\n', file);
    grid_print(&grid, file);
}

void print_counters(FILE *file, struct section section)
{
    json_t *events = json_object();
    for (size_t i = section.first; i < section.end; i++)
        json_object_update(events, json_object_get(json_array_get(section.rows, i), "counters"));
    void *next = json_object_iter(events);
    for (bool first = true; next; first = false) {
        const char *some[EVENTS_PER_TABLE];
        for (int i = 0; i < EVENTS_PER_TABLE; i++) {
            some[i] = next ? json_object_iter_key(next) : "";
            next = json_object_iter_next(events, next);
        }
        print_some(file, section, some, first);
    }
    json_decref(events);
}
