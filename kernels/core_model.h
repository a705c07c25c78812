/* The peak rates and cache sizes of a CPU core, from which kernels derive their costs and block
 * sizes. */
#ifndef KERNELS_CORE_MODEL_H
#define KERNELS_CORE_MODEL_H

#include "include/tensor.h"

enum memory_level { LEVEL_L1, LEVEL_L2, LEVEL_L3, LEVEL_DRAM, LEVEL_COUNT };

struct core_model {
    /* Per cycle: vector multiply-add instructions, and the bytes of their results. */
    double fma_instructions, fma_bytes;
    bool is_in_order;
    size_t cache_bytes[LEVEL_DRAM];
    double read_bytes[LEVEL_COUNT]; /* per cycle, for sequential reads from each level */
    bool is_measured;               /* the rates are not from the table */
};

/* The table is indexed by `midr`, and on x86 by the running CPU. A core that is not in it gets a
 * generic model. */
const struct core_model *get_tabulated_core_model(uint32_t midr);
bool is_core_tabulated(uint32_t midr);

/* Sets the model for this process, before any kernel is selected. nullptr restores the table. */
void set_core_model(const struct core_model *model);

/* Returns the model that was set, or otherwise the tabulated one. */
const struct core_model *get_core_model(uint32_t midr);

/* The cycles per multiply-add instruction on vectors of `vector_bytes`, at the peak rate. */
static inline double get_fma_cycles(const struct core_model *core, size_t vector_bytes)
{
    return MAX(1 / core->fma_instructions, (double)vector_bytes / core->fma_bytes);
}

/* The cycles per byte for repeated passes over `working_set_bytes`. */
double get_read_cycles(const struct core_model *core, size_t working_set_bytes);

/* The cycles for computation that runs beside prefetched reads. */
double overlap_cycles(const struct core_model *core, double compute_cycles, double read_cycles);

#endif
