/* Defines the tensors and the nodes of an XNNPACK subgraph. */
#ifndef BENCH_BACKENDS_XNNPACK_RUNTIME_NODES_H
#define BENCH_BACKENDS_XNNPACK_RUNTIME_NODES_H

#include "bench/backends/xnnpack/api.h"

struct builder {
    const struct cb_graph *graph;
    xnn_subgraph_t subgraph;
    enum xnn_status status; /* of the first call that failed */
    uint32_t input_ids[CB_MAX_INPUTS];
    uint32_t *output_ids;  /* of each operator */
    float *derived_floats; /* the unused part of the memory for values that outlive the subgraph */
    struct xnn_external_value externals[CB_MAX_INPUTS + CB_MAX_OUTPUTS];
    uint32_t external_count;
};

/* Makes the call unless an earlier one failed. */
#define CALL(builder, call)                                                                        \
    ((builder)->status = (builder)->status == xnn_status_success ? (call) : (builder)->status)

/* An operator with the IDs of its tensors. */
struct node {
    const struct cb_op *op;
    uint32_t inputs[CB_MAX_INPUTS], output;
};

typedef void define_function(struct builder *builder, const struct node *node);

/* nullptr if the runtime does not run `op`. */
define_function *find_define_function(const struct cb_op *op);

/* With XNN_VALUE_FLAG_EXTERNAL_INPUT or _OUTPUT in `flags`, it takes the next external ID. */
uint32_t define_tensor(struct builder *builder, struct cb_tensor tensor, uint32_t flags);

/* The elements of builder.derived_floats that `op` uses. */
size_t count_derived_floats(const struct cb_op *op);

#endif
