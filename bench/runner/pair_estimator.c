#include "bench/runner/pair_estimator.h"

#include <math.h>
#include <stdlib.h>

#include "tensor.h"

static constexpr double steady_tolerance = 0.015;

static int compare_ratios(const void *a, const void *b)
{
    const struct timing *x = ((const struct timing_pair *)a)->sides;
    const struct timing *y = ((const struct timing_pair *)b)->sides;
    double difference =
        x[SIDE_NEW].real_ns * y[SIDE_BASE].real_ns - y[SIDE_NEW].real_ns * x[SIDE_BASE].real_ns;
    return (difference > 0) - (difference < 0);
}

struct timing_pair get_trimmed_mean(struct timing_pair *pairs, size_t count, size_t trim_count)
{
    qsort(pairs, count, sizeof *pairs, compare_ratios);
    struct timing_pair mean;
    for (int side = 0; side < SIDE_COUNT; side++) {
        double weight = 1 / (double)(count - 2 * trim_count), log_real_ns = 0, log_cpu_ns = 0;
        for (size_t i = trim_count; i < count - trim_count; i++) {
            log_real_ns += weight * log(pairs[i].sides[side].real_ns);
            log_cpu_ns += weight * log(pairs[i].sides[side].cpu_ns);
        }
        mean.sides[side] = (struct timing){exp(log_real_ns), exp(log_cpu_ns)};
    }
    return mean;
}

struct timing_pair get_median_window(const struct timing *turns, size_t turn_count, int first_side)
{
    struct timing_pair windows[MAX_TURN_COUNT];
    size_t length = MIN(turn_count, WINDOW_TURN_COUNT), count = turn_count - length + 1;
    for (size_t start = 0; start < count; start++) {
        struct timing *quickest = windows[start].sides;
        quickest[SIDE_BASE] = quickest[SIDE_NEW] = (struct timing){INFINITY};
        for (size_t turn = start; turn < start + length; turn++) {
            int side = first_side ^ (int)(turn % SIDE_COUNT);
            if (turns[turn].real_ns < quickest[side].real_ns)
                quickest[side] = turns[turn];
        }
    }
    return get_trimmed_mean(windows, count, (count - 1) / 2);
}

bool are_turns_steady(const struct timing *turns, size_t turn_count)
{
    for (size_t turn = turn_count - SIDE_COUNT; turn < turn_count; turn++)
        if (fabs(turns[turn].real_ns / turns[turn - SIDE_COUNT].real_ns - 1) > steady_tolerance)
            return false;
    return true;
}
