#include "bench/backends/onnxruntime/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "half.h"
#include "kernels/reference/reference.h"

bool has_nhwc_convolution(enum cb_dtype dtype)
{
#ifdef __aarch64__
    return dtype != CB_F32;
#else
    return dtype_is_quantised(dtype);
#endif
}

int order_find_axis(struct axis_order order, enum cb_axis axis)
{
    int index = 0;
    while (index < CB_AXIS_COUNT - 1 && order.axes[index] != axis)
        index++;
    return index;
}

bool orders_are_equal(struct axis_order a, struct axis_order b)
{
    return memcmp(a.axes, b.axes, sizeof a.axes) == 0;
}

struct onnx_ints order_permute(struct axis_order order, const int32_t values[CB_AXIS_COUNT])
{
    struct onnx_ints ints = {CB_AXIS_COUNT};
    for (size_t i = 0; i < CB_AXIS_COUNT; i++)
        ints.values[i] = values[order.axes[i]];
    return ints;
}

struct onnx_ints order_permute_shape(struct axis_order order, struct cb_shape shape)
{
    return order_permute(order, (int32_t[]){shape.n, shape.h, shape.w, shape.c});
}

struct value make_value(int id, struct cb_shape shape, struct axis_order order)
{
    return (struct value){id, shape, order, order_permute_shape(order, shape)};
}

struct value reshape_value(struct exporter *exporter, struct value value,
                           struct onnx_ints onnx_shape)
{
    struct onnx_model *model = &exporter->model;
    if (value.onnx_shape.count != onnx_shape.count ||
        memcmp(value.onnx_shape.values, onnx_shape.values, sizeof onnx_shape.values) != 0)
        value.id = ONNX_ADD_NODE(model, "Reshape", value.id, onnx_add_ints(model, onnx_shape));
    value.onnx_shape = onnx_shape;
    return value;
}

/* Whether the value's memory is also in `order`: axes of size 1 may be anywhere. */
static bool is_in_order(struct value value, struct axis_order order)
{
    int previous = -1;
    for (size_t i = 0; i < CB_AXIS_COUNT; i++) {
        if (shape_get_size(value.shape, order.axes[i]) == 1)
            continue;
        int index = order_find_axis(value.order, order.axes[i]);
        if (index < previous)
            return false;
        previous = index;
    }
    return true;
}

struct value reorder_value(struct exporter *exporter, struct value value, struct axis_order order)
{
    /* Around an NHWC convolution, the optimiser cancels a Transpose, but not a Reshape. */
    const struct cb_graph *graph = exporter->graph;
    bool is_cancelled = graph->op_count == 1 && graph->ops[0]->type == CB_CONV &&
                        has_nhwc_convolution(graph->dtype);
    if (is_cancelled ? orders_are_equal(value.order, order) : is_in_order(value, order)) {
        value.order = order;
        return value;
    }
    value = reshape_value(exporter, value, order_permute_shape(value.order, value.shape));
    struct onnx_ints permutation = {CB_AXIS_COUNT};
    for (size_t i = 0; i < CB_AXIS_COUNT; i++)
        permutation.values[i] = order_find_axis(value.order, order.axes[i]);
    int id = ONNX_ADD_NODE(&exporter->model, "Transpose", value.id);
    onnx_set_ints(&exporter->model, "perm", permutation);
    return make_value(id, value.shape, order);
}

void *copy_in_order(struct exporter *exporter, const void *data, size_t element_bytes,
                    struct cb_shape shape, struct axis_order order, uint8_t mask)
{
    uint8_t *copy = malloc(count_elements(shape) * element_bytes), *destination = copy;
    if (!copy) {
        exporter->model.writer.has_failed = true;
        return nullptr;
    }
    size_t nhwc_strides[CB_AXIS_COUNT], strides[CB_AXIS_COUNT], sizes[CB_AXIS_COUNT];
    for (size_t axis = CB_AXIS_COUNT, stride = element_bytes; axis-- > 0;) {
        nhwc_strides[axis] = stride;
        stride *= (size_t)shape_get_size(shape, (enum cb_axis)axis);
    }
    for (size_t i = 0; i < CB_AXIS_COUNT; i++) {
        strides[i] = nhwc_strides[order.axes[i]];
        sizes[i] = (size_t)shape_get_size(shape, order.axes[i]);
    }
    for (size_t plane = 0; plane < sizes[0] * sizes[1]; plane++) {
        const uint8_t *source =
            (const uint8_t *)data + plane / sizes[1] * strides[0] + plane % sizes[1] * strides[1];
        for (size_t row = 0; row < sizes[2]; row++)
            for (size_t column = 0; column < sizes[3]; column++)
                for (size_t byte = 0; byte < element_bytes; byte++)
                    *destination++ = source[row * strides[2] + column * strides[3] + byte] ^ mask;
    }
    return copy;
}

