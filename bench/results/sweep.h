/* The networks of --sweep: one for each value of the swept field. */
#ifndef BENCH_RESULTS_SWEEP_H
#define BENCH_RESULTS_SWEEP_H

#include "models/networks/network.h"

struct sweep_point {
    char *value;
    struct network network; /* with the same name and layer count at every point */
};

/* All zero without --sweep. */
struct sweep {
    char *field;
    size_t point_count;
    struct sweep_point *points;
};

#endif
