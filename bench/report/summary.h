/* What to optimise: the conclusions of a report, derived from its JSON alone, so that measured and
 * modelled reports get the same. docs/report-format.md lists the keys. */
#ifndef BENCH_REPORT_SUMMARY_H
#define BENCH_REPORT_SUMMARY_H

#include <jansson.h>
#include <stdio.h>

/* Sets the `share` of each layer's row, and `summary`: an entry for each dtype, thread count and
 * cluster. */
void add_summary(json_t *report);

/* Prints nothing unless `report` has a summary. */
void print_summary(FILE *file, const json_t *report);

#endif
