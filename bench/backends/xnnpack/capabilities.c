#include "bench/backends/xnnpack/capabilities.h"

#include <math.h>

#include "tensor.h"

enum { HAS_F16 = 1, HAS_F32 = 2, HAS_QUANTISED = 4, HAS_FLOAT = HAS_F16 | HAS_F32, HAS_ALL = 7 };

bool op_keeps_format(const struct cb_op *op, int index)
{
    struct cb_tensor input = cb_get_input_tensor(op, index), output = cb_get_output_tensor(op);
    return input.dtype == output.dtype &&
           (!dtype_is_quantised(input.dtype) ||
            (input.scale == output.scale && input.zero == output.zero));
}

bool op_has_clamp(const struct cb_op *op)
{
    return !isinf(op->min) || !isinf(op->max);
}

int32_t get_output_adjustment(const struct cb_op *op, enum cb_axis axis)
{
    const struct cb_conv *conv = &op->conv;
    if (axis == CB_AXIS_H)
        return op->output.h + conv->pad_top + conv->pad_bottom - 1 -
               (op->input.h - 1) * conv->stride_h - (conv->kernel_h - 1) * conv->dilation_h;
    return op->output.w + conv->pad_left + conv->pad_right - 1 -
           (op->input.w - 1) * conv->stride_w - (conv->kernel_w - 1) * conv->dilation_w;
}

/* XNNPACK's integer kernels take a limited ratio of `scale` to the output's. */
static bool is_ratio_supported(const struct cb_op *op, float scale, float min_ratio)
{
    float ratio = scale / op->quantisation.output_scale;
    return !dtype_is_quantised(op->output_dtype) || (ratio >= min_ratio && ratio < 256);
}

static bool accepts_formats(const struct cb_op *op)
{
    for (int i = 0; i < op_count_inputs(op); i++)
        if (!op_keeps_format(op, i))
            return false;
    return true;
}

static bool accepts_sum(const struct cb_op *op)
{
    return is_ratio_supported(op, op->quantisation.input_scales[0], 0x1p-10f) &&
           is_ratio_supported(op, op->quantisation.input_scales[1], 0x1p-10f);
}

static bool accepts_product(const struct cb_op *op)
{
    return is_ratio_supported(
        op, op->quantisation.input_scales[0] * op->quantisation.input_scales[1], 0x1p-16f);
}

static bool accepts_global_average_pool(const struct cb_op *op)
{
    return is_ratio_supported(op, op->quantisation.input_scale, 0x1p-8f);
}

static bool accepts_extremum(const struct cb_op *op)
{
    return !op_has_clamp(op);
}

static bool accepts_prelu(const struct cb_op *op)
{
    return !op_has_clamp(op) &&
           (XNNPACK_RESHAPES ||
            (op->binary.has_constant && !op->binary.is_reversed &&
             shapes_are_equal(op->input_shapes[1], (struct cb_shape){1, 1, 1, op->input.c})));
}

static bool accepts_clamp(const struct cb_op *op)
{
    if (op_keeps_format(op, 0))
        return op_has_clamp(op);
    return !op_has_clamp(op) && (op->input_dtypes[0] == CB_F32 || op->output_dtype == CB_F32);
}

static bool accepts_elu(const struct cb_op *op)
{
    return op->activation.alpha > 0;
}

static bool accepts_sigmoid(const struct cb_op *op)
{
    struct cb_tensor output = cb_get_output_tensor(op);
    return XNNPACK_RESHAPES || !dtype_is_quantised(output.dtype) ||
           (output.scale == 0x1p-8f &&
            output.zero == (dtype_is_signed(output.dtype) ? INT8_MIN : 0));
}

static bool accepts_max_pool(const struct cb_op *op)
{
    const struct cb_conv *window = &op->conv;
    bool skips_pixels = window->stride_h > window->kernel_h || window->stride_w > window->kernel_w;
    return accepts_formats(op) && window->kernel_h * window->kernel_w > 1 &&
           !(XNNPACK_CODE_CACHE && skips_pixels);
}

static bool accepts_average_pool(const struct cb_op *op)
{
    const struct cb_conv *window = &op->conv;
    bool has_padding =
        window->pad_top || window->pad_right || window->pad_bottom || window->pad_left;
    return accepts_max_pool(op) && !(has_padding && op->average_pool.counts_padding);
}

static bool accepts_transposed_conv(const struct cb_op *op)
{
    return get_output_adjustment(op, CB_AXIS_H) < op->conv.stride_h &&
           get_output_adjustment(op, CB_AXIS_W) < op->conv.stride_w &&
           (XNNPACK_RESHAPES || !dtype_is_per_channel(op->output_dtype));
}

static bool accepts_concat(const struct cb_op *op)
{
    return accepts_formats(op) && op->concat.input_count <= XNNPACK_MAX_CONCAT_INPUTS;
}

