#include "bench/backends/onednn/primitives.h"

#include <math.h>

#include "tensor.h"

#define TRY(call)                                                                                  \
    do {                                                                                           \
        dnnl_status_t call_status = (call);                                                        \
        if (call_status != dnnl_success)                                                           \
            return call_status;                                                                    \
    } while (0)

enum { SOURCE, SECOND_SOURCE, DESTINATION, PLAIN_WEIGHTS, ANY_WEIGHTS, BIAS, LAYOUT_COUNT };

/* Version 3 made memory descriptors opaque, and folded operation descriptors into the calls that
 * create primitive descriptors. */
#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t layout_t;
#define LAYOUT(builder, index) ((builder)->layouts[index])
#define MAKE_LAYOUT            dnnl_memory_desc_create_with_tag
#define FREE_LAYOUT            dnnl_memory_desc_destroy
#define APPEND_ELTWISE         dnnl_post_ops_append_eltwise
#define APPEND_SUM(post_ops)   dnnl_post_ops_append_sum(post_ops, 1, 0, dnnl_data_type_undef)
#define HARDSWISH_CONSTANTS    1.0f / 6, 0.5f
#else
typedef const dnnl_memory_desc_t *layout_t;
#define LAYOUT(builder, index)        (&(builder)->layouts[index])
#define MAKE_LAYOUT                   dnnl_memory_desc_init_by_tag
#define FREE_LAYOUT(layout)           (void)(layout)
#define APPEND_ELTWISE(post_ops, ...) dnnl_post_ops_append_eltwise(post_ops, 1, __VA_ARGS__)
#define APPEND_SUM(post_ops)          dnnl_post_ops_append_sum(post_ops, 1)
#define HARDSWISH_CONSTANTS           0, 0
#endif

/* The descriptors that are needed only until the primitive exists. */
struct builder {
    const struct primitive_spec *spec;
    dnnl_engine_t engine;
    dnnl_memory_desc_t layouts[LAYOUT_COUNT];
    dnnl_post_ops_t post_ops;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t descriptor;
    int second_source_argument;
};

static dnnl_status_t describe_tensor(struct builder *builder, int index, int rank,
                                     const dnnl_dim_t *dims, dnnl_format_tag_t tag)
{
    dnnl_dims_t all = {};
    for (int i = 0; i < rank; i++)
        all[i] = dims[i];
    dnnl_data_type_t type = builder->spec->op->output_dtype == CB_F16 ? dnnl_f16 : dnnl_f32;
    return MAKE_LAYOUT(&builder->layouts[index], rank, all, type, tag);
}

static dnnl_status_t describe_image(struct builder *builder, int index, struct cb_shape shape)
{
    return describe_tensor(builder, index, 4, (dnnl_dims_t){shape.n, shape.c, shape.h, shape.w},
                           dnnl_nhwc);
}

static dnnl_status_t describe_weights(struct builder *builder)
{
    const struct cb_op *op = builder->spec->op;
    int32_t groups = op->conv.groups;
    dnnl_dims_t dims = {groups, op->output.c / groups, op->input.c / groups, op->conv.kernel_h,
                        op->conv.kernel_w};
    int first = groups == 1, rank = 5 - first;
    TRY(describe_tensor(builder, PLAIN_WEIGHTS, rank, dims + first,
                        first ? dnnl_acdb : dnnl_abdec));
    TRY(describe_tensor(builder, ANY_WEIGHTS, rank, dims + first, dnnl_format_tag_any));
    return describe_tensor(builder, BIAS, 1, (dnnl_dims_t){op->output.c}, dnnl_a);
}

