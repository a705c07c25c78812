/* The network that the options name. */
#ifndef BENCH_CLI_MODEL_OPTIONS_H
#define BENCH_CLI_MODEL_OPTIONS_H

#include "bench/cli/options.h"
#include "models/networks/network.h"

#define DEFAULT_MODEL "mobilenet-v3-large"

/* `network` starts zeroed, and is the caller's to free whatever the result. */
bool load_model(const struct arguments *arguments, struct network *network, struct cb_error *error);

#endif
