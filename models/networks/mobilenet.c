/* MobileNet V1, V2 and V3, with the operators of XNNPACK's FP16 end-to-end benchmarks. They differ
 * from the papers in two ways: the squeeze-excite gate is a clamped convolution with no separate
 * hard-sigmoid, and the classifier has 1001 outputs. */
#include "models/networks/embedded.h"
#include "tensor.h"

enum activation { LINEAR, RELU, RELU6, HSWISH, GATE };

enum { CLASSES = 1001 };

/* A 1x1 expansion unless the input is that wide already, a depthwise convolution, squeeze-excite
 * unless `squeezed` is 0, a 1x1 projection, and the input added back if the shape is the same. */
struct bottleneck {
    int32_t kernel, expanded, out, squeezed;
    enum activation activation;
    int32_t stride;
};

/* clang-format off */
static const struct { int32_t out, stride, repeats; } v1_blocks[] = {
    {  64, 1, 1},
    { 128, 2, 2},
    { 256, 2, 2},
    { 512, 2, 6},
    {1024, 2, 2},
};

static const struct { int32_t expansion, out, repeats, stride; } v2_blocks[] = {
    {1,  16, 1, 1},
    {6,  24, 2, 2},
    {6,  32, 3, 2},
    {6,  64, 4, 2},
    {6,  96, 3, 1},
    {6, 160, 3, 2},
    {6, 320, 1, 1},
};

static const struct bottleneck v3_large_blocks[] = {
    {3,  16,  16,   0, RELU,   1},
    {3,  64,  24,   0, RELU,   2},
    {3,  72,  24,   0, RELU,   1},
    {5,  72,  40,  24, RELU,   2},
    {5, 120,  40,  32, RELU,   1},
    {5, 120,  40,  32, RELU,   1},
    {3, 240,  80,   0, HSWISH, 2},
    {3, 200,  80,   0, HSWISH, 1},
    {3, 184,  80,   0, HSWISH, 1},
    {3, 184,  80,   0, HSWISH, 1},
    {3, 480, 112, 120, HSWISH, 1},
    {3, 672, 112, 168, HSWISH, 1},
    {5, 672, 160, 168, HSWISH, 2},
    {5, 960, 160, 240, HSWISH, 1},
    {5, 960, 160, 240, HSWISH, 1},
};

static const struct bottleneck v3_small_blocks[] = {
    {3,  16, 16,   8, RELU,   2},
    {3,  72, 24,   0, RELU,   2},
    {3,  88, 24,   0, RELU,   1},
    {5,  96, 40,  24, HSWISH, 2},
    {5, 240, 40,  64, HSWISH, 1},
    {5, 240, 40,  64, HSWISH, 1},
    {5, 120, 48,  32, HSWISH, 1},
    {5, 144, 48,  40, HSWISH, 1},
    {5, 288, 96,  72, HSWISH, 2},
    {5, 576, 96, 144, HSWISH, 1},
    {5, 576, 96, 144, HSWISH, 1},
};
/* clang-format on */

static void set_prefix(struct builder *builder, const char *name)
{
    snprintf(builder->prefix, sizeof builder->prefix, "%s", name);
}

static void set_block_prefix(struct builder *builder, int number)
{
    snprintf(builder->prefix, sizeof builder->prefix, "b%02d", number);
}

static struct layer make_next_layer(const struct builder *builder, enum cb_op_type type)
{
    struct layer layer = layer_get_default(type);
    layer.op.inputs[0] = builder_get_last_index(builder);
    return layer;
}

static void append_pool(struct builder *builder, const char *part)
{
    builder_append(builder, part, make_next_layer(builder, CB_GLOBAL_AVERAGE_POOL));
}

static void append_binary(struct builder *builder, const char *part, enum cb_op_type type,
                          int32_t first, int32_t second)
{
    struct layer layer = layer_get_default(type);
    layer.op.inputs[0] = first;
    layer.op.inputs[1] = second;
    builder_append(builder, part, layer);
}

struct window {
    int32_t kernel, stride, groups;
};

static void append_conv(struct builder *builder, const char *part, struct window window,
                        int32_t out, enum activation activation)
{
    struct layer layer = make_next_layer(builder, CB_CONV);
    layer.op.conv.kernel_h = layer.op.conv.kernel_w = window.kernel;
    layer.op.conv.stride_h = layer.op.conv.stride_w = window.stride;
    layer.op.conv.groups = window.groups;
    layer.op.output.c = out;
    if (activation == RELU || activation == RELU6 || activation == GATE)
        layer.op.min = 0;
    if (activation == RELU6)
        layer.op.max = 6;
    if (activation == GATE)
        layer.op.max = 1.00002f;
    builder_append(builder, part, layer);
    if (activation == HSWISH) {
        char name[32];
        snprintf(name, sizeof name, "%s.hswish", part);
        builder_append(builder, name, make_next_layer(builder, CB_HARDSWISH));
    }
}

