#include "bench/protocol/message.h"
#include "models/names.h"

static json_t *encode_start(const struct request *request)
{
    const struct worker_config *config = request->config;
    json_t *cpus = json_array();
    for (size_t i = 0; i < config->cpu_count; i++)
        json_array_append_new(cpus, json_integer(config->cpus[i]));
    return json_pack("{so sb sI sb sI sO sO* ss* so*}", "cpus", cpus, "own_code",
                     config->remap_text, "features", (json_int_t)config->features, "capped",
                     config->features_capped, "midr", (json_int_t)config->midr, "plugins",
                     config->plugins, "modules", config->modules, "backend", config->backend,
                     "core_model",
                     config->has_core_model ? encode_core_model(&config->core_model) : nullptr);
}

static bool decode_config(json_t *message, struct worker_config *config, struct cb_error *error)
{
    json_t *cpus, *item;
    json_int_t features, midr;
    int capped, remap_text = 0;
    *config = (struct worker_config){};
    if (!unpack_message(message, error, "{so s?b sI sb sI so s?o s?s}", "cpus", &cpus, "own_code",
                        &remap_text, "features", &features, "capped", &capped, "midr", &midr,
                        "plugins", &config->plugins, "modules", &config->modules, "backend",
                        &config->backend))
        return false;
    if (json_array_size(cpus) > MAX_THREAD_COUNT)
        return reject_message(error, "too many CPUs");
    config->features = (uint32_t)features;
    config->features_capped = capped;
    config->midr = (uint32_t)midr;
    config->remap_text = remap_text;
    json_t *core_model = json_object_get(message, "core_model");
    config->has_core_model = core_model;
    if (core_model && !decode_core_model(core_model, &config->core_model, error))
        return false;
    size_t i;
    json_array_foreach (cpus, i, item) {
        json_int_t cpu = json_integer_value(item);
        if (!json_is_integer(item) || cpu < 0 || cpu >= CPU_SETSIZE)
            return reject_message(error, "a CPU number is out of range");
        config->cpus[config->cpu_count++] = (int)cpu;
    }
    json_array_foreach (config->plugins, i, item)
        if (!json_is_string(item))
            return reject_message(error, "a plug-in path is not a string");
    const char *name;
    json_object_foreach (config->modules, name, item)
        if (!json_is_string(item))
            return reject_message(error, "a module path is not a string");
    return true;
}

json_t *encode_ranges(const struct value_range *ranges, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("[ff]", ranges[i].min, ranges[i].max));
    return list;
}

bool decode_ranges(const json_t *list, struct value_range *ranges, size_t count,
                   struct cb_error *error)
{
    for (size_t i = 0; i < count; i++) {
        double min, max;
        if (json_unpack(json_array_get(list, i), "[FF!]", &min, &max) != 0)
            return reject_message(error, "ranges lacks the range of a tensor");
        ranges[i] = (struct value_range){(float)min, (float)max};
    }
    return true;
}

/* All paths but the first, which has a key of its own; nullptr if there are none. */
static json_t *encode_other_paths(const char *const *paths, size_t capacity)
{
    json_t *list = paths[1] ? json_array() : nullptr;
    for (size_t i = 1; i < capacity && paths[i]; i++)
        json_array_append_new(list, json_string(paths[i]));
    return list;
}

static void decode_other_paths(const json_t *list, const char **paths, size_t capacity)
{
    for (size_t i = 1; i < capacity; i++)
        paths[i] = json_string_value(json_array_get(list, i - 1));
}

static json_t *encode_open(const struct request *request)
{
    const struct case_request *open = &request->open;
    const struct data_spec *data = &open->data;
    return json_pack("{sO* sI ss ss* sI sb sb ss ss sI ss* ss* ss* ss* so* so* sO* so*}", "network",
                     open->network, "layer", (json_int_t)(ssize_t)open->layer, "backend",
                     open->backend, "kernel", open->kernel, "threads", (json_int_t)open->threads,
                     "cold", open->cold, "new_pages", open->needs_new_pages, "dtype",
                     dtype_names[data->dtype], "layout", layout_names[data->layout], "seed",
                     (json_int_t)data->seed, "input", data->files.inputs[0], "weights",
                     data->files.weights, "bias", data->files.bias, "expected",
                     data->files.expected[0], "other_inputs",
                     encode_other_paths(data->files.inputs, CB_MAX_INPUTS), "other_expected",
                     encode_other_paths(data->files.expected, CB_MAX_OUTPUTS), "ranges",
                     open->ranges, "probe", encode_probe(&open->probe));
}

