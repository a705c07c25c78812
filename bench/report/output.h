/* Writes a JSON file so that it is either whole or as it was. */
#ifndef BENCH_REPORT_OUTPUT_H
#define BENCH_REPORT_OUTPUT_H

#include <jansson.h>

#include "convbench.h"

/* A path that no other run has, for the caller to free: in $CONVBENCH_RESULTS, else in results/ of
 * the checkout that holds the current directory, else in the current directory. */
char *output_default_path(const char *command);

/* Whether output_write is likely to succeed. Leaves no trace. */
bool output_check(const char *path, struct cb_error *error);

/* "-" and "/dev/stdout" are. */
bool output_is_stdout(const char *path);

/* A symbolic link is followed. A device or a pipe is written in place. */
bool output_write(const char *path, const json_t *json, struct cb_error *error);

#endif
