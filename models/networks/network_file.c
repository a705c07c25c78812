#include "models/networks/network_file.h"

#include "models/names.h"
#include "models/networks/version_1.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* "note" is ignored. */
static const char *const network_keys[] = {"format_version", "name",     "whole",   "layers",
                                           "note",           "left_out", "weights", "dtype",
                                           "inputs",         "outputs",  nullptr};

/* `indices` maps the names of the earlier layers, and of the input, to values of cb_op.inputs. */
static bool read_sources(const json_t *from, const json_t *indices, struct cb_op *op,
                         struct cb_error *error)
{
    size_t count = (size_t)op_count_inputs(op);
    if (json_array_size(from) != count)
        return cb_fail(error, "from: must be a list of %zu layer name%s", count,
                       count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(from, i));
        if (!name)
            return cb_fail(error, "from: must hold the names of layers");
        const json_t *index = json_object_get(indices, name);
        if (!index)
            return cb_fail(error, "from: no earlier layer is named '%.*s'", quoted_length(name),
                           name);
        op->inputs[i] = (int32_t)json_integer_value(index);
    }
    return true;
}

static bool read_layer(const json_t *json, const char *name, json_t *indices,
                       struct network *network, struct cb_error *error)
{
    int32_t index = (int32_t)network->count++;
    struct layer *layer = &network->layers[index];
    if (!layer_from_json(json, layer, error))
        return false;
    if (json_object_get(indices, name))
        return cb_fail(error, "name: an earlier layer has the same one");
    const json_t *from = json_object_get(json, "from");
    if (network->whole) {
        layer->op.inputs[0] = index ? index - 1 : CB_GRAPH_INPUT(0);
        if ((from || op_count_inputs(&layer->op) > 1) &&
            !read_sources(from, indices, &layer->op, error))
            return false;
    } else if (from) {
        return cb_fail(error, "from: only a network with \"whole\": true connects its layers");
    }
    layer->name = strdup(name);
    if (!layer->name || json_object_set_new_nocheck(indices, name, json_integer(index)))
        return cb_fail(error, "out of memory");
    return true;
}

/* `key` is "inputs" or "outputs". */
static bool read_ports(const json_t *json, const char *key, struct port *ports, size_t capacity,
                       size_t *count, struct cb_error *error)
{
    const json_t *list = field_get(json, key);
    if (list && !json_is_true(json_object_get(json, "whole")))
        return cb_fail(error, "%s: only a network with \"whole\": true has them", key);
    if (list && (json_array_size(list) == 0 || json_array_size(list) > capacity))
        return cb_fail(error, "%s: must be a list of 1 to %zu objects", key, capacity);
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct cb_error cause;
        if (!port_from_json(json_array_get(list, i), strcmp(key, "inputs") == 0, &ports[(*count)++],
                            &cause))
            return cb_fail(error, "%s[%zu]: %s", key, i, cause.text);
    }
    return true;
}

static bool read_outputs(const json_t *json, const json_t *indices, struct network *network,
                         struct cb_error *error)
{
    if (!read_ports(json, "outputs", network->outputs, CB_MAX_OUTPUTS, &network->output_count,
                    error))
        return false;
    for (size_t i = 0; i < network->output_count; i++) {
        const json_t *entry = json_array_get(json_object_get(json, "outputs"), i);
        const char *name = json_string_value(json_object_get(entry, "layer"));
        const json_t *index = name ? json_object_get(indices, name) : nullptr;
        if (!index || json_integer_value(index) < 0)
            return cb_fail(error, "outputs[%zu]: layer: must be the name of a layer", i);
        network->outputs[i].layer = (int32_t)json_integer_value(index);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (network->outputs[earlier].layer == network->outputs[i].layer)
                return cb_fail(error, "outputs[%zu]: layer: '%.*s' is outputs[%zu] already", i,
                               quoted_length(name), name, earlier);
    }
    return true;
}

static bool read_graph(const json_t *file, struct network *network, struct cb_error *error)
{
    const json_t *layers = json_object_get(file, "layers");
    json_t *indices = json_object();
    for (int32_t i = 0; i < CB_MAX_INPUTS; i++)
        json_object_set_new(indices, network_get_source_name(network, CB_GRAPH_INPUT(i)),
                            json_integer(CB_GRAPH_INPUT(i)));
    bool ok =
        read_ports(file, "inputs", network->inputs, CB_MAX_INPUTS, &network->input_count, error);
    for (size_t i = 0; ok && i < json_array_size(layers); i++) {
        const json_t *json = json_array_get(layers, i);
        const char *name = json_string_value(json_object_get(json, "name"));
        struct cb_error cause;
        if (!json_is_object(json))
            ok = cb_fail(error, "layers[%zu]: must be an object", i);
        else if (!layer_check_name(name, &cause))
            ok = cb_fail(error, "layers[%zu]: %s", i, cause.text);
        else if (!read_layer(json, name, indices, network, error))
            ok = error_add_context(error, "layer", name);
    }
    ok = ok && read_outputs(file, indices, network, error);
    json_decref(indices);
    return ok;
}