static void append_pointwise(struct builder *builder, const char *part, int32_t out,
                             enum activation activation)
{
    append_conv(builder, part, (struct window){1, 1, 1}, out, activation);
}

static void append_depthwise(struct builder *builder, int32_t kernel, int32_t stride,
                             enum activation activation)
{
    int32_t channels = builder->channels;
    append_conv(builder, "depthwise", (struct window){kernel, stride, channels}, channels,
                activation);
}

static void append_stem(struct builder *builder, int32_t out, enum activation activation)
{
    set_prefix(builder, "stem");
    append_conv(builder, "conv", (struct window){3, 2, 1}, out, activation);
}

static void append_squeeze_excite(struct builder *builder, int32_t squeezed)
{
    int32_t features = builder_get_last_index(builder), channels = builder->channels;
    append_pool(builder, "se.pool");
    append_pointwise(builder, "se.reduce", squeezed, RELU);
    append_pointwise(builder, "se.gate", channels, GATE);
    append_binary(builder, "se.scale", CB_MULTIPLY, features, builder_get_last_index(builder));
}

static void append_bottleneck(struct builder *builder, int number, struct bottleneck block)
{
    int32_t input = builder_get_last_index(builder), channels = builder->channels;
    set_block_prefix(builder, number);
    if (block.expanded != channels)
        append_pointwise(builder, "expand", block.expanded, block.activation);
    append_depthwise(builder, block.kernel, block.stride, block.activation);
    if (block.squeezed)
        append_squeeze_excite(builder, block.squeezed);
    append_pointwise(builder, "project", block.out, LINEAR);
    if (block.stride == 1 && block.out == channels)
        append_binary(builder, "add", CB_ADD, builder_get_last_index(builder), input);
}

void build_mobilenet_v1(struct builder *builder)
{
    append_stem(builder, 32, RELU6);
    int number = 1;
    for (size_t i = 0; i < COUNT_OF(v1_blocks); i++)
        for (int repeat = 0; repeat < v1_blocks[i].repeats; repeat++) {
            set_block_prefix(builder, number++);
            append_depthwise(builder, 3, repeat ? 1 : v1_blocks[i].stride, RELU6);
            append_pointwise(builder, "pointwise", v1_blocks[i].out, RELU6);
        }
    set_prefix(builder, "head");
    append_pool(builder, "pool");
    append_pointwise(builder, "classifier", CLASSES, LINEAR);
}

void build_mobilenet_v2(struct builder *builder)
{
    append_stem(builder, 32, RELU6);
    int number = 1;
    for (size_t i = 0; i < COUNT_OF(v2_blocks); i++)
        for (int repeat = 0; repeat < v2_blocks[i].repeats; repeat++)
            append_bottleneck(
                builder, number++,
                (struct bottleneck){.kernel = 3,
                                    .expanded = builder->channels * v2_blocks[i].expansion,
                                    .out = v2_blocks[i].out,
                                    .activation = RELU6,
                                    .stride = repeat ? 1 : v2_blocks[i].stride});
    set_prefix(builder, "head");
    append_pointwise(builder, "expand", 1280, RELU6);
    append_pool(builder, "pool");
    append_pointwise(builder, "classifier", CLASSES, LINEAR);
}

static void build_mobilenet_v3(struct builder *builder, const struct bottleneck *blocks, int count,
                               int32_t features)
{
    append_stem(builder, 16, HSWISH);
    for (int i = 0; i < count; i++)
        append_bottleneck(builder, i + 1, blocks[i]);
    set_prefix(builder, "head");
    append_pointwise(builder, "expand", 6 * builder->channels, HSWISH);
    append_pool(builder, "pool");
    append_pointwise(builder, "features", features, HSWISH);
    append_pool(builder, "features.pool");
    append_pointwise(builder, "classifier", CLASSES, LINEAR);
}

void build_mobilenet_v3_large(struct builder *builder)
{
    build_mobilenet_v3(builder, v3_large_blocks, COUNT_OF(v3_large_blocks), 1280);
}

void build_mobilenet_v3_small(struct builder *builder)
{
    build_mobilenet_v3(builder, v3_small_blocks, COUNT_OF(v3_small_blocks), 1024);
}