static dnnl_status_t describe_post_ops(struct builder *builder)
{
    const struct cb_op *op = builder->spec->op;
    TRY(dnnl_post_ops_create(&builder->post_ops));
    if (op->min == 0 && isinf(op->max))
        TRY(APPEND_ELTWISE(builder->post_ops, dnnl_eltwise_relu, 0, 0));
    else if (!isinf(op->min) || !isinf(op->max))
        TRY(APPEND_ELTWISE(builder->post_ops, dnnl_eltwise_clip, op->min, op->max));

    if (builder->spec->epilogue == EPILOGUE_HARDSWISH) {
        TRY(APPEND_ELTWISE(builder->post_ops, dnnl_eltwise_hardswish, HARDSWISH_CONSTANTS));
    } else if (builder->spec->epilogue == EPILOGUE_ACCUMULATE) {
        TRY(APPEND_SUM(builder->post_ops));
    } else if (builder->spec->epilogue == EPILOGUE_ADD) {
        builder->second_source_argument =
            DNNL_ARG_ATTR_MULTIPLE_POST_OP(dnnl_post_ops_len(builder->post_ops)) | DNNL_ARG_SRC_1;
        TRY(describe_image(builder, SECOND_SOURCE, op->output));
        TRY(dnnl_post_ops_append_binary(builder->post_ops, dnnl_binary_add,
                                        LAYOUT(builder, SECOND_SOURCE)));
    }
    return dnnl_primitive_attr_set_post_ops(builder->attributes, builder->post_ops);
}

#if DNNL_VERSION_MAJOR >= 3
#define DESCRIBE(builder, name, old_name, old_type, ...)                                           \
    TRY(dnnl_##name##_primitive_desc_create(&(builder)->descriptor, (builder)->engine,             \
                                            __VA_ARGS__, (builder)->attributes))
