/* Finds out how XNNPACK computes an operator, by creating a small one of the same kernel family.
 * The answer depends on XNNPACK's version and build options, on the CPU and on the API: only the
 * graph runtime gives GEMMs to SME. XNNPACK must be initialised. */
#ifndef BENCH_BACKENDS_XNNPACK_PROBE_H
#define BENCH_BACKENDS_XNNPACK_PROBE_H

#include "bench/backends/xnnpack/api.h"

/* Returns false, with the reason, if XNNPACK has no f16 kernels. Its runtime might then fall back
 * to f32 silently. */
bool xnnpack_probe_f16(const struct cb_target *target, struct cb_error *reason);

/* Returns the narrowest accumulator of the operators of `graph`. */
enum cb_accumulator xnnpack_probe_accumulator(const struct xnnpack_api *api,
                                              const struct cb_graph *graph);

/* Returns "sme" or "sme2" if an operator of `graph` runs on the matrix unit; else nullptr. */
const char *xnnpack_probe_matrix_isa(const struct xnnpack_api *api, const struct cb_graph *graph);

/* Whether the CPU has SME and XNNPACK's f16 and f32 GEMMs leave it unused. This one may be called
 * before xnnpack_initialise, and does not fix the instruction sets. */
bool xnnpack_probe_unused_sme(void);

#endif
