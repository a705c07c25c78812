#include "bench/backends/onnxruntime/onnx_model.h"

/* The operator set that ONNX Runtime has had since 1.18, and its file format. */
enum { OPSET_VERSION = 21, IR_VERSION = 10 };
/* On Arm, the optimiser moves an FP16 AveragePool to its NHWC domain, where ONNX Runtime 1.32 has
 * no kernel for the operator's version 19. */
enum { NHWC_OPSET_VERSION = 18 };

/* The field numbers of onnx.proto, by message. */
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_OPSET_IMPORT = 8 };
enum { OPSET_ID_DOMAIN = 1, OPSET_ID_VERSION = 2 };
enum { GRAPH_NODE = 1, GRAPH_NAME = 2, GRAPH_INITIALIZER = 5, GRAPH_INPUT = 11, GRAPH_OUTPUT = 12 };
enum { NODE_INPUT = 1, NODE_OUTPUT = 2, NODE_OP_TYPE = 4, NODE_ATTRIBUTE = 5 };
enum { TENSOR_DIMS = 1, TENSOR_DATA_TYPE = 2, TENSOR_NAME = 8, TENSOR_RAW_DATA = 9 };
enum { VALUE_INFO_NAME = 1, VALUE_INFO_TYPE = 2 };
enum { TYPE_TENSOR = 1, TYPE_ELEM_TYPE = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_VALUE = 1 };
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_F = 2,
    ATTRIBUTE_I = 3,
    ATTRIBUTE_S = 4,
    ATTRIBUTE_INTS = 8,
    ATTRIBUTE_TYPE = 20,
};

enum attribute_type { TYPE_FLOAT = 1, TYPE_INT = 2, TYPE_STRING = 3, TYPE_INTS = 7 };

static void import_opset(struct protobuf_writer *writer, const char *domain, int version)
{
    size_t start = protobuf_begin_message(writer, MODEL_OPSET_IMPORT);
    protobuf_write_string(writer, OPSET_ID_DOMAIN, domain);
    protobuf_write_integer(writer, OPSET_ID_VERSION, version);
    protobuf_end_message(writer, start);
}

void onnx_begin_model(struct onnx_model *model)
{
    *model = (struct onnx_model){};
    struct protobuf_writer *writer = &model->writer;
    protobuf_write_integer(writer, MODEL_IR_VERSION, IR_VERSION);
    import_opset(writer, "", OPSET_VERSION);
    import_opset(writer, "com.ms.internal.nhwc", NHWC_OPSET_VERSION);
    model->graph_start = protobuf_begin_message(writer, MODEL_GRAPH);
    protobuf_write_string(writer, GRAPH_NAME, "convbench");
}

bool onnx_end_model(struct onnx_model *model)
{
    protobuf_end_message(&model->writer, model->graph_start);
    return !model->writer.has_failed;
}

size_t onnx_get_byte_count(enum onnx_type type, struct onnx_ints shape)
{
    static const uint8_t element_bytes[] = {
        [ONNX_FLOAT] = 4, [ONNX_UINT8] = 1, [ONNX_INT8] = 1,
        [ONNX_INT32] = 4, [ONNX_INT64] = 8, [ONNX_FLOAT16] = 2,
    };
    size_t byte_count = element_bytes[type];
    for (size_t i = 0; i < shape.count; i++)
        byte_count *= (size_t)shape.values[i];
    return byte_count;
}

void onnx_format_name(int id, char name[static ONNX_NAME_CAPACITY])
{
    snprintf(name, ONNX_NAME_CAPACITY, "t%d", id);
}

static void write_name(struct protobuf_writer *writer, int field, int id)
{
    char name[ONNX_NAME_CAPACITY] = "";
    if (id)
        onnx_format_name(id, name);
    protobuf_write_string(writer, field, name);
}

static void write_value_info(struct protobuf_writer *writer, int field, int id, enum onnx_type type,
                             struct onnx_ints shape)
{
    size_t starts[4];
    starts[0] = protobuf_begin_message(writer, field);
    write_name(writer, VALUE_INFO_NAME, id);
    starts[1] = protobuf_begin_message(writer, VALUE_INFO_TYPE);
    starts[2] = protobuf_begin_message(writer, TYPE_TENSOR);
    protobuf_write_integer(writer, TYPE_ELEM_TYPE, type);
    starts[3] = protobuf_begin_message(writer, TYPE_SHAPE);
    for (size_t i = 0; i < shape.count; i++) {
        size_t dimension = protobuf_begin_message(writer, SHAPE_DIM);
        protobuf_write_integer(writer, DIM_VALUE, shape.values[i]);
        protobuf_end_message(writer, dimension);
    }
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        protobuf_end_message(writer, starts[i]);
}

