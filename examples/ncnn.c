/* A convbench plug-in that brings a library: ncnn, through its C API. It writes each graph as an
 * ncnn model, in memory. docs/plugins.md has the commands that build and run it. */
#define _GNU_SOURCE 1
#include <convbench.h>
#include <float.h>
#include <math.h>
#include <ncnn/c_api.h>
#include <stdlib.h>
#include <string.h>

#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* ---- What the plug-in takes ---- */

static size_t count_pixels(struct cb_shape shape)
{
    return (size_t)shape.h * (size_t)shape.w;
}

static bool is_binary(const struct cb_op *op)
{
    return op->type == CB_ADD || op->type == CB_BROADCAST_ADD || op->type == CB_MULTIPLY;
}

static int count_inputs(const struct cb_op *op)
{
    return op->type == CB_CONCAT ? op->concat.input_count : is_binary(op) ? 2 : 1;
}

/* ncnn's converters write a pointwise convolution on one pixel as InnerProduct. */
static bool is_inner_product(const struct cb_op *op)
{
    return op->type == CB_CONV && op->conv.groups == 1 && count_pixels(op->input) == 1 &&
           count_pixels(op->output) == 1 && op->conv.kernel_h * op->conv.kernel_w == 1 &&
           op->conv.pad_top + op->conv.pad_left == 0;
}

/* The layer type of each operator that the plug-in takes. */
static const char *const layer_types[CB_OP_TYPE_COUNT] = {
    [CB_CONV] = "Convolution",
    [CB_MAX_POOL] = "Pooling",
    [CB_GLOBAL_AVERAGE_POOL] = "Pooling",
    [CB_ADD] = "BinaryOp",
    [CB_BROADCAST_ADD] = "BinaryOp",
    [CB_MULTIPLY] = "BinaryOp",
    [CB_CONCAT] = "Concat",
    [CB_CLAMP] = "Clip",
    [CB_LEAKY_RELU] = "ReLU",
    [CB_HARDSWISH] = "HardSwish",
    [CB_HARDSIGMOID] = "HardSigmoid",
    [CB_SIGMOID] = "Sigmoid",
    [CB_SILU] = "Swish",
    [CB_SOFTMAX] = "Softmax",
};

/* Without them, ncnn would silently convert to FP32. */
static bool has_fp16_kernels(const struct cb_target *target)
{
    ncnn_layer_t layer = ncnn_layer_create_by_type("Convolution");
    if (!layer)
        return false;
    bool has_fp16 = ncnn_layer_get_support_fp16_storage(layer);
    ncnn_layer_destroy(layer);
    return has_fp16 && target->features & CB_NEON_FP16;
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    if (graph->dtype != CB_F32 && !(graph->dtype == CB_F16 && has_fp16_kernels(target)))
        return cb_fail(reason, "takes f32, and f16 where ncnn has kernels for NEON FP16");
    if (graph->layout != CB_NHWC || target->threads > 1 || target->features_capped)
        return cb_fail(reason, "takes NHWC on one thread, without --isa");
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        if (op->type >= CB_OP_TYPE_COUNT || !layer_types[op->type] ||
            (op->type == CB_CONCAT && op->concat.axis != CB_AXIS_C))
            return cb_fail(reason, "operator %zu, of type %d, is not implemented", i, op->type);
        /* A sum with a clamp has this type too. */
        if (op->type == CB_BROADCAST_ADD &&
            (op->binary.has_constant ||
             memcmp(&op->input_shapes[0], &op->input_shapes[1], sizeof op->input) != 0))
            return cb_fail(reason, "operator %zu adds a constant, or broadcasts", i);
        if (op->input.n > 1 || op->output_dtype != graph->dtype)
            return cb_fail(reason, "operator %zu has a batch, or a type of its own", i);
        /* ncnn holds one pixel as a vector, which these layers do not take for an image. */
        bool needs_image = (op->type == CB_CONV && !is_inner_product(op)) ||
                           op->type == CB_MAX_POOL || op->type == CB_CONCAT;
        if (needs_image && count_pixels(op->input) == 1)
            return cb_fail(reason, "operator %zu needs more than one pixel", i);
    }
    return true;
}

