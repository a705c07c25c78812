/* Subgraphs that borrow the operators and weights of a graph, and a graph's input tensors. */
#ifndef MODELS_GRAPH_VIEWS_H
#define MODELS_GRAPH_VIEWS_H

#include "convbench.h"

/* `graph` points into the struct, so it must not be copied or moved. */
struct op_view {
    struct cb_graph graph;
    struct cb_op op;
    const struct cb_op *ops[1];
};

/* Makes view->graph a graph of operator `index` alone, whose input i is cb_buffers.inputs[i]. */
void op_view_init(struct op_view *view, const struct cb_graph *graph, size_t index);

/* The first `op_count` operators. The last of them writes the only output. */
struct cb_graph graph_get_prefix(const struct cb_graph *graph, size_t op_count);

/* Describes each of cb_buffers.inputs; all zero for one that no operator reads. Returns the highest
 * index that is read, plus one. */
size_t graph_get_input_tensors(const struct cb_graph *graph,
                               struct cb_tensor tensors[static CB_MAX_INPUTS]);

#endif
