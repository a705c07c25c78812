/* The table of `run`: a line for each case, then the report's totals. */
#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/row_groups.h"
#include "bench/report/tables.h"
#include "models/names.h"

const char *const sort_order_names[] = {"network", "time", "headroom", nullptr};

/* A mean this far above the median gets a line of its own. */
static constexpr double shown_mean_ratio = 1.1;

enum { TOTAL_TITLE_WIDTH = sizeof "sum of all layers" - 1 };

/* The times of a backend and of another, over the layers that both ran. */
struct time_ratio {
    double own_ns, other_ns;
};

/* The figures of one line: of a case, or summed over several. */
struct figures {
    size_t layer_count;
    double time_ns, mean_ns, limit_ns, macs, share;
    struct time_ratio peer, one_thread;
};

struct table {
    struct grid grid;
    const json_t *report;
    struct section section;
    const char *peer;
    enum sort_order order;
    const char *subject; /* the backend whose times order the layers */
    bool folds_reference;
    bool omits_variants;  /* under --kernel fastest, whose own table has them */
    json_t *rows_by_key;  /* every row of the report; see format_key */
    json_t *rows_by_name; /* the section's rows */
    json_t *totals;       /* the section's totals, as an array for each class; "" is all layers */
    json_t *layers;       /* for each of these classes: by layer, the number of backends */
};

static char *format_key(const json_t *row, const char *backend, double threads)
{
    return text_format("%s %s %.0f %s %.0f %s", get_text(row, "dtype"), get_text(row, "cluster"),
                       threads, get_sweep_value(row), get_number(row, "op_index"), backend);
}

/* The row of the same layer as `row` on `backend`, or nullptr. */
static const json_t *find_row(const struct table *table, const json_t *row, const char *backend,
                              double threads)
{
    char *key = format_key(row, backend, threads);
    const json_t *other = json_object_get(table->rows_by_key, key);
    free(key);
    return other;
}

static void add_to_ratio(const struct table *table, struct time_ratio *ratio, const json_t *row,
                         const char *backend, double threads)
{
    const json_t *other = find_row(table, row, backend, threads);
    if (other && other != row) {
        ratio->own_ns += get_number(row, "real_time");
        ratio->other_ns += get_number(other, "real_time");
    }
}

static void add_to_figures(const struct table *table, struct figures *figures, const json_t *row)
{
    figures->layer_count++;
    figures->time_ns += get_number(row, "real_time");
    figures->mean_ns += fmax(get_number(row, "mean_time"), get_number(row, "real_time"));
    figures->limit_ns += get_number(row, "limit_time");
    figures->macs += get_number(row, "macs");
    figures->share += get_number(row, "share");
    add_to_ratio(table, &figures->peer, row, table->peer, get_number(row, "threads"));
    add_to_ratio(table, &figures->one_thread, row, get_backend_label(row), 1);
}

static double get_speedup(struct time_ratio ratio)
{
    return ratio.own_ns > 0 ? ratio.other_ns / ratio.own_ns : NAN;
}

static bool has_totals(const struct table *table)
{
    return json_object_size(json_object_get(table->layers, "")) > 1 &&
           !spans_sweep_points(table->section);
}

/* With one decimal below `whole_from`, and none from there on, which keeps the column narrow. */
static void add_percent_cell(struct grid *grid, double percent, double whole_from)
{
    grid_figure(grid, percent, percent < whole_from - 0.05 ? 1 : 0, "%");
}

/* The longer arm of the interval, over the median. `interval` is nullptr for a sum. */
static void add_interval_cell(struct grid *grid, double time_ns, const json_t *interval)
{
    double below_ns = time_ns - json_number_value(json_array_get(interval, 0));
    double above_ns = json_number_value(json_array_get(interval, 1)) - time_ns;
    double percent = interval ? 100 * fmax(below_ns, above_ns) / time_ns : NAN;
    if (json_is_null(interval))
        grid_cell(grid, "too few");
    else if (percent >= 999.5) /* as a factor, which keeps the column narrow */
        grid_figure(grid, percent / 100, 0, "×");
    else
        add_percent_cell(grid, percent, 10);
}

static void add_figure_cells(struct table *table, const struct figures *figures,
                             const json_t *interval)
{
    struct grid *grid = &table->grid;
    grid_amount(grid, figures->time_ns / 1e3);
    add_interval_cell(grid, figures->time_ns, interval);
    add_percent_cell(grid, has_totals(table) ? 100 * figures->share : NAN, 100);
    grid_figure(grid, figures->macs > 0 ? 2 * figures->macs / figures->time_ns : NAN, 1, "");
    grid_figure(grid, 100 * figures->limit_ns / figures->time_ns, 0, "%");
    grid_figure(grid, get_speedup(figures->peer), 2, "×");
    grid_figure(grid, get_speedup(figures->one_thread), 2, "×");
    if (figures->mean_ns > shown_mean_ratio * figures->time_ns) {
        grid_heading(grid, "||  mean");
        grid_amount(grid, figures->mean_ns / 1e3);
        grid_heading(grid, "|||||");
    }
}

