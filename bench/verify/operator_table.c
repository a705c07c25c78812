#include "bench/verify/operator_table.h"

#include "tensor.h"

/* X(type, its operator_rules), in alphabetical order. */
#define OPERATOR_LIST(X)                                                                           \
    X(CB_ADD, add_rules)                                                                           \
    X(CB_AVERAGE_POOL, average_pool_rules)                                                         \
    X(CB_BROADCAST_ADD, add_rules)                                                                 \
    X(CB_BROADCAST_MULTIPLY, multiply_rules)                                                       \
    X(CB_CHANNEL_SHUFFLE, channel_shuffle_rules)                                                   \
    X(CB_CLAMP, clamp_rules)                                                                       \
    X(CB_CONCAT, concat_rules)                                                                     \
    X(CB_CONV, conv_rules)                                                                         \
    X(CB_DEPTH_TO_SPACE, block_rules)                                                              \
    X(CB_ELU, elu_rules)                                                                           \
    X(CB_EXP, exp_rules)                                                                           \
    X(CB_GELU, gelu_rules)                                                                         \
    X(CB_GLOBAL_AVERAGE_POOL, global_average_pool_rules)                                           \
    X(CB_HARDSIGMOID, hardsigmoid_rules)                                                           \
    X(CB_HARDSWISH, hardswish_rules)                                                               \
    X(CB_LEAKY_RELU, leaky_relu_rules)                                                             \
    X(CB_MAXIMUM, maximum_rules)                                                                   \
    X(CB_MAX_POOL, max_pool_rules)                                                                 \
    X(CB_MINIMUM, minimum_rules)                                                                   \
    X(CB_MULTIPLY, multiply_rules)                                                                 \
    X(CB_PAD, pad_rules)                                                                           \
    X(CB_PRELU, prelu_rules)                                                                       \
    X(CB_RESHAPE, reshape_rules)                                                                   \
    X(CB_RESIZE_BILINEAR, resize_rules)                                                            \
    X(CB_RESIZE_NEAREST, resize_rules)                                                             \
    X(CB_SIGMOID, sigmoid_rules)                                                                   \
    X(CB_SILU, silu_rules)                                                                         \
    X(CB_SLICE, slice_rules)                                                                       \
    X(CB_SOFTMAX, softmax_rules)                                                                   \
    X(CB_SPACE_TO_DEPTH, block_rules)                                                              \
    X(CB_SUBTRACT, subtract_rules)                                                                 \
    X(CB_TANH, tanh_rules)                                                                         \
    X(CB_TRANSPOSE, transpose_rules)                                                               \
    X(CB_TRANSPOSED_CONV, transposed_conv_rules)

#define DECLARE_OPERATOR(type, symbol) extern const struct operator_rules symbol;
#define INDEX_OPERATOR(type, symbol)   [type] = &(symbol),

OPERATOR_LIST(DECLARE_OPERATOR)

static const struct operator_rules *const operator_table[CB_OP_TYPE_COUNT] = {
    OPERATOR_LIST(INDEX_OPERATOR)};

const struct operator_rules *get_operator_rules(const struct cb_op *op)
{
    return operator_table[op->type];
}

bool check_operator_rules(const struct cb_graph *graph, struct cb_error *error)
{
    for (size_t i = 0; i < graph->op_count; i++)
        if (!get_operator_rules(graph->ops[i]))
            return cb_fail(error, "operator '%s' is not implemented in the oracle",
                           op_type_get_name(graph->ops[i]->type));
    return true;
}
