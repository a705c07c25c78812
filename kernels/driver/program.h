/* A graph, compiled for a list of kernel sets such as kernel_sets. The functions correspond to
 * those of struct cb_backend. */
#ifndef KERNELS_DRIVER_PROGRAM_H
#define KERNELS_DRIVER_PROGRAM_H

#include "kernels/kernel.h"

struct program;

bool program_supports(const struct kernel_set *const *sets, const struct cb_graph *graph,
                      const struct cb_target *target, struct cb_error *reason);
struct program *program_create(const struct kernel_set *const *sets, const struct cb_graph *graph,
                               const struct cb_buffers *buffers, const struct cb_target *target,
                               struct cb_choice *choice, struct cb_error *error);
void program_run(const struct program *program);
void program_free(struct program *program);

#endif
