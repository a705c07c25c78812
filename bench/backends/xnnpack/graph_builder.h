/* Builds a cb_graph from operators that are appended in execution order. */
#ifndef BENCH_BACKENDS_XNNPACK_GRAPH_BUILDER_H
#define BENCH_BACKENDS_XNNPACK_GRAPH_BUILDER_H

#include "convbench.h"

/* Starts zeroed. */
struct graph_builder {
    struct cb_graph graph;
    struct cb_op **ops;
    size_t capacity;
    struct data_arena *memory;
    bool is_out_of_memory;
};

/* A tensor, and the value of cb_op.inputs[] that refers to it. */
struct operand {
    int32_t source;
    struct cb_tensor tensor;
};

/* Appends a copy of `op`, and returns its output. */
struct operand graph_builder_append(struct graph_builder *builder, const struct cb_op *op);
/* Memory that lives as long as the graph, with XNNPACK's padding. nullptr if it runs out. */
void *graph_builder_allocate(struct graph_builder *builder, size_t bytes);
void graph_builder_free(struct graph_builder *builder);

/* An operator that reads `input` and writes `shape` in the same type, without a clamp. */
struct cb_op op_create(enum cb_op_type type, struct operand input, struct cb_shape shape);
struct operand op_get_input(const struct cb_op *op, int index);
void op_set_input(struct cb_op *op, int index, struct operand input);
void op_set_output(struct cb_op *op, struct cb_tensor tensor);

#endif
