/* The report of `ab`. */
#ifndef BENCH_REPORT_PAIRED_REPORT_H
#define BENCH_REPORT_PAIRED_REPORT_H

#include "bench/report/report.h"
#include "bench/results/paired_comparison.h"

/* Returns a new value. */
json_t *create_paired_report(const struct paired_comparison *comparison, bool is_decided,
                             const struct run_metadata *metadata);

/* Whether both sides load the same code, and are asked for the same backend and kernel. */
bool have_same_code(const struct result_set *base, const struct result_set *new);

#endif
