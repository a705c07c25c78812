#ifndef BENCH_RUNNER_CASE_ORDER_H
#define BENCH_RUNNER_CASE_ORDER_H

#include "bench/results/plan.h"

/* Fills `order` with the cases' indices, such that those that share a worker's set-up are adjacent.
 * Shuffles them unless `random_state`, a state for nrand48, is nullptr. */
void order_cases(const struct plan *plan, unsigned short *random_state, size_t *order);

#endif
