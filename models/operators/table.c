#include "models/operators/definition.h"

/* X(type, its op_definition), in alphabetical order. */
#define OPERATOR_LIST(X)                                                                           \
    X(CB_ADD, binary_definition)                                                                   \
    X(CB_AVERAGE_POOL, average_pool_definition)                                                    \
    X(CB_BROADCAST_ADD, binary_definition)                                                         \
    X(CB_BROADCAST_MULTIPLY, binary_definition)                                                    \
    X(CB_CHANNEL_SHUFFLE, channel_shuffle_definition)                                              \
    X(CB_CLAMP, clamp_definition)                                                                  \
    X(CB_CONCAT, concat_definition)                                                                \
    X(CB_CONV, conv_definition)                                                                    \
    X(CB_DEPTH_TO_SPACE, block_definition)                                                         \
    X(CB_ELU, alpha_activation_definition)                                                         \
    X(CB_EXP, parameterless_definition)                                                            \
    X(CB_GELU, parameterless_definition)                                                           \
    X(CB_GLOBAL_AVERAGE_POOL, global_average_pool_definition)                                      \
    X(CB_HARDSIGMOID, hardsigmoid_definition)                                                      \
    X(CB_HARDSWISH, parameterless_definition)                                                      \
    X(CB_LEAKY_RELU, alpha_activation_definition)                                                  \
    X(CB_MAXIMUM, binary_definition)                                                               \
    X(CB_MAX_POOL, max_pool_definition)                                                            \
    X(CB_MINIMUM, binary_definition)                                                               \
    X(CB_MULTIPLY, binary_definition)                                                              \
    X(CB_PAD, pad_definition)                                                                      \
    X(CB_PRELU, binary_definition)                                                                 \
    X(CB_RESHAPE, reshape_definition)                                                              \
    X(CB_RESIZE_BILINEAR, resize_bilinear_definition)                                              \
    X(CB_RESIZE_NEAREST, resize_nearest_definition)                                                \
    X(CB_SIGMOID, parameterless_definition)                                                        \
    X(CB_SILU, parameterless_definition)                                                           \
    X(CB_SLICE, slice_definition)                                                                  \
    X(CB_SOFTMAX, parameterless_definition)                                                        \
    X(CB_SPACE_TO_DEPTH, block_definition)                                                         \
    X(CB_SUBTRACT, binary_definition)                                                              \
    X(CB_TANH, parameterless_definition)                                                           \
    X(CB_TRANSPOSE, transpose_definition)                                                          \
    X(CB_TRANSPOSED_CONV, transposed_conv_definition)

#define DECLARE_OPERATOR(type, symbol) extern const struct op_definition symbol;
#define INDEX_OPERATOR(type, symbol)   [type] = &(symbol),

OPERATOR_LIST(DECLARE_OPERATOR)

static const struct op_definition *const definitions[CB_OP_TYPE_COUNT] = {
    OPERATOR_LIST(INDEX_OPERATOR)};

const struct op_definition *op_type_get_definition(enum cb_op_type type)
{
    static const struct op_definition empty;
    return definitions[type] ? definitions[type] : &empty;
}
