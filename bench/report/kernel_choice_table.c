/* The layers on which --kernel fastest found a variant that beats the default choice. */
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"

void print_kernel_choices(FILE *file, struct section section)
{
    struct grid grid = {"tttrrl"};
    grid_heading(&grid, "layer|default choice|fastest variant|loss|95% interval|");
    size_t heading_cell_count = grid.count;
    for (size_t i = section.first; i < section.end; i++) {
        const json_t *row = json_array_get(section.rows, i);
        const json_t *fastest = json_object_get(row, "fastest");
        const json_t *interval = json_object_get(fastest, "interval");
        if (!fastest || has_same_text(row, fastest, "kernel"))
            continue;
        add_layer_cell(&grid, section, row);
        grid_cell(&grid, "%s", get_text(row, "kernel"));
        grid_cell(&grid, "%s", get_text(fastest, "kernel"));
        grid_cell(&grid, "%+.1f%%", 100 * get_number(fastest, "loss"));
        if (json_is_array(interval))
            grid_cell(&grid, "%+.0f%% to %+.0f%%",
                      100 * json_number_value(json_array_get(interval, 0)),
                      100 * json_number_value(json_array_get(interval, 1)));
        else
            grid_cell(&grid, "too few");
        grid_cell(&grid, json_is_true(json_object_get(fastest, "confirmed")) ? "lost" : "");
    }
    if (grid.count > heading_cell_count) {
        fputc('\n', file);
        grid_print(&grid, file);
    }
    grid_free(&grid);
}