#define ELTWISE_LAYOUTS(builder) LAYOUT(builder, SOURCE), LAYOUT(builder, DESTINATION)
#else
#define DESCRIBE(builder, name, old_name, old_type, ...)                                           \
    do {                                                                                           \
        dnnl_##old_type##_desc_t operation;                                                        \
        TRY(dnnl_##old_name##_desc_init(&operation, __VA_ARGS__));                                 \
        TRY(dnnl_primitive_desc_create(&(builder)->descriptor, &operation, (builder)->attributes,  \
                                       (builder)->engine, nullptr));                               \
    } while (0)
#define ELTWISE_LAYOUTS(builder) LAYOUT(builder, SOURCE)
#endif

static dnnl_status_t describe_conv(struct builder *builder)
{
    const struct cb_conv *conv = &builder->spec->op->conv;
    dnnl_dims_t strides = {conv->stride_h, conv->stride_w};
    dnnl_dims_t dilations = {conv->dilation_h - 1, conv->dilation_w - 1};
    dnnl_dims_t padding_begin = {conv->pad_top, conv->pad_left};
    dnnl_dims_t padding_end = {conv->pad_bottom, conv->pad_right};
    TRY(describe_weights(builder));
    TRY(describe_post_ops(builder));
    DESCRIBE(builder, convolution_forward, dilated_convolution_forward, convolution,
             dnnl_forward_inference, dnnl_convolution_direct, LAYOUT(builder, SOURCE),
             LAYOUT(builder, ANY_WEIGHTS), LAYOUT(builder, BIAS), LAYOUT(builder, DESTINATION),
             strides, dilations, padding_begin, padding_end);
    return dnnl_success;
}

static dnnl_status_t describe_hardswish(struct builder *builder)
{
    DESCRIBE(builder, eltwise_forward, eltwise_forward, eltwise, dnnl_forward_inference,
             dnnl_eltwise_hardswish, ELTWISE_LAYOUTS(builder), HARDSWISH_CONSTANTS);
    return dnnl_success;
}

static dnnl_status_t describe_global_average_pool(struct builder *builder)
{
    dnnl_dims_t window = {builder->spec->op->input.h, builder->spec->op->input.w}, zeros = {};
    DESCRIBE(builder, pooling_forward, pooling_v2_forward, pooling_v2, dnnl_forward_inference,
             dnnl_pooling_avg_include_padding, LAYOUT(builder, SOURCE),
             LAYOUT(builder, DESTINATION), window, window, zeros, zeros, zeros);
    return dnnl_success;
}

static dnnl_status_t describe_binary(struct builder *builder, dnnl_alg_kind_t algorithm)
{
    builder->second_source_argument = DNNL_ARG_SRC_1;
    TRY(describe_image(builder, SECOND_SOURCE, builder->spec->op->input_shapes[1]));
    DESCRIBE(builder, binary, binary, binary, algorithm, LAYOUT(builder, SOURCE),
             LAYOUT(builder, SECOND_SOURCE), LAYOUT(builder, DESTINATION));
    return dnnl_success;
}

static dnnl_status_t describe_multiply(struct builder *builder)
{
    return describe_binary(builder, dnnl_binary_mul);
}

static dnnl_status_t describe_add(struct builder *builder)
{
    return describe_binary(builder, dnnl_binary_add);
}

static dnnl_status_t describe_max_pool(struct builder *builder)
{
    const struct cb_op *op = builder->spec->op;
    const struct cb_conv *conv = &op->conv;
    dnnl_dims_t window = {conv->kernel_h, conv->kernel_w}, dilations = {};
    dnnl_dims_t strides = {conv->stride_h, conv->stride_w};
    dnnl_dims_t padding_begin = {conv->pad_top, conv->pad_left};
    /* oneDNN rejects padding as large as the window, even if no window reaches its end. */
    dnnl_dims_t padding_end = {MIN(conv->pad_bottom, conv->kernel_h - 1),
                               MIN(conv->pad_right, conv->kernel_w - 1)};
    DESCRIBE(builder, pooling_forward, pooling_v2_forward, pooling_v2, dnnl_forward_inference,
             dnnl_pooling_max, LAYOUT(builder, SOURCE), LAYOUT(builder, DESTINATION), strides,
             window, dilations, padding_begin, padding_end);
    return dnnl_success;
}

static dnnl_status_t (*const describe_functions[CB_OP_TYPE_COUNT])(struct builder *) = {
    [CB_CONV] = describe_conv,
    [CB_HARDSWISH] = describe_hardswish,
    [CB_GLOBAL_AVERAGE_POOL] = describe_global_average_pool,
    [CB_MULTIPLY] = describe_multiply,
    [CB_ADD] = describe_add,
    [CB_MAX_POOL] = describe_max_pool,
};

static dnnl_status_t describe_primitive(struct builder *builder)
{
    TRY(describe_image(builder, SOURCE, builder->spec->op->input));
    TRY(describe_image(builder, DESTINATION, builder->spec->op->output));
    TRY(dnnl_primitive_attr_create(&builder->attributes));
    return describe_functions[builder->spec->op->type](builder);
}

/* oneDNN's destroy functions take nullptr. */
static void destroy_descriptors(struct builder *builder)
{
    dnnl_primitive_desc_destroy(builder->descriptor);
    dnnl_primitive_attr_destroy(builder->attributes);
    dnnl_post_ops_destroy(builder->post_ops);
    for (int i = 0; i < LAYOUT_COUNT; i++)
        FREE_LAYOUT(builder->layouts[i]);
}

bool primitive_is_supported(const struct cb_op *op, dnnl_engine_t engine, struct cb_error *reason)
{
    if (!describe_functions[op->type])
        return op_type_decline(op->type, reason);
    /* Every f32 operator has at least a reference implementation. */
    if (op->output_dtype == CB_F32)
        return true;
    struct builder builder = {&(struct primitive_spec){op}, engine};
    bool exists = describe_primitive(&builder) == dnnl_success;
    destroy_descriptors(&builder);
    return exists || cb_fail(reason, "oneDNN has no f16 kernel for operator '%s' on this CPU",
                             op_type_get_name(op->type));
}

static dnnl_status_t add_argument(struct primitive *primitive, int argument_id, layout_t layout,
                                  dnnl_engine_t engine, const void *data)
{
    dnnl_exec_arg_t *argument = &primitive->arguments[primitive->argument_count++];
    argument->arg = argument_id;
    return dnnl_memory_create(&argument->memory, layout, engine, (void *)data);
}

static dnnl_status_t reorder_weights(const struct builder *builder, layout_t preferred,
                                     dnnl_memory_t to, dnnl_stream_t stream,
                                     struct primitive *reorder)
{
    dnnl_primitive_desc_t descriptor;
    TRY(dnnl_reorder_primitive_desc_create(&descriptor, LAYOUT(builder, PLAIN_WEIGHTS),
                                           builder->engine, preferred, builder->engine, nullptr));
    dnnl_status_t status = dnnl_primitive_create(&reorder->handle, descriptor);
    dnnl_primitive_desc_destroy(descriptor);
    TRY(status);
    TRY(add_argument(reorder, DNNL_ARG_FROM, LAYOUT(builder, PLAIN_WEIGHTS), builder->engine,
                     builder->spec->op->weights));
    dnnl_exec_arg_t arguments[] = {reorder->arguments[0], {DNNL_ARG_TO, to}};
    TRY(dnnl_primitive_execute(reorder->handle, stream, COUNT_OF(arguments), arguments));
    return dnnl_stream_wait(stream);
}

static dnnl_status_t add_weights(struct primitive *primitive, const struct builder *builder,
                                 dnnl_stream_t stream)
{
    layout_t preferred =
        dnnl_primitive_desc_query_md(builder->descriptor, dnnl_query_weights_md, 0);
    TRY(add_argument(primitive, DNNL_ARG_BIAS, LAYOUT(builder, BIAS), builder->engine,
                     builder->spec->op->bias));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): oneDNN's marker is a cast integer
    TRY(add_argument(primitive, DNNL_ARG_WEIGHTS, preferred, builder->engine,
                     DNNL_MEMORY_ALLOCATE));
    struct primitive reorder = {};
    dnnl_status_t status = reorder_weights(
        builder, preferred, primitive->arguments[primitive->argument_count - 1].memory, stream,
        &reorder);
    primitive_destroy(&reorder);
    return status;
}

