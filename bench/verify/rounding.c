#include "bench/verify/rounding.h"

#include <math.h>

#include "bench/verify/operator_table.h"
#include "bench/verify/vectorise.h"
#include "tensor.h"

/* The errors of n roundings add like a random walk, to at most this many times sqrt(n) units. In
 * MobileNetV3, the worst element uses about a quarter of it. */
static constexpr double random_walk_limit = 6;

struct precision get_storage_precision(enum cb_dtype dtype)
{
    if (dtype == CB_F16)
        return (struct precision){0x1p-11, 0x1p-24};
    return (struct precision){0x1p-24, 0x1p-126};
}

/* The floor is the least normal number: XNNPACK computes with subnormals flushed to zero. */
struct precision get_accumulator_precision(enum cb_accumulator accumulator)
{
    if (accumulator == CB_ACCUMULATE_F16)
        return (struct precision){0x1p-11, 0x1p-14};
    return (struct precision){0x1p-24, 0x1p-126};
}

struct precision get_sum_precision(const struct cb_op *op, enum cb_accumulator accumulator)
{
    struct rounding_model model = get_operator_rules(op)->get_rounding_model(op);
    /* The worst case is n roundings of partial sums of sqrt(n) times the norm. */
    double growth = fmin(model.count, random_walk_limit) * sqrt(model.count);
    struct precision one = get_accumulator_precision(accumulator);
    /* The division also scales whatever was flushed to zero before it. */
    double floors = model.divisor > 1 ? growth / model.divisor + 1 : growth;
    return (struct precision){
        growth * one.unit + model.f32_units * get_accumulator_precision(CB_ACCUMULATE_F32).unit,
        floors * one.floor};
}

/* Each term consists of `sum_count` values, one for each sum. */
[[gnu::always_inline]] static inline void compute_magnitudes(const double *terms, size_t count,
                                                             size_t row_length, size_t sum_count,
                                                             double *magnitudes)
{
    enum { LANES = 16 };
    double lanes[LANES][SUM_LANE_COUNT], sums[SUM_LANE_COUNT] = {}, squares[SUM_LANE_COUNT] = {};
    double peaks[SUM_LANE_COUNT] = {}, column_sums[SUM_LANE_COUNT] = {};
    for (size_t lane = 0; lane < LANES; lane++)
        for (size_t s = 0; s < sum_count; s++)
            lanes[lane][s] = 0;
    for (size_t i = 0; i < count; i++) {
#pragma omp simd
        for (size_t s = 0; s < sum_count; s++) {
            double term = terms[i * sum_count + s];
            sums[s] += term;
            squares[s] += term * term;
            lanes[i % LANES][s] += term;
            peaks[s] = MAX(peaks[s], fabs(sums[s]));
        }
    }
    /* With one row or one column, the order by columns is the order by rows. */
    for (size_t column = 0; row_length > 1 && row_length < count && column < row_length; column++) {
        for (size_t i = column; i < count; i += row_length) {
#pragma omp simd
            for (size_t s = 0; s < sum_count; s++) {
                column_sums[s] += terms[i * sum_count + s];
                peaks[s] = MAX(peaks[s], fabs(column_sums[s]));
            }
        }
    }
    for (size_t s = 0; s < sum_count; s++) {
        double lane_sum = 0, norm = sqrt(squares[s]);
        for (size_t lane = 0; lane < LANES; lane++)
            lane_sum += fabs(lanes[lane][s]);
        double peak = MAX(peaks[s], lane_sum / sqrt(LANES));
        /* A random walk stays within 4 norms. Beyond that the terms may be equal, or too small for
         * the partial sum, and then all n roundings err in the same direction. */
        double systematic = MAX(peak - 4 * norm, 0) * sqrt((double)count) / random_walk_limit;
        magnitudes[s] = norm + MAX(peak - fabs(sums[s]), 0) + systematic;
    }
}

double get_correlated_magnitude(const double *terms, size_t count, size_t row_length)
{
    double magnitude;
    compute_magnitudes(terms, count, row_length, 1, &magnitude);
    return magnitude;
}

VECTORISED static void compute_lane_magnitudes(const double *terms, size_t count, size_t row_length,
                                               double *magnitudes)
{
    compute_magnitudes(terms, count, row_length, SUM_LANE_COUNT, magnitudes);
}

void get_correlated_magnitudes(const double *terms, size_t count, size_t row_length,
                               double magnitudes[SUM_LANE_COUNT])
{
    compute_lane_magnitudes(terms, count, row_length, magnitudes);
}
