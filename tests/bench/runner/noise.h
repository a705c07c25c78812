/* Seeded noise for the simulations of intervals. Each distribution has its median at 0. */
#ifndef TESTS_BENCH_RUNNER_NOISE_H
#define TESTS_BENCH_RUNNER_NOISE_H

#include <math.h>
#include <stdlib.h>

#include "bench/statistics.h"

static unsigned short seed[3];

static inline int reset_seed(void **)
{
    seed[0] = seed[1] = seed[2] = 7;
    return 0;
}

/* Between 0 and 1, exclusive. */
static inline double draw_fraction(void)
{
    return (erand48(seed) + 1e-12) / (1 + 2e-12);
}

static inline double draw_normal(void)
{
    return sqrt(-2 * log(draw_fraction())) * cos(2 * M_PI * draw_fraction());
}

static inline double draw_cauchy(void)
{
    return tan(M_PI * (draw_fraction() - 0.5));
}

static inline double draw_skewed(void)
{
    return exp(2 * draw_normal()) - 1;
}

static inline bool is_covered(struct estimate estimate, double value)
{
    return estimate.low <= value && value <= estimate.high;
}

#endif