static bool decode_open(json_t *message, struct request *request, struct cb_error *error)
{
    struct case_request *open = &request->open;
    struct tensor_files *files = &open->data.files;
    json_int_t layer, threads, seed;
    const char *dtype_name, *layout_name;
    int cold;
    if (!unpack_message(message, error, "{s?o sI ss s?s sI sb ss ss sI s?s s?s s?s s?s}", "network",
                        &open->network, "layer", &layer, "backend", &open->backend, "kernel",
                        &open->kernel, "threads", &threads, "cold", &cold, "dtype", &dtype_name,
                        "layout", &layout_name, "seed", &seed, "input", &files->inputs[0],
                        "weights", &files->weights, "bias", &files->bias, "expected",
                        &files->expected[0]))
        return false;
    decode_other_paths(json_object_get(message, "other_inputs"), files->inputs, CB_MAX_INPUTS);
    decode_other_paths(json_object_get(message, "other_expected"), files->expected, CB_MAX_OUTPUTS);
    open->ranges = json_object_get(message, "ranges");
    int dtype = name_find(dtype_names, dtype_name, "dtype", error);
    int layout = name_find(layout_names, layout_name, "layout", error);
    if (dtype < 0 || layout < 0)
        return false;
    if (threads < 1 || threads > MAX_THREAD_COUNT)
        return reject_message(error, "threads is out of range");
    open->layer = layer < 0 ? STANDALONE_GRAPH : (size_t)layer;
    open->threads = (size_t)threads;
    open->cold = cold;
    open->needs_new_pages = json_is_true(json_object_get(message, "new_pages"));
    open->data.dtype = (enum cb_dtype)dtype;
    open->data.layout = (enum cb_layout)layout;
    open->data.seed = (uint64_t)seed;
    return decode_probe(message, &open->probe, error);
}

static json_t *encode_verify(const struct request *request)
{
    return json_pack("{sI sb}", "calls", (json_int_t)request->call_count, "traced",
                     request->is_traced);
}

static bool decode_verify(json_t *message, struct request *request, struct cb_error *error)
{
    json_int_t call_count = 1;
    bool ok = unpack_message(message, error, "{s?I}", "calls", &call_count);
    request->call_count = call_count;
    request->is_traced = json_is_true(json_object_get(message, "traced"));
    return ok && (call_count >= 1 || reject_message(error, "calls is below 1"));
}

static json_t *encode_timing_params(const struct request *request)
{
    const struct timing_params *params = &request->timing;
    return json_pack("{sI sI sI sb sb ss*}", "warmups", (json_int_t)params->warmup_count,
                     "iterations", (json_int_t)params->iteration_count, "slices",
                     (json_int_t)params->loop_count, "quickest", params->report_quickest, "retake",
                     params->is_retake, "counters", request->counters);
}

static bool decode_timing_params(json_t *message, struct request *request, struct cb_error *error)
{
    json_int_t warmup_count, iteration_count, loop_count;
    int report_quickest, is_retake = 0;
    if (!unpack_message(message, error, "{sI sI sI sb s?b s?s}", "warmups", &warmup_count,
                        "iterations", &iteration_count, "slices", &loop_count, "quickest",
                        &report_quickest, "retake", &is_retake, "counters", &request->counters))
        return false;
    request->timing = (struct timing_params){warmup_count, iteration_count, loop_count,
                                             report_quickest, is_retake};
    return (warmup_count >= 0 && iteration_count >= 1 && loop_count >= 1 &&
            loop_count <= MAX_LOOP_COUNT) ||
           reject_message(error, "warmups, iterations or slices is out of range");
}

static json_t *encode_close(const struct request *request)
{
    return encode_hashes(&request->hashes);
}

static bool decode_close(json_t *message, struct request *request, struct cb_error *error)
{
    return decode_hashes(message, &request->hashes, error);
}

static const char *const request_names[] = {"start", "describe", "open",  "verify", "time",
                                            "count", "trace",    "close", nullptr};

static const struct {
    json_t *(*encode)(const struct request *request);
    bool (*decode)(json_t *message, struct request *request, struct cb_error *error);
} codecs[REQUEST_TYPE_COUNT] = {
    [REQUEST_START] = {encode_start}, /* decoded into the caller's worker_config */
    [REQUEST_OPEN] = {encode_open, decode_open},
    [REQUEST_VERIFY] = {encode_verify, decode_verify},
    [REQUEST_TIME] = {encode_timing_params, decode_timing_params},
    [REQUEST_COUNT] = {encode_timing_params, decode_timing_params},
    [REQUEST_TRACE] = {encode_timing_params, decode_timing_params},
    [REQUEST_CLOSE] = {encode_close, decode_close},
};

json_t *encode_request(const struct request *request)
{
    json_t *body = codecs[request->type].encode ? codecs[request->type].encode(request) : nullptr;
    return create_message("request", request_names[request->type], body);
}

bool decode_request(json_t *message, struct request *request, struct worker_config *config,
                    struct cb_error *error)
{
    const char *name;
    if (!unpack_message(message, error, "{ss}", "request", &name))
        return false;
    int type = name_find(request_names, name, "request", error);
    if (type < 0)
        return false;
    *request = (struct request){.type = (enum request_type)type, .config = config};
    if (type == REQUEST_START)
        return decode_config(message, config, error);
    return !codecs[type].decode || codecs[type].decode(message, request, error);
}
