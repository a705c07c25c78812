#include "bench/verify/oracle_cache.h"

size_t estimate_verification_bytes(const struct network *network, enum cb_dtype dtype)
{
    size_t weight_count = 0, max_operand_count = 0, max_output_count = 0, graph_input_count = 0;
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        /* The oracle also keeps 16 copies of a filter. */
        size_t operand_count = 16 * op_get_depth(op);
        for (int k = 0; k < op_count_inputs(op); k++) {
            size_t count = count_elements(op_get_input_shape(op, k));
            operand_count += count;
            graph_input_count += op->inputs[k] < 0 ? count : 0;
        }
        weight_count += op_count_weights(op);
        max_operand_count = MAX(max_operand_count, operand_count);
        max_output_count = MAX(max_output_count, count_elements(op->output));
    }

    /* Three workloads and two instances. Two more copies of a small input are kept. */
    size_t stored_count = 3 * weight_count + 4 * graph_input_count + 2 * max_output_count;
    size_t kept_bytes = 2 * MIN(graph_input_count * dtype_bytes(dtype), MAX_KEPT_INPUT_BYTES);
    size_t result_bytes = max_output_count * RESULT_BYTES_PER_ELEMENT;
    if (network->count == 1)
        result_bytes = MAX(result_bytes, MIN(DATA_SET_COUNT * result_bytes, MAX_CACHED_BYTES));
    else /* the checkpoints of three error models, an output, and a tensor that stays live */
        result_bytes = (3 * MAX_PREFIX_COUNT + 2) * max_output_count * sizeof(double);
    return stored_count * dtype_bytes(dtype) + max_operand_count * sizeof(double) + kept_bytes +
           result_bytes;
}
