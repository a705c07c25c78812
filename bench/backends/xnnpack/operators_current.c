/* The operators of MobileNets, for which the operator API can beat the graph runtime. The runtime
 * has all the others. */
#include <math.h>

#include "bench/backends/arena.h"
#include "bench/backends/xnnpack/kernel_name.h"
#include "bench/backends/xnnpack/operator_nodes.h"
#include "tensor.h"

#if XNNPACK_RESHAPES

#if XNNPACK_ALIGNMENT
#define WORKSPACE(bytes) &(bytes), &(size_t){0}
#else
#define WORKSPACE(bytes) &(bytes)
#endif
#if XNNPACK_UNARY_TABLE
#define UNARY_PARAMETERS nullptr, nullptr
#else
#define UNARY_PARAMETERS nullptr
#endif

static enum xnn_datatype get_float_datatype(const struct node *node)
{
    return node->dtype == CB_F16 ? xnn_datatype_fp16 : xnn_datatype_fp32;
}

static enum xnn_status allocate_workspace(struct step *step, size_t bytes)
{
    step->workspace = tensor_allocate(bytes + XNN_EXTRA_BYTES);
    return step->workspace ? xnn_status_success : xnn_status_out_of_memory;
}

static enum xnn_status create_conv(const struct node *node, struct step *step)
{
    TRY(create_conv_handle(node, &step->handles[0]));
    kernel_watch_created();
    struct cb_shape in = node->op->input;
    size_t bytes = 0;
    TRY(BY_TYPE(node, xnn_reshape_convolution2d_nhwc, step->handles[0], in.n, in.h, in.w,
                WORKSPACE(bytes), nullptr, nullptr, node->pool));
    TRY(allocate_workspace(step, bytes));
    return BY_TYPE(node, xnn_setup_convolution2d_nhwc, step->handles[0], step->workspace,
                   node->inputs[0], node->output);
}

static enum xnn_status create_hardswish(const struct node *node, struct step *step)
{
    size_t channels = node->op->input.c, pixels = count_elements(node->op->input) / channels;
    TRY(xnn_create_unary_elementwise_nc(xnn_unary_hardswish, get_float_datatype(node),
                                        get_float_datatype(node), UNARY_PARAMETERS, nullptr,
                                        nullptr, 0, &step->handles[0]));
    TRY(xnn_reshape_unary_elementwise_nc(step->handles[0], pixels, channels, channels, channels,
                                         node->pool));
    return xnn_setup_unary_elementwise_nc(step->handles[0], node->inputs[0], node->output);
}

static enum xnn_status create_global_average_pool(const struct node *node, struct step *step)
{
    size_t bytes = 0;
    TRY(xnn_create_reduce_nd(xnn_reduce_mean, get_float_datatype(node), nullptr, nullptr, 0,
                             &step->handles[0]));
    TRY(xnn_reshape_reduce_nd(step->handles[0], 2, (const int64_t[]){1, 2}, 4,
                              DIMS(node->op->input), WORKSPACE(bytes), node->pool));
    /* The workspace holds f32 sums. Given one for f32 inputs, XNNPACK calls a null conversion. */
    if (node->dtype == CB_F16)
        TRY(allocate_workspace(step, bytes));
    return xnn_setup_reduce_nd(step->handles[0], step->workspace, node->inputs[0], node->output);
}

static enum xnn_status create_binary(const struct node *node, struct step *step)
{
    enum xnn_binary_operator type = node->op->type == CB_ADD ? xnn_binary_add : xnn_binary_multiply;
    TRY(xnn_create_binary_elementwise_nd(type, get_float_datatype(node), nullptr, nullptr, nullptr,
                                         0, &step->handles[0]));
    TRY(xnn_reshape_binary_elementwise_nd(step->handles[0], 4, DIMS(node->op->input_shapes[0]), 4,
                                          DIMS(node->op->input_shapes[1]), node->pool));
    return xnn_setup_binary_elementwise_nd(step->handles[0], node->inputs[0], node->inputs[1],
                                           node->output);
}

static enum xnn_status create_max_pool(const struct node *node, struct step *step)
{
    struct cb_shape in = node->op->input;
    TRY(BY_FLOAT(node, xnn_create_max_pooling2d_nhwc, WINDOW_GEOMETRY(node->op), -INFINITY,
                 INFINITY, 0, &step->handles[0]));
    TRY(BY_FLOAT(node, xnn_reshape_max_pooling2d_nhwc, step->handles[0], in.n, in.h, in.w, in.c,
                 in.c, in.c, nullptr, nullptr, node->pool));
    return BY_FLOAT(node, xnn_setup_max_pooling2d_nhwc, step->handles[0], node->inputs[0],
                    node->output);
}

create_function *find_create_function(const struct cb_op *op)
{
    static create_function *const functions[CB_OP_TYPE_COUNT] = {
        [CB_CONV] = create_conv,
        [CB_HARDSWISH] = create_hardswish,
        [CB_GLOBAL_AVERAGE_POOL] = create_global_average_pool,
        [CB_MULTIPLY] = create_binary,
        [CB_ADD] = create_binary,
        [CB_MAX_POOL] = create_max_pool,
    };
    return op->type == CB_CONV || !dtype_is_quantised(op->output_dtype) ? functions[op->type]
                                                                        : nullptr;
}

#endif
