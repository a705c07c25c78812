/* The table of `verify`. */
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/tables.h"

void print_errors(FILE *file, const json_t *, struct section section)
{
    struct grid grid = {"tttllrrr"};
    grid_heading(&grid, "layer|backend|kernel|algorithm|sum|max error|rel. L2|of bound");
    for (size_t i = section.first; i < section.end; i++) {
        const json_t *row = json_array_get(section.rows, i);
        const json_t *error = json_object_get(row, "error");
        add_layer_cell(&grid, section, row);
        grid_cell(&grid, "%s", get_text(row, "backend"));
        grid_cell(&grid, "%s", get_text(row, "kernel"));
        grid_cell(&grid, "%s",
                  has_text(row, "algorithm", "direct") ? "" : get_text(row, "algorithm"));
        grid_cell(&grid, "%s", get_text(row, "accumulator"));
        grid_cell(&grid, "%.1e", get_number(error, "max_abs"));
        grid_cell(&grid, "%.1e", get_number(error, "relative_l2"));
        grid_figure(&grid, 100 * get_number(error, "bound_share"), 0, "%");
    }
    grid_print(&grid, file);
}
