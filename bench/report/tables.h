/* A report, for the terminal. */
#ifndef BENCH_REPORT_TABLES_H
#define BENCH_REPORT_TABLES_H

#include <jansson.h>

#include "bench/report/grid.h"

/* Rows of a report that share dtype, threads and cluster, and the point of a sweep over several
 * layers. */
struct section {
    const json_t *rows; /* all of the report's */
    size_t first, end;
};

enum sort_order { SORT_NETWORK, SORT_TIME, SORT_HEADROOM };

/* Indexed by enum sort_order, and terminated by nullptr. */
extern const char *const sort_order_names[];

typedef void section_printer(FILE *file, const json_t *report, struct section section);

section_printer print_times, print_paced_times, print_errors, print_changes;

/* What was run on what, each section, what was not measured, the notes and the summary. */
void print_report(FILE *file, const json_t *report, section_printer *print_section);

bool is_partial_import(const json_t *report);

/* After the sections, if any row has an "accuracy". */
void print_accuracy(FILE *file, const json_t *rows);

/* After a section's times, if anything was counted. */
void print_counters(FILE *file, struct section section);

/* After a section's times, under --kernel fastest. */
void print_kernel_choices(FILE *file, struct section section);

/* Whether the section holds one layer at several sweep points. */
bool spans_sweep_points(struct section section);

/* A cell with the row's layer, or with its sweep point if the section spans several. */
void add_layer_cell(struct grid *grid, struct section section, const json_t *row);

/* As in "xnnpack 0.0~git20220216, onednn 3.13.4", for the caller to free. Only the backends of
 * `rows`, unless that is nullptr. */
char *format_libraries(const json_t *libraries, const json_t *rows);

#endif
