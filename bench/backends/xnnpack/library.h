/* XNNPACK as a whole: its initialisation, its version and its status codes.
 *
 * scripts/api_flags.py defines, as 0 or 1, what distinguishes the generations of its API:
 *   XNNPACK_RESHAPES     reshape is a step of its own, operators are generic, graphs take FP16
 *   XNNPACK_CODE_CACHE   create takes a code cache; graphs take constants in FP32 only
 *   XNNPACK_ALIGNMENT    reshape returns an alignment after the workspace's size
 *   XNNPACK_UNARY_TABLE  a unary operator takes a look-up table
 *   XNNPACK_CONCATENATE  one graph node concatenates a list of inputs
 *   XNNPACK_PAD_RANK     a padding node takes its rank */
#ifndef BENCH_BACKENDS_XNNPACK_LIBRARY_H
#define BENCH_BACKENDS_XNNPACK_LIBRARY_H

#include <xnnpack.h>

#include "convbench.h"

/* The first call of a process fixes the instruction sets that XNNPACK uses. */
bool xnnpack_initialise(const struct cb_target *target, struct cb_error *error);

const char *xnnpack_get_version(void);

/* True on success; otherwise says that XNNPACK could not do `action`, and why. */
bool xnnpack_check_status(enum xnn_status status, const char *action, struct cb_error *error);

#endif
