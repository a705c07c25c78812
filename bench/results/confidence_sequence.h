/* Intervals for the centre of symmetric noise that hold whenever sampling stops: the probability
 * that one ever misses as its series grows is at most `alpha`. The point estimate is the median,
 * and each interval includes it. */
#ifndef BENCH_RESULTS_CONFIDENCE_SEQUENCE_H
#define BENCH_RESULTS_CONFIDENCE_SEQUENCE_H

#include "bench/statistics.h"

/* Assumes only that each value is symmetric about the centre, given the earlier ones. */
struct estimate get_betting_interval(const struct series *series, double alpha);

/* The least count for which that interval is finite. */
size_t get_betting_min_count(double alpha);

enum { STUDENT_MIN_COUNT = 6, EARLY_STUDENT_MIN_COUNT = 4 };

/* Finite from STUDENT_MIN_COUNT values, or with `is_early` from EARLY_STUDENT_MIN_COUNT. Assumes
 * independent normal values, whose variances may differ or be random; that includes heavy tails
 * such as Cauchy's (Bakirov and Szekely). Since timings may violate this, the interval is widened
 * to include 0: it can bound a change, but never confirm one. */
struct estimate get_student_interval(const struct series *series, double alpha, bool is_early);

/* How many values a series of `count` needs before either interval can become narrower. */
size_t count_values_until_narrowing(size_t count);

/* The intersection, widened to include the median of `a`. Its alpha is the sum of the two. */
struct estimate intersect_intervals(struct estimate a, struct estimate b);

#endif
