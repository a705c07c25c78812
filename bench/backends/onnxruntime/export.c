#include "bench/backends/onnxruntime/export.h"

#include <stdlib.h>

#include "bench/backends/onnxruntime/operators.h"
#include "models/graph/views.h"

/* On x86, ONNX Runtime has fast kernels for uint8 activations only. It converts the int8 tensors
 * inside a model, but runs an operator on an int8 input or output in FP32. */
#ifdef __x86_64__
static constexpr bool needs_unsigned_activations = true;
#else
static constexpr bool needs_unsigned_activations = false;
#endif

static enum onnx_type get_activation_type(enum cb_dtype dtype)
{
    if (!dtype_is_quantised(dtype))
        return dtype == CB_F16 ? ONNX_FLOAT16 : ONNX_FLOAT;
    return dtype_is_signed(dtype) && !needs_unsigned_activations ? ONNX_INT8 : ONNX_UINT8;
}

static struct model_port make_port(struct value value)
{
    struct model_port port = {.shape = value.onnx_shape};
    onnx_format_name(value.id, port.name);
    return port;
}

static void add_inputs(struct exporter *exporter, struct axis_order order, struct model_port *ports)
{
    struct cb_tensor tensors[CB_MAX_INPUTS];
    size_t input_count = graph_get_input_tensors(exporter->graph, tensors);
    for (size_t i = 0; i < input_count; i++) {
        if (count_elements(tensors[i].shape) == 0)
            continue;
        struct value value = make_value(0, tensors[i].shape, order);
        value.id = onnx_add_input(&exporter->model, exporter->type, value.onnx_shape);
        exporter->inputs[i] = value;
        ports[i] = make_port(value);
    }
}

static void add_outputs(struct exporter *exporter, struct axis_order order,
                        struct model_port *ports)
{
    for (size_t i = 0; i < cb_get_output_count(exporter->graph); i++) {
        struct value value = exporter->outputs[cb_get_output_op_index(exporter->graph, i)];
        value = reorder_value(exporter, value, order);
        /* The value may be an input or another output. Otherwise the optimiser removes this. */
        value.id = ONNX_ADD_NODE(&exporter->model, "Identity", value.id);
        onnx_add_output(&exporter->model, value.id, exporter->type, value.onnx_shape);
        ports[i] = make_port(value);
    }
}

bool export_graph(const struct cb_graph *graph, struct exported_model *model,
                  struct cb_error *error)
{
    *model = (struct exported_model){
        .type = get_activation_type(graph->dtype),
        .flips_sign = dtype_is_signed(graph->dtype) && needs_unsigned_activations,
    };
    struct exporter exporter = {graph, .type = model->type, .flips_sign = model->flips_sign};
    if (!(exporter.outputs = calloc(graph->op_count, sizeof *exporter.outputs)))
        return cb_fail(error, "out of memory");

    struct axis_order order = graph->layout == CB_NHWC ? nhwc_order : nchw_order;
    onnx_begin_model(&exporter.model);
    add_inputs(&exporter, order, model->inputs);
    for (size_t i = 0; i < graph->op_count; i++) {
        exporter.outputs[i] = export_operator(&exporter, graph->ops[i]);
        exporter.outputs[i].id = add_epilogue(&exporter, graph->ops[i], exporter.outputs[i].id);
    }
    add_outputs(&exporter, order, model->outputs);
    free(exporter.outputs);

    bool ok = onnx_end_model(&exporter.model);
    model->data = exporter.model.writer.data;
    model->length = exporter.model.writer.length;
    return ok || cb_fail(error, "out of memory, or the ONNX model exceeds the format's 2 GiB");
}
