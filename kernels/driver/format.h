/* How the operands of a convolution are stored. */
#ifndef KERNELS_DRIVER_FORMAT_H
#define KERNELS_DRIVER_FORMAT_H

#include "kernels/kernel.h"

/* The DTYPE part of a kernel name, which is the activation type. */
static inline const char *get_dtype_prefix(enum cb_dtype dtype)
{
    static const char *const prefixes[] = {
        [SCALAR_F16] = "f16", [SCALAR_F32] = "f32", [SCALAR_U8] = "u8", [SCALAR_S8] = "s8"};
    return prefixes[get_operand_types(dtype).activation];
}

/* Padding has the real value 0. Returns the byte that represents it in the input of `op`: the zero
 * point of an 8-bit type, or each byte of a floating-point zero. */
static inline uint8_t get_padding_byte(const struct cb_op *op)
{
    return dtype_is_quantised(op->input_dtypes[0]) ? (uint8_t)op->quantisation.input_zero : 0;
}

#endif
