/* Hands the commands that are Python scripts over to an interpreter. */
#ifndef BENCH_CLI_PYTHON_EXEC_H
#define BENCH_CLI_PYTHON_EXEC_H

#include "convbench.h"

/* Builds the argv, for execv or posix_spawn, that runs `args`: a command's name, its arguments and
 * nullptr. Sets CONVBENCH_EXECUTABLE in this process's environment. The caller frees `*argv_out`,
 * one block that borrows the strings of `args`. */
bool create_python_argv(char *const *args, char ***argv_out, struct cb_error *error);

#endif
