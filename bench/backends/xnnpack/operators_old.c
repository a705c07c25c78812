/* The operators of early 2022, as Debian 12 has them. They include some that its graph runtime
 * lacks. */
#include <math.h>

#include "bench/backends/xnnpack/capabilities.h"
#include "bench/backends/xnnpack/kernel_name.h"
#include "bench/backends/xnnpack/operator_nodes.h"
#include "kernels/reference/reference.h"
#include "tensor.h"

#if !XNNPACK_RESHAPES

/* The function of a family for `dtype`. `s8` and `u8` are the suffixes of its quantised ones. */
#define BY_SIGN(dtype, family, s8, u8, ...)                                                        \
    (dtype_is_signed(dtype) ? family##_##s8(__VA_ARGS__) : family##_##u8(__VA_ARGS__))
#define BY_ANY(node, family, s8, u8, ...)                                                          \
    (dtype_is_quantised((node)->dtype) ? BY_SIGN((node)->dtype, family, s8, u8, __VA_ARGS__)       \
                                       : BY_FLOAT(node, family, __VA_ARGS__))
#define BY_SIZE(node, family, ...)                                                                 \
    ((node)->dtype == CB_F32   ? family##_x32(__VA_ARGS__)                                         \
     : (node)->dtype == CB_F16 ? family##_x16(__VA_ARGS__)                                         \
                               : family##_x8(__VA_ARGS__))

/* Groups of arguments. The quantised ones narrow to int8_t or uint8_t. */
#define CHANNELS(node) (node)->op->input.c, (node)->op->input.c, (node)->op->input.c
#define BUFFERS(node)  (node)->inputs[0], (node)->output, (node)->pool
#define IMAGES(node)   (node)->op->input.n, (node)->op->input.h, (node)->op->input.w
#define PIXELS(node)   (count_elements((node)->op->input) / (size_t)(node)->op->input.c)
#define INPUT_FORMAT(node, i)                                                                      \
    (node)->op->quantisation.input_zeros[i], (node)->op->quantisation.input_scales[i]
#define OUTPUT_RANGE(node)                                                                         \
    reference_quantise_bound((node)->op, (node)->dtype, (node)->op->min),                          \
        reference_quantise_bound((node)->op, (node)->dtype, (node)->op->max)
#define OUTPUT_FORMAT(node)                                                                        \
    (node)->op->quantisation.output_zero, (node)->op->quantisation.output_scale, OUTPUT_RANGE(node)

/* NOLINTBEGIN(bugprone-narrowing-conversions) */

static bool is_quantised(const struct node *node)
{
    return dtype_is_quantised(node->dtype);
}

static enum xnn_status create_conv(const struct node *node, struct step *step)
{
    TRY(create_conv_handle(node, step->handles));
    kernel_watch_created();
    return BY_TYPE(node, xnn_setup_convolution2d_nhwc, *step->handles, IMAGES(node), BUFFERS(node));
}

static enum xnn_status create_transposed_conv(const struct node *node, struct step *step)
{
    const struct cb_op *op = node->op;
    const struct cb_quantisation *q = &op->quantisation;
#define GEOMETRY CONV_GEOMETRY(op), op->input.c, op->output.c
    if (node->dtype == CB_U8)
        TRY(xnn_create_deconvolution2d_nhwc_qu8(GEOMETRY, INPUT_FORMAT(node, 0), q->weight_zero,
                                                q->weight_scales[0], op->weights, op->bias,
                                                OUTPUT_FORMAT(node), 0, step->handles));
    else if (node->dtype == CB_S8)
        TRY(xnn_create_deconvolution2d_nhwc_qs8(GEOMETRY, INPUT_FORMAT(node, 0),
                                                q->weight_scales[0], op->weights, op->bias,
                                                OUTPUT_FORMAT(node), 0, step->handles));
    else
        TRY(BY_FLOAT(node, xnn_create_deconvolution2d_nhwc, GEOMETRY, op->weights, op->bias,
                     op->min, op->max, 0, step->handles));
    return BY_ANY(node, xnn_setup_deconvolution2d_nhwc, qs8, qu8, *step->handles, IMAGES(node),
                  get_output_adjustment(op, CB_AXIS_H), get_output_adjustment(op, CB_AXIS_W),
                  BUFFERS(node));
}

static enum xnn_status create_hardswish(const struct node *node, struct step *step)
{
    TRY(BY_FLOAT(node, xnn_create_hardswish_nc, CHANNELS(node), 0, step->handles));
    return BY_FLOAT(node, xnn_setup_hardswish_nc, *step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_leaky_relu(const struct node *node, struct step *step)
{
    TRY(BY_FLOAT(node, xnn_create_leaky_relu_nc, CHANNELS(node), node->op->activation.alpha, 0,
                 step->handles));
    return BY_FLOAT(node, xnn_setup_leaky_relu_nc, *step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_prelu(const struct node *node, struct step *step)
{
    TRY(BY_FLOAT(node, xnn_create_prelu_nc, CHANNELS(node), node->op->weights, 0, step->handles));
    return BY_FLOAT(node, xnn_setup_prelu_nc, *step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_elu(const struct node *node, struct step *step)
{
    TRY(xnn_create_elu_nc_f32(CHANNELS(node), node->op->activation.alpha, 0, step->handles));
    return xnn_setup_elu_nc_f32(*step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_sigmoid(const struct node *node, struct step *step)
{
    if (is_quantised(node)) {
        TRY(BY_SIGN(node->dtype, xnn_create_sigmoid_nc, qs8, qu8, CHANNELS(node),
                    INPUT_FORMAT(node, 0), OUTPUT_FORMAT(node), 0, step->handles));
        return BY_SIGN(node->dtype, xnn_setup_sigmoid_nc, qs8, qu8, *step->handles, PIXELS(node),
                       BUFFERS(node));
    }
    TRY(xnn_create_sigmoid_nc_f32(CHANNELS(node), 0, step->handles));
    return xnn_setup_sigmoid_nc_f32(*step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_softmax(const struct node *node, struct step *step)
{
    TRY(xnn_create_softmax_nc_f32(CHANNELS(node), 0, step->handles));
    return xnn_setup_softmax_nc_f32(*step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_conversion(const struct node *node, struct step *step)
{
    struct cb_tensor from = cb_get_input_tensor(node->op, 0), to = cb_get_output_tensor(node->op);
#define SET_UP *step->handles, PIXELS(node), BUFFERS(node)
    if (from.dtype == CB_F16) {
        TRY(xnn_create_convert_nc_f16_f32(CHANNELS(node), 0, step->handles));
        return xnn_setup_convert_nc_f16_f32(SET_UP);
    }
    if (to.dtype == CB_F16) {
        TRY(xnn_create_convert_nc_f32_f16(CHANNELS(node), 0, step->handles));
        return xnn_setup_convert_nc_f32_f16(SET_UP);
    }
    if (to.dtype == CB_F32) {
        TRY(BY_SIGN(from.dtype, xnn_create_convert_nc, qs8_f32, qu8_f32, CHANNELS(node), from.scale,
                    from.zero, 0, step->handles));
        return BY_SIGN(from.dtype, xnn_setup_convert_nc, qs8_f32, qu8_f32, SET_UP);
    }
    TRY(BY_SIGN(to.dtype, xnn_create_convert_nc_f32, qs8, qu8, CHANNELS(node), to.scale, to.zero,
                OUTPUT_RANGE(node), 0, step->handles));
    return BY_SIGN(to.dtype, xnn_setup_convert_nc_f32, qs8, qu8, SET_UP);
}

static enum xnn_status create_clamp(const struct node *node, struct step *step)
{
    if (!op_has_clamp(node->op))
        return create_conversion(node, step);
    TRY(is_quantised(node) ? BY_SIGN(node->dtype, xnn_create_clamp_nc, s8, u8, CHANNELS(node),
                                     OUTPUT_RANGE(node), 0, step->handles)
                           : BY_FLOAT(node, xnn_create_clamp_nc, CHANNELS(node), node->op->min,
                                      node->op->max, 0, step->handles));
    return BY_ANY(node, xnn_setup_clamp_nc, s8, u8, *step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_global_average_pool(const struct node *node, struct step *step)
{
    struct cb_shape in = node->op->input;
    TRY(is_quantised(node)
            ? BY_SIGN(node->dtype, xnn_create_global_average_pooling_nwc, qs8, qu8, CHANNELS(node),
                      INPUT_FORMAT(node, 0), OUTPUT_FORMAT(node), 0, step->handles)
            : BY_FLOAT(node, xnn_create_global_average_pooling_nwc, CHANNELS(node), -INFINITY,
                       INFINITY, 0, step->handles));
    return BY_ANY(node, xnn_setup_global_average_pooling_nwc, qs8, qu8, *step->handles, in.n,
                  (size_t)in.h * in.w, BUFFERS(node));
}

static enum xnn_status create_max_pool(const struct node *node, struct step *step)
{
    TRY(is_quantised(node)
            ? BY_SIGN(node->dtype, xnn_create_max_pooling2d_nhwc, s8, u8, WINDOW_GEOMETRY(node->op),
                      CHANNELS(node), OUTPUT_RANGE(node), 0, step->handles)
            : BY_FLOAT(node, xnn_create_max_pooling2d_nhwc, WINDOW_GEOMETRY(node->op),
                       CHANNELS(node), -INFINITY, INFINITY, 0, step->handles));
    return BY_ANY(node, xnn_setup_max_pooling2d_nhwc, s8, u8, *step->handles, IMAGES(node),
                  BUFFERS(node));
}

static enum xnn_status create_average_pool(const struct node *node, struct step *step)
{
    TRY(xnn_create_average_pooling2d_nhwc_f32(POOL_GEOMETRY(node->op), CHANNELS(node), -INFINITY,
                                              INFINITY, 0, step->handles));
    return xnn_setup_average_pooling2d_nhwc_f32(*step->handles, IMAGES(node), BUFFERS(node));
}

static enum xnn_status create_resize(const struct node *node, struct step *step)
{
    TRY(BY_ANY(node, xnn_create_resize_bilinear2d_nhwc, s8, u8, CHANNELS(node),
               get_resize_flags(node->op), step->handles));
    return BY_ANY(node, xnn_setup_resize_bilinear2d_nhwc, s8, u8, *step->handles, IMAGES(node),
                  node->op->output.h, node->op->output.w, BUFFERS(node));
}

#define LEFT(node)  ((int)(node)->op->binary.is_reversed)
#define RIGHT(node) ((int)!(node)->op->binary.is_reversed)
#define OPERANDS(node)                                                                             \
    4, DIMS((node)->op->input_shapes[LEFT(node)]), 4, DIMS((node)->op->input_shapes[RIGHT(node)]), \
        (node)->inputs[LEFT(node)], (node)->inputs[RIGHT(node)], (node)->output, (node)->pool

#define xnn_create_subtract_nd_f16(...) xnn_status_unsupported_parameter
#define xnn_setup_subtract_nd_f16(...)  xnn_status_unsupported_parameter

#define DEFINE_ARITHMETIC(name)                                                                    \
    static enum xnn_status create_##name(const struct node *node, struct step *step)               \
    {                                                                                              \
        TRY(is_quantised(node)                                                                     \
                ? BY_SIGN(node->dtype, xnn_create_##name##_nd, qs8, qu8,                           \
                          INPUT_FORMAT(node, LEFT(node)), INPUT_FORMAT(node, RIGHT(node)),         \
                          OUTPUT_FORMAT(node), 0, step->handles)                                   \
                : BY_FLOAT(node, xnn_create_##name##_nd, node->op->min, node->op->max, 0,          \
                           step->handles));                                                        \
        return BY_ANY(node, xnn_setup_##name##_nd, qs8, qu8, *step->handles, OPERANDS(node));      \
    }

DEFINE_ARITHMETIC(add)
DEFINE_ARITHMETIC(multiply)
DEFINE_ARITHMETIC(subtract)

static enum xnn_status create_extremum(const struct node *node, struct step *step)
{
    bool is_max = node->op->type == CB_MAXIMUM;
    TRY((is_max ? xnn_create_maximum_nd_f32 : xnn_create_minimum_nd_f32)(0, step->handles));
    return (is_max ? xnn_setup_maximum_nd_f32 : xnn_setup_minimum_nd_f32)(*step->handles,
                                                                          OPERANDS(node));
}

/* A tensor as rows that start at `axis`, and an index along that axis. */
struct row_view {
    struct cb_shape shape;
    enum cb_axis axis;
    int32_t index;
};

static size_t get_row_length(struct row_view view)
{
    size_t length = 1;
    for (enum cb_axis axis = view.axis; axis < CB_AXIS_COUNT; axis++)
        length *= (size_t)shape_get_size(view.shape, axis);
    return length;
}

static size_t get_byte_offset(const struct node *node, struct row_view view)
{
    return get_row_length(view) / (size_t)shape_get_size(view.shape, view.axis) *
           (size_t)view.index * dtype_bytes(node->dtype);
}

/* Copies the narrower view's rows from input `input` to the output. */
static enum xnn_status create_copy(const struct node *node, int input, struct row_view from,
                                   struct row_view to, xnn_operator_t *handle)
{
    size_t from_length = get_row_length(from), to_length = get_row_length(to);
    TRY(BY_SIZE(node, xnn_create_copy_nc, MIN(from_length, to_length), from_length, to_length, 0,
                handle));
    return BY_SIZE(node, xnn_setup_copy_nc, *handle, count_elements(from.shape) / from_length,
                   (const char *)node->inputs[input] + get_byte_offset(node, from),
                   (char *)node->output + get_byte_offset(node, to), node->pool);
}

static enum xnn_status create_reshape(const struct node *node, struct step *step)
{
    return create_copy(node, 0, (struct row_view){node->op->input},
                       (struct row_view){node->op->output}, step->handles);
}

static enum xnn_status create_slice(const struct node *node, struct step *step)
{
    const struct cb_op *op = node->op;
    enum cb_axis axis = CB_AXIS_C;
    while (axis > CB_AXIS_N && shape_get_size(op->input, axis) == shape_get_size(op->output, axis))
        axis--;
    return create_copy(node, 0, (struct row_view){op->input, axis, op->slice.begin[axis]},
                       (struct row_view){op->output, axis}, step->handles);
}

static enum xnn_status create_concat(const struct node *node, struct step *step)
{
    const struct cb_op *op = node->op;
    struct row_view to = {op->output, op->concat.axis};
    for (int i = 0; i < op->concat.input_count; i++) {
        TRY(create_copy(node, i, (struct row_view){op->input_shapes[i], to.axis}, to,
                        &step->handles[i]));
        to.index += shape_get_size(op->input_shapes[i], to.axis);
    }
    return xnn_status_success;
}

static enum xnn_status create_pad(const struct node *node, struct step *step)
{
    const struct cb_pad *pad = &node->op->pad;
    struct cb_tensor scalar = cb_get_output_tensor(node->op);
    scalar.shape = (struct cb_shape){1, 1, 1, 1};
    float stored;
    reference_store_real(scalar, &pad->value, &stored);
    TRY(BY_SIZE(node, xnn_create_constant_pad_nd, &stored, 0, step->handles));
    return BY_SIZE(node, xnn_setup_constant_pad_nd, *step->handles, 4, DIMS(node->op->input),
                   AXES(pad->before), AXES(pad->after), BUFFERS(node));
}

static enum xnn_status create_shuffle(const struct node *node, struct step *step)
{
    size_t groups = node->op->shuffle_groups, channels = node->op->input.c;
    bool is_wide = node->dtype == CB_F32;
    TRY((is_wide ? xnn_create_channel_shuffle_nc_x32 : xnn_create_channel_shuffle_nc_x8)(
        groups, channels / groups, channels, channels, 0, step->handles));
    return (is_wide ? xnn_setup_channel_shuffle_nc_x32
                    : xnn_setup_channel_shuffle_nc_x8)(*step->handles, PIXELS(node), BUFFERS(node));
}

static enum xnn_status create_depth_to_space(const struct node *node, struct step *step)
{
    size_t size = node->op->block.size,
           word_count = node->op->output.c * dtype_bytes(node->dtype) / sizeof(float);
    TRY(xnn_create_depth_to_space_nhwc_x32(word_count, word_count * size * size, word_count, size,
                                           0, step->handles));
    return xnn_setup_depth_to_space_nhwc_x32(*step->handles, IMAGES(node), BUFFERS(node));
}

/* NOLINTEND(bugprone-narrowing-conversions) */

create_function *find_create_function(const struct cb_op *op)
{
    static create_function *const functions[CB_OP_TYPE_COUNT] = {
        [CB_ADD] = create_add,
        [CB_AVERAGE_POOL] = create_average_pool,
        [CB_BROADCAST_ADD] = create_add,
        [CB_BROADCAST_MULTIPLY] = create_multiply,
        [CB_CHANNEL_SHUFFLE] = create_shuffle,
        [CB_CLAMP] = create_clamp,
        [CB_CONCAT] = create_concat,
        [CB_CONV] = create_conv,
        [CB_DEPTH_TO_SPACE] = create_depth_to_space,
        [CB_ELU] = create_elu,
        [CB_GLOBAL_AVERAGE_POOL] = create_global_average_pool,
        [CB_HARDSWISH] = create_hardswish,
        [CB_LEAKY_RELU] = create_leaky_relu,
        [CB_MAXIMUM] = create_extremum,
        [CB_MAX_POOL] = create_max_pool,
        [CB_MINIMUM] = create_extremum,
        [CB_MULTIPLY] = create_multiply,
        [CB_PAD] = create_pad,
        [CB_PRELU] = create_prelu,
        [CB_RESHAPE] = create_reshape,
        [CB_RESIZE_BILINEAR] = create_resize,
        [CB_SIGMOID] = create_sigmoid,
        [CB_SLICE] = create_slice,
        [CB_SOFTMAX] = create_softmax,
        [CB_SUBTRACT] = create_subtract,
        [CB_TRANSPOSED_CONV] = create_transposed_conv,
    };
    return functions[op->type];
}

#endif
