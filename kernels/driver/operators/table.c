#include "kernels/driver/operators/quantised.h"

extern const struct operator_functions average_pool_operator, block_operator, concat_operator,
    conv_operator, elementwise_operator, global_average_pool_operator, max_pool_operator,
    pad_operator, reshape_operator, resize_bilinear_operator, resize_nearest_operator,
    shuffle_operator, slice_operator, softmax_operator, through_f32_operator, transpose_operator,
    transposed_conv_operator;

/* Every activation and binary operator uses elementwise_operator. */
static const struct operator_functions *const operators[CB_OP_TYPE_COUNT] = {
    [CB_AVERAGE_POOL] = &average_pool_operator,
    [CB_CHANNEL_SHUFFLE] = &shuffle_operator,
    [CB_CONCAT] = &concat_operator,
    [CB_CONV] = &conv_operator,
    [CB_DEPTH_TO_SPACE] = &block_operator,
    [CB_GLOBAL_AVERAGE_POOL] = &global_average_pool_operator,
    [CB_MAX_POOL] = &max_pool_operator,
    [CB_PAD] = &pad_operator,
    [CB_RESHAPE] = &reshape_operator,
    [CB_RESIZE_BILINEAR] = &resize_bilinear_operator,
    [CB_RESIZE_NEAREST] = &resize_nearest_operator,
    [CB_SLICE] = &slice_operator,
    [CB_SOFTMAX] = &softmax_operator,
    [CB_SPACE_TO_DEPTH] = &block_operator,
    [CB_TRANSPOSE] = &transpose_operator,
    [CB_TRANSPOSED_CONV] = &transposed_conv_operator,
};

/* A rough figure, which only affects the partitioning. */
static double estimate_cycles(const struct cb_op *op)
{
    enum { ELEMENTS_PER_CYCLE = 5, EXP_COST = 4 };
    double element_count = (double)MAX(count_elements(op->input), count_elements(op->output));
    if (op->type == CB_SLICE)
        element_count = (double)count_elements(op->output);
    if (op->type == CB_MAX_POOL || op->type == CB_AVERAGE_POOL)
        element_count = (double)count_elements(op->output) * op->conv.kernel_h * op->conv.kernel_w;
    bool uses_exp = op->type == CB_SIGMOID || op->type == CB_SILU || op->type == CB_TANH ||
                    op->type == CB_ELU || op->type == CB_GELU || op->type == CB_EXP ||
                    op->type == CB_SOFTMAX;
    return element_count * (uses_exp ? EXP_COST : 1) / ELEMENTS_PER_CYCLE;
}

bool step_init(struct step *step, const struct cb_op *op, const struct selector *selector,
               struct cb_error *reason)
{
    bool is_elementwise = op_get_category(op) == OP_ACTIVATION || op_get_category(op) == OP_BINARY;
    *step = (struct step){
        .op = op, .functions = is_elementwise ? &elementwise_operator : operators[op->type]};
    if (!step->functions)
        return op_type_decline(op->type, reason);
    if (dtype_is_quantised(selector->dtype) && !has_int8_kernel(op))
        step->functions = &through_f32_operator;
    return step->functions->select_kernel(step, selector, reason);
}

bool select_operator_kernel(struct step *step, const struct selector *selector,
                            struct cb_error *reason)
{
    enum cb_op_type type = is_table_lookup(step->op) ? CB_CLAMP : step->op->type;
    step->set = select_operator_set(selector, type);
    if (!step->set)
        return op_type_decline(step->op->type, reason);
    step->kernel = &step->set->operator_kernels[type];
    step->accumulator = step->kernel->accumulator;
    step->cycles = estimate_cycles(step->op);
    return true;
}

struct partition get_row_partition(const struct program *, const struct step *step,
                                   enum partition_kind kind)
{
    return kind == PARTITION_ROWS ? make_row_partition(step->op->output, 1) : (struct partition){};
}
