/* Winograd's transforms on x86. Transformed values are FP32, so an FP16 output is rounded once. */
#include "kernels/x86/kernels.h"

#if HAS_WINOGRAD

#define TRANSFORMED_BITS 32
typedef float transformed_element;

#define multiply_add(value, factor, addend) vec_fma(value, vec_set(factor), addend)
#define to_accumulator(value)               (value)
#define from_accumulator(acc)               (acc)
#define DECLARE_ACTIVATION(name, epilogue)  activation_params name = epilogue

#include "kernels/common/winograd.h"

#endif
