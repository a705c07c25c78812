/* The int8 kernel set of one instruction set. It serves all four quantised types. */
#include "kernels/int8/kernels.h"

#define LIST_KERNEL(name) &INT8_SYMBOL(name),

extern const struct isa ISA_SYMBOL;

static const struct kernel *const kernels[] = {INT8_KERNEL_LIST(LIST_KERNEL) nullptr};

const struct kernel_set INT8_SYMBOL(set) = {
    .isa = &ISA_SYMBOL,
    .dtype = CB_S8_PER_CHANNEL,
    .accumulator = CB_ACCUMULATE_I32,
    .kernels = kernels,
#ifndef __ARM_FEATURE_DOTPROD
    .operator_kernels = int8_operator_kernels,
#endif
};
