#include "models/data/weights_file.h"

#include "models/names.h"
#include "models/size_limits.h"

#include <math.h>

bool weights_file_open(const char *path, struct weights_file *file, struct cb_error *error)
{
    *file = (struct weights_file){path};
    if (mapped_file_open(path, &file->mapping, error) &&
        safetensors_parse(file->mapping.bytes, file->mapping.length, &file->tensors, error))
        return true;
    weights_file_close(file);
    return error_add_context(error, "weights file", path);
}

void weights_file_close(struct weights_file *file)
{
    safetensors_free(&file->tensors);
    mapped_file_close(&file->mapping);
    *file = (struct weights_file){};
}

enum { TENSOR_NAME_SIZE = LIMIT_NAME_BYTES + sizeof ".weight" };

static void format_tensor_name(const struct layer *layer, bool is_bias, char name[TENSOR_NAME_SIZE])
{
    snprintf(name, TENSOR_NAME_SIZE, "%s.%s", layer->name, is_bias ? "bias" : "weight");
}

static bool add_tensor_context(const struct weights_file *file, const struct layer *layer,
                               bool is_bias, struct cb_error *error)
{
    char name[TENSOR_NAME_SIZE];
    format_tensor_name(layer, is_bias, name);
    error_add_context(error, "tensor", name);
    return error_add_context(error, "weights file", file->path);
}

static bool check_shape(const struct stored_tensor *tensor, const struct cb_op *op, bool is_bias,
                        struct cb_error *error)
{
    struct cb_shape shape = op->input_shapes[1];
    if (!op_has_constant(op))
        shape = (struct cb_shape){op->output.c, op->conv.kernel_h, op->conv.kernel_w,
                                  op->input.c / op->conv.groups};
    int rank = is_bias ? 1 : CB_AXIS_COUNT;
    bool is_equal = tensor->rank == rank;
    for (int i = 0; is_equal && i < rank; i++)
        is_equal = tensor->shape[i] == (size_t)shape_get_size(shape, (enum cb_axis)i);
    if (is_equal)
        return true;
    char actual[128] = "", expected[64] = "";
    for (int i = 0; i < tensor->rank; i++)
        buffer_append(actual, sizeof actual, "%s%zu", i ? ", " : "", tensor->shape[i]);
    for (int i = 0; i < rank; i++)
        buffer_append(expected, sizeof expected, "%s%d", i ? ", " : "",
                      shape_get_size(shape, (enum cb_axis)i));
    return cb_fail(error, "its shape is (%s), but the layer needs (%s)", actual, expected);
}

/* Sets the scales and the zero point of a `source` of integers. */
static bool attach_scales(const struct layer *layer, bool is_bias, struct constant_source *source,
                          struct cb_error *error)
{
    const struct cb_quantisation *q = &layer->op.quantisation;
    if (is_bias != (source->type == SCALAR_S32))
        return cb_fail(error, "dtype: must be F32, F16 or %s", is_bias ? "I32" : "I8 or U8");
    source->factor = is_bias ? q->input_scale : 1;
    if (op_has_constant(&layer->op)) {
        source->scales = &q->input_scales[1];
        source->scale_count = q->input_scales[1] != 0;
        source->zero = q->input_zeros[1];
    } else {
        source->scales = q->weight_scales;
        source->scale_count = layer->weight_scale_count;
        source->zero = is_bias ? 0 : q->weight_zero;
    }
    if (!source->scale_count || source->factor == 0)
        return cb_fail(error, "it holds integers, but the layer has no %s",
                       op_has_constant(&layer->op) || source->scale_count ? "input_scale"
                                                                          : "weight_scale");
    return is_bias || element_holds(source->type, source->zero) ||
           cb_fail(error, "its dtype cannot hold the layer's zero point, %d", source->zero);
}

static bool find_tensor(const struct weights_file *file, const struct layer *layer, bool is_bias,
                        struct constant_source *source, struct cb_error *error)
{
    char name[TENSOR_NAME_SIZE];
    format_tensor_name(layer, is_bias, name);
    struct stored_tensor tensor;
    if (!safetensors_find(&file->tensors, name, &tensor, error) ||
        !check_shape(&tensor, &layer->op, is_bias, error))
        return add_tensor_context(file, layer, is_bias, error);
    source->type = tensor.type;
    source->data = tensor.data;
    return tensor.type == SCALAR_F16 || tensor.type == SCALAR_F32 ||
           attach_scales(layer, is_bias, source, error) ||
           add_tensor_context(file, layer, is_bias, error);
}

bool weights_file_get_layer(const struct weights_file *file, const struct layer *layer,
                            struct layer_source *source, struct cb_error *error)
{
    *source = layer_source_init(&layer->op, SCALAR_F32, nullptr, nullptr);
    return find_tensor(file, layer, false, &source->weights, error) &&
           (!source->bias.row_count || find_tensor(file, layer, true, &source->bias, error));
}

static bool check_layer(const struct weights_file *file, const struct layer *layer,
                        struct cb_error *error)
{
    struct layer_source source;
    if (!weights_file_get_layer(file, layer, &source, error))
        return false;
    bool are_weights_finite = isfinite(constant_get_rms(&source.weights));
    if (are_weights_finite && isfinite(constant_get_rms(&source.bias)))
        return true;
    cb_fail(error, "it holds a NaN or an infinity");
    return add_tensor_context(file, layer, are_weights_finite, error);
}

bool weights_file_check(const struct network *network, struct cb_error *error)
{
    if (!network_has_weights(network))
        return true;
    struct weights_file file;
    bool ok = weights_file_open(network->weights_path, &file, error);
    for (size_t i = 0; ok && i < network->count; i++)
        ok = !op_count_weights(&network->layers[i].op) ||
             check_layer(&file, &network->layers[i], error);
    weights_file_close(&file);
    return ok;
}
