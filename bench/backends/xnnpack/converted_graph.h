/* A graph converted to a type that XNNPACK supports, where it lacks the requested one. */
#ifndef BENCH_BACKENDS_XNNPACK_CONVERTED_GRAPH_H
#define BENCH_BACKENDS_XNNPACK_CONVERTED_GRAPH_H

#include "convbench.h"

struct converted_graph {
    struct cb_graph graph;
    struct cb_buffers buffers;
    /* The rest is private. */
    enum cb_dtype original_dtype;
    size_t padding_bytes;
    struct cb_buffers original_buffers;
    size_t input_elements[CB_MAX_INPUTS], output_elements[CB_MAX_OUTPUTS];
    struct converted_op *ops;
    const struct cb_op **op_pointers;
};

/* `dtype` is f32 for an f16 graph, or the type with the other sign for a quantised one. Both
 * conversions are exact. If `buffers` is nullptr, only the constants are converted, and the
 * activations keep their type. Returns nullptr if out of memory. */
struct converted_graph *converted_graph_create(const struct cb_graph *graph,
                                               const struct cb_buffers *buffers,
                                               enum cb_dtype dtype, size_t padding_bytes);
void converted_graph_destroy(struct converted_graph *converted);

/* Convert from the original input buffers, and to the original output buffers. */
void converted_graph_load_inputs(const struct converted_graph *converted);
void converted_graph_store_outputs(const struct converted_graph *converted);

#endif
