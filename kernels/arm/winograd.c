/* Winograd's transforms on NEON. Transformed values have the type of the tensors. */
#include "kernels/arm/kernels.h"

#if HAS_WINOGRAD

#define TRANSFORMED_BITS ELEMENT_BITS
typedef element transformed_element;

#define multiply_add(value, factor, addend) acc_fma(addend, value, acc_set(factor))
#define load_up_to                          load_partial
#define store_up_to                         store_partial
#define to_accumulator(value)               ((accumulator){{value}})
#define from_accumulator(acc)               ((acc).parts[0])

#define DECLARE_ACTIVATION(name, epilogue)                                                         \
    struct epilogue_constants name##_constants;                                                    \
    init_epilogue(&name##_constants, epilogue);                                                    \
    activation_params name = {&name##_constants, name##_constants.steps}

#include "kernels/common/winograd.h"

#endif
