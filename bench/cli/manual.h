/* Every command that users see, in C or a script, in one form: what the help, the man page and the
 * completions are made from. */
#ifndef BENCH_CLI_MANUAL_H
#define BENCH_CLI_MANUAL_H

#include "bench/cli/commands.h"

#define MANUAL_SUMMARY "verify and time the convolutions of a network, and compare the results"
#define MANUAL_STATUS                                                                              \
    "0 ok; 1 a wrong result, a crashed case or, from compare, a regression; 2 bad usage or "       \
    "input; 3 nothing could be measured, or the reports allow no verdict."

/* An option, or without a name and a letter an operand. */
struct manual_item {
    const char *name;
    char letter;
    const char *value; /* nullptr for a switch */
    const char *help;
    char choices[400]; /* separated by spaces */
};

struct manual_page {
    const char *name, *summary, *example;
    char operands[80];
    size_t item_count;
    struct manual_item items[OPTION_COUNT + 1];
};

/* False past the last. */
bool manual_get_page(size_t index, struct manual_page *page);
/* The index of the command, or -1 with the choices. */
int manual_find(const char *name, struct cb_error *error);

static inline bool item_is_option(const struct manual_item *item)
{
    return item->name || item->letter;
}

/* As in "-o, --output FILE", and what it does with its choices. For the caller to free. */
char *format_item_label(const struct manual_item *item);
char *format_item_help(const struct manual_item *item);

void print_overview(FILE *file);
bool print_command_help(const char *name, struct cb_error *error);
void print_bash_completions(void);
void print_zsh_completions(void);
void print_fish_completions(void);

#endif
