/* How a worker is started. */
#ifndef BENCH_RUNNER_COMMAND_H
#define BENCH_RUNNER_COMMAND_H

#include "convbench.h"

struct command {
    const char *file; /* for execvp */
    char **argv;      /* ends with "worker" and nullptr */
    char *text;       /* what they point into */
};

/* `path` may be a wrapper script. A bare name is looked for here first, then on PATH. */
bool command_create_for_path(const char *path, struct command *command, struct cb_error *error);

/* This program, behind whatever loader or emulator it was started with. `argc` is main's. */
bool command_create_for_self(int argc, struct command *command, struct cb_error *error);

void command_free(struct command *command);

#endif
