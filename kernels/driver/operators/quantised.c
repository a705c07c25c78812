#include "kernels/driver/operators/quantised.h"

/* The fixed-point kernels read whole rows of both operands. */
static bool has_scalar_rows(const struct cb_op *op)
{
    for (int i = 0; i < 2; i++)
        if (op->input_shapes[i].c == 1 && !shapes_are_equal(op->input_shapes[i], op->output))
            return true;
    return false;
}

bool has_int8_kernel(const struct cb_op *op)
{
    if (op->type == CB_CONV || op->type == CB_GLOBAL_AVERAGE_POOL || is_table_lookup(op))
        return true;
    if (op_get_category(op) == OP_BINARY)
        return !has_scalar_rows(op) && init_fixed_point_binary(op, &(struct fixed_point_binary){});
    bool copies_bytes = op_get_category(op) == OP_MOVEMENT || op->type == CB_MAX_POOL;
    for (int i = 0; i < op_count_inputs(op); i++)
        copies_bytes &= keeps_quantisation(op, i);
    return copies_bytes;
}

/* Applies the operator of `stage` to each entry of `table`. */
static bool map_table(const struct stage *stage, const struct selector *selector, uint8_t *table)
{
    struct cb_op op = *stage->op;
    op.input = op.output = (struct cb_shape){1, 1, 1, TABLE_SIZE};
    struct f32_operator *state = create_f32_operator(&op, selector);
    if (!state)
        return false;
    run_f32_operator(state, &op, (const void *[]){table}, table);
    free_f32_operator(state);
    return true;
}

void prepare_fixed_point_binary(const struct stage *stage, struct fixed_point_binary *binary)
{
    init_fixed_point_binary(stage->op, binary);
    binary->range = get_output_range(stage->op, stage->min, stage->max);
}

bool prepare_quantised_stages(struct step *step, const struct selector *selector)
{
    size_t count = 0;
    for (size_t i = 0; i < step->stage_count; i++) {
        const struct stage stage = step->stages[i];
        if (!is_table_lookup(stage.op)) {
            step->stages[count] = stage;
            prepare_fixed_point_binary(&stage, &step->stages[count++].quantised.binary);
            continue;
        }
        if (!count || !is_table_lookup(step->stages[count - 1].op)) {
            step->stages[count++] = stage;
            for (size_t entry = 0; entry < TABLE_SIZE; entry++)
                step->stages[count - 1].quantised.table[entry] = (uint8_t)entry;
        }
        if (!map_table(&stage, selector, step->stages[count - 1].quantised.table))
            return false;
    }
    step->stage_count = count;
    return true;
}