/* ---- The graph as ncnn's two files ---- */

struct tensor {
    int reader_count;    /* a graph output counts */
    int next_reader;     /* the blob of a Split that the next reader gets */
    int32_t blob_source; /* the index that names its blob */
};

struct writer {
    const struct cb_graph *graph;
    FILE *layers, *weights;
    int layer_count, blob_count;
    struct tensor *tensors; /* indexed by the values of cb_op.inputs, which may be negative */
};

static void begin_layer(struct writer *writer, const char *type, int input_count, int output_count)
{
    fprintf(writer->layers, "\n%s layer%d %d %d", type, writer->layer_count++, input_count,
            output_count);
    writer->blob_count += output_count;
}

static void write_input_blob(struct writer *writer, int32_t source)
{
    struct tensor *tensor = &writer->tensors[source];
    fprintf(writer->layers, " t%d", tensor->blob_source);
    if (tensor->reader_count > 1)
        fprintf(writer->layers, "_%d", tensor->next_reader++);
}

/* A blob has one reader, so a tensor with several goes through a Split. */
static void finish_tensor(struct writer *writer, int32_t index, int32_t blob_source)
{
    struct tensor *tensor = &writer->tensors[index];
    tensor->blob_source = blob_source;
    if (tensor->reader_count < 2)
        return;
    begin_layer(writer, "Split", 1, tensor->reader_count);
    fprintf(writer->layers, " t%d", blob_source);
    for (int i = 0; i < tensor->reader_count; i++)
        fprintf(writer->layers, " t%d_%d", blob_source, i);
}

static void write_float(struct writer *writer, const void *array, size_t index)
{
    float value = writer->graph->dtype == CB_F16 ? (float)((const _Float16 *)array)[index]
                                                 : ((const float *)array)[index];
    fwrite(&value, sizeof value, 1, writer->weights);
}

/* A zero tag for FP32, the weights as [out][in][kernel_h][kernel_w], and the bias. */
static void write_weights(struct writer *writer, const struct cb_op *op, size_t tap_count,
                          size_t channel_count)
{
    fwrite(&(uint32_t){0}, sizeof(uint32_t), 1, writer->weights);
    for (size_t output = 0; output < (size_t)op->output.c; output++)
        for (size_t channel = 0; channel < channel_count; channel++)
            for (size_t tap = 0; tap < tap_count; tap++)
                write_float(writer, op->weights,
                            (output * tap_count + tap) * channel_count + channel);
    for (size_t output = 0; output < (size_t)op->output.c; output++)
        write_float(writer, op->bias, output);
}

static bool is_clamped(const struct cb_op *op)
{
    return isfinite(op->min) || isfinite(op->max);
}

static bool is_relu(const struct cb_op *op)
{
    return op->min == 0 && isinf(op->max);
}

/* ncnn reads at most 15 characters of a number. */
static void write_limits(struct writer *writer, const char *min_prefix, const char *max_prefix,
                         const struct cb_op *op)
{
    fprintf(writer->layers, "%s%.8e%s%.8e", min_prefix, fmax(op->min, -FLT_MAX), max_prefix,
            fmin(op->max, FLT_MAX));
}

/* The activation that convolution `index` can take in, as ncnnoptimize would; else nullptr. */
static const struct cb_op *find_fused_activation(const struct writer *writer, size_t index)
{
    const struct cb_graph *graph = writer->graph;
    const struct cb_op *op = graph->ops[index];
    if (op->type != CB_CONV || is_clamped(op) || writer->tensors[index].reader_count != 1 ||
        index + 1 == graph->op_count)
        return nullptr;
    const struct cb_op *next = graph->ops[index + 1];
    bool is_fusable =
        next->type == CB_HARDSWISH || next->type == CB_SIGMOID || next->type == CB_LEAKY_RELU;
    return is_fusable && next->inputs[0] == (int32_t)index ? next : nullptr;
}

