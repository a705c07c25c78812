/* Reads the samples of a paired report back, for `ab --resume`. */
#ifndef BENCH_REPORT_RESUME_H
#define BENCH_REPORT_RESUME_H

#include "bench/report/report.h"
#include "bench/results/paired_comparison.h"

/* Returns the report in `path`, or nullptr unless it measured the same code on the same CPU model
 * with the same options as these result sets will. */
json_t *load_resumable_report(const char *path, const struct result_set *base,
                              const struct result_set *new, const struct run_metadata *metadata,
                              struct cb_error *error);

/* Adds the samples of `report` to a comparison that has none yet. A case whose row differs in its
 * layer, backends or kernels starts anew. */
void restore_samples(const json_t *report, struct paired_comparison *comparison);

#endif
