/* What the quantised types add to the driver's operators. */
#ifndef KERNELS_DRIVER_OPERATORS_QUANTISED_H
#define KERNELS_DRIVER_OPERATORS_QUANTISED_H

#include "kernels/driver/operators/operator.h"

/* Whether the output of `op` is a function of one input element alone, and so a table lookup. */
static inline bool is_table_lookup(const struct cb_op *op)
{
    return dtype_is_quantised(op->output_dtype) &&
           (op_get_category(op) == OP_ACTIVATION ||
            (op_has_constant(op) && count_elements(op->input_shapes[1]) == 1));
}

/* Whether the kernels of int8 sets can compute the quantised `op`. */
bool has_int8_kernel(const struct cb_op *op);

/* For a stage that is no table lookup. */
void prepare_fixed_point_binary(const struct stage *stage, struct fixed_point_binary *binary);

/* Sets the constants of the stages of `step`, and merges consecutive tables. Returns false if out
 * of memory. */
bool prepare_quantised_stages(struct step *step, const struct selector *selector);

/* A quantised operator that is computed in FP32, on dense tensors. */
struct f32_operator;

/* Returns nullptr if out of memory. */
struct f32_operator *create_f32_operator(const struct cb_op *op, const struct selector *selector);
void run_f32_operator(const struct f32_operator *state, const struct cb_op *op,
                      const void *const *inputs, void *output);
void free_f32_operator(struct f32_operator *state);

#endif
