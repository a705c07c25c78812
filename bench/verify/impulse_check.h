/* The exact check of a Winograd convolution, whose transforms are not exact. It covers every
 * product if that takes at most 16 runs or 2^29 multiply-adds, and otherwise every weight, and
 * every pixel of the first and the last channel. */
#ifndef BENCH_VERIFY_IMPULSE_CHECK_H
#define BENCH_VERIFY_IMPULSE_CHECK_H

#include "bench/verify/backend_instance.h"

/* Requires every output to be within half a product of the oracle's, on a series of inputs that are
 * sparse enough for a correct kernel to be. `instance` has the workload of exact_data.h. */
enum outcome run_impulses(struct backend_instance *instance, struct cb_error *error);

#endif
