/* The oracle for a graph of several operators.
 *
 * No useful bound follows from a network's shapes, since its data decide how errors grow. So the
 * oracle runs a second time with noise added to each operator's output, as rounding would add it.
 * The distance between the two runs predicts the error of a correct backend. */
#ifndef BENCH_VERIFY_ERROR_MODEL_H
#define BENCH_VERIFY_ERROR_MODEL_H

#include "bench/verify/prefixes.h"
#include "models/data/workload.h"

/* The noise depends on the declaration: direct with FP32 or FP16 sums, or Winograd. */
enum noise_kind { NOISE_F32, NOISE_F16, NOISE_WINOGRAD, NOISE_KIND_COUNT };

/* The largest errors of any run with noise so far; in steps for a quantised type. */
struct predicted_error {
    double rms, max_abs;
    /* Over all runs: about how many elements the squared error is spread over. */
    double element_count;
};

/* An operator whose output is compared: an output of the graph, or of a prefix. */
struct checkpoint {
    size_t op_index;
    double *values;
    double rms;
    struct predicted_error errors[NOISE_KIND_COUNT];
};

/* Starts zeroed. */
struct error_model {
    struct prefixes prefixes;
    size_t checkpoint_count;
    struct checkpoint checkpoints[CB_MAX_OUTPUTS + MAX_PREFIX_COUNT * MAX_PREFIX_OUTPUT_COUNT];
    double peak;     /* the largest magnitude in any tensor */
    double sum_peak; /* the same of a pool's sums, before their division */
    struct cb_choice choices[NOISE_KIND_COUNT]; /* of the checkpoints' errors */
    size_t run_counts[NOISE_KIND_COUNT];        /* of the runs with noise */
};

enum noise_kind get_noise_kind(const struct cb_choice *choice);

/* Each computes its part unless `model` has it: first the checkpoints, then their errors for
 * `choice`. False if memory runs out. */
bool error_model_compute_values(struct error_model *model, const struct workload *workload,
                                const void *const *inputs, struct cb_error *error);
bool error_model_compute_errors(struct error_model *model, const struct workload *workload,
                                const void *const *inputs, const struct cb_choice *choice,
                                struct cb_error *error);
/* Adds a run with other noise to the errors for `choice`. */
bool error_model_add_run(struct error_model *model, const struct workload *workload,
                         const void *const *inputs, const struct cb_choice *choice,
                         struct cb_error *error);
/* nullptr if the operator is no checkpoint. */
struct checkpoint *error_model_find_checkpoint(struct error_model *model, size_t op_index);
void error_model_free(struct error_model *model);

#endif
