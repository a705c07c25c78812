/* Convolutions and pools. ONNX defines them on NCHW only. */
#include <stdlib.h>

#include "bench/backends/onnxruntime/operators.h"

static void set_window(struct onnx_model *model, const struct cb_conv *window)
{
    onnx_set_ints(model, "kernel_shape", ONNX_INTS(window->kernel_h, window->kernel_w));
    onnx_set_ints(model, "strides", ONNX_INTS(window->stride_h, window->stride_w));
    onnx_set_ints(
        model, "pads",
        ONNX_INTS(window->pad_top, window->pad_left, window->pad_bottom, window->pad_right));
}

static void set_convolution(struct onnx_model *model, const struct cb_conv *conv)
{
    set_window(model, conv);
    onnx_set_ints(model, "dilations", ONNX_INTS(conv->dilation_h, conv->dilation_w));
    onnx_set_int(model, "group", conv->groups);
}

/* The elements that `count` windows cover along an axis. */
static int32_t get_extent(int32_t count, int32_t stride, int32_t kernel_size, int32_t dilation)
{
    return (count - 1) * stride + (kernel_size - 1) * dilation + 1;
}

static float get_weight_scale(const struct cb_op *op, enum cb_dtype dtype, size_t channel)
{
    return op->quantisation.weight_scales[dtype_is_per_channel(dtype) ? channel : 0];
}

/* Without VNNI, ONNX Runtime's uint8 x int8 GEMM on x86 adds pairs of products in saturating 16-bit
 * lanes. Its uint8 x uint8 GEMM and its depthwise kernels are exact. */
static bool can_saturate([[maybe_unused]] const struct cb_op *op)
{
#ifdef __x86_64__
    bool is_depthwise = op->conv.groups == op->input.c && op->conv.groups == op->output.c;
    if (is_depthwise || __builtin_cpu_supports("avxvnni") || __builtin_cpu_supports("avx512vnni"))
        return false;
    const int8_t *weights = op->weights;
    for (size_t i = 0; i < op_count_weights(op); i++)
        if (2 * UINT8_MAX * abs(weights[i]) > INT16_MAX)
            return true;
#endif
    return false;
}

/* Dequantises the constant `id`, whose scales are `factor` times those of the weights. */
static int dequantise_constant(struct exporter *exporter, const struct cb_op *op, int id,
                               enum onnx_type type, float factor, int32_t zero)
{
    struct onnx_model *model = &exporter->model;
    enum cb_dtype dtype = exporter->graph->dtype;
    struct onnx_ints shape = {dtype_is_per_channel(dtype), {op->output.c}};
    size_t count = shape.count ? (size_t)op->output.c : 1;
    float *scales = calloc(count, sizeof *scales + 1);
    if (!scales) {
        model->writer.has_failed = true;
        return 0;
    }
    uint8_t *zeros = (uint8_t *)(scales + count);
    for (size_t i = 0; i < count; i++) {
        scales[i] = factor * get_weight_scale(op, dtype, i);
        zeros[i] = (uint8_t)zero;
    }
    int scale_id = onnx_add_constant(model, ONNX_FLOAT, shape, scales);
    int zero_id = type == ONNX_INT32 ? 0 : onnx_add_constant(model, type, shape, zeros);
    free(scales);
    id = onnx_add_node(model, "DequantizeLinear", zero_id ? 3 : 2, (int[]){id, scale_id, zero_id});
    onnx_set_int(model, "axis", 0);
    return id;
}

static int add_weights(struct exporter *exporter, const struct cb_op *op)
{
    enum cb_dtype dtype = exporter->graph->dtype;
    bool is_signed = get_operand_types(dtype).weight == SCALAR_S8;
    bool flips_sign = is_signed && can_saturate(op);
    enum onnx_type type = !dtype_is_quantised(dtype) ? exporter->type
                          : is_signed && !flips_sign ? ONNX_INT8
                                                     : ONNX_UINT8;
    struct cb_shape shape = {op->output.c, op->conv.kernel_h, op->conv.kernel_w,
                             op->input.c / op->conv.groups};
    void *data = copy_in_order(exporter, op->weights, dtype_bytes(dtype), shape, nchw_order,
                               flips_sign ? 0x80 : 0);
    int id =
        onnx_add_constant(&exporter->model, type, order_permute_shape(nchw_order, shape), data);
    free(data);
    if (!dtype_is_quantised(dtype))
        return id;
    return dequantise_constant(exporter, op, id, type, 1,
                               op->quantisation.weight_zero + 128 * flips_sign);
}

static int add_bias(struct exporter *exporter, const struct cb_op *op)
{
    bool is_quantised = dtype_is_quantised(exporter->graph->dtype);
    int id = onnx_add_constant(&exporter->model, is_quantised ? ONNX_INT32 : exporter->type,
                               ONNX_INTS(op->output.c), op->bias);
    if (!is_quantised)
        return id;
    return dequantise_constant(exporter, op, id, ONNX_INT32, op->quantisation.input_scale, 0);
}

/* Exporters write a classifier's layers as Gemm. A pointwise layer that runs alone on NHWC is one
 * too, and then needs no reordering. */
