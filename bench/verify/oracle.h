/* One operator in float64. The oracle shares no code with kernels/reference, and sums in another
 * order, so that each of the two checks the other. */
#ifndef BENCH_VERIFY_ORACLE_H
#define BENCH_VERIFY_ORACLE_H

#include "models/data/workload.h"
#include "tensor.h"

/* In NHWC order. */
struct oracle_result {
    double *values;    /* floats before the clamp, or the stored values of a quantised type */
    float *magnitudes; /* of each value's terms; nullptr unless requested */
};

/* Widens operand `input` of `op` from `data`, to NHWC, and subtracts its zero point. nullptr if
 * memory runs out. */
double *oracle_load_operand(const struct cb_op *op, int input, enum cb_layout layout,
                            const void *data, struct cb_error *error);

/* Computes operator `index` of the workload's graph. It reads `graph_inputs`, and the clamped
 * `op_outputs` of earlier operators. False, and an empty result, if memory runs out. */
bool oracle_compute(const struct workload *workload, size_t index, const void *const *graph_inputs,
                    double *const *op_outputs, bool with_magnitudes, struct oracle_result *result,
                    struct cb_error *error);
/* The same for `row_count` output rows of one image, for a graph of one CB_CONV. `first_row` counts
 * through the batch. */
bool oracle_compute_rows(const struct workload *workload, const void *input, size_t first_row,
                         size_t row_count, bool with_magnitudes, struct oracle_result *result,
                         struct cb_error *error);
void oracle_result_free(struct oracle_result *result);

/* A NaN stays a NaN. */
static inline double clamp_value(double value, double minimum, double maximum)
{
    value = value < minimum ? minimum : value;
    return value > maximum ? maximum : value;
}

#endif
