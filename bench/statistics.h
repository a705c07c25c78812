/* The statistics that steer sampling. The intervals are for a median and come from order
 * statistics, so they do not assume a distribution. */
#ifndef BENCH_STATISTICS_H
#define BENCH_STATISTICS_H

#include <stddef.h>

/* Starts zeroed. */
struct series {
    size_t count, capacity;
    double *values;
};

void series_add(struct series *series, double value);
void series_free(struct series *series);

/* Sorts `values`, of which there is at least one. */
double sort_and_get_median(double *values, size_t count);

/* `low` and `high` are infinite while there are too few values. */
struct estimate {
    double median, low, high;
};

enum { INTERVAL_MIN_SAMPLES = 6 };

/* Covers at least 95% of the time, if the count was not chosen by looking at the values. */
struct estimate get_median_interval(const struct series *series);

enum { RANGE_MIN_COUNT = 3 };
#define RANGE_NOISE_FACTOR 1.5

/* For gross changes: the range of at least RANGE_MIN_COUNT log ratios, widened by
 * RANGE_NOISE_FACTOR. It misses only if noise moved every ratio by that factor in one direction. */
struct estimate get_range_interval(const struct series *log_ratios);

/* Returns 0 for an empty series. */
double get_median(const struct series *series);

/* From the interquartile range, as for normal noise. Infinite for an empty series. */
double get_median_standard_error(const struct series *series);

/* The stopping rule: whether the interval of a log ratio lies above `threshold`, below its
 * negative, or between the two. */
bool is_decided(struct estimate log_ratio, double threshold);

#endif
