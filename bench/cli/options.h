/* The table of options, and a command line parsed by it. */
#ifndef BENCH_CLI_OPTIONS_H
#define BENCH_CLI_OPTIONS_H

#include <jansson.h>

#include "convbench.h"

/* A command takes whole groups of options. */
enum option_group {
    GROUP_NETWORK = 1 << 0,
    GROUP_SELECT = 1 << 1,
    GROUP_CASES = 1 << 2,
    GROUP_PLUGIN = 1 << 3,
    GROUP_CORES = 1 << 4,
    GROUP_WORKERS = 1 << 5,
    GROUP_TIMING = 1 << 6,
    GROUP_SIDES = 1 << 7,
    GROUP_OUTPUT = 1 << 8,
    GROUP_INFO = 1 << 9,
    GROUP_HELP = 1 << 10,
    GROUP_SWEEP = 1 << 11,
    GROUP_RUN = 1 << 12,
    GROUP_PROFILE = 1 << 13,
    GROUP_PLAN = 1 << 14,
};

/* Each base option is followed by its new one. */
enum option_id {
    OPTION_MODEL,
    OPTION_CONV,
    OPTION_RESOLUTION,
    OPTION_BATCH,
    OPTION_SWEEP,
    OPTION_FILTER,
    OPTION_KIND,
    OPTION_BACKEND,
    OPTION_KERNEL,
    OPTION_DTYPE,
    OPTION_LAYOUT,
    OPTION_THREADS,
    OPTION_SEED,
    OPTION_INPUT,
    OPTION_WEIGHTS,
    OPTION_BIAS,
    OPTION_EXPECTED,
    OPTION_PLUGIN,
    OPTION_CPU,
    OPTION_ISA,
    OPTION_CACHE,
    OPTION_TIMEOUT,
    OPTION_PROGRESS,
    OPTION_LABEL,
    OPTION_COUNTERS,
    OPTION_BUDGET,
    OPTION_ITERATIONS,
    OPTION_RATE,
    OPTION_SORT,
    OPTION_BASE_BACKEND,
    OPTION_NEW_BACKEND,
    OPTION_BASE_KERNEL,
    OPTION_NEW_KERNEL,
    OPTION_BASE_DTYPE,
    OPTION_NEW_DTYPE,
    OPTION_BASE_PLUGIN,
    OPTION_NEW_PLUGIN,
    OPTION_BASE_LIBRARY,
    OPTION_NEW_LIBRARY,
    OPTION_THRESHOLD,
    OPTION_RESUME,
    OPTION_OUTPUT,
    OPTION_SINGLE_CASE,
    OPTION_JSON,
    OPTION_MAN,
    OPTION_BASH,
    OPTION_ZSH,
    OPTION_FISH,
    OPTION_COUNT,
};

enum { MAX_OPTION_SECONDS = 86400 };

enum option_form {
    FORM_ONE,      /* the last one given counts */
    FORM_REPEATED, /* each one counts */
    FORM_LIST,     /* each one counts, and commas separate more */
};

struct option_info {
    const char *name;
    unsigned group;    /* one or more of enum option_group */
    const char *value; /* as in FILE; nullptr for a switch */
    const char *help;
    enum option_form form;
    const char *const *choices; /* to complete from, ended by nullptr; or nullptr */
    char letter;
};

extern const struct option_info option_table[OPTION_COUNT];

struct arguments {
    int argc; /* main's */
    const char *program;
    const char *command;
    bool help;
    json_t *operands;             /* an array of strings, which need not be UTF-8 */
    json_t *values[OPTION_COUNT]; /* likewise, or nullptr if the option was not given */
};

/* `words` follow the command's name, up to nullptr. */
bool arguments_parse(char **words, unsigned groups, struct arguments *arguments,
                     struct cb_error *error);
void arguments_free(struct arguments *arguments);

/* nullptr past the last. */
const char *get_operand(const struct arguments *arguments, size_t index);
const char *get_option_item(const struct arguments *arguments, enum option_id id, size_t index);
/* Of an option that takes one value; nullptr if it was not given. */
const char *get_option_value(const struct arguments *arguments, enum option_id id);

/* These leave `*value` alone if the option was not given. */
bool parse_integer_option(const struct arguments *arguments, enum option_id id, long long minimum,
                          long long maximum, long long *value, struct cb_error *error);
bool parse_number_option(const struct arguments *arguments, enum option_id id, double maximum,
                         double *value, struct cb_error *error);
bool parse_choice_option(const struct arguments *arguments, enum option_id id, int *value,
                         struct cb_error *error);

/* Of one value of the option `id`. */
bool parse_integer(enum option_id id, const char *text, long long minimum, long long maximum,
                   long long *value, struct cb_error *error);

/* A new object with the options that were given. */
json_t *options_to_json(const struct arguments *arguments);

#endif
