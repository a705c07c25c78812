/* Text that fits the terminal: aligned columns, and wrapped paragraphs. Control characters in
 * either are shown as '?'. */
#ifndef BENCH_REPORT_GRID_H
#define BENCH_REPORT_GRID_H

#include <stdio.h>

enum { PAGE_WIDTH = 100, GRID_MAX_COLUMNS = 12 };

/* Starts zeroed but for `columns`. */
struct grid {
    /* A letter each: 'r' is a figure, aligned right; 'l' is text; 't' is text that may be cut. */
    const char *columns;
    size_t count, capacity;
    char **cells; /* nullptr continues the previous cell */
};

/* Cells fill the rows in turn. The first row is the heading. */
[[gnu::format(printf, 2, 3)]] void grid_cell(struct grid *grid, const char *format, ...);
/* One text in place of two cells of text columns. It widens the second column if it must. */
[[gnu::format(printf, 2, 3)]] void grid_spanning_cell(struct grid *grid, const char *format, ...);
/* A cell for each of the texts that '|' separates. */
void grid_heading(struct grid *grid, const char *texts);
/* An empty cell unless `value` is finite. */
void grid_figure(struct grid *grid, double value, int decimals, const char *unit);
/* With about four significant digits. */
void grid_amount(struct grid *grid, double value);
void grid_blank_row(struct grid *grid);

/* Leaves out a column that has only a heading. Cuts the 't' columns to fit PAGE_WIDTH, or the width
 * of `file` if that is a wider terminal. Frees the cells. */
void grid_print(struct grid *grid, FILE *file);
void grid_free(struct grid *grid);

/* A paragraph, whose further lines are indented by `indent`. It starts at column `column`. */
void print_wrapped(FILE *file, int column, int indent, const char *text);

/* Returns `text` cut to `width` characters, with an ellipsis at the cut, for the caller to free. */
char *elide_text(const char *text, int width);

void print_plain(FILE *file, const char *text, size_t length);

#endif