static dnnl_status_t build_primitive(struct primitive *primitive, struct builder *builder,
                                     dnnl_stream_t stream)
{
    const struct primitive_spec *spec = builder->spec;
    TRY(describe_primitive(builder));
    TRY(dnnl_primitive_create(&primitive->handle, builder->descriptor));
    const_dnnl_primitive_desc_t descriptor;
    TRY(dnnl_primitive_get_primitive_desc(primitive->handle, &descriptor));
    TRY(dnnl_primitive_desc_query(descriptor, dnnl_query_impl_info_str, 0,
                                  (void *)&primitive->implementation));

    TRY(add_argument(primitive, DNNL_ARG_SRC, LAYOUT(builder, SOURCE), builder->engine,
                     spec->inputs[0]));
    TRY(add_argument(primitive, DNNL_ARG_DST, LAYOUT(builder, DESTINATION), builder->engine,
                     spec->output));
    if (builder->second_source_argument)
        TRY(add_argument(primitive, builder->second_source_argument, LAYOUT(builder, SECOND_SOURCE),
                         builder->engine, spec->inputs[1]));
    return op_count_weights(spec->op) > 0 ? add_weights(primitive, builder, stream) : dnnl_success;
}

dnnl_status_t primitive_create(struct primitive *primitive, const struct primitive_spec *spec,
                               dnnl_engine_t engine, dnnl_stream_t stream)
{
    struct builder builder = {spec, engine};
    dnnl_status_t status = build_primitive(primitive, &builder, stream);
    destroy_descriptors(&builder);
    return status;
}

void primitive_destroy(struct primitive *primitive)
{
    dnnl_primitive_destroy(primitive->handle);
    for (int i = 0; i < primitive->argument_count; i++)
        dnnl_memory_destroy(primitive->arguments[i].memory);
}
