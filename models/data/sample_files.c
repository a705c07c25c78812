#include "models/data/sample_files.h"

#include "models/data/mapped_file.h"
#include "models/data/npy.h"
#include "models/data/tensor_scales.h"
#include "models/names.h"

#include <float.h>
#include <stdlib.h>

struct sample_file {
    const char *path, *role;
    struct port port; /* with a model_shape */
    struct mapped_file mapping;
    struct npy array;
    size_t sample_count;
};

/* A port without an axis order of its own has that of `layout`. */
static struct port apply_layout(struct port port, enum cb_layout layout)
{
    struct cb_shape shape = port.shape;
    if (port.model_shape.rank)
        return port;
    if (layout == CB_NCHW)
        return (struct port){
            port.name, port.layer, shape, {4, {shape.n, shape.c, shape.h, shape.w}}, {0, 2, 3, 1}};
    return (struct port){
        port.name, port.layer, shape, {4, {shape.n, shape.h, shape.w, shape.c}}, {0, 1, 2, 3}};
}

/* Axes of size 1 do not count. Samples lie along a new first axis, or along that of the batch. 0 if
 * `array` does not fit. */
static size_t match_shape(const struct npy *array, const struct dimensions *expected)
{
    int axis = array->rank, expected_axis = expected->rank;
    size_t count = 1;
    while (expected_axis-- > 0) {
        size_t size = (size_t)expected->sizes[expected_axis];
        if (size == 1)
            continue;
        do
            axis--;
        while (axis >= 0 && array->shape[axis] == 1);
        if (axis < 0 || array->shape[axis] % size || (expected_axis && array->shape[axis] != size))
            return 0;
        count = array->shape[axis] / size;
    }
    while (axis-- > 0) {
        if (array->shape[axis] != 1 && count != 1)
            return 0;
        count *= array->shape[axis];
    }
    return count;
}

static bool check_shape(struct sample_file *file, enum port_direction direction,
                        struct cb_error *error)
{
    const struct port *port = &file->port;
    const struct dimensions *expected = &port->model_shape;
    if ((file->sample_count = match_shape(&file->array, expected)))
        return true;
    char actual_text[128] = "", expected_text[128] = "", name[128] = "";
    for (int i = 0; i < file->array.rank; i++)
        buffer_append(actual_text, sizeof actual_text, "%s%zu", i ? ", " : "",
                      file->array.shape[i]);
    for (int i = 0; i < expected->rank; i++)
        buffer_append(expected_text, sizeof expected_text, "%s%d", i ? ", " : "",
                      expected->sizes[i]);
    if (port->name)
        buffer_append(name, sizeof name, " '%.*s'", quoted_length(port->name), port->name);
    return cb_fail(error,
                   "its shape is (%s), but the model's %s%s is (%s), with any number of samples "
                   "along the first axis",
                   actual_text, direction == PORT_INPUT ? "input" : "output", name, expected_text);
}

static const char *get_path(const struct data_spec *data, enum port_direction direction,
                            size_t index)
{
    return direction == PORT_INPUT ? data->files.inputs[index] : data->files.expected[index];
}

/* The caller closes the mapping, and names the file in a message. */
static bool open_file(const struct network *network, const struct data_spec *data,
                      enum port_direction direction, size_t index, struct sample_file *file,
                      struct cb_error *error)
{
    bool is_input = direction == PORT_INPUT;
    *file = (struct sample_file){
        .path = get_path(data, direction, index),
        .role = is_input ? "input file" : "expected file",
        .port =
            apply_layout(is_input ? network->inputs[index] : network->outputs[index], data->layout),
    };
    return mapped_file_open(file->path, &file->mapping, error) &&
           npy_parse(file->mapping.bytes, file->mapping.length, &file->array, error) &&
           check_shape(file, direction, error);
}

bool count_samples(const struct network *network, const struct data_spec *data, size_t *count,
                   struct cb_error *error)
{
    *count = 0;
    for (size_t i = 0; i < network->input_count + network->output_count; i++) {
        enum port_direction direction = i < network->input_count ? PORT_INPUT : PORT_OUTPUT;
        size_t index = direction == PORT_INPUT ? i : i - network->input_count;
        if (!get_path(data, direction, index))
            continue;
        struct sample_file file;
        bool ok =
            open_file(network, data, direction, index, &file, error) &&
            (!*count || *count == file.sample_count ||
             cb_fail(error, "its number of samples is %zu, but that of the first input is %zu",
                     file.sample_count, *count));
        mapped_file_close(&file.mapping);
        if (!ok)
            return error_add_context(error, file.role, file.path);
        *count = file.sample_count;
    }
    return true;
}

/* Of the element whose index in C order is `index`. */
static size_t get_array_offset(const struct npy *array, size_t index)
{
    if (array->rank == 0 || array->strides[array->rank - 1] == 1)
        return index;
    size_t offset = 0;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        offset += index % array->shape[axis] * array->strides[axis];
        index /= array->shape[axis];
    }
    return offset;
}

