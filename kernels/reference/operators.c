#include "kernels/reference/operators.h"

#define INDEX_KERNEL(type, kernel) [type] = (kernel),

static reference_kernel *const float_kernels[CB_OP_TYPE_COUNT] = {
    REFERENCE_FLOAT_KERNELS(INDEX_KERNEL)};
static reference_kernel *const integer_kernels[CB_OP_TYPE_COUNT] = {
    REFERENCE_INTEGER_KERNELS(INDEX_KERNEL)};

reference_kernel *reference_find_float_kernel(enum cb_op_type type)
{
    return float_kernels[type];
}

reference_kernel *reference_find_integer_kernel(enum cb_op_type type)
{
    return integer_kernels[type];
}
