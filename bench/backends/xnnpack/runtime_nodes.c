#include "bench/backends/xnnpack/runtime_nodes.h"

#include <math.h>

#include "bench/backends/xnnpack/capabilities.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

struct value {
    enum xnn_datatype type;
    size_t rank;
    const size_t *dims;
    const void *constant;
    int32_t zero;
    const float *scales; /* unused for the float types */
};

static const struct {
    enum xnn_datatype activations, weights, bias;
} datatypes[] = {
    [CB_F16] = {xnn_datatype_fp16, xnn_datatype_fp16, xnn_datatype_fp16},
    [CB_F32] = {xnn_datatype_fp32, xnn_datatype_fp32, xnn_datatype_fp32},
    [CB_U8] = {xnn_datatype_quint8, xnn_datatype_quint8, xnn_datatype_qint32},
    [CB_S8] = {xnn_datatype_qint8, xnn_datatype_qint8, xnn_datatype_qint32},
    [CB_S8_PER_CHANNEL] = {xnn_datatype_qint8, xnn_datatype_qcint8, xnn_datatype_qcint32},
};

static uint32_t define_value(struct builder *builder, struct value value, enum cb_dtype dtype,
                             uint32_t flags)
{
    uint32_t id = XNN_INVALID_VALUE_ID;
    uint32_t external_id = flags ? builder->external_count : XNN_INVALID_VALUE_ID;
    if (!dtype_is_quantised(dtype))
        CALL(builder, xnn_define_tensor_value(builder->subgraph, value.type, value.rank, value.dims,
                                              value.constant, external_id, flags, &id));
    else if (value.type == xnn_datatype_qcint8 || value.type == xnn_datatype_qcint32)
        CALL(builder, xnn_define_channelwise_quantized_tensor_value(
                          builder->subgraph, value.type, value.scales, value.rank, 0, value.dims,
                          value.constant, external_id, flags, &id));
    else
        CALL(builder, xnn_define_quantized_tensor_value(builder->subgraph, value.type, value.zero,
                                                        *value.scales, value.rank, value.dims,
                                                        value.constant, external_id, flags, &id));
    return id;
}

uint32_t define_tensor(struct builder *builder, struct cb_tensor tensor, uint32_t flags)
{
    struct value value = {datatypes[tensor.dtype].activations, 4, DIMS(tensor.shape),
                          .zero = tensor.zero, &tensor.scale};
    return define_value(builder, value, tensor.dtype, flags);
}

/* The runtime's f16 transposed convolution takes f32 constants only, and narrows them itself. */
static bool needs_f32_constants(const struct cb_op *op)
{
    return op->type == CB_TRANSPOSED_CONV && op->output_dtype == CB_F16 && !XNNPACK_CODE_CACHE;
}

static void widen_constant(struct builder *builder, struct value *value, size_t count)
{
    reference_widen(value->constant, builder->derived_floats, count);
    value->type = xnn_datatype_fp32;
    value->constant = builder->derived_floats;
    builder->derived_floats += count;
}

size_t count_derived_floats(const struct cb_op *op)
{
    if (needs_f32_constants(op))
        return op_count_weights(op) + (size_t)op->output.c;
    if (op_get_category(op) != OP_CONVOLUTION)
        return 0;
    return dtype_is_per_channel(op->output_dtype) ? (size_t)op->output.c
                                                  : dtype_is_quantised(op->output_dtype);
}

