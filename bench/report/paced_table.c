/* The table of `run --rate`: latency percentiles, then each case's course over time. */
#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"
#include "tensor.h"

enum { SPARKLINE_WIDTH = 48 };

/* A sparkline spans at least this share of its maximum, so that noise does not fill it. */
static constexpr double min_sparkline_span = 0.2;

/* A line with the maximum of `values` in each stretch of calls. Values are divided by `divisor`. */
static void add_sparkline(struct grid *grid, const char *title, const json_t *values,
                          double divisor, int decimals)
{
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t i, count = json_array_size(values), width = MIN(count, SPARKLINE_WIDTH);
    if (!count)
        return;
    double maxima[SPARKLINE_WIDTH] = {}, minimum = INFINITY, maximum = 0;
    const json_t *item;
    json_array_foreach (values, i, item) {
        double value = json_is_number(item) ? json_number_value(item) / divisor : NAN;
        maxima[i * width / count] = fmax(maxima[i * width / count], value);
        minimum = fmin(minimum, value);
        maximum = fmax(maximum, value);
    }
    double span = fmax(maximum - minimum, min_sparkline_span * maximum);
    char *line = nullptr;
    for (i = 0; i < width; i++)
        text_append(&line, "", "%s",
                    maxima[i] > 0 ? levels[lround(7 * (maxima[i] - minimum) / span)] : " ");
    grid_cell(grid, "  %s", title);
    grid_cell(grid, "%s", line);
    grid_cell(grid, "%.*f to %.*f", decimals, minimum, decimals, maximum);
    free(line);
}

static void print_course(FILE *file, struct section section, const json_t *row)
{
    const json_t *paced = json_object_get(row, "paced");
    struct grid grid = {"tll"};
    add_layer_cell(&grid, section, row);
    grid_cell(&grid, "%s, over %.1f s", get_backend_label(row),
              get_number(paced, "period_count") / get_number(paced, "rate_hz"));
    grid_cell(&grid, "range");
    add_sparkline(&grid, "latency ms", json_object_get(row, "samples"), 1e6, 3);
    add_sparkline(&grid, "clock MHz", json_object_get(paced, "mhz"), 1, 0);
    add_sparkline(&grid, "temperature °C", json_object_get(paced, "celsius"), 1, 1);
    fputc('\n', file);
    grid_print(&grid, file);
}

void print_paced_times(FILE *file, const json_t *, struct section section)
{
    static const char *const percentile_keys[] = {"p50", "p90", "p99", "max"};
    struct grid grid = {"ttrrrrrr"};
    grid_heading(&grid, "layer|backend|calls|p50 ms|p90 ms|p99 ms|max ms|missed deadlines");
    const json_t *paced = nullptr;
    for (size_t i = section.first; i < section.end; i++) {
        const json_t *row = json_array_get(section.rows, i);
        paced = json_object_get(row, "paced");
        add_layer_cell(&grid, section, row);
        grid_cell(&grid, "%s", get_backend_label(row));
        grid_cell(&grid, "%zu", json_array_size(json_object_get(row, "samples")));
        for (size_t j = 0; j < COUNT_OF(percentile_keys); j++)
            grid_amount(&grid,
                        get_number(json_object_get(paced, "latency"), percentile_keys[j]) / 1e6);
        grid_cell(&grid, "%.0f of %.0f", get_number(paced, "missed_count"),
                  get_number(paced, "period_count"));
    }
    double rate_hz = get_number(paced, "rate_hz");
    fprintf(file, "Paced at %g Hz: each call's deadline is %.4g ms after its period begins.\n",
            rate_hz, 1e3 / rate_hz);
    grid_print(&grid, file);
    for (size_t i = section.first; i < section.end; i++)
        print_course(file, section, json_array_get(section.rows, i));
    if (!json_object_get(paced, "celsius"))
        fputs("No CPU temperature sensor could be read.\n", file);
    print_counters(file, section);
}
