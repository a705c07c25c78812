/* What each type and backend cost in accuracy on the user's samples. */
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"

/* `measurement` is a row, or the base side of one. */
static void add_measurement(struct grid *grid, const json_t *measurement)
{
    const json_t *accuracy = json_object_get(measurement, "accuracy");
    if (!accuracy)
        return;
    const json_t *worst = json_object_get(accuracy, "worst_layer");
    grid_cell(grid, "%s", get_text(measurement, "dtype"));
    grid_cell(grid, "%s", get_backend_label(measurement));
    grid_cell(grid, "%.1e", get_number(accuracy, "relative_l2"));
    grid_figure(grid, 100 * get_number(accuracy, "top1_agreement"), 1, "%");
    if (*get_text(worst, "label"))
        grid_cell(grid, "%s (%s)", get_text(worst, "layer"), get_text(worst, "label"));
    else
        grid_cell(grid, "%s", get_text(worst, "layer"));
    if (worst)
        grid_cell(grid, "%.1e to %.1e", get_number(worst, "input_relative_l2"),
                  get_number(worst, "output_relative_l2"));
    else
        grid_cell(grid, "%s", "");
    grid_cell(grid, "%s", get_text(accuracy, "overflow_layer"));
}

void print_accuracy(FILE *file, const json_t *rows)
{
    struct grid grid = {"ltrrtlt"};
    grid_heading(&grid, "type|backend|rel. L2|top-1|error grows most in|from|FP16 overflow in");
    const json_t *first = nullptr, *row;
    size_t i;
    json_array_foreach (rows, i, row) {
        first = first || !json_object_get(row, "accuracy") ? first : row;
        /* Other thread counts and clusters would repeat the same figures. */
        if (!first || !has_text(row, "cluster", get_text(first, "cluster")) ||
            get_number(row, "threads") != get_number(first, "threads"))
            continue;
        add_measurement(&grid, json_object_get(row, "base"));
        add_measurement(&grid, row);
    }
    if (!first) {
        grid_free(&grid);
        return;
    }
    double sample_count = get_number(json_object_get(first, "accuracy"), "samples");
    fprintf(file, "\nAccuracy against the model in float64, on %.0f sample%s\n", sample_count,
            sample_count == 1 ? "" : "s");
    grid_print(&grid, file);
}
