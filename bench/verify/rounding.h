/* How far rounding may take a correct float result from the true one. docs/verification.md gives
 * the derivation. */
#ifndef BENCH_VERIFY_ROUNDING_H
#define BENCH_VERIFY_ROUNDING_H

#include "convbench.h"

/* An error of at most `unit` times the value, plus `floor`. */
struct precision {
    double unit, floor;
};

/* Of one rounding. */
struct precision get_storage_precision(enum cb_dtype dtype);
struct precision get_accumulator_precision(enum cb_accumulator accumulator);

/* The accumulator's error is at most unit * (|value| + magnitude of the terms) + floor. */
struct precision get_sum_precision(const struct cb_op *op, enum cb_accumulator accumulator);

/* The magnitude of `count` terms whose signs need not be random: their L2 norm, plus an allowance
 * for partial sums that grow beyond a random walk. The terms are a row-major matrix of `row_length`
 * columns, which a kernel may sum by rows, by columns or in 16 vector lanes. With the sum y, the
 * norm t and the largest partial sum p, the allowance is
 * max(p - |y|, 0) + max(p - 4 t, 0) * sqrt(count) / 6. */
double get_correlated_magnitude(const double *terms, size_t count, size_t row_length);

/* The same for several sums at once, with `terms` as [count][SUM_LANE_COUNT]. */
enum { SUM_LANE_COUNT = 8 };
void get_correlated_magnitudes(const double *terms, size_t count, size_t row_length,
                               double magnitudes[SUM_LANE_COUNT]);

#endif
