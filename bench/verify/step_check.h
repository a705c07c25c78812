/* The check of each operator inside a quantised graph.
 *
 * Once two correct backends round one element differently, their later tensors drift apart by as
 * much as quantisation costs, which would hide most faults. So the oracle computes each operator
 * from the backend's own intermediate tensors, and the result must be within one step. */
#ifndef BENCH_VERIFY_STEP_CHECK_H
#define BENCH_VERIFY_STEP_CHECK_H

#include "bench/verify/probe.h"

/* OUTCOME_SKIPPED if the backend declines a graph with further outputs. */
enum outcome check_quantised_operators(const struct probe_context *context, struct cb_error *error);

#endif
