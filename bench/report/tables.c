#include "bench/report/tables.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/row_groups.h"
#include "bench/report/summary.h"

[[gnu::format(printf, 2, 3)]] static void print_paragraph(FILE *file, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    print_wrapped(file, 0, 2, text);
    free(text);
}

bool is_partial_import(const json_t *report)
{
    const json_t *model = json_object_get(json_object_get(report, "context"), "model");
    return json_is_false(json_object_get(model, "complete"));
}

static bool uses_backend(const json_t *rows, const char *backend)
{
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row)
        if (has_text(row, "backend", backend) ||
            has_text(json_object_get(row, "base"), "backend", backend))
            return true;
    return false;
}

char *format_libraries(const json_t *libraries, const json_t *rows)
{
    char *text = nullptr;
    const char *name;
    json_t *version;
    json_object_foreach ((json_t *)libraries, name, version)
        if (!rows || uses_backend(rows, name))
            text_append(&text, ", ", "%s %s", name, json_string_value(version));
    return text;
}

static void print_executable(FILE *file, const char *role, const json_t *about, const json_t *rows)
{
    const json_t *build = json_object_get(about, "build");
    char *libraries = format_libraries(json_object_get(about, "libraries"), rows);
    print_paragraph(file, "%sconvbench %s (%s, %s)%s%s", role, get_text(build, "version"),
                    get_text(build, "commit"), get_text(build, "compiler"), libraries ? ", " : "",
                    libraries ? libraries : "");
    free(libraries);
}

static void print_heading(FILE *file, const json_t *context, const json_t *rows)
{
    const json_t *base = json_object_get(json_object_get(context, "paired"), "base");
    if (base)
        print_executable(file, "base: ", base, rows);
    print_executable(file, base ? "new: " : "", context, rows);
    if (has_text(context, "figures", "emulated") || has_text(base, "figures", "emulated"))
        print_paragraph(file, "These figures are emulated, not measured.");
}

bool spans_sweep_points(struct section section)
{
    return strcmp(get_sweep_value(json_array_get(section.rows, section.first)),
                  get_sweep_value(json_array_get(section.rows, section.end - 1))) != 0;
}

void add_layer_cell(struct grid *grid, struct section section, const json_t *row)
{
    if (spans_sweep_points(section))
        grid_cell(grid, "%s=%s", get_text(json_object_get(row, "sweep"), "field"),
                  get_sweep_value(row));
    else
        grid_cell(grid, "%s",
                  has_text(row, "kind", "network") ? "whole network" : get_text(row, "layer"));
}

static void print_section_heading(FILE *file, const json_t *context, struct section section)
{
    const json_t *row = json_array_get(section.rows, section.first);
    const json_t *core = nullptr, *each;
    size_t i;
    json_array_foreach (json_object_get(context, "cores"), i, each)
        if (has_text(each, "cluster", get_text(row, "cluster")))
            core = each;
    const json_t *options = json_object_get(context, "options");
    const char *isa = get_text(options, "isa");
    char *cpus = nullptr;
    double threads = get_number(row, "threads");
    json_array_foreach (json_object_get(core, "cpus"), i, each)
        if ((double)i < threads)
            text_append(&cpus, ",", "%d", (int)json_integer_value(each));
    char *model = text_format("%s", get_text(row, "model"));
    if (*get_sweep_value(row) && !spans_sweep_points(section))
        text_append(&model, ", ", "%s=%s", get_text(json_object_get(row, "sweep"), "field"),
                    get_sweep_value(row));
    fputc('\n', file);
    print_paragraph(file, "%s, %s %s, %s%scache %s, %.0f thread%s on CPU %s (%s%s, %s)", model,
                    get_text(row, "dtype"), get_text(options, "layout"), isa,
                    *isa ? " at most, " : "", get_text(row, "cache"), threads,
                    threads == 1 ? "" : "s", cpus ? cpus : "?", threads == 1 ? "" : "the first is ",
                    get_text(row, "cluster"), get_text(core, "core"));
    free(model);
    free(cpus);
}

static bool has_several_layers(const json_t *rows)
{
    size_t i;
    const json_t *row;
    json_array_foreach (rows, i, row)
        if (!json_equal(json_object_get(row, "op_index"),
                        json_object_get(json_array_get(rows, 0), "op_index")))
            return true;
    return false;
}

static bool is_same_section(const json_t *a, const json_t *b, bool splits_sweep)
{
    return has_same_text(a, b, "dtype") && has_same_cores(a, b) &&
           (!splits_sweep || strcmp(get_sweep_value(a), get_sweep_value(b)) == 0);
}

/* Skipped cases with the same reason share a line. */
static void print_not_measured(FILE *file, const json_t *rows)
{
    json_t *groups = json_object(), *group, *row;
    size_t i;
    json_array_foreach (rows, i, row) {
        bool paired = json_object_get(row, "base_status");
        const char *status =
            get_text(row, paired && has_text(row, "status", "ok") ? "base_status" : "status");
        char *key = strcmp(status, "skipped") == 0
                        ? text_format("%s %s, skipped: %s", get_text(row, "backend"),
                                      get_text(row, "dtype"), get_text(row, "reason"))
                        : text_format("%s %s, %s", get_text(row, "backend"), get_text(row, "dtype"),
                                      status);
        if (!json_object_get(groups, key))
            json_object_set_new(groups, key, json_array());
        json_array_append(json_object_get(groups, key), row);
        free(key);
    }
    const char *key;
    json_object_foreach (groups, key, group) {
        const char *layer = get_text(json_array_get(group, 0), "layer");
        if (json_array_size(group) == 1)
            print_paragraph(file, "Not measured: %s on %s", layer, key);
        else
            print_paragraph(file, "Not measured: %s and %zu more on %s", layer,
                            json_array_size(group) - 1, key);
    }
    json_decref(groups);
}

void print_report(FILE *file, const json_t *report, section_printer *print_section)
{
    const json_t *context = json_object_get(report, "context"), *note;
    struct section section = {json_object_get(report, "benchmarks")};
    print_heading(file, context, section.rows);
    bool splits_sweep = has_several_layers(section.rows);
    for (; section.first < json_array_size(section.rows); section.first = section.end) {
        const json_t *first = json_array_get(section.rows, section.first);
        while (is_same_section(first, json_array_get(section.rows, section.end), splits_sweep))
            section.end++;
        print_section_heading(file, context, section);
        if (is_partial_import(report))
            print_paragraph(file, "This is a partial import: the model has more operators than "
                                  "these, so no sum is its whole time.");
        print_section(file, report, section);
    }
    print_accuracy(file, section.rows);
    fputc('\n', file);
    print_not_measured(file, json_object_get(report, "not_measured"));
    size_t i;
    json_array_foreach (json_object_get(context, "notes"), i, note)
        print_wrapped(file, 0, 2, json_string_value(note));
    bool has_remarks = json_array_size(json_object_get(context, "notes")) ||
                       json_array_size(json_object_get(report, "not_measured"));
    if (has_remarks && json_array_size(json_object_get(report, "summary")))
        fputc('\n', file);
    print_summary(file, report);
}
