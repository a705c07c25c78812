/* The kernel set of one instruction set and data type. */
#include KERNELS_HEADER

#define LIST_KERNEL(name) &SYMBOL(name),

extern const struct isa ISA_SYMBOL;

static const struct kernel *const kernels[] = {KERNEL_LIST(LIST_KERNEL) nullptr};

const struct kernel_set SYMBOL(set) = {
    .isa = &ISA_SYMBOL,
    .dtype = DTYPE,
    .accumulator = ACCUMULATOR_TYPE,
    .kernels = kernels,
    .operator_kernels = SYMBOL(operator_kernels),
};
