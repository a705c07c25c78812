#include "bench/results/confidence_sequence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "tensor.h"

/* A candidate centre is tested by dividing a capital of 1 among these bets, each of which stakes a
 * fraction of its part on every clipped residual. At the true centre a residual has mean 0, so the
 * capital is a martingale, which by Ville's inequality ever reaches 1 / alpha with probability at
 * most alpha. */
static const struct {
    double fraction, initial_capital;
} bets[] = {{1, 0.3}, {0.8, 0.3}, {0.55, 0.2}, {0.3, 0.12}, {0.15, 0.05}, {0.06, 0.03}};

/* A residual is clipped at this multiple of the median absolute deviation of the preceding values:
 * one standard deviation of normal noise. */
static constexpr double clip_factor = 1.5;
enum { SCALE_WINDOW = 16, BISECTION_STEP_COUNT = 24 };

/* Student's interval is taken at STUDENT_LOOK_COUNT consecutive ones of these counts, each with an
 * equal share of alpha. */
static constexpr size_t student_counts[] = {
    EARLY_STUDENT_MIN_COUNT, STUDENT_MIN_COUNT, 8, 10, 12, 15};
enum { STUDENT_LOOK_COUNT = COUNT_OF(student_counts) - 1 };
/* A gate needs the upper end, which therefore gets this share of alpha. */
static constexpr double student_upper_share = 0.85;

/* Depends only on the values before `index`, which keeps the bets fair. */
static double get_clip_limit(const double *values, size_t index)
{
    size_t count = MIN(index, SCALE_WINDOW);
    if (count < 3)
        return 0;
    double window[SCALE_WINDOW];
    memcpy(window, values + index - count, count * sizeof *window);
    double median = sort_and_get_median(window, count);
    for (size_t i = 0; i < count; i++)
        window[i] = fabs(window[i] - median);
    return clip_factor * sort_and_get_median(window, count);
}

struct betting_test {
    const struct series *series;
    double *inverse_limits; /* of each value's clip limit */
    double alpha;           /* of one end */
};

/* Whether the values are significantly above `centre` (`sign` 1), or below it (`sign` -1). */
static bool is_rejected(const struct betting_test *test, double centre, int sign)
{
    enum { BLOCK_SIZE = 512 }; /* a product of this many factors of at most 2 cannot overflow */
    double log_capitals[COUNT_OF(bets)] = {}, capital = 0;
    for (size_t start = 0; start < test->series->count; start += BLOCK_SIZE) {
        double products[COUNT_OF(bets)];
        for (size_t bet = 0; bet < COUNT_OF(bets); bet++)
            products[bet] = 1;
        for (size_t i = start; i < MIN(start + BLOCK_SIZE, test->series->count); i++) {
            double residual = sign * (test->series->values[i] - centre) * test->inverse_limits[i];
            residual = MAX(-1, MIN(residual, 1));
            for (size_t bet = 0; bet < COUNT_OF(bets); bet++)
                products[bet] *= 1 + bets[bet].fraction * residual;
        }
        for (size_t bet = 0; bet < COUNT_OF(bets); bet++)
            log_capitals[bet] += log(products[bet]);
    }
    for (size_t bet = 0; bet < COUNT_OF(bets); bet++)
        capital += bets[bet].initial_capital * exp(log_capitals[bet]);
    return capital * test->alpha >= 1;
}

/* The lower end for `sign` 1 and the upper for -1. The capital is monotonic in the centre. */
static double find_interval_end(const struct betting_test *test, double median, int sign)
{
    double accepted = 0, rejected = 1e-3; /* distances from the median */
    while (isfinite(rejected) && !is_rejected(test, median - sign * rejected, sign)) {
        accepted = rejected;
        rejected *= 2;
    }
    for (int step = 0; step < BISECTION_STEP_COUNT; step++) {
        double middle = (accepted + rejected) / 2;
        if (is_rejected(test, median - sign * middle, sign))
            rejected = middle;
        else
            accepted = middle;
    }
    return median - sign * rejected;
}

size_t get_betting_min_count(double alpha)
{
    for (size_t count = 1;; count++) {
        double capital = 0;
        for (size_t bet = 0; bet < COUNT_OF(bets); bet++)
            capital += bets[bet].initial_capital * pow(1 + bets[bet].fraction, (double)count);
        if (capital * alpha / 2 > 1)
            return count;
    }
}

struct estimate get_betting_interval(const struct series *series, double alpha)
{
    struct estimate estimate = {get_median(series), -INFINITY, INFINITY};
    if (series->count < get_betting_min_count(alpha))
        return estimate;
    struct betting_test test = {series, allocate(series->count, sizeof(double)), alpha / 2};
    /* With a limit of almost 0, a clipped residual is its sign. */
    for (size_t i = 0; i < series->count; i++)
        test.inverse_limits[i] = 1 / fmax(get_clip_limit(series->values, i), 1e-12);
    estimate.low = find_interval_end(&test, estimate.median, 1);
    estimate.high = find_interval_end(&test, estimate.median, -1);
    free(test.inverse_limits);
    return estimate;
}

/* The probability that |t| exceeds sqrt(degrees_of_freedom) * tan(angle), by the finite series for
 * an integer `degrees_of_freedom` of at least 2. */
static double get_student_tail(double angle, size_t degrees_of_freedom)
{
    bool is_odd = degrees_of_freedom % 2;
    double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;
    for (size_t k = is_odd ? 3 : 2; k <= degrees_of_freedom; k += 2) {
        sum += term;
        term *= cosine * cosine * (double)(k - 1) / (double)k;
    }
    return 1 - (is_odd ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

/* The value that t exceeds with probability `alpha`. */
static double get_student_quantile(double alpha, size_t degrees_of_freedom)
{
    double low = 0, high = M_PI_2;
    for (int step = 0; step < BISECTION_STEP_COUNT; step++) {
        double middle = (low + high) / 2;
        if (get_student_tail(middle, degrees_of_freedom) > 2 * alpha)
            low = middle;
        else
            high = middle;
    }
    return sqrt((double)degrees_of_freedom) * tan(high);
}

static struct estimate get_fixed_count_interval(const double *values, size_t count, double alpha)
{
    double mean = 0, variance = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        variance += (values[i] - mean) * (values[i] - mean) / (double)(count - 1);
    double error = sqrt(variance / (double)count);
    double low = mean - error * get_student_quantile(alpha * (1 - student_upper_share), count - 1);
    double high = mean + error * get_student_quantile(alpha * student_upper_share, count - 1);
    return (struct estimate){mean, fmin(low, 0), fmax(high, 0)};
}

size_t count_values_until_narrowing(size_t count)
{
    for (size_t i = 0; i < COUNT_OF(student_counts); i++)
        if (student_counts[i] > count)
            return student_counts[i] - count;
    return 1;
}

struct estimate get_student_interval(const struct series *series, double alpha, bool is_early)
{
    struct estimate estimate = {get_median(series), -INFINITY, INFINITY};
    const size_t *counts = student_counts + !is_early;
    for (size_t i = 0; i < STUDENT_LOOK_COUNT && counts[i] <= series->count; i++)
        estimate =
            intersect_intervals(estimate, get_fixed_count_interval(series->values, counts[i],
                                                                   alpha / STUDENT_LOOK_COUNT));
    return estimate;
}

struct estimate intersect_intervals(struct estimate a, struct estimate b)
{
    return (struct estimate){a.median, fmin(fmax(a.low, b.low), a.median),
                             fmax(fmin(a.high, b.high), a.median)};
}