static bool should_use_gemm(const struct exporter *exporter, const struct cb_op *op)
{
    const struct cb_graph *graph = exporter->graph;
    const struct cb_conv *conv = &op->conv;
    if (has_nhwc_convolution(graph->dtype) || conv->groups > 1 || conv->kernel_h > 1 ||
        conv->kernel_w > 1 || conv->stride_h > 1 || conv->stride_w > 1 ||
        op->input.h != op->output.h || op->input.w != op->output.w)
        return false;
    if (graph->op_count == 1 && graph->layout == CB_NHWC)
        return true;
    for (size_t i = graph->op_count; i-- > 0;) {
        if (graph->ops[i]->output.h > 1 || graph->ops[i]->output.w > 1)
            return false;
        if (graph->ops[i] == op)
            break;
    }
    return true;
}

static struct value export_gemm(struct exporter *exporter, const struct cb_op *op)
{
    struct onnx_model *model = &exporter->model;
    int64_t m = (int64_t)op->input.n * op->input.h * op->input.w, n = op->output.c, k = op->input.c;
    struct value input = reorder_value(exporter, get_stored_input(exporter, op, 0), nhwc_order);
    input = reshape_value(exporter, input, ONNX_INTS(m, k));
    int weights = onnx_add_constant(model, exporter->type, ONNX_INTS(n, k), op->weights);
    int id = ONNX_ADD_NODE(model, "Gemm", input.id, weights, add_bias(exporter, op));
    onnx_set_int(model, "transB", 1);
    return (struct value){id, op->output, nhwc_order, ONNX_INTS(m, n)};
}

struct value export_conv(struct exporter *exporter, const struct cb_op *op)
{
    if (should_use_gemm(exporter, op))
        return export_gemm(exporter, op);
    int input = add_operand(exporter, op, 0, nchw_order);
    int weights = add_weights(exporter, op);
    int id = ONNX_ADD_NODE(&exporter->model, "Conv", input, weights, add_bias(exporter, op));
    set_convolution(&exporter->model, &op->conv);
    return make_value(id, op->output, nchw_order);
}

/* The caller frees the result. If out of memory, fails the model and returns nullptr. */
static float *dequantise_weights(struct exporter *exporter, const struct cb_op *op)
{
    enum cb_dtype dtype = exporter->graph->dtype;
    float *weights = calloc(op_count_weights(op), sizeof *weights);
    exporter->model.writer.has_failed |= !weights;
    for (size_t i = 0; weights && i < op_count_weights(op); i++) {
        int stored =
            dtype == CB_U8 ? ((const uint8_t *)op->weights)[i] : ((const int8_t *)op->weights)[i];
        weights[i] = get_weight_scale(op, dtype, i / op_get_depth(op)) *
                     (float)(stored - op->quantisation.weight_zero);
    }
    return weights;
}

/* ONNX Runtime has no integer ConvTranspose, and would dequantise the weights in every run. */
static int add_transposed_weights(struct exporter *exporter, const struct cb_op *op)
{
    const struct cb_conv *conv = &op->conv;
    bool is_quantised = dtype_is_quantised(exporter->graph->dtype);
    float *dequantised = is_quantised ? dequantise_weights(exporter, op) : nullptr;
    if (is_quantised && !dequantised)
        return 0;
    enum onnx_type type = get_real_type(exporter);
    struct cb_shape shape = {conv->groups, op->output.c / conv->groups,
                             conv->kernel_h * conv->kernel_w, op->input.c / conv->groups};
    void *data = copy_in_order(exporter, is_quantised ? dequantised : op->weights,
                               onnx_get_byte_count(type, ONNX_INTS(1)), shape, nchw_order, 0);
    int id =
        onnx_add_constant(&exporter->model, type,
                          ONNX_INTS(op->input.c, shape.h, conv->kernel_h, conv->kernel_w), data);
    free(data);
    free(dequantised);
    return id;
}

struct value export_transposed_conv(struct exporter *exporter, const struct cb_op *op)
{
    struct cb_conv conv = op->conv;
    /* Positive if the output extends beyond the last window, and negative if it is cropped. */
    int32_t extra_h = op->output.h + conv.pad_top -
                      get_extent(op->input.h, conv.stride_h, conv.kernel_h, conv.dilation_h);
    int32_t extra_w = op->output.w + conv.pad_left -
                      get_extent(op->input.w, conv.stride_w, conv.kernel_w, conv.dilation_w);
    conv.pad_bottom = MAX(-extra_h, 0);
    conv.pad_right = MAX(-extra_w, 0);

    struct onnx_model *model = &exporter->model;
    int input = add_operand(exporter, op, 0, nchw_order);
    int weights = add_transposed_weights(exporter, op);
    int id = ONNX_ADD_NODE(model, "ConvTranspose", input, weights, add_bias(exporter, op));
    set_convolution(model, &conv);
    onnx_set_ints(model, "output_padding", ONNX_INTS(MAX(extra_h, 0), MAX(extra_w, 0)));
    return make_value(id, op->output, nchw_order);
}

struct value export_window_pool(struct exporter *exporter, const struct cb_op *op)
{
    /* ONNX Runtime rejects padding as large as the window, even if no window reaches it. */
    struct cb_conv window = op->conv;
    window.pad_bottom = MIN(window.pad_bottom, window.kernel_h - 1);
    window.pad_right = MIN(window.pad_right, window.kernel_w - 1);

    struct onnx_model *model = &exporter->model;
    int input = add_operand(exporter, op, 0, nchw_order);
    int id = ONNX_ADD_NODE(model, op->type == CB_MAX_POOL ? "MaxPool" : "AveragePool", input);
    set_window(model, &window);
    if (op->type == CB_AVERAGE_POOL)
        onnx_set_int(model, "count_include_pad", op->average_pool.counts_padding);
    return make_value(id, op->output, nchw_order);
}
