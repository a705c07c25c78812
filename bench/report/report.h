/* The JSON report, as results/report.schema.json describes it. */
#ifndef BENCH_REPORT_REPORT_H
#define BENCH_REPORT_REPORT_H

#include "bench/results/result_set.h"

enum { REPORT_FORMAT_VERSION = 1 };

/* What a report holds besides the results. All of it is borrowed. */
struct run_metadata {
    const char *label; /* or nullptr */
    json_t *options;   /* an object */
    json_t *notes;     /* an array of lines, which follow the machine's own */
    double duration_s;
};

/* Each of these returns a new value. */

/* The report of `run`; or, unless `is_timed`, that of `verify`, whose rows have no times. */
json_t *create_report(const struct result_set *results, const struct run_metadata *metadata,
                      bool is_timed);
/* The same without rows. */
json_t *create_empty_report(const struct result_set *results, const struct run_metadata *metadata);

/* The part of a report's context that is about the machine and the build. `notes` may be nullptr.
 */
json_t *create_context(const struct machine *machine, const char *executable,
                       const json_t *description, json_t *notes);
json_t *create_executable_context(const char *executable, const json_t *description);

/* Each appends the case's row to the report, and returns it borrowed. */
json_t *append_measured_row(json_t *report, const struct result_set *results, size_t index);
json_t *append_unmeasured_row(json_t *report, const struct result_set *results, size_t index,
                              const char *reason);

/* Whether the case is a skipped variant of --kernel all, or a skipped f32 baseline. It gets no row.
 */
bool is_omitted(const struct result_set *results, size_t index);

#endif
