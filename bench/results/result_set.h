/* What the workers of one executable have reported about a plan's cases. */
#ifndef BENCH_RESULTS_RESULT_SET_H
#define BENCH_RESULTS_RESULT_SET_H

#include "bench/results/plan.h"
#include "bench/statistics.h"
#include "bench/verify/check.h"

/* Times are of one iteration. */
struct case_result {
    enum outcome outcome;
    char *reason; /* unless ok */
    struct cb_choice choice;
    struct accuracy accuracy;
    json_t *model_accuracy;                  /* the row's "accuracy"; or nullptr */
    int64_t iteration_count;                 /* in a timed loop */
    struct series real_ns, cpu_ns, setup_ns; /* one value for each sample */
    /* A long sample times enough consecutive iterations to include occasional slow ones. */
    struct series long_sample_ns; /* the mean of each */
    int64_t long_iteration_count; /* in the shortest */
    double mean_ns;               /* 0 without a long sample */
    json_t *counts;               /* per iteration, by event; or nullptr */
    json_t *row_fields;           /* that a scheduler adds to the case's row; or nullptr */
};

struct result_set {
    const char *executable;
    json_t *description; /* borrowed; see bench/results/description.h */
    const struct plan *plan;
    const struct machine *machine;
    const struct backend_spec *backend_override; /* if set, replaces that of every case */
    bool has_dtype_override;
    enum cb_dtype dtype_override; /* likewise */
    struct case_result *cases;    /* one for each of the plan's */
};

const struct backend_spec *get_backend_spec(const struct result_set *results, size_t index);
/* The variant of case `index`, with its type in this set. */
struct variant get_result_variant(const struct result_set *results, size_t index);

/* Returns the name of case `index` on its backend in this set. The caller frees it. */
char *format_result_name(const struct result_set *results, size_t index);

/* Whether a single-threaded case was off its CPU for much of `real_ns`. */
bool is_preempted(const struct bench_case *item, double real_ns, double cpu_ns);

/* Call it before the plan is freed. */
void result_set_free(struct result_set *results);

#endif
