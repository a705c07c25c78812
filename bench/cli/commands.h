/* The commands that are written in C. Each lives in cmd_NAME.c. */
#ifndef BENCH_CLI_COMMANDS_H
#define BENCH_CLI_COMMANDS_H

#include "bench/cli/options.h"
#include "bench/status.h"

/* `error` is printed if the status is not ok, unless it is empty. */
typedef enum status command_function(const struct arguments *arguments, struct cb_error *error);

command_function cmd_run, cmd_verify, cmd_ab, cmd_list, cmd_info, cmd_describe, cmd_help, cmd_plan,
    cmd_profile, cmd_loop, cmd_summarise, cmd_worker;

struct command_info {
    const char *name;
    command_function *function;
    unsigned groups; /* of options */
    size_t max_operands;
    const char *operands;       /* as the usage line shows them */
    const char *summary;        /* nullptr hides the command */
    const char *example;        /* what follows the name */
    const char *const *choices; /* of the first operand; or nullptr */
};

/* Ends with an entry without a name. */
extern const struct command_info command_table[];

extern const char *const list_topics[];

#endif
