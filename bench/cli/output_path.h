#ifndef BENCH_CLI_OUTPUT_PATH_H
#define BENCH_CLI_OUTPUT_PATH_H

#include "bench/cli/options.h"

/* Whether `path` can be written, and is none of the files that the command reads or runs. */
bool check_output_path(const struct arguments *arguments, const char *path, struct cb_error *error);

/* Whether both name one existing file. `other_path` may be nullptr. */
bool is_same_path(const char *path, const char *other_path);

#endif
