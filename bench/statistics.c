#include "bench/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"

void series_add(struct series *series, double value)
{
    if (series->count == series->capacity) {
        series->capacity = 2 * series->capacity + 8;
        series->values = reallocate(series->values, series->capacity, sizeof value);
    }
    series->values[series->count++] = value;
}

void series_free(struct series *series)
{
    free(series->values);
    *series = (struct series){};
}

static int compare_values(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double sort_and_get_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_values);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* From the `rank`th smallest value to the `rank`th largest; unbounded for rank 0. */
static struct estimate get_rank_interval(const struct series *series, size_t rank)
{
    size_t count = series->count;
    struct estimate estimate = {0, -INFINITY, INFINITY};
    if (count == 0)
        return estimate;
    double *sorted = allocate(count, sizeof *sorted);
    memcpy(sorted, series->values, count * sizeof *sorted);
    estimate.median = sort_and_get_median(sorted, count);
    if (rank > 0) {
        estimate.low = sorted[rank - 1];
        estimate.high = sorted[count - rank];
    }
    free(sorted);
    return estimate;
}

/* The probability that exactly `below` of `count` values fall below the true median. */
static double get_binomial_probability(size_t below, size_t count)
{
    double n = (double)count, k = (double)below;
    return exp(lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) - n * M_LN2);
}

struct estimate get_median_interval(const struct series *series)
{
    size_t rank = 0;
    double tail = get_binomial_probability(0, series->count);
    while (tail <= 0.025)
        tail += get_binomial_probability(++rank, series->count);
    return get_rank_interval(series, rank);
}

struct estimate get_range_interval(const struct series *log_ratios)
{
    bool has_enough = log_ratios->count >= RANGE_MIN_COUNT;
    struct estimate estimate = get_rank_interval(log_ratios, has_enough ? 1 : 0);
    estimate.low -= log(RANGE_NOISE_FACTOR);
    estimate.high += log(RANGE_NOISE_FACTOR);
    return estimate;
}

double get_median(const struct series *series)
{
    return get_rank_interval(series, 0).median;
}

double get_median_standard_error(const struct series *series)
{
    struct estimate quartiles = get_rank_interval(series, series->count / 4 + 1);
    return 0.93 * (quartiles.high - quartiles.low) / sqrt((double)series->count);
}

bool is_decided(struct estimate log_ratio, double threshold)
{
    double low = expm1(log_ratio.low), high = expm1(log_ratio.high);
    return low > threshold || high < -threshold || (low >= -threshold && high <= threshold);
}
