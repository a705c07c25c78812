/* Writes a graph as an ONNX model, in QDQ form if it is quantised. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_EXPORT_H
#define BENCH_BACKENDS_ONNXRUNTIME_EXPORT_H

#include "bench/backends/onnxruntime/onnx_model.h"

/* An input or an output of the model. Its memory is that of the graph's tensor. */
struct model_port {
    char name[ONNX_NAME_CAPACITY]; /* empty if the graph lacks this index */
    struct onnx_ints shape;
};

struct exported_model {
    void *data; /* the caller frees it */
    size_t length;
    enum onnx_type type; /* of every port */
    bool flips_sign;     /* the ports are uint8, and hold the graph's int8 values plus 128 */
    struct model_port inputs[CB_MAX_INPUTS], outputs[CB_MAX_OUTPUTS];
};

bool export_graph(const struct cb_graph *graph, struct exported_model *model,
                  struct cb_error *error);

#endif
