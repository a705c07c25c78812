#include "models/operators/work.h"

#include "models/operators/definition.h"
#include "tensor.h"

uint64_t op_count_unpadded_macs(const struct cb_op *op)
{
    const struct op_definition *definition = op_type_get_definition(op->type);
    return definition->count_macs ? definition->count_macs(op) : 0;
}

size_t op_count_constant_bytes(const struct cb_op *op, enum cb_dtype dtype)
{
    const struct op_definition *definition = op_type_get_definition(op->type);
    return definition->count_constant_bytes ? definition->count_constant_bytes(op, dtype) : 0;
}

struct layer_work layer_count_work(const struct layer *layer, enum cb_dtype dtype)
{
    const struct cb_op *op = &layer->op;
    size_t output_bytes = count_elements(op->output) * dtype_bytes(dtype);
    struct layer_work work = {op_count_unpadded_macs(op),
                              output_bytes + op_count_constant_bytes(op, dtype), output_bytes};
    for (int input = 0; input < op_count_inputs(op); input++)
        work.bytes += count_elements(op_get_input_shape(op, input)) * dtype_bytes(dtype);
    return work;
}