/* For a quantised model, integers are stored values. Bytes keep their own signedness. */
static struct tensor_scale get_file_scale(const struct network *network, int32_t source,
                                          const struct npy *array)
{
    struct tensor_scale scale = network_find_scale(network, source);
    if (!network->is_quantised || array->kind == 'f' || scale.scale == 0)
        return (struct tensor_scale){1, 0};
    if (array->item_bytes == 1)
        scale.zero += network_get_zero_shift(network, array->kind == 'u' ? CB_U8 : CB_S8);
    return scale;
}

static bool read_values(const struct sample_file *file, size_t sample, struct tensor_scale scale,
                        enum cb_dtype dtype, double *values, struct cb_error *error)
{
    const struct port *port = &file->port;
    int rank = port->model_shape.rank;
    size_t strides[PORT_MAX_RANK] = {}, indices[PORT_MAX_RANK] = {}, count = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        strides[axis] = count;
        count *= (size_t)port->model_shape.sizes[axis];
    }
    double limit = dtype == CB_F16 ? 65504 : FLT_MAX;
    for (size_t i = 0, index = sample * count; i < count; i++) {
        double stored = npy_get_value(&file->array, get_array_offset(&file->array, index));
        values[i] = scale.scale * (stored - scale.zero);
        if (!(fabs(values[i]) <= limit))
            return cb_fail(error, "element %zu is %.9g, which is not a finite %s value", index,
                           values[i], dtype_names[dtype]);
        /* Step through the model's tensor in the order of port->axes. */
        for (int position = rank - 1; position >= 0; position--) {
            int32_t axis = port->axes[position];
            index += strides[axis];
            if (++indices[axis] < (size_t)port->model_shape.sizes[axis])
                break;
            index -= indices[axis] * strides[axis];
            indices[axis] = 0;
        }
    }
    return true;
}

bool read_sample(const struct network *network, const struct data_spec *data,
                 enum port_direction direction, size_t index, size_t sample, double *values,
                 struct cb_error *error)
{
    struct sample_file file;
    bool is_input = direction == PORT_INPUT;
    int32_t source = is_input ? CB_GRAPH_INPUT((int32_t)index) : network->outputs[index].layer;
    bool ok = open_file(network, data, direction, index, &file, error) &&
              (sample < file.sample_count || cb_fail(error, "it has no sample %zu", sample)) &&
              read_values(&file, sample, get_file_scale(network, source, &file.array),
                          is_input && data->dtype == CB_F16 ? CB_F16 : CB_F32, values, error);
    mapped_file_close(&file.mapping);
    return ok || error_add_context(error, file.role, file.path);
}

static bool reject_input_count(const struct network *network, size_t count, struct cb_error *error)
{
    cb_fail(error,
            "--input is given %zu times, and is needed once for each input of the model:", count);
    for (size_t i = 0; i < network->input_count; i++) {
        const char *name = network->inputs[i].name;
        if (!name)
            name = network_get_source_name(network, CB_GRAPH_INPUT((int32_t)i));
        buffer_append(error->text, sizeof error->text, "%s %.*s", i ? "," : "", quoted_length(name),
                      name);
    }
    return false;
}

static bool check_model_files(const struct network *network, const struct tensor_files *files,
                              struct cb_error *error)
{
    if (files->weights || files->bias)
        return cb_fail(error,
                       "--weights and --bias are for a single convolution; a network file names "
                       "its weights with \"weights\"");
    size_t input_count = 0, expected_count = 0;
    for (size_t i = 0; i < network->input_count; i++)
        input_count += files->inputs[i] != nullptr;
    for (size_t i = 0; i < network->output_count; i++)
        expected_count += files->expected[i] != nullptr;
    if (input_count != network->input_count && input_count + expected_count > 0)
        return reject_input_count(network, input_count, error);
    for (size_t i = 0; expected_count && !network_has_weights(network) && i < network->count; i++)
        if (op_count_weights(&network->layers[i].op))
            return cb_fail(error, "an expected output needs the weights that give it, and the "
                                  "network has no weights file");
    return true;
}

static bool check_values(const struct network *network, const struct data_spec *data,
                         enum port_direction direction, size_t sample_count, struct cb_error *error)
{
    const struct port *ports = direction == PORT_INPUT ? network->inputs : network->outputs;
    size_t port_count = direction == PORT_INPUT ? network->input_count : network->output_count;
    bool ok = true;
    for (size_t i = 0; ok && i < port_count && get_path(data, direction, i); i++) {
        double *values = malloc(count_elements(ports[i].shape) * sizeof *values);
        if (!values)
            return cb_fail(error, "out of memory for a sample of %s", get_path(data, direction, i));
        for (size_t sample = 0; ok && sample < sample_count; sample++)
            ok = read_sample(network, data, direction, i, sample, values, error);
        free(values);
    }
    return ok;
}

bool check_sample_files(const struct network *network, const struct data_spec *data, size_t *count,
                        struct cb_error *error)
{
    return check_model_files(network, &data->files, error) &&
           count_samples(network, data, count, error) &&
           check_values(network, data, PORT_INPUT, *count, error) &&
           check_values(network, data, PORT_OUTPUT, *count, error);
}
