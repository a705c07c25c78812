/* From --backend, --kernel and their per-side forms to the backends of a selection. Names are
 * borrowed from the arguments and from the executables' descriptions. */
#ifndef BENCH_CLI_BACKEND_OPTIONS_H
#define BENCH_CLI_BACKEND_OPTIONS_H

#include "bench/cli/options.h"
#include "bench/results/paired_comparison.h"

/* Without --backend, selects the default backends, and `with_reference` the reference too. */
bool select_backends(const struct arguments *arguments, const json_t *description,
                     bool with_reference, struct selection *selection, struct cb_error *error);

/* For `ab`. The selection gets the new side's backends. If the base side has another backend or
 * kernel, `base` receives it; otherwise base->name is nullptr. */
bool select_paired_backends(const struct arguments *arguments,
                            const json_t *const descriptions[SIDE_COUNT], struct backend_spec *base,
                            struct selection *selection, struct cb_error *error);

/* Whether --kernel is "all" or "fastest", whichever `keyword` is. */
bool has_kernel_keyword(const struct arguments *arguments, const char *keyword);

/* Without --dtype, adds each selected peer again in f32, which may be its faster type. */
void append_f32_baselines(const struct arguments *arguments, const json_t *description,
                          struct selection *selection);

#endif