/* Unless --backend names it, a reference backend is listed only in the sum of all layers, and for
 * the layers that the subject did not run. */
static bool is_folded(const struct table *table, const json_t *row)
{
    const json_t *subject_row = find_row(table, row, table->subject, get_number(row, "threads"));
    return table->folds_reference && has_text(row, "role", "reference") && subject_row &&
           subject_row != row;
}

static bool is_same_layer(const json_t *row, const json_t *other_row)
{
    return has_same_text(row, other_row, "layer") &&
           strcmp(get_sweep_value(row), get_sweep_value(other_row)) == 0;
}

/* A transformed algorithm trades accuracy for time, so its error is shown too. */
static void add_algorithm_cell(struct grid *grid, const json_t *row)
{
    grid_spanning_cell(grid, "  %s, error %.1e", get_text(row, "algorithm"),
                       get_number(json_object_get(row, "error"), "relative_l2"));
}

static void add_case_line(struct table *table, const json_t *row, bool repeats_layer)
{
    struct grid *grid = &table->grid;
    bool is_transformed = *get_text(row, "algorithm") && !has_text(row, "algorithm", "direct");
    if (!repeats_layer) {
        add_layer_cell(grid, table->section, row);
        grid_cell(grid, "%s", get_text(row, "shape"));
    } else if (is_transformed) {
        add_algorithm_cell(grid, row);
    } else {
        grid_heading(grid, "|");
    }
    grid_cell(grid, "%s", get_backend_label(row));
    struct figures figures = {};
    add_to_figures(table, &figures, row);
    add_figure_cells(table, &figures, json_object_get(row, "interval"));
    if (is_transformed && !repeats_layer) {
        add_algorithm_cell(grid, row);
        grid_heading(grid, "|||||||");
    }
}

struct sorted_row {
    double key_ns; /* the same for all rows of a layer */
    size_t index;
};

static int compare_sorted_rows(const void *a, const void *b)
{
    const struct sorted_row *x = a, *y = b;
    if (x->key_ns != y->key_ns)
        return x->key_ns > y->key_ns ? -1 : 1;
    return (x->index > y->index) - (x->index < y->index);
}

/* A layer that the subject did not run sorts last. */
static double get_sort_key_ns(const struct table *table, const json_t *row)
{
    const json_t *subject_row = find_row(table, row, table->subject, get_number(row, "threads"));
    if (table->order == SORT_NETWORK || !subject_row)
        return -1;
    return table->order == SORT_TIME ? get_number(subject_row, "real_time")
                                     : get_headroom_ns(subject_row);
}

/* Returns whether some case has too few samples for an interval. */
static bool add_case_lines(struct table *table, bool whole_networks)
{
    struct section section = table->section;
    struct sorted_row *order = allocate(section.end - section.first, sizeof *order);
    size_t count = 0;
    for (size_t i = section.first; i < section.end; i++) {
        const json_t *row = json_array_get(section.rows, i);
        if (has_text(row, "kind", "network") == whole_networks && !is_folded(table, row) &&
            json_object_get(table->rows_by_name, get_text(row, "name")))
            order[count++] = (struct sorted_row){get_sort_key_ns(table, row), i};
    }
    qsort(order, count, sizeof *order, compare_sorted_rows);
    const json_t *previous_row = nullptr;
    bool lacks_interval = false;
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(section.rows, order[i].index);
        add_case_line(table, row, is_same_layer(row, previous_row));
        lacks_interval |= json_is_null(json_object_get(row, "interval"));
        previous_row = row;
    }
    free(order);
    return lacks_interval;
}

static const json_t *get_member(const struct table *table, const json_t *total, size_t index)
{
    const char *name = json_string_value(json_array_get(json_object_get(total, "cases"), index));
    return name ? json_object_get(table->rows_by_name, name) : nullptr;
}

/* A line for each total of `class`, over those of its members whose layer is in `layers`. */
static void add_total_lines(struct table *table, const char *title, const char *class,
                            const json_t *layers)
{
    size_t i, layer_count = json_object_size(layers);
    const json_t *total, *row;
    json_array_foreach (json_object_get(table->totals, class), i, total) {
        struct figures figures = {};
        for (size_t member = 0; (row = get_member(table, total, member)); member++)
            if (json_object_get(layers, get_text(row, "layer")))
                add_to_figures(table, &figures, row);
        if (!figures.layer_count || (*class && is_folded(table, get_member(table, total, 0))))
            continue;
        char count[64] = "";
        if (figures.layer_count < layer_count)
            snprintf(count, sizeof count, "%zu of %zu layers", figures.layer_count, layer_count);
        else if (*title)
            snprintf(count, sizeof count, "%zu layer%s", layer_count, layer_count == 1 ? "" : "s");
        if (*title) {
            grid_spanning_cell(&table->grid, "%-*s  %s", TOTAL_TITLE_WIDTH, title, count);
        } else {
            grid_heading(&table->grid, "");
            grid_cell(&table->grid, "%s", count);
        }
        grid_cell(&table->grid, "%s", get_backend_label(get_member(table, total, 0)));
        add_figure_cells(table, &figures, nullptr);
        title = "";
    }
}

