/* Shows that the open case computes the right output from its current input. */
#ifndef BENCH_WORKER_CASE_CHECKS_H
#define BENCH_WORKER_CASE_CHECKS_H

#include "bench/worker/case_session.h"

/* Checks the request's `call_count` calls on the primary input, then as many that each get another
 * input than the call before, then runs the exact checks. Fills in the reply's accuracy, hashes and
 * probe, and its details for a model with input files. */
enum outcome verify_open_case(struct case_session *session, const struct request *request,
                              struct reply *reply);

/* If the case was timed: checks the output that the timing left, then the output for a new input.
 * An output whose hash is not the `expected` one goes to the oracle. */
enum outcome check_timed_case(struct case_session *session, const struct output_hashes *expected,
                              struct cb_error *error);

#endif