int onnx_add_input(struct onnx_model *model, enum onnx_type type, struct onnx_ints shape)
{
    write_value_info(&model->writer, GRAPH_INPUT, ++model->last_id, type, shape);
    return model->last_id;
}

void onnx_add_output(struct onnx_model *model, int id, enum onnx_type type, struct onnx_ints shape)
{
    write_value_info(&model->writer, GRAPH_OUTPUT, id, type, shape);
}

int onnx_add_constant(struct onnx_model *model, enum onnx_type type, struct onnx_ints shape,
                      const void *data)
{
    struct protobuf_writer *writer = &model->writer;
    size_t start = protobuf_begin_message(writer, GRAPH_INITIALIZER);
    for (size_t i = 0; i < shape.count; i++)
        protobuf_write_integer(writer, TENSOR_DIMS, shape.values[i]);
    protobuf_write_integer(writer, TENSOR_DATA_TYPE, type);
    write_name(writer, TENSOR_NAME, ++model->last_id);
    protobuf_write_bytes(writer, TENSOR_RAW_DATA, data, onnx_get_byte_count(type, shape));
    protobuf_end_message(writer, start);
    return model->last_id;
}

int onnx_add_ints(struct onnx_model *model, struct onnx_ints ints)
{
    return onnx_add_constant(model, ONNX_INT64, ONNX_INTS((int64_t)ints.count), ints.values);
}

int onnx_add_node(struct onnx_model *model, const char *op_type, size_t input_count,
                  const int *inputs)
{
    struct protobuf_writer *writer = &model->writer;
    model->node_start = protobuf_begin_message(writer, GRAPH_NODE);
    for (size_t i = 0; i < input_count; i++)
        write_name(writer, NODE_INPUT, inputs[i]);
    write_name(writer, NODE_OUTPUT, ++model->last_id);
    protobuf_write_string(writer, NODE_OP_TYPE, op_type);
    protobuf_end_message(writer, model->node_start);
    return model->last_id;
}

static size_t begin_attribute(struct onnx_model *model, const char *name, enum attribute_type type)
{
    size_t start = protobuf_begin_message(&model->writer, NODE_ATTRIBUTE);
    protobuf_write_string(&model->writer, ATTRIBUTE_NAME, name);
    protobuf_write_integer(&model->writer, ATTRIBUTE_TYPE, type);
    return start;
}

static void end_attribute(struct onnx_model *model, size_t start)
{
    protobuf_end_message(&model->writer, start);
    protobuf_end_message(&model->writer, model->node_start);
}

void onnx_set_int(struct onnx_model *model, const char *name, int64_t value)
{
    size_t start = begin_attribute(model, name, TYPE_INT);
    protobuf_write_integer(&model->writer, ATTRIBUTE_I, value);
    end_attribute(model, start);
}

void onnx_set_ints(struct onnx_model *model, const char *name, struct onnx_ints ints)
{
    size_t start = begin_attribute(model, name, TYPE_INTS);
    for (size_t i = 0; i < ints.count; i++)
        protobuf_write_integer(&model->writer, ATTRIBUTE_INTS, ints.values[i]);
    end_attribute(model, start);
}

void onnx_set_float(struct onnx_model *model, const char *name, float value)
{
    size_t start = begin_attribute(model, name, TYPE_FLOAT);
    protobuf_write_float(&model->writer, ATTRIBUTE_F, value);
    end_attribute(model, start);
}

void onnx_set_string(struct onnx_model *model, const char *name, const char *text)
{
    size_t start = begin_attribute(model, name, TYPE_STRING);
    protobuf_write_string(&model->writer, ATTRIBUTE_S, text);
    end_attribute(model, start);
}

void onnx_list_op_types(struct protobuf_span file, char *text, size_t capacity)
{
    struct protobuf_span graph, node, op_type;
    size_t length = 0;
    *text = '\0';
    if (!protobuf_find_field(&file, MODEL_GRAPH, &graph))
        return;
    while (length < capacity && protobuf_find_field(&graph, GRAPH_NODE, &node))
        if (protobuf_find_field(&node, NODE_OP_TYPE, &op_type))
            length +=
                (size_t)snprintf(text + length, capacity - length, "%s%.*s", length ? "+" : "",
                                 (int)(op_type.end - op_type.start), op_type.start);
}