/* Returns whether some backend did not run some layer. */
static bool add_all_total_lines(struct table *table)
{
    const char *name;
    json_t *value, *all_layers = json_object_get(table->layers, ""), *common = json_object();
    grid_blank_row(&table->grid);
    json_object_foreach (table->layers, name, value)
        if (*name && json_object_size(table->layers) > 2)
            add_total_lines(table, name, name, value);
    add_total_lines(table,
                    is_partial_import(table->report) ? "sum, partial import" : "sum of all layers",
                    "", all_layers);
    size_t backend_count = json_array_size(json_object_get(table->totals, ""));
    json_object_foreach (all_layers, name, value)
        if ((size_t)json_integer_value(value) == backend_count)
            json_object_set(common, name, value);
    bool has_gaps = json_object_size(common) < json_object_size(all_layers);
    if (has_gaps)
        add_total_lines(table, "layers in common", "", common);
    json_decref(common);
    return has_gaps;
}

static void index_report(struct table *table)
{
    size_t i;
    json_t *row, *total;
    json_array_foreach (table->section.rows, i, row) {
        char *key = format_key(row, get_backend_label(row), get_number(row, "threads"));
        json_object_set(table->rows_by_key, key, row);
        free(key);
        if (i >= table->section.first && i < table->section.end &&
            !(table->omits_variants && json_object_get(row, "variant")))
            json_object_set(table->rows_by_name, get_text(row, "name"), row);
    }
    json_array_foreach (json_object_get(table->report, "totals"), i, total) {
        if (!get_member(table, total, 0))
            continue;
        const char *class = get_text(total, "class");
        if (!json_object_get(table->totals, class))
            json_object_set_new(table->totals, class, json_array());
        json_array_append(json_object_get(table->totals, class), total);
        json_t *layers = json_object_ensure(table->layers, class);
        const json_t *member;
        for (size_t j = 0; (member = get_member(table, total, j)); j++) {
            const char *layer = get_text(member, "layer");
            json_int_t backend_count = json_integer_value(json_object_get(layers, layer));
            json_object_set_new(layers, layer, json_integer(backend_count + 1));
        }
    }
}

static const json_t *find_section_summary(const json_t *report, const json_t *row)
{
    size_t i;
    const json_t *summary;
    json_array_foreach (json_object_get(report, "summary"), i, summary)
        if (has_same_text(summary, row, "dtype") && has_same_cores(summary, row))
            return summary;
    return nullptr;
}

/* The fastest peer in the section's own type. */
static const char *choose_peer(const json_t *context, const json_t *summary)
{
    size_t i;
    const json_t *entry;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        json_array_foreach (json_object_get(json_object_get(summary, "leads"), scope_names[scope]),
                            i, entry)
            if (has_same_text(entry, summary, "dtype"))
                return get_text(entry, "backend");
    return get_text(context, "peer");
}

void print_times(FILE *file, const json_t *report, struct section section)
{
    const json_t *context = json_object_get(report, "context");
    const json_t *options = json_object_get(context, "options");
    const json_t *summary =
        find_section_summary(report, json_array_get(section.rows, section.first));
    int order =
        name_find(sort_order_names, get_text(options, "sort"), "order", &(struct cb_error){});
    struct table table = {
        .grid = {"tltrrrrrrr"},
        .report = report,
        .section = section,
        .peer = choose_peer(context, summary),
        .order = order < 0 ? SORT_NETWORK : (enum sort_order)order,
        .omits_variants = strcasecmp(get_text(options, "kernel"), "fastest") == 0,
        .subject = get_text(summary, "backend"),
        .rows_by_key = json_object(),
        .rows_by_name = json_object(),
        .totals = json_object(),
        .layers = json_object(),
    };
    index_report(&table);
    table.folds_reference =
        !json_object_get(options, "backend") && (has_totals(&table) || spans_sweep_points(section));
    grid_heading(&table.grid, "layer|shape|backend|time µs|±|share|GFLOP/s|of limit");
    grid_cell(&table.grid, "vs %s", table.peer);
    grid_cell(&table.grid, "scaling");
    bool lacks_interval = add_case_lines(&table, false);
    bool has_gaps = has_totals(&table) && add_all_total_lines(&table);
    lacks_interval |= add_case_lines(&table, true);
    grid_print(&table.grid, file);
    if (lacks_interval)
        fputs("too few: the case has too few samples for an interval. Raise --budget.\n", file);
    if (has_gaps)
        fputs("Not every backend ran every layer: a sum's speed-up covers the layers in common.\n",
              file);
    print_kernel_choices(file, section);
    print_counters(file, section);
    json_decref(table.layers);
    json_decref(table.totals);
    json_decref(table.rows_by_name);
    json_decref(table.rows_by_key);
}
