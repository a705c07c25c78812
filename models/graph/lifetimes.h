/* Tensor lifetimes, in a graph that executes one operator per step. A tensor is identified by the
 * index of the operator that writes it. */
#ifndef MODELS_GRAPH_LIFETIMES_H
#define MODELS_GRAPH_LIFETIMES_H

#include "convbench.h"

/* The last step of a graph output: it stays live after every step. */
#define LIFETIME_UNBOUNDED SIZE_MAX

/* Sets last_steps[i], for each of the op_count operators, to the last step that reads its output,
 * or to the operator's own step if none does. Linear time. */
void graph_find_last_steps(const struct cb_graph *graph, size_t *last_steps);

#endif
