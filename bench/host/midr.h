/* MIDR_EL1, by which an Arm core tells what it is. 0 stands for unknown, or not Arm. */
#ifndef BENCH_HOST_MIDR_H
#define BENCH_HOST_MIDR_H

#include "convbench.h"

static inline unsigned midr_implementer(uint32_t midr)
{
    return midr >> 24;
}

uint32_t midr_of_cpu(int cpu);

/* Read from the register, where the kernel allows that. */
uint32_t midr_of_this_core(void);

/* As in Cortex-A76; for a core that is not in the table, its implementer and part numbers. */
void midr_name(uint32_t midr, char *name, size_t size);

/* Whether it is a design for efficiency, which a higher clock does not make the faster core. */
bool midr_is_little(uint32_t midr);

/* The data types, as text, for which peer libraries have a GEMM for this core that differs from
 * their default. nullptr if there are none. */
const char *midr_get_tuned_gemm_dtypes(uint32_t midr);

#endif