static bool read_data_keys(const json_t *json, struct network *network, struct cb_error *error)
{
    int dtype = CB_F16;
    if (!field_read_choice(json, "dtype", dtype_names, &dtype, error))
        return false;
    network->dtype = (enum cb_dtype)dtype;
    network->is_quantised = dtype_is_quantised(network->dtype);
    if (field_get(json, "dtype") && !network->is_quantised)
        return cb_fail(error, "dtype: must be a quantised type; omit it for a float model");
    const json_t *weights = field_get(json, "weights");
    if (weights && json_string_length(weights) == 0)
        return cb_fail(error, "weights: must be the path of a safetensors file");
    return !weights || (network->weights_path = strdup(json_string_value(weights))) ||
           cb_fail(error, "out of memory");
}

static bool check_top_level(const json_t *json, struct cb_error *error)
{
    const json_t *version = json_object_get(json, "format_version");
    if (json_number_value(version) > NETWORK_FORMAT_VERSION)
        return cb_fail(
            error, "format_version: %g is from a newer convbench; this one reads up to version %d",
            json_number_value(version), NETWORK_FORMAT_VERSION);
    if (!json_is_array(json_object_get(json, "layers")))
        return cb_fail(error,
                       "there is no list of \"layers\"; `convbench describe` writes an example");
    if (version && json_number_value(version) != 1 &&
        json_number_value(version) != NETWORK_FORMAT_VERSION)
        return cb_fail(error, "format_version: must be the number 1 or %d", NETWORK_FORMAT_VERSION);
    if (!field_check_keys(json, network_keys, error))
        return false;
    const json_t *whole = json_object_get(json, "whole");
    if (whole && !json_is_boolean(whole))
        return cb_fail(error, "whole: must be true or false");
    return true;
}

/* Keeps a copy of "left_out" unless it is absent or empty. */
static bool read_left_out(const json_t *json, struct network *network, struct cb_error *error)
{
    const json_t *left_out = json_object_get(json, "left_out");
    if (!left_out || json_is_null(left_out) ||
        (json_is_array(left_out) && json_array_size(left_out) == 0))
        return true;
    network->left_out = json_deep_copy(left_out);
    /* The parser decodes every number as a real; these are counts. */
    for (size_t i = 0; i < json_array_size(network->left_out); i++) {
        json_t *entry = json_array_get(network->left_out, i), *value;
        const char *key;
        json_object_foreach (entry, key, value) {
            double number = json_real_value(value);
            if (json_is_real(value) && fabs(number) < 0x1p63 && number == floor(number))
                json_object_set_new(entry, key, json_integer((json_int_t)number));
        }
    }
    return network->left_out || cb_fail(error, "out of memory");
}

bool network_from_json(const json_t *json, struct network *network, struct cb_error *error)
{
    *network = (struct network){};
    const json_t *name = json_object_get(json, "name"), *layers = json_object_get(json, "layers");
    if (!check_top_level(json, error) ||
        !network_init(network, name ? json_string_value(name) : "network",
                      json_is_true(json_object_get(json, "whole")), json_array_size(layers), error))
        return false;
    if (read_graph(json, network, error) && read_data_keys(json, network, error) &&
        read_left_out(json, network, error))
        return network_finalise(network, error);
    network_free(network);
    return false;
}

static json_t *parse_json(const char *text, size_t length, struct cb_error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    size_t skipped = sizeof byte_order_mark - 1;
    if (length < skipped || memcmp(text, byte_order_mark, skipped) != 0)
        skipped = 0;
    if (length == skipped) {
        cb_fail(error, "it is empty");
        return nullptr;
    }
    if (length > LIMIT_FILE_BYTES) {
        cb_fail(error, "its size is past the limit of %d MiB", LIMIT_FILE_BYTES >> 20);
        return nullptr;
    }
    json_error_t parse_error;
    json_t *json = json_loadb(text + skipped, length - skipped,
                              JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &parse_error);
    if (json)
        return json;
    enum json_error_code code = json_error_code(&parse_error);
    if (code == json_error_invalid_utf8)
        cb_fail(error, "it is not UTF-8 text (line %d); save it as UTF-8", parse_error.line);
    else
        cb_fail(error, "it is %s (line %d, column %d: %s)",
                code == json_error_premature_end_of_input ? "cut short" : "not valid JSON",
                parse_error.line, parse_error.column, parse_error.text);
    return nullptr;
}

