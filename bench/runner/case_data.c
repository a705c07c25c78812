#include "bench/runner/case_data.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/results/description.h"
#include "bench/verify/calibration.h"
#include "models/networks/version_1.h"

/* A worker is sent a file only if it is another object than the last one. */
struct graph_data {
    json_t *file, *version_1_file;
    json_t *ranges;
};

struct case_data_cache {
    size_t count;
    struct graph_data *graphs; /* by sweep point: each layer alone, then the whole network */
};

struct case_data_cache *case_data_cache_create(const struct plan *plan)
{
    struct case_data_cache *cache = allocate(1, sizeof *cache);
    cache->count = count_plan_networks(plan) * (plan->network->count + 1);
    cache->graphs = allocate(cache->count, sizeof *cache->graphs);
    return cache;
}

void case_data_cache_free(struct case_data_cache *cache)
{
    if (!cache)
        return;
    for (size_t i = 0; i < cache->count; i++) {
        json_decref(cache->graphs[i].file);
        json_decref(cache->graphs[i].version_1_file);
        json_decref(cache->graphs[i].ranges);
    }
    free(cache->graphs);
    free(cache);
}

/* Whether a build that reads only format version 1 can run `layer` of `network` as requested. */
static bool fits_version_1(const struct network *network, size_t layer,
                           const struct data_spec *data, struct cb_error *cause)
{
    bool is_whole = layer == WHOLE_NETWORK;
    if (is_whole ? !network_fits_version_1(network, cause)
                 : !layer_fits_version_1(&network->layers[layer], cause))
        return false;
    if (is_whole && network_is_model(network) && data->files.inputs[0])
        return cb_fail(cause, "--input for a whole network");
    if (!dtype_is_quantised(data->dtype))
        return true;
    if (is_whole && network_is_model(network))
        return cb_fail(cause, "a quantised whole network");
    for (size_t i = is_whole ? 0 : layer; i < (is_whole ? network->count : layer + 1); i++)
        if (network->layers[i].op.type != CB_CONV)
            return cb_fail(cause, "a quantised operator other than a convolution");
    return !network->is_quantised || network->dtype == data->dtype ||
           cb_fail(cause, "a quantised model in another quantised type");
}

static json_t *create_network_file(const struct network *network, size_t layer,
                                   struct cb_error *error)
{
    struct network slice = {};
    if (layer != WHOLE_NETWORK && !network_slice(network, layer, &slice, error))
        return nullptr;
    json_t *file = network_to_json(layer == WHOLE_NETWORK ? network : &slice);
    network_free(&slice);
    if (!file)
        cb_fail(error, "the path of the weights file is not UTF-8");
    return file;
}

/* Calibrating here, once, spares each worker a run of the oracle on every sample. */
static json_t *create_ranges(const struct network *network, const struct data_spec *data,
                             struct cb_error *error)
{
    struct value_range *ranges = measure_tensor_ranges(network, data, error);
    json_t *list = ranges ? encode_ranges(ranges, network_count_tensors(network)) : nullptr;
    free(ranges);
    return list;
}

enum outcome set_case_data(struct case_data_cache *cache, const struct result_set *results,
                           size_t index, struct case_request *request, struct cb_error *error)
{
    const struct selection *selection = results->plan->selection;
    struct variant variant = get_result_variant(results, index);
    const struct network *network = variant.network;
    size_t layer = results->plan->cases[index].layer;
    if (is_case_whole_model(&results->plan->cases[index]))
        layer = WHOLE_NETWORK;
    request->layer = STANDALONE_GRAPH;
    if (selection->cache == CACHE_NETWORK && layer != WHOLE_NETWORK) {
        request->layer = layer;
        layer = WHOLE_NETWORK;
    }
    request->data = selection->data;
    request->data.dtype = variant.dtype;
    if (layer != WHOLE_NETWORK && network_is_model(network))
        request->data.files = (struct tensor_files){};

    struct cb_error cause;
    bool is_version_1 =
        selection->has_version_1_side && fits_version_1(network, layer, &request->data, &cause);
    if (selection->has_version_1_side && !is_version_1 &&
        description_get_network_version(results->description) == 1) {
        cb_fail(error, "%s is too old for %.200s", results->executable, cause.text);
        return OUTCOME_SKIPPED;
    }
    struct graph_data *graph =
        &cache->graphs[variant.sweep_index * (network->count + 1) + MIN(layer, network->count)];
    json_t **file = is_version_1 ? &graph->version_1_file : &graph->file;
    if (!*file && (*file = create_network_file(network, layer, error)) && is_version_1)
        network_file_downgrade(*file);
    if (!(request->network = *file))
        return OUTCOME_FAILED;

    if (layer != WHOLE_NETWORK || !dtype_is_quantised(variant.dtype) ||
        !network_needs_ranges(network))
        return OUTCOME_OK;
    if (!graph->ranges)
        graph->ranges = create_ranges(network, &request->data, error);
    request->ranges = graph->ranges;
    return request->ranges ? OUTCOME_OK : OUTCOME_FAILED;
}
