#include "bench/verify/oracle_cache.h"

#include "bench/verify/allocation.h"
#include "bench/verify/alternate_input.h"
#include "models/data/random.h"

struct oracle_cache *oracle_cache_create(const struct workload *workload, const void *const *inputs)
{
    struct oracle_cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return nullptr;
    cache->workload = workload;
    for (size_t i = 0; i < COUNT_OF(workload->inputs); i++)
        if (workload->input_bytes[i])
            cache->inputs[INPUT_PRIMARY][i] = inputs[i];
    return cache;
}

static void free_generated_data(struct oracle_cache *cache)
{
    for (size_t i = 0; i < CB_MAX_INPUTS; i++) {
        free((void *)cache->inputs[INPUT_ALTERNATE][i]);
        cache->inputs[INPUT_ALTERNATE][i] = nullptr;
    }
    workload_free(&cache->pruned);
    workload_free(&cache->exact);
}

void oracle_cache_trim(struct oracle_cache *cache)
{
    if (cache->workload->input_bytes[0] > MAX_KEPT_INPUT_BYTES)
        free_generated_data(cache);
}

void oracle_cache_clear(struct oracle_cache *cache)
{
    free_generated_data(cache);
    for (size_t i = 0; i < DATA_SET_COUNT; i++) {
        oracle_result_free(&cache->results[i]);
        error_model_free(&cache->models[i]);
    }
}

void oracle_cache_free(struct oracle_cache *cache)
{
    if (cache)
        oracle_cache_clear(cache);
    free(cache);
}

const void *const *oracle_cache_get_inputs(struct oracle_cache *cache, enum input_set input_set,
                                           struct cb_error *error)
{
    const struct workload *workload = cache->workload;
    const void **inputs = cache->inputs[input_set];
    for (size_t i = 0; input_set == INPUT_ALTERNATE && i < COUNT_OF(workload->inputs); i++) {
        if (inputs[i] || !workload->input_bytes[i])
            continue;
        void *input = allocate_array(workload->input_bytes[i], 1, error);
        if (!input)
            return nullptr;
        fill_alternate_input(workload, (int)i, input);
        inputs[i] = input;
    }
    return inputs;
}

static void prune_weights(uint64_t key, const struct cb_op *op, enum cb_dtype dtype)
{
    void *weights = (void *)op->weights;
    size_t count = op_count_weights(op), bytes = dtype_bytes(dtype),
           channels = (size_t)op->output.c;
    uint8_t zero_byte = (uint8_t)op->quantisation.weight_zero;
    insert_zero_runs(random_key(key, "weights"), weights, count, bytes, 2, zero_byte);
    insert_zero_runs(random_key(key, "runs"), weights, count, bytes, 48, zero_byte);
    insert_zero_runs(random_key(key, "filters"), weights, channels, op_get_depth(op) * bytes, 2,
                     zero_byte);
    insert_zero_runs(random_key(key, "bias"), (void *)op->bias, channels, dtype_bias_bytes(dtype),
                     2, 0);
}

struct workload *oracle_cache_get_pruned_workload(struct oracle_cache *cache,
                                                  struct cb_error *error)
{
    struct workload *pruned = &cache->pruned;
    if (pruned->network)
        return pruned;
    struct data_spec data = cache->workload->data;
    data.files = (struct tensor_files){};
    if (!workload_create(cache->workload->network, &data, pruned, error))
        return nullptr;
    for (size_t i = 0; i < pruned->graph.op_count; i++)
        if (op_get_category(pruned->graph.ops[i]) == OP_CONVOLUTION)
            prune_weights(random_key(data.seed, pruned->network->layers[i].name),
                          pruned->graph.ops[i], data.dtype);
    return pruned;
}

/* Whether the results for `op` are too large to keep, and can be computed in bands instead. */
static bool is_computed_in_bands(const struct cb_op *op)
{
    return can_compute_in_bands(op) &&
           count_elements(op->output) * RESULT_BYTES_PER_ELEMENT * DATA_SET_COUNT >
               MAX_CACHED_BYTES;
}

static void make_room_for_result(struct oracle_cache *cache, const struct cb_op *op)
{
    size_t result_count = 1;
    for (size_t i = 0; i < DATA_SET_COUNT; i++)
        result_count += cache->results[i].values != nullptr;
    if (result_count * count_elements(op->output) * RESULT_BYTES_PER_ELEMENT > MAX_CACHED_BYTES)
        for (size_t i = 0; i < DATA_SET_COUNT; i++)
            oracle_result_free(&cache->results[i]);
}

bool oracle_cache_open_stream(struct oracle_cache *cache, enum data_set data_set,
                              const struct workload *workload, const void *const *inputs,
                              struct oracle_stream *stream, struct cb_error *error)
{
    const struct cb_op *op = workload->graph.ops[0];
    bool with_magnitudes = data_set != DATA_EXACT && !dtype_is_quantised(op->output_dtype);
    if (is_computed_in_bands(op)) {
        *stream = (struct oracle_stream){{}, workload, inputs[0], with_magnitudes};
        return true;
    }
    struct oracle_result *result = &cache->results[data_set];
    if (!result->values) {
        make_room_for_result(cache, op);
        if (!oracle_compute(workload, 0, inputs, nullptr, with_magnitudes, result, error))
            return false;
    }
    *stream = (struct oracle_stream){*result};
    return true;
}