static void write_conv(struct writer *writer, const struct cb_op *op,
                       const struct cb_op *activation)
{
    const struct cb_conv *conv = &op->conv;
    size_t tap_count = (size_t)conv->kernel_h * (size_t)conv->kernel_w;
    size_t channel_count = (size_t)(op->input.c / conv->groups);
    size_t weight_count = (size_t)op->output.c * tap_count * channel_count;
    FILE *file = writer->layers;
    if (is_inner_product(op))
        fprintf(file, " 0=%d 1=1 2=%zu", op->output.c, weight_count);
    else
        fprintf(file,
                " 0=%d 1=%d 11=%d 2=%d 12=%d 3=%d 13=%d 4=%d 14=%d 15=%d 16=%d 5=1 6=%zu 7=%d",
                op->output.c, conv->kernel_w, conv->kernel_h, conv->dilation_w, conv->dilation_h,
                conv->stride_w, conv->stride_h, conv->pad_left, conv->pad_top, conv->pad_right,
                conv->pad_bottom, weight_count, conv->groups);
    write_weights(writer, op, tap_count, channel_count);

    if (is_relu(op))
        fprintf(file, " 9=1");
    else if (is_clamped(op))
        write_limits(writer, " 9=3 -23310=2,", ",", op);
    else if (activation && activation->type == CB_LEAKY_RELU)
        fprintf(file, " 9=2 -23310=1,%.8e", activation->activation.alpha);
    else if (activation && activation->type == CB_SIGMOID)
        fprintf(file, " 9=4");
    else if (activation)
        fprintf(file, " 9=6 -23310=2,%.8e,0.5", 1.0 / 6);
}

static void write_parameters(struct writer *writer, const struct cb_op *op)
{
    const struct cb_conv *window = &op->conv;
    FILE *file = writer->layers;
    switch (op->type) {
    case CB_MAX_POOL:
        fprintf(file, " 0=0 1=%d 11=%d 2=%d 12=%d 3=%d 13=%d 14=%d 15=%d 5=1", window->kernel_w,
                window->kernel_h, window->stride_w, window->stride_h, window->pad_left,
                window->pad_top, window->pad_right, window->pad_bottom);
        break;
    case CB_GLOBAL_AVERAGE_POOL:
        fprintf(file, " 0=1 4=1");
        break;
    case CB_MULTIPLY:
        fprintf(file, " 0=2");
        break;
    case CB_CLAMP:
        write_limits(writer, " 0=", " 1=", op);
        break;
    case CB_HARDSWISH:
        fprintf(file, " 0=%.8e 1=0.5", 1.0 / 6);
        break;
    case CB_LEAKY_RELU:
    case CB_HARDSIGMOID:
        fprintf(file, " 0=%.8e 1=%.8e", op->activation.alpha, op->activation.beta);
        break;
    case CB_SOFTMAX:
        fprintf(file, " 1=1");
        break;
    default: /* ncnn's defaults apply */
        break;
    }
}

/* Returns the number of operators that it wrote. */
static size_t write_operator(struct writer *writer, size_t op_index)
{
    const struct cb_op *op = writer->graph->ops[op_index];
    const struct cb_op *activation = find_fused_activation(writer, op_index);
    int32_t index = (int32_t)op_index;
    const char *type = layer_types[op->type];
    if (op->type == CB_CONV)
        type = is_inner_product(op)  ? "InnerProduct"
               : op->conv.groups > 1 ? "ConvolutionDepthWise"
                                     : type;
    else if (op->type == CB_GLOBAL_AVERAGE_POOL && count_pixels(op->input) == 1)
        type = "Split"; /* the identity; it ignores the parameters */
    bool needs_clip = is_binary(op) && is_clamped(op);

    begin_layer(writer, type, count_inputs(op), 1);
    for (int i = 0; i < count_inputs(op); i++)
        write_input_blob(writer, op->inputs[i]);
    fprintf(writer->layers, needs_clip ? " unclamped%d" : " t%d", index);
    if (op->type == CB_CONV)
        write_conv(writer, op, activation);
    else
        write_parameters(writer, op);
    if (needs_clip) {
        begin_layer(writer, is_relu(op) ? "ReLU" : "Clip", 1, 1);
        fprintf(writer->layers, " unclamped%d t%d", index, index);
        if (!is_relu(op))
            write_limits(writer, " 0=", " 1=", op);
    }
    finish_tensor(writer, activation ? index + 1 : index, index);
    return activation ? 2 : 1;
}

