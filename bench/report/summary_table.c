/* The summary, for the terminal. */
#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/summary.h"

enum { BAR_WIDTH = 20, TOPIC_WIDTH = 15 };

/* The unit of the tables' times. */
struct time_unit {
    const char *name;
    double size_ns;
};

/* An empty cell unless `fraction` is finite. */
static void add_bar_cell(struct grid *grid, double fraction)
{
    char *bar = nullptr;
    for (long i = isfinite(fraction) ? lround(BAR_WIDTH * fmin(fraction, 1)) : 0; i > 0; i--)
        text_append(&bar, "", "█");
    grid_cell(grid, "%s", bar ? bar : "");
    free(bar);
}

static void add_time_headings(struct grid *grid, struct time_unit unit)
{
    grid_cell(grid, "%s", unit.name);
    grid_heading(grid, "share|of limit|to recover");
}

static void add_time_cells(struct grid *grid, const json_t *item, struct time_unit unit)
{
    grid_amount(grid, get_number(item, "real_time") / unit.size_ns);
    grid_figure(grid, 100 * get_number(item, "share"), 1, "%");
    grid_figure(grid, 100 * get_efficiency(item), 0, "%");
    grid_amount(grid, get_number(item, "headroom") / unit.size_ns);
}

static void print_classes(FILE *file, const json_t *classes, struct time_unit unit)
{
    struct grid grid = {"trrrrrl"};
    grid_heading(&grid, "class|layers");
    add_time_headings(&grid, unit);
    grid_heading(&grid, "");
    size_t i;
    const json_t *class;
    json_array_foreach (classes, i, class) {
        grid_cell(&grid, "%s", get_text(class, "class"));
        grid_figure(&grid, get_number(class, "layer_count"), 0, "");
        add_time_cells(&grid, class, unit);
        add_bar_cell(&grid, get_number(class, "share"));
    }
    grid_print(&grid, file);
    fputc('\n', file);
}

static void print_top_layers(FILE *file, const json_t *layers, struct time_unit unit)
{
    struct grid grid = {"ttrrrrl"};
    grid_heading(&grid, json_object_get(json_array_get(layers, 0), "headroom")
                            ? "most to recover|shape"
                            : "most time|shape");
    add_time_headings(&grid, unit);
    grid_heading(&grid, "limit");
    size_t i;
    const json_t *layer;
    json_array_foreach (layers, i, layer) {
        grid_cell(&grid, "%zu. %s", i + 1, get_text(layer, "layer"));
        grid_cell(&grid, "%s", get_text(layer, "shape"));
        add_time_cells(&grid, layer, unit);
        grid_cell(&grid, "%s", get_text(layer, "limited_by"));
    }
    grid_print(&grid, file);
    fputc('\n', file);
}

static void print_sweep(FILE *file, const json_t *sweep, struct time_unit unit)
{
    struct grid grid = {"rrrlrt"};
    grid_cell(&grid, "%s", get_text(sweep, "field"));
    grid_cell(&grid, "%s", unit.name);
    grid_heading(&grid, "of limit||lead|over");
    size_t i;
    const json_t *point;
    json_array_foreach (json_object_get(sweep, "points"), i, point) {
        const json_t *lead = json_object_get(point, "lead");
        double efficiency = get_efficiency(point);
        grid_cell(&grid, "%s", get_text(point, "value"));
        grid_amount(&grid, get_number(point, "real_time") / unit.size_ns);
        grid_figure(&grid, 100 * efficiency, 0, "%");
        add_bar_cell(&grid, efficiency);
        grid_figure(&grid, get_number(lead, "speedup"), 2, "×");
        grid_cell(&grid, "%s%s%s", get_text(lead, "backend"), lead ? " " : "",
                  get_text(lead, "dtype"));
    }
    grid_print(&grid, file);
    fputc('\n', file);
}

static void print_section_summary(FILE *file, const json_t *summary, struct time_unit unit)
{
    const json_t *classes = json_object_get(summary, "classes"), *conclusion;
    const json_t *layers = json_object_get(summary, "layers");
    const json_t *conclusions = json_object_get(summary, "conclusions");
    if (!json_array_size(conclusions) && json_array_size(layers) < 2 &&
        !json_object_get(summary, "sweep"))
        return;
    print_wrapped(file, fprintf(file, "What to optimise: "), 2, get_text(summary, "title"));
    fputc('\n', file);
    if (json_array_size(classes) > 1)
        print_classes(file, classes, unit);
    if (json_array_size(layers) > 1)
        print_top_layers(file, layers, unit);
    if (json_object_get(summary, "sweep"))
        print_sweep(file, json_object_get(summary, "sweep"), unit);
    size_t i;
    json_array_foreach (conclusions, i, conclusion)
        print_wrapped(file, fprintf(file, "%-*s", TOPIC_WIDTH, get_text(conclusion, "topic")),
                      TOPIC_WIDTH, get_text(conclusion, "text"));
    if (json_array_size(conclusions))
        fputc('\n', file);
}

void print_summary(FILE *file, const json_t *report)
{
    bool is_modelled = has_text(json_object_get(report, "context"), "figures", "modelled");
    struct time_unit unit =
        is_modelled ? (struct time_unit){"cycles", 1} : (struct time_unit){"time µs", 1e3};
    size_t i;
    const json_t *summary;
    json_array_foreach (json_object_get(report, "summary"), i, summary)
        print_section_summary(file, summary, unit);
}
