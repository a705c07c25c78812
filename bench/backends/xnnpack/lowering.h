/* Rewrites a graph with the operators that XNNPACK has, as an application's exporter would: SiLU as
 * a sigmoid and a product, a channel shuffle as a transpose. An operator that XNNPACK has only in
 * f32 runs between two conversions. */
#ifndef BENCH_BACKENDS_XNNPACK_LOWERING_H
#define BENCH_BACKENDS_XNNPACK_LOWERING_H

#include "bench/backends/xnnpack/graph_builder.h"

/* Builds the result in `builder`, which the caller frees even on failure. False, with the name of
 * the operator, if XNNPACK cannot compute one. */
bool xnnpack_lower_graph(const struct cb_graph *graph, struct graph_builder *builder,
                         struct cb_error *reason);

/* For the rewrite rules. */
struct lowering {
    struct graph_builder *builder;
    bool has_failed;
};

/* Appends `op`, or operators that are equivalent to it. Returns the result. */
struct operand lower_op(struct lowering *lowering, struct cb_op op);
/* `input` in the type, the scale and the zero point of `format`. */
struct operand lower_conversion(struct lowering *lowering, struct operand input,
                                struct cb_tensor format);
/* Of a movement operator or a pool whose inputs have the output's format. False if no rule fits. */
bool rewrite_movement(struct lowering *lowering, const struct cb_op *op, struct operand *result);

#endif
