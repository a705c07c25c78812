#include "bench/backends/xnnpack/graph_builder.h"

#include <math.h>
#include <stdlib.h>

#include "bench/backends/xnnpack/library.h"
#include "models/data/arena.h"

void *graph_builder_allocate(struct graph_builder *builder, size_t bytes)
{
    void *memory =
        data_arena_allocate(&builder->memory, bytes + XNN_EXTRA_BYTES, &(struct cb_error){});
    builder->is_out_of_memory |= !memory;
    return memory;
}

struct operand graph_builder_append(struct graph_builder *builder, const struct cb_op *op)
{
    struct cb_graph *graph = &builder->graph;
    if (graph->op_count == builder->capacity) {
        size_t capacity = 2 * builder->capacity + 16;
        struct cb_op **ops =
            (struct cb_op **)realloc((void *)builder->ops, capacity * sizeof(void *));
        if (ops) {
            builder->ops = ops;
            builder->capacity = capacity;
            graph->ops = (const struct cb_op *const *)ops;
        }
        builder->is_out_of_memory |= !ops;
    }
    struct cb_op *copy = graph_builder_allocate(builder, sizeof *copy);
    if (!builder->is_out_of_memory) {
        *copy = *op;
        builder->ops[graph->op_count++] = copy;
    }
    return (struct operand){(int32_t)graph->op_count - 1, cb_get_output_tensor(op)};
}

void graph_builder_free(struct graph_builder *builder)
{
    data_arena_free(builder->memory);
    free((void *)builder->ops);
    *builder = (struct graph_builder){};
}

struct cb_op op_create(enum cb_op_type type, struct operand input, struct cb_shape shape)
{
    struct cb_op op = {.size = sizeof op, .type = type, .min = -INFINITY, .max = INFINITY};
    op_set_input(&op, 0, input);
    op_set_output(&op, input.tensor);
    op.output = shape;
    return op;
}

struct operand op_get_input(const struct cb_op *op, int index)
{
    return (struct operand){op->inputs[index], cb_get_input_tensor(op, index)};
}

void op_set_input(struct cb_op *op, int index, struct operand input)
{
    op->inputs[index] = input.source;
    op->input_shapes[index] = input.tensor.shape;
    op->input_dtypes[index] = input.tensor.dtype;
    op->quantisation.input_scales[index] = input.tensor.scale;
    op->quantisation.input_zeros[index] = input.tensor.zero;
}

void op_set_output(struct cb_op *op, struct cb_tensor tensor)
{
    op->output = tensor.shape;
    op->output_dtype = tensor.dtype;
    op->quantisation.output_scale = tensor.scale;
    op->quantisation.output_zero = tensor.zero;
}
