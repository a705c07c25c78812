#include "models/graph/lifetimes.h"

#include "tensor.h"

void graph_find_last_steps(const struct cb_graph *graph, size_t *last_steps)
{
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        last_steps[i] = i;
        for (int input = 0; input < op_count_inputs(op); input++)
            if (op->inputs[input] >= 0)
                last_steps[op->inputs[input]] = i;
    }
    for (size_t i = 0; i < cb_get_output_count(graph); i++)
        last_steps[cb_get_output_op_index(graph, i)] = LIFETIME_UNBOUNDED;
}
