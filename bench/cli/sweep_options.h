/* Expands --sweep into a network for each value. */
#ifndef BENCH_CLI_SWEEP_OPTIONS_H
#define BENCH_CLI_SWEEP_OPTIONS_H

#include "bench/cli/options.h"
#include "bench/results/sweep.h"

/* As load_model. With --sweep it also fills in `sweep`, and `network` equals that of the first
 * point. Both start zeroed, and are the caller's to free whatever the result. */
bool load_swept_model(const struct arguments *arguments, struct network *network,
                      struct sweep *sweep, struct cb_error *error);
void sweep_free(struct sweep *sweep);

#endif
