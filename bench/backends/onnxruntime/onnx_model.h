/* Serialises an ONNX model. A tensor is known by a positive ID; 0 is an omitted optional input. */
#ifndef BENCH_BACKENDS_ONNXRUNTIME_ONNX_MODEL_H
#define BENCH_BACKENDS_ONNXRUNTIME_ONNX_MODEL_H

#include "bench/backends/onnxruntime/protobuf.h"
#include "tensor.h"

/* The values of TensorProto.DataType, which ONNXTensorElementDataType shares. */
enum onnx_type {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_FLOAT16 = 10,
};

/* A shape, or another list with an entry for each axis. */
struct onnx_ints {
    size_t count;
    int64_t values[2 * CB_AXIS_COUNT];
};

#define ONNX_INTS(...) ((struct onnx_ints){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

enum { ONNX_NAME_CAPACITY = 16 };

struct onnx_model {
    struct protobuf_writer writer; /* holds the file after onnx_end_model */
    size_t graph_start, node_start;
    int last_id;
};

void onnx_begin_model(struct onnx_model *model);
/* Returns false if `writer` has failed. */
bool onnx_end_model(struct onnx_model *model);

size_t onnx_get_byte_count(enum onnx_type type, struct onnx_ints shape);
void onnx_format_name(int id, char name[static ONNX_NAME_CAPACITY]);

int onnx_add_input(struct onnx_model *model, enum onnx_type type, struct onnx_ints shape);
void onnx_add_output(struct onnx_model *model, int id, enum onnx_type type, struct onnx_ints shape);
int onnx_add_constant(struct onnx_model *model, enum onnx_type type, struct onnx_ints shape,
                      const void *data);
/* A one-dimensional constant. */
int onnx_add_ints(struct onnx_model *model, struct onnx_ints ints);

/* Returns the ID of the node's only output. */
int onnx_add_node(struct onnx_model *model, const char *op_type, size_t input_count,
                  const int *inputs);

#define ONNX_ADD_NODE(model, op_type, ...)                                                         \
    onnx_add_node(model, op_type, COUNT_OF(((int[]){__VA_ARGS__})), (int[]){__VA_ARGS__})

/* These set an attribute of the last node. Call them before anything else is added. */
void onnx_set_int(struct onnx_model *model, const char *name, int64_t value);
void onnx_set_ints(struct onnx_model *model, const char *name, struct onnx_ints ints);
void onnx_set_float(struct onnx_model *model, const char *name, float value);
void onnx_set_string(struct onnx_model *model, const char *name, const char *text);

/* Writes the operator types of a serialised model's nodes to `text`, joined by '+'. */
void onnx_list_op_types(struct protobuf_span file, char *text, size_t capacity);

#endif
