/* Which cases the options select, but for their backends. */
#ifndef BENCH_CLI_SELECTION_H
#define BENCH_CLI_SELECTION_H

#include "bench/cli/options.h"
#include "bench/results/plan.h"

/* `selection` starts zeroed, and is the caller's to free whatever the result. */
bool selection_parse(const struct arguments *arguments, const struct network *network,
                     struct selection *selection, struct cb_error *error);
void selection_free(struct selection *selection);

size_t selection_get_max_threads(const struct selection *selection);

/* Explains an empty selection, and returns false. */
bool reject_empty_selection(const struct arguments *arguments, const struct network *network,
                            const struct selection *selection, struct cb_error *error);

#endif
