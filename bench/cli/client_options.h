#ifndef BENCH_CLI_CLIENT_OPTIONS_H
#define BENCH_CLI_CLIENT_OPTIONS_H

#include "bench/cli/options.h"
#include "bench/results/paired_comparison.h"
#include "bench/runner/worker_client.h"

/* Each creates a client from the options and has its executable describe itself. The caller frees
 * `client`, whatever the result. */

/* For this program. */
bool open_client(const struct arguments *arguments, struct worker_client *client,
                 struct cb_error *error);
/* For one side of `ab`, with that side's executable, plug-in and library build. */
bool open_side_client(const struct arguments *arguments, enum side side,
                      struct worker_client *client, struct cb_error *error);

#endif