bool network_from_text(const char *text, size_t length, const char *origin, struct network *network,
                       struct cb_error *error)
{
    *network = (struct network){};
    json_t *json = parse_json(text, length, error);
    bool ok = json && network_from_json(json, network, error);
    json_decref(json);
    return ok || error_add_context(error, "network file", origin);
}

/* Makes the path of the weights, which is relative to the network file, absolute: a wrapper script
 * may start a worker in another directory. */
static bool resolve_weights_path(const char *path, struct network *network, struct cb_error *error)
{
    char *relative = network->weights_path;
    if (!relative || relative[0] == '/')
        return true;
    char *file = realpath(path, nullptr);
    network->weights_path = nullptr;
    bool ok = file && asprintf(&network->weights_path, "%.*s/%s", (int)(strrchr(file, '/') - file),
                               file, relative) >= 0;
    if (!ok) {
        cb_fail(error, "weights: a relative path needs the directory of %s: %s", path,
                strerror(errno));
        network->weights_path = nullptr;
        network_free(network);
    }
    free(file);
    free(relative);
    return ok;
}

bool network_read(const char *path, struct network *network, struct cb_error *error)
{
    *network = (struct network){};
    /* A pipe has no size, so allocate the limit: untouched pages are never committed. */
    size_t capacity = (size_t)LIMIT_FILE_BYTES + 1;
    char *text = malloc(capacity);
    FILE *file = text ? fopen(path, "rbe") : nullptr;
    size_t length = file ? fread(text, 1, capacity, file) : 0;
    bool ok = file && !ferror(file);
    if (ok) {
        ok = network_from_text(text, length, path, network, error) &&
             resolve_weights_path(path, network, error);
    } else {
        cb_fail(error, "%s", strerror(errno));
        error_add_context(error, "cannot read", path);
    }
    if (file)
        fclose(file);
    free(text);
    return ok;
}

/* Omits "from" if it has the default value: one input, from the previous layer. */
static bool write_sources(const struct network *network, size_t index, json_t *json)
{
    const struct cb_op *op = &network->layers[index].op;
    if (!network->whole || (op_count_inputs(op) == 1 && op->inputs[0] == (int32_t)index - 1))
        return true;
    json_t *names = json_array();
    bool ok = json_object_set_new(json, "from", names) == 0;
    for (int i = 0; ok && i < op_count_inputs(op); i++) {
        const char *name = network_get_source_name(network, op->inputs[i]);
        ok = json_array_append_new(names, json_string(name)) == 0;
    }
    return ok;
}

/* nullptr if they are the default: one port without a name or an axis order. */
static json_t *write_ports(const struct network *network, const struct port *ports, size_t count)
{
    if (count <= 1 && !ports->name && !ports->model_shape.rank)
        return nullptr;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list,
                              port_to_json(&ports[i], ports == network->outputs
                                                          ? network->layers[ports[i].layer].name
                                                          : nullptr));
    return list;
}

/* Takes `file`, and returns it as version 1 if that loses nothing. */
static json_t *choose_version(const struct network *network, json_t *file)
{
    if (!file || !network_fits_version_1(network, &(struct cb_error){}))
        return file;
    json_t *downgraded = json_deep_copy(file);
    network_file_downgrade(downgraded);
    json_object_set_new(file, "format_version", json_integer(1));
    if (!json_equal(file, downgraded))
        json_object_set_new(file, "format_version", json_integer(NETWORK_FORMAT_VERSION));
    json_decref(downgraded);
    return file;
}

json_t *network_to_json(const struct network *network)
{
    json_t *layers = json_array();
    for (size_t i = 0; i < network->count; i++) {
        json_t *layer = layer_to_json(&network->layers[i]);
        if (json_array_append_new(layers, layer) || !write_sources(network, i, layer)) {
            json_decref(layers);
            return nullptr;
        }
    }
    json_t *file =
        json_pack("{si ss sb ss* ss* so* so* so sO*}", "format_version", NETWORK_FORMAT_VERSION,
                  "name", network->name, "whole", network->whole, "weights", network->weights_path,
                  "dtype", network->is_quantised ? dtype_names[network->dtype] : nullptr, "inputs",
                  write_ports(network, network->inputs, network->input_count), "outputs",
                  write_ports(network, network->outputs, network->output_count), "layers", layers,
                  "left_out", network->left_out);
    return choose_version(network, file);
}