static void write_graph(struct writer *writer)
{
    const struct cb_graph *graph = writer->graph;
    for (size_t i = 0; i < graph->op_count; i++)
        for (int input = 0; input < count_inputs(graph->ops[i]); input++)
            writer->tensors[graph->ops[i]->inputs[input]].reader_count++;
    for (size_t i = 0; i < cb_get_output_count(graph); i++)
        writer->tensors[cb_get_output_op_index(graph, i)].reader_count++;

    for (int32_t source = -1; source >= -CB_MAX_INPUTS; source--) {
        if (writer->tensors[source].reader_count > 0) {
            begin_layer(writer, "Input", 0, 1);
            fprintf(writer->layers, " t%d", source);
            finish_tensor(writer, source, source);
        }
    }
    for (size_t i = 0; i < graph->op_count;)
        i += write_operator(writer, i);
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        begin_layer(writer, "Output", 1, 1);
        write_input_blob(writer, (int32_t)cb_get_output_op_index(graph, i));
        fprintf(writer->layers, " output%zu", i);
    }
    fputc('\n', writer->layers);
}

/* Sets `*param` and `*weights` to the two files, which the caller frees even after a failure. */
static bool export_graph(const struct cb_graph *graph, char **param, char **weights)
{
    char *layers = nullptr;
    size_t layer_bytes, weight_bytes;
    struct tensor *tensors = calloc(CB_MAX_INPUTS + graph->op_count, sizeof *tensors);
    struct writer writer = {graph, open_memstream(&layers, &layer_bytes),
                            open_memstream(weights, &weight_bytes)};
    bool ok = tensors && writer.layers && writer.weights;
    if (ok) {
        writer.tensors = tensors + CB_MAX_INPUTS;
        write_graph(&writer);
        ok = !ferror(writer.layers) && !ferror(writer.weights);
    }
    ok &= writer.layers && fclose(writer.layers) == 0;
    ok &= writer.weights && fclose(writer.weights) == 0;
    if (ok &&
        asprintf(param, "7767517\n%d %d%s", writer.layer_count, writer.blob_count, layers) < 0)
        *param = nullptr;
    free(layers);
    free(tensors);
    return ok && *param;
}

/* ---- Running it ---- */

struct network {
    ncnn_net_t net;
    char *weights; /* `net` refers to them */
    size_t element_bytes, output_count;
    struct cb_buffers buffers;
    ncnn_mat_t inputs[CB_MAX_INPUTS];
    char input_names[CB_MAX_INPUTS][8], output_names[CB_MAX_OUTPUTS][16];
};

/* ncnn stores channels in packs, as [c / pack][h][w][pack]. */
[[gnu::always_inline]] static inline void copy_packs(ncnn_mat_t mat, char *nhwc, bool to_nhwc,
                                                     size_t pack_bytes)
{
    char *data = ncnn_mat_get_data(mat);
    size_t width = (size_t)ncnn_mat_get_w(mat), pixel_count = width * (size_t)ncnn_mat_get_h(mat);
    if (ncnn_mat_get_dims(mat) == 1) {
        memcpy(to_nhwc ? nhwc : data, to_nhwc ? data : nhwc, width * pack_bytes);
        return;
    }
    size_t pack_count = (size_t)ncnn_mat_get_c(mat), plane_size = ncnn_mat_get_cstep(mat);
    /* A block of pixels stays in the L1 cache for all of its packs. */
    for (size_t start = 0, end; start < pixel_count; start = end) {
        end = start + 32 < pixel_count ? start + 32 : pixel_count;
        for (size_t pack = 0; pack < pack_count; pack++) {
#pragma GCC unroll 4
            for (size_t pixel = start; pixel < end; pixel++) {
                char *dense = nhwc + (pixel * pack_count + pack) * pack_bytes;
                char *packed = data + (pack * plane_size + pixel) * pack_bytes;
                memcpy(to_nhwc ? dense : packed, to_nhwc ? packed : dense, pack_bytes);
            }
        }
    }
}

