/* The distance between a backend's output and reference values, both as real values. */
#ifndef BENCH_VERIFY_DISTANCE_H
#define BENCH_VERIFY_DISTANCE_H

#include "bench/verify/backend_instance.h"

/* Starts zeroed, and accumulates over samples. */
struct distance {
    double squared_error, squared_reference, max_abs;
    size_t element_count;
};

/* `reference` is in NHWC order. */
void distance_add_output(struct distance *distance, const struct backend_instance *instance,
                         size_t output, const double *reference);

/* The absolute L2 distance if the reference is all zero. */
double distance_get_relative_l2(const struct distance *distance);

#endif
