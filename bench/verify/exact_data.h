/* Data for a float convolution on which every partial sum is exact in FP16, and few sums reach the
 * clamp: weights of +-1, and inputs of +-amplitude. */
#ifndef BENCH_VERIFY_EXACT_DATA_H
#define BENCH_VERIFY_EXACT_DATA_H

#include "bench/verify/oracle_cache.h"

/* A power of two, at most 1, for sums of `term_count` non-zero products. */
double get_exact_amplitude(const struct cb_op *op, size_t term_count);

/* Created once for each cache. nullptr if memory runs out. A probe overwrites its input. */
const struct workload *get_exact_workload(struct oracle_cache *cache, struct cb_error *error);

/* Gives the workload an input without zeros, and returns its amplitude. */
double fill_dense_exact_input(const struct workload *workload);

#endif