/* A constant size turns each memcpy into a load and a store. */
[[gnu::always_inline]] static inline void convert_layout(ncnn_mat_t mat, void *nhwc, bool to_nhwc)
{
    size_t pack_bytes = ncnn_mat_get_elemsize(mat);
    if (pack_bytes == 2)
        copy_packs(mat, nhwc, to_nhwc, 2);
    else if (pack_bytes == 4)
        copy_packs(mat, nhwc, to_nhwc, 4);
    else if (pack_bytes == 8)
        copy_packs(mat, nhwc, to_nhwc, 8);
    else if (pack_bytes == 16)
        copy_packs(mat, nhwc, to_nhwc, 16);
    else
        copy_packs(mat, nhwc, to_nhwc, pack_bytes);
}

/* Where the Output layer that runs next writes. The C API passes a layer no context. */
static void *output_buffer;

/* The extractor would unpack an output, widen it to FP32 and copy it. This layer gets it as it is.
 */
static int write_output(ncnn_layer_t, ncnn_mat_t input, ncnn_mat_t *output, ncnn_option_t)
{
    convert_layout(input, output_buffer, true);
    *output = ncnn_mat_create();
    return 0;
}

static ncnn_layer_t create_output_layer(void *)
{
    ncnn_layer_t layer = ncnn_layer_create();
    ncnn_layer_set_one_blob_only(layer, 1);
    ncnn_layer_set_support_packing(layer, 1);
    ncnn_layer_set_support_fp16_storage(layer, 1);
    layer->forward_1 = write_output;
    return layer;
}

static void destroy_output_layer(ncnn_layer_t layer, void *)
{
    ncnn_layer_destroy(layer);
}

static bool run(void *state)
{
    const struct network *network = state;
    ncnn_extractor_t extractor = ncnn_extractor_create(network->net);
    bool ok = true;
    for (size_t i = 0; i < CB_MAX_INPUTS; i++) {
        if (network->inputs[i]) {
            convert_layout(network->inputs[i], (void *)network->buffers.inputs[i], false);
            ok &= ncnn_extractor_input(extractor, network->input_names[i], network->inputs[i]) == 0;
        }
    }
    for (size_t i = 0; ok && i < network->output_count; i++) {
        ncnn_mat_t empty;
        output_buffer = network->buffers.outputs[i];
        ok = ncnn_extractor_extract(extractor, network->output_names[i], &empty) == 0;
        ncnn_mat_destroy(empty);
    }
    ncnn_extractor_destroy(extractor);
    return ok;
}

/* In the packs that ncnn would choose, so that it does not convert them again. */
static ncnn_mat_t create_input(struct cb_shape shape, size_t element_bytes, uint32_t features)
{
    size_t vector_bytes = features & CB_AVX512 ? 64 : features & CB_AVX2 ? 32 : 16;
    int pack = (int)(vector_bytes / element_bytes);
    while (shape.c % pack != 0)
        pack = pack > 4 ? pack / 2 : 1;
    size_t pack_bytes = (size_t)pack * element_bytes;
    if (count_pixels(shape) == 1)
        return ncnn_mat_create_1d_elem(shape.c / pack, pack_bytes, pack, nullptr);
    return ncnn_mat_create_3d_elem(shape.w, shape.h, shape.c / pack, pack_bytes, pack, nullptr);
}

static bool create_inputs(struct network *network, const struct cb_graph *graph, uint32_t features)
{
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        for (int input = 0; input < count_inputs(op); input++) {
            int32_t source = op->inputs[input], index = CB_GRAPH_INPUT(source);
            if (source >= 0 || network->inputs[index])
                continue;
            snprintf(network->input_names[index], sizeof *network->input_names, "t%d", source);
            network->inputs[index] =
                create_input(op->input_shapes[input], network->element_bytes, features);
            if (!ncnn_mat_get_data(network->inputs[index]))
                return false;
        }
    }
    return true;
}

/* The largest Winograd tile that ncnn picks for the graph, or 0. It has no call for that, so this
 * follows its rule for Arm. On x86 it also considers the image size. */
