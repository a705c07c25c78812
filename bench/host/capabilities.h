/* Which instructions the cores run. */
#ifndef BENCH_HOST_CAPABILITIES_H
#define BENCH_HOST_CAPABILITIES_H

#include "convbench.h"

/* cb_feature bits, as the system reports them for all cores. */
uint32_t features_detect(void);

/* Sets `*confirmed` to those of `reported` that a child process executed on each of `cpus` without
 * SIGILL. Some kernels report what only the boot core has: the Exynos 9810's big cores lack FP16.
 */
bool features_probe(uint32_t reported, const int *cpus, size_t cpu_count, uint32_t *confirmed,
                    struct cb_error *error);

#endif