enum onnx_type get_real_type(const struct exporter *exporter)
{
    return exporter->type == ONNX_FLOAT16 ? ONNX_FLOAT16 : ONNX_FLOAT;
}

int add_real_scalar(struct exporter *exporter, float value)
{
    uint16_t half = half_from_float(value);
    enum onnx_type type = get_real_type(exporter);
    return onnx_add_constant(&exporter->model, type, (struct onnx_ints){},
                             type == ONNX_FLOAT16 ? (const void *)&half : &value);
}

/* `value` is in the range of the graph's type. */
static int add_quantised_scalar(struct exporter *exporter, int32_t value)
{
    uint8_t byte = (uint8_t)(value + 128 * exporter->flips_sign);
    return onnx_add_constant(&exporter->model, exporter->type, (struct onnx_ints){}, &byte);
}

/* `op_type` is QuantizeLinear or DequantizeLinear. */
static int add_conversion(struct exporter *exporter, const char *op_type, int id,
                          struct cb_tensor tensor)
{
    int scale = add_real_scalar(exporter, tensor.scale);
    int zero = add_quantised_scalar(exporter, tensor.zero);
    return ONNX_ADD_NODE(&exporter->model, op_type, id, scale, zero);
}

struct value get_stored_input(const struct exporter *exporter, const struct cb_op *op, int index)
{
    int32_t source = op->inputs[index];
    return source < 0 ? exporter->inputs[CB_GRAPH_INPUT(source)] : exporter->outputs[source];
}

struct value dequantise_operand(struct exporter *exporter, const struct cb_op *op, int index,
                                struct value value)
{
    if (dtype_is_quantised(exporter->graph->dtype))
        value.id =
            add_conversion(exporter, "DequantizeLinear", value.id, cb_get_input_tensor(op, index));
    return value;
}

static struct value add_constant_operand(struct exporter *exporter, const struct cb_op *op,
                                         struct axis_order order)
{
    struct value value = make_value(0, op->input_shapes[1], order);
    void *data = copy_in_order(exporter, op->weights, dtype_bytes(exporter->graph->dtype),
                               value.shape, order, exporter->flips_sign ? 0x80 : 0);
    value.id = onnx_add_constant(&exporter->model, exporter->type, value.onnx_shape, data);
    free(data);
    return value;
}

int add_operand(struct exporter *exporter, const struct cb_op *op, int index,
                struct axis_order order)
{
    struct value value = index < op_count_inputs(op)
                             ? reorder_value(exporter, get_stored_input(exporter, op, index), order)
                             : add_constant_operand(exporter, op, order);
    value = reshape_value(exporter, value, order_permute_shape(order, value.shape));
    return dequantise_operand(exporter, op, index, value).id;
}

static int add_real_clamp(struct exporter *exporter, int id, float min, float max)
{
    if (isinf(max) && (isinf(min) || min == 0))
        return isinf(min) ? id : ONNX_ADD_NODE(&exporter->model, "Relu", id);
    int min_id = isinf(min) ? 0 : add_real_scalar(exporter, min);
    int max_id = isinf(max) ? 0 : add_real_scalar(exporter, max);
    return ONNX_ADD_NODE(&exporter->model, "Clip", id, min_id, max_id);
}

/* A Clip before QuantizeLinear would keep ONNX Runtime from fusing the integer operator. */
static int add_quantised_clamp(struct exporter *exporter, const struct cb_op *op, int id)
{
    int32_t min = reference_quantise_bound(op, op->output_dtype, op->min);
    int32_t max = reference_quantise_bound(op, op->output_dtype, op->max);
    if (max - min == UINT8_MAX)
        return id;
    int min_id = add_quantised_scalar(exporter, min);
    int max_id = add_quantised_scalar(exporter, max);
    return ONNX_ADD_NODE(&exporter->model, "Clip", id, min_id, max_id);
}

int add_epilogue(struct exporter *exporter, const struct cb_op *op, int id)
{
    if (!dtype_is_quantised(op->output_dtype))
        return add_real_clamp(exporter, id, op->min, op->max);
    id = add_conversion(exporter, "QuantizeLinear", id, cb_get_output_tensor(op));
    return add_quantised_clamp(exporter, op, id);
}