/* The operator API copies one range of each row. */
static bool accepts_slice(const struct cb_op *op)
{
    int sliced_count = 0;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        if (op->slice.step[axis] > 1 && shape_get_size(op->output, axis) > 1)
            return false;
        sliced_count += shape_get_size(op->output, axis) < shape_get_size(op->input, axis);
    }
    return accepts_formats(op) && (XNNPACK_RESHAPES || sliced_count <= 1);
}

static bool accepts_pad(const struct cb_op *op)
{
    return accepts_formats(op) && op->pad.mode == CB_PAD_CONSTANT;
}

static bool accepts_shuffle(const struct cb_op *op)
{
    return accepts_formats(op) && op->shuffle_groups > 1;
}

/* The operator API moves 32-bit words. */
static bool accepts_block(const struct cb_op *op)
{
    return accepts_formats(op) && op->block.size > 1 &&
           (XNNPACK_RESHAPES ||
            (size_t)op->output.c * dtype_bytes(op->output_dtype) % sizeof(float) == 0);
}

static const struct {
    uint8_t old_types, types;                /* before XNNPACK_RESHAPES, and since */
    bool (*accepts)(const struct cb_op *op); /* nullptr for any parameters */
} capabilities[CB_OP_TYPE_COUNT] = {
    [CB_ADD] = {HAS_ALL, HAS_ALL, accepts_sum},
    [CB_AVERAGE_POOL] = {HAS_F32, HAS_FLOAT, accepts_average_pool},
    [CB_BROADCAST_ADD] = {HAS_ALL, HAS_ALL, accepts_sum},
    [CB_BROADCAST_MULTIPLY] = {HAS_ALL, HAS_ALL, accepts_product},
    [CB_CHANNEL_SHUFFLE] = {HAS_F32 | HAS_QUANTISED, 0, accepts_shuffle},
    [CB_CLAMP] = {HAS_ALL, HAS_ALL, accepts_clamp},
    [CB_CONCAT] = {HAS_ALL, HAS_ALL, accepts_concat},
    [CB_CONV] = {HAS_ALL, HAS_ALL},
    [CB_DEPTH_TO_SPACE] = {HAS_ALL, HAS_ALL, accepts_block},
    [CB_ELU] = {HAS_F32, HAS_ALL, accepts_elu},
    [CB_EXP] = {0, HAS_ALL},
    [CB_GELU] = {0, HAS_ALL},
    [CB_GLOBAL_AVERAGE_POOL] = {HAS_ALL, HAS_ALL, accepts_global_average_pool},
    [CB_HARDSWISH] = {HAS_FLOAT, HAS_ALL},
    [CB_LEAKY_RELU] = {HAS_FLOAT, HAS_ALL},
    [CB_MAXIMUM] = {HAS_F32, HAS_FLOAT, accepts_extremum},
    [CB_MAX_POOL] = {HAS_ALL, HAS_ALL, accepts_max_pool},
    [CB_MINIMUM] = {HAS_F32, HAS_FLOAT, accepts_extremum},
    [CB_MULTIPLY] = {HAS_ALL, HAS_ALL, accepts_product},
    [CB_PAD] = {HAS_ALL, HAS_ALL, accepts_pad},
    [CB_PRELU] = {HAS_FLOAT, HAS_FLOAT, accepts_prelu},
    [CB_RESHAPE] = {HAS_ALL, HAS_ALL, accepts_formats},
    [CB_RESIZE_BILINEAR] = {HAS_ALL, HAS_ALL, accepts_formats},
    [CB_SIGMOID] = {HAS_F32 | HAS_QUANTISED, HAS_ALL, accepts_sigmoid},
    [CB_SLICE] = {HAS_ALL, HAS_ALL, accepts_slice},
    [CB_SOFTMAX] = {HAS_F32, HAS_FLOAT},
    [CB_SPACE_TO_DEPTH] = {0, HAS_ALL, accepts_block},
    [CB_SUBTRACT] = {HAS_F32 | HAS_QUANTISED, HAS_ALL, accepts_sum},
    [CB_TANH] = {0, HAS_ALL},
    [CB_TRANSPOSE] = {0, HAS_ALL, accepts_formats},
    [CB_TRANSPOSED_CONV] = {HAS_ALL, HAS_ALL, accepts_transposed_conv},
};

bool xnnpack_has_operator(const struct cb_op *op)
{
    unsigned types =
        XNNPACK_RESHAPES ? capabilities[op->type].types : capabilities[op->type].old_types;
    unsigned type = op->output_dtype == CB_F16   ? HAS_F16
                    : op->output_dtype == CB_F32 ? HAS_F32
                                                 : HAS_QUANTISED;
    return types & type && (!capabilities[op->type].accepts || capabilities[op->type].accepts(op));
}
