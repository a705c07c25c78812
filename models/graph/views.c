#include "models/graph/views.h"

#include "tensor.h"

#include <string.h>

void op_view_init(struct op_view *view, const struct cb_graph *graph, size_t index)
{
    view->op = *graph->ops[index];
    for (int input = 0; input < op_count_inputs(&view->op); input++)
        view->op.inputs[input] = CB_GRAPH_INPUT(input);
    view->ops[0] = &view->op;
    view->graph = graph_get_prefix(graph, 1);
    view->graph.ops = view->ops;
}

struct cb_graph graph_get_prefix(const struct cb_graph *graph, size_t op_count)
{
    struct cb_graph prefix = *graph;
    prefix.op_count = op_count;
    prefix.extra_output_count = 0;
    return prefix;
}

size_t graph_get_input_tensors(const struct cb_graph *graph,
                               struct cb_tensor tensors[static CB_MAX_INPUTS])
{
    size_t count = 0;
    memset(tensors, 0, CB_MAX_INPUTS * sizeof *tensors);
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        for (int input = 0; input < op_count_inputs(op); input++) {
            if (op->inputs[input] >= 0)
                continue;
            size_t index = (size_t)CB_GRAPH_INPUT(op->inputs[input]);
            tensors[index] = cb_get_input_tensor(op, input);
            count = MAX(count, index + 1);
        }
    }
    return count;
}
