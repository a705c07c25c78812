#include "models/data/workload.h"

#include "models/data/arena.h"
#include "models/data/seeded.h"
#include "models/data/tensor_files.h"
#include "models/data/tensor_scales.h"
#include "models/data/workload_inputs.h"
#include "models/names.h"
#include "tensor.h"

#include <string.h>

static bool check_request(const struct network *network, const struct data_spec *data,
                          struct cb_error *error)
{
    const struct tensor_files *files = &data->files;
    bool any_file = files->inputs[0] || files->weights || files->bias || files->expected[0];
    if (network->count == 0 || (!network->whole && network->count > 1))
        return cb_fail(error, "the layers do not form a whole network");
    const struct layer *first = &network->layers[0];
    if (data->exact && (network->count > 1 || op_get_category(&first->op) != OP_CONVOLUTION ||
                        dtype_is_quantised(data->dtype) || any_file))
        return cb_fail(error, "exact data are for one float convolution, without tensor files");
    if (network_is_model(network))
        return true;
    if (any_file && first->op.type != CB_CONV)
        return cb_fail(error, "tensor files are for one convolution or a whole network");
    if (files->expected[0] && !(files->inputs[0] && files->weights))
        return cb_fail(error, "an expected output needs the input and the weights that give it");
    if (any_file && dtype_is_quantised(data->dtype) && !first->weight_scale_count) {
        cb_fail(error,
                "input_scale, weight_scale and output_scale: are needed with tensor files for %s",
                dtype_names[data->dtype]);
        return error_add_context(error, "layer", first->name);
    }
    return true;
}

/* Points `op` at the result, which is empty for an operator without weights. */
static bool allocate_constants(struct data_arena **memory, enum cb_dtype dtype, struct cb_op *op,
                               struct constants *constants, struct cb_error *error)
{
    *constants = (struct constants){};
    size_t channels = (size_t)op->output.c,
           weight_bytes = op_count_weights(op) * dtype_bytes(dtype);
    bool has_bias = op_get_category(op) == OP_CONVOLUTION;
    bool ok = (!weight_bytes ||
               (constants->weights = data_arena_allocate(memory, weight_bytes, error))) &&
              (!has_bias || (constants->bias = data_arena_allocate(
                                 memory, channels * dtype_bias_bytes(dtype), error))) &&
              (!has_bias || !dtype_is_quantised(dtype) ||
               (constants->scales = data_arena_allocate(memory, channels * sizeof(float), error)));
    op->weights = constants->weights;
    op->bias = constants->bias;
    return ok;
}

/* For a layer that stands alone. */
static bool fill_layer_constants(const struct workload *workload,
                                 const struct init_scales *init_scales, struct cb_op *op,
                                 struct constants constants, struct cb_error *error)
{
    const struct data_spec *data = &workload->data;
    if (!dtype_is_quantised(data->dtype))
        seed_float_constants(data, workload->network->layers[0].name, init_scales, op, constants);
    else if (!seed_quantised_layer(data, workload->network, init_scales, op, constants, error))
        return false;
    /* A weights file without a bias file means a bias of zero. */
    if (data->files.weights)
        memset(constants.bias, 0, (size_t)op->output.c * dtype_bias_bytes(data->dtype));
    return tensor_file_read(data, TENSOR_WEIGHTS, op, constants.weights, error) &&
           tensor_file_read(data, TENSOR_BIAS, op, constants.bias, error);
}

/* A quantised type gets the weights of f32, quantised. */
static bool seed_model_constants(const struct data_spec *data, const struct layer *layer,
                                 const struct init_scales *init_scales, struct cb_op *op,
                                 struct constants constants, struct cb_error *error)
{
    if (!dtype_is_quantised(data->dtype)) {
        seed_float_constants(data, layer->name, init_scales, op, constants);
        return true;
    }
    struct data_arena *memory = nullptr;
    struct cb_op float_op = layer->op;
    struct constants floats;
    bool ok = allocate_constants(&memory, CB_F32, &float_op, &floats, error);
    if (ok) {
        seed_float_constants(&(struct data_spec){CB_F32, .seed = data->seed}, layer->name,
                             init_scales, &float_op, floats);
        struct layer_source source = layer_source_init(op, SCALAR_F32, floats.weights, floats.bias);
        constants_convert(&source, data->dtype, false, op, constants);
    }
    data_arena_free(memory);
    return ok;
}

