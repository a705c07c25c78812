/* The parts of a report that are about one case or one total. Each returns a new value. */
#ifndef BENCH_REPORT_ROWS_H
#define BENCH_REPORT_ROWS_H

#include "bench/results/totals.h"

/* The name and backend of a case that is ok, with its errors and any times. */
json_t *create_measurement(const struct result_set *results, size_t index);
/* For `benchmarks`, where it is row `row_index`. */
json_t *create_measured_row(const struct result_set *results, size_t index, size_t row_index);
/* For `not_measured`. */
json_t *create_unmeasured_row(const struct result_set *results, size_t index, const char *reason);
/* For `totals`, without times. */
json_t *create_total_row(const struct result_set *results, const struct total *total);

json_t *create_number_array(const struct series *series);

#endif