static int get_winograd_tile(const struct cb_graph *graph, uint32_t features)
{
    int tile = 0, threshold = graph->dtype == CB_F16 ? 16 : 8;
    for (size_t i = 0; i < graph->op_count; i++) {
        const struct cb_op *op = graph->ops[i];
        const struct cb_conv *conv = &op->conv;
        if (op->type != CB_CONV || conv->kernel_h != 3 || conv->kernel_w != 3 ||
            conv->stride_h * conv->stride_w * conv->dilation_h * conv->dilation_w > 1)
            continue;
        int in = op->input.c / conv->groups, out = op->output.c / conv->groups;
        if (MAX(in, out) < threshold)
            continue;
        bool is_wide = in >= threshold && out >= threshold;
        tile = MAX(tile, MAX(in, out) <= 128 || !(features & CB_NEON) ? 6 : is_wide ? 4 : 2);
    }
    return tile;
}

static void release(void *state)
{
    struct network *network = state;
    for (size_t i = 0; i < CB_MAX_INPUTS; i++)
        ncnn_mat_destroy(network->inputs[i]);
    ncnn_net_destroy(network->net);
    free(network->weights);
    free(network);
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    struct network *network = malloc(sizeof *network);
    if (!network) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    bool is_f16 = graph->dtype == CB_F16;
    *network = (struct network){.net = ncnn_net_create(),
                                .element_bytes = is_f16 ? 2 : 4,
                                .output_count = cb_get_output_count(graph),
                                .buffers = *buffers};
    for (size_t i = 0; i < network->output_count; i++)
        snprintf(network->output_names[i], sizeof *network->output_names, "output%zu", i);

    /* ncnn's defaults are its fastest settings: packing, GEMM, Winograd and pooled memory. */
    bool allows_winograd = !target->kernel || strcmp(target->kernel, "direct") != 0;
    ncnn_option_t option = ncnn_net_get_option(network->net);
    ncnn_option_set_num_threads(option, 1);
    ncnn_option_set_use_fp16_packed(option, is_f16);
    ncnn_option_set_use_fp16_storage(option, is_f16);
    ncnn_option_set_use_fp16_arithmetic(option, is_f16);
    ncnn_option_set_use_winograd_convolution(option, allows_winograd);
    ncnn_net_register_custom_layer_by_type(network->net, "Output", create_output_layer,
                                           destroy_output_layer, nullptr);

    char *param = nullptr;
    bool ok = (export_graph(graph, &param, &network->weights) &&
               create_inputs(network, graph, target->features)) ||
              cb_fail(error, "out of memory");
    if (ok && ncnn_net_load_param_memory(network->net, param) != 0)
        ok = cb_fail(error, "ncnn rejected the model; was it built without one of its layers?");
    free(param);
    if (ok) {
        const unsigned char *cursor = (const unsigned char *)network->weights;
        ncnn_datareader_t reader = ncnn_datareader_create_from_memory(&cursor);
        ok = ncnn_net_load_model_datareader(network->net, reader) == 0 ||
             cb_fail(error, "ncnn could not load the weights");
        ncnn_datareader_destroy(reader);
    }
    if (!ok) {
        release(network);
        return nullptr;
    }

    choice->accumulator = is_f16 ? CB_ACCUMULATE_F16 : CB_ACCUMULATE_F32;
    choice->tile_h = choice->tile_w =
        allows_winograd ? get_winograd_tile(graph, target->features) : 0;
    choice->algorithm = choice->tile_h ? CB_ALGORITHM_WINOGRAD : CB_ALGORITHM_DIRECT;
    snprintf(choice->kernel, sizeof choice->kernel, "%s", choice->tile_h ? "winograd" : "direct");
    return network;
}

static const struct cb_kernel *get_kernel(size_t index)
{
    static const struct cb_kernel kernels[] = {
        {"winograd", "ncnn's defaults, with Winograd where it picks that"},
        {"direct", "without Winograd"},
    };
    return index < sizeof kernels / sizeof *kernels ? &kernels[index] : nullptr;
}

const struct cb_backend convbench_backend = {
    .size = sizeof(struct cb_backend),
    .version = CB_INTERFACE_VERSION,
    .name = "ncnn",
    .role = CB_ROLE_PEER,
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
    .library_version = ncnn_version,
    .kernel = get_kernel,
};