/* Adds xnn_define_NAME(subgraph, ARGUMENTS, flags). */
#define DEFINE(builder, name, ...)                                                                 \
    CALL(builder, xnn_define_##name((builder)->subgraph, __VA_ARGS__, 0))

static void define_conv(struct builder *builder, const struct node *node)
{
    const struct cb_op *op = node->op;
    const struct cb_quantisation *q = &op->quantisation;
    const struct cb_conv *conv = &op->conv;
    enum cb_dtype dtype = builder->graph->dtype;
    float *bias_scales = builder->derived_floats;
    for (size_t i = 0; dtype_is_quantised(dtype) && i < count_derived_floats(op); i++)
        *builder->derived_floats++ = q->input_scale * q->weight_scales[i];

    const size_t dims[] = {op->output.c, conv->kernel_h, conv->kernel_w,
                           op->input.c / conv->groups};
    struct value weights = {datatypes[dtype].weights, 4, dims, op->weights, q->weight_zero,
                            q->weight_scales};
    struct value bias = {datatypes[dtype].bias, 1, dims, op->bias, 0, bias_scales};
    if (needs_f32_constants(op)) {
        widen_constant(builder, &weights, op_count_weights(op));
        widen_constant(builder, &bias, (size_t)op->output.c);
    }
    uint32_t weights_id = define_value(builder, weights, dtype, 0);
    uint32_t bias_id = define_value(builder, bias, dtype, 0);
#define OPERANDS op->min, op->max, node->inputs[0], weights_id, bias_id, node->output
    if (op->type == CB_CONV)
        DEFINE(builder, convolution_2d, CONV_GEOMETRY(op), OPERANDS);
    else
        DEFINE(builder, deconvolution_2d, conv->pad_top, conv->pad_right, conv->pad_bottom,
               conv->pad_left, get_output_adjustment(op, CB_AXIS_H),
               get_output_adjustment(op, CB_AXIS_W), conv->kernel_h, conv->kernel_w, conv->stride_h,
               conv->stride_w, conv->dilation_h, conv->dilation_w, conv->groups, dims[3],
               op->output.c / conv->groups, OPERANDS);
}

#define TENSORS(node) (node)->inputs[0], (node)->output

static void define_max_pool(struct builder *builder, const struct node *node)
{
    DEFINE(builder, max_pooling_2d, WINDOW_GEOMETRY(node->op), -INFINITY, INFINITY, TENSORS(node));
}

#if XNNPACK_RESHAPES

static void define_unary(struct builder *builder, const struct node *node)
{
    static const enum xnn_unary_operator types[CB_OP_TYPE_COUNT] = {
        [CB_CLAMP] = xnn_unary_clamp,
        [CB_ELU] = xnn_unary_elu,
        [CB_EXP] = xnn_unary_exp,
        [CB_GELU] = xnn_unary_gelu,
        [CB_HARDSWISH] = xnn_unary_hardswish,
        [CB_LEAKY_RELU] = xnn_unary_leaky_relu,
        [CB_SIGMOID] = xnn_unary_sigmoid,
        [CB_TANH] = xnn_unary_tanh,
    };
    const struct cb_op *op = node->op;
    union xnn_unary_params parameters = {.clamp = {op->min, op->max}};
    if (op->type == CB_ELU)
        parameters.elu.alpha = op->activation.alpha;
    else if (op->type == CB_LEAKY_RELU)
        parameters.leaky_relu.negative_slope = op->activation.alpha;
    bool is_conversion = op->type == CB_CLAMP && !op_has_clamp(op);
    DEFINE(builder, unary, is_conversion ? xnn_unary_convert : types[op->type], &parameters,
           TENSORS(node));
}

static void define_binary(struct builder *builder, const struct node *node)
{
    static const enum xnn_binary_operator types[CB_OP_TYPE_COUNT] = {
        [CB_ADD] = xnn_binary_add,
        [CB_BROADCAST_ADD] = xnn_binary_add,
        [CB_BROADCAST_MULTIPLY] = xnn_binary_multiply,
        [CB_MAXIMUM] = xnn_binary_maximum,
        [CB_MINIMUM] = xnn_binary_minimum,
        [CB_MULTIPLY] = xnn_binary_multiply,
        [CB_PRELU] = xnn_binary_prelu,
        [CB_SUBTRACT] = xnn_binary_subtract,
    };
    const struct cb_op *op = node->op;
    uint32_t ids[] = {node->inputs[0], node->inputs[1]};
    if (op->binary.has_constant) {
        struct cb_tensor tensor = cb_get_input_tensor(op, 1);
        struct value value = {datatypes[tensor.dtype].activations,
                              4,
                              DIMS(tensor.shape),
                              op->weights,
                              tensor.zero,
                              &tensor.scale};
        ids[1] = define_value(builder, value, tensor.dtype, 0);
    }
    struct xnn_binary_params clamp = {op->min, op->max};
    DEFINE(builder, binary, types[op->type], op_has_clamp(op) ? &clamp : nullptr,
           ids[op->binary.is_reversed], ids[!op->binary.is_reversed], node->output);
}

static void define_global_average_pool(struct builder *builder, const struct node *node)
{
    static const size_t axes[] = {CB_AXIS_H, CB_AXIS_W};
    CALL(builder, xnn_define_static_reduce(builder->subgraph, xnn_reduce_mean, COUNT_OF(axes), axes,
                                           TENSORS(node), XNN_FLAG_KEEP_DIMS));
}

static void define_average_pool(struct builder *builder, const struct node *node)
{
    DEFINE(builder, average_pooling_2d, POOL_GEOMETRY(node->op), -INFINITY, INFINITY,
           TENSORS(node));
}

static void define_softmax(struct builder *builder, const struct node *node)
{
    DEFINE(builder, softmax, TENSORS(node));
}

static void define_resize(struct builder *builder, const struct node *node)
{
    const struct cb_op *op = node->op;
    CALL(builder,
         xnn_define_static_resize_bilinear_2d(builder->subgraph, op->output.h, op->output.w,
                                              TENSORS(node), get_resize_flags(op)));
}

static void define_concat(struct builder *builder, const struct node *node)
{
    const struct cb_concat *concat = &node->op->concat;
#if XNNPACK_CONCATENATE
    DEFINE(builder, concatenate, concat->axis, concat->input_count, node->inputs, node->output);
#else
    DEFINE(builder, concatenate2, concat->axis, node->inputs[0], node->inputs[1], node->output);
#endif
}

static void define_slice(struct builder *builder, const struct node *node)
{
    DEFINE(builder, static_slice, 4, AXES(node->op->slice.begin), DIMS(node->op->output),
           TENSORS(node));
}

static void define_pad(struct builder *builder, const struct node *node)
{
    const struct cb_pad *pad = &node->op->pad;
#define PADDING AXES(pad->before), AXES(pad->after), pad->value, TENSORS(node)
#if XNNPACK_PAD_RANK
    DEFINE(builder, static_constant_pad_v2, 4, PADDING);
#else
    DEFINE(builder, static_constant_pad, PADDING);
#endif
}

static void define_depth_to_space(struct builder *builder, const struct node *node)
{
    DEFINE(builder, depth_to_space_2d, node->op->block.size, TENSORS(node));
}

static void define_space_to_depth(struct builder *builder, const struct node *node)
{
    DEFINE(builder, space_to_depth_2d, node->op->block.size, TENSORS(node));
}

static void define_reshape(struct builder *builder, const struct node *node)
{
    DEFINE(builder, static_reshape, 4, DIMS(node->op->output), TENSORS(node));
}

static void define_transpose(struct builder *builder, const struct node *node)
{
    DEFINE(builder, static_transpose, 4, AXES(node->op->transpose.axes), TENSORS(node));
}

static define_function *const define_functions[CB_OP_TYPE_COUNT] = {
    [CB_ADD] = define_binary,
    [CB_AVERAGE_POOL] = define_average_pool,
    [CB_BROADCAST_ADD] = define_binary,
    [CB_BROADCAST_MULTIPLY] = define_binary,
    [CB_CLAMP] = define_unary,
    [CB_CONCAT] = define_concat,
    [CB_CONV] = define_conv,
    [CB_DEPTH_TO_SPACE] = define_depth_to_space,
    [CB_ELU] = define_unary,
    [CB_EXP] = define_unary,
    [CB_GELU] = define_unary,
    [CB_GLOBAL_AVERAGE_POOL] = define_global_average_pool,
    [CB_HARDSWISH] = define_unary,
    [CB_LEAKY_RELU] = define_unary,
    [CB_MAXIMUM] = define_binary,
    [CB_MAX_POOL] = define_max_pool,
    [CB_MINIMUM] = define_binary,
    [CB_MULTIPLY] = define_binary,
    [CB_PAD] = define_pad,
    [CB_PRELU] = define_binary,
    [CB_RESHAPE] = define_reshape,
    [CB_RESIZE_BILINEAR] = define_resize,
    [CB_SIGMOID] = define_unary,
    [CB_SLICE] = define_slice,
    [CB_SOFTMAX] = define_softmax,
    [CB_SPACE_TO_DEPTH] = define_space_to_depth,
    [CB_SUBTRACT] = define_binary,
    [CB_TANH] = define_unary,
    [CB_TRANSPOSE] = define_transpose,
    [CB_TRANSPOSED_CONV] = define_conv,
};

#else

static void define_hardswish(struct builder *builder, const struct node *node)
{
    DEFINE(builder, hardswish, TENSORS(node));
}

static void define_global_average_pool(struct builder *builder, const struct node *node)
{
    DEFINE(builder, global_average_pooling_2d, -INFINITY, INFINITY, TENSORS(node));
}

static void define_multiply(struct builder *builder, const struct node *node)
{
    DEFINE(builder, multiply2, -INFINITY, INFINITY, node->inputs[0], node->inputs[1], node->output);
}

static void define_add(struct builder *builder, const struct node *node)
{
    DEFINE(builder, add2, -INFINITY, INFINITY, node->inputs[0], node->inputs[1], node->output);
}

/* The operators of MobileNets. The operator API has all the others. */
static define_function *const define_functions[CB_OP_TYPE_COUNT] = {
    [CB_ADD] = define_add,
    [CB_CONV] = define_conv,
    [CB_GLOBAL_AVERAGE_POOL] = define_global_average_pool,
    [CB_HARDSWISH] = define_hardswish,
    [CB_MAX_POOL] = define_max_pool,
    [CB_MULTIPLY] = define_multiply,
};

#endif

define_function *find_define_function(const struct cb_op *op)
{
    return define_functions[op->type];
}