/* `weights` is nullptr if they are seeded. */
static bool make_constants(struct workload *workload, size_t index,
                           const struct weights_file *weights,
                           const struct init_scales *init_scales, struct cb_op *op,
                           struct cb_error *error)
{
    const struct network *network = workload->network;
    const struct layer *layer = &network->layers[index];
    enum cb_dtype dtype = workload->data.dtype;
    struct constants constants;
    if (!allocate_constants(&workload->memory, dtype, op, &constants, error))
        return false;
    if (!network_is_model(network))
        return fill_layer_constants(workload, init_scales, op, constants, error);
    if (constants.weights && weights) {
        struct layer_source source;
        if (!weights_file_get_layer(weights, layer, &source, error))
            return false;
        constants_convert(&source, dtype, network->is_quantised && network->dtype == dtype, op,
                          constants);
    } else if (constants.weights &&
               !seed_model_constants(&workload->data, layer, init_scales, op, constants, error)) {
        return false;
    }
    return !dtype_is_quantised(dtype) || check_quantisation(op, dtype, error);
}

static bool make_graph(struct workload *workload, const struct weights_file *weights,
                       struct cb_error *error)
{
    const struct network *network = workload->network;
    enum cb_dtype dtype = workload->data.dtype;
    size_t count = network->count;
    struct cb_op *ops = data_arena_allocate(&workload->memory, count * sizeof *ops, error);
    const struct cb_op **op_pointers = (const struct cb_op **)data_arena_allocate(
        &workload->memory, count * sizeof(struct cb_op *), error);
    struct init_scales *init_scales =
        data_arena_allocate(&workload->memory, count * sizeof *init_scales, error);
    if (!ops || !op_pointers || !init_scales ||
        (!weights && !init_scales_choose(network, init_scales, error)))
        return false;
    for (size_t i = 0; i < count; i++) {
        ops[i] = network->layers[i].op;
        op_set_dtype(&ops[i], dtype);
        op_pointers[i] = &ops[i];
        if (dtype_is_quantised(dtype))
            continue;
        if (weights && network->is_quantised)
            restore_implied_clamp(network->dtype, &ops[i]);
        ops[i].quantisation = (struct cb_quantisation){};
    }
    if (dtype_is_quantised(dtype) && network_is_model(network) &&
        !assign_tensor_scales(network, dtype, workload->data.ranges, ops, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!make_constants(workload, i, weights, &init_scales[i], &ops[i], error))
            return error_add_context(error, "layer", network->layers[i].name);
    workload->graph = network_get_graph(network, op_pointers);
    workload->graph.dtype = dtype;
    workload->graph.layout = workload->data.layout;
    return true;
}

static bool make_output(struct workload *workload, struct cb_error *error)
{
    const struct cb_op *last = workload->graph.ops[workload->graph.op_count - 1];
    workload->output_bytes = count_elements(last->output) * dtype_bytes(workload->data.dtype);
    if (!workload->data.files.expected[0] || network_is_model(workload->network))
        return true;
    workload->expected = data_arena_allocate(&workload->memory, workload->output_bytes, error);
    return workload->expected &&
           tensor_file_read(&workload->data, TENSOR_EXPECTED, last, workload->expected, error);
}

/* nullptr for nullptr; clears `*ok` if memory runs out. */
static void *copy_bytes(struct workload *workload, const void *source, size_t bytes, bool *ok,
                        struct cb_error *error)
{
    void *copy = source ? data_arena_allocate(&workload->memory, bytes, error) : nullptr;
    *ok &= copy || !source;
    return copy ? memcpy(copy, source, bytes) : nullptr;
}

static void copy_paths(struct workload *workload, const char **paths, size_t count, bool *ok,
                       struct cb_error *error)
{
    for (size_t i = 0; i < count; i++)
        paths[i] = copy_bytes(workload, paths[i], paths[i] ? strlen(paths[i]) + 1 : 0, ok, error);
}

static bool copy_data_spec(struct workload *workload, struct cb_error *error)
{
    struct data_spec *data = &workload->data;
    bool ok = true;
    data->ranges =
        copy_bytes(workload, network_is_model(workload->network) ? data->ranges : nullptr,
                   network_count_tensors(workload->network) * sizeof *data->ranges, &ok, error);
    copy_paths(workload, data->files.inputs, CB_MAX_INPUTS, &ok, error);
    copy_paths(workload, data->files.expected, CB_MAX_OUTPUTS, &ok, error);
    copy_paths(workload, &data->files.weights, 1, &ok, error);
    copy_paths(workload, &data->files.bias, 1, &ok, error);
    return ok;
}

bool workload_create(const struct network *network, const struct data_spec *data,
                     struct workload *workload, struct cb_error *error)
{
    struct weights_file file = {};
    struct weights_file *weights = network_has_weights(network) && !data->exact ? &file : nullptr;
    *workload = (struct workload){
        .network = network, .data = *data, .has_real_weights = weights || data->files.weights};
    bool ok = check_request(network, data, error) && copy_data_spec(workload, error) &&
              (!weights || weights_file_open(network->weights_path, weights, error)) &&
              make_graph(workload, weights, error) &&
              workload_create_inputs(workload, weights, error) && make_output(workload, error);
    weights_file_close(&file);
    if (!ok)
        workload_free(workload);
    return ok;
}

void workload_free(struct workload *workload)
{
    data_arena_free(workload->memory);
    *workload = (struct workload){};
}
