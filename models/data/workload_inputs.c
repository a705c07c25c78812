#include "models/data/workload_inputs.h"

#include "models/data/arena.h"
#include "models/data/random.h"
#include "models/data/sample_files.h"
#include "models/data/seeded.h"
#include "models/data/tensor_files.h"
#include "models/data/tensor_scales.h"
#include "models/graph/views.h"

#include <stdlib.h>

/* Writes the real `value` to offset `index` of `values`, which hold `tensor`. */
static void store_real_value(struct cb_tensor tensor, void *values, size_t index, double value)
{
    enum scalar_type type = activation_element(tensor.dtype);
    if (dtype_is_quantised(tensor.dtype))
        value = quantise_value(value, (struct tensor_scale){tensor.scale, tensor.zero}, type);
    element_store(type, values, index, value);
}

bool workload_load_sample(const struct workload *workload, size_t sample, void *const *inputs,
                          struct cb_error *error)
{
    struct cb_tensor tensors[CB_MAX_INPUTS];
    size_t input_count = graph_get_input_tensors(&workload->graph, tensors);
    bool ok = true;
    for (size_t i = 0; ok && i < input_count; i++) {
        struct cb_shape shape = tensors[i].shape;
        double *values = malloc(count_elements(shape) * sizeof *values);
        if (!values)
            return cb_fail(error, "out of memory for a sample of input %zu", i);
        ok = read_sample(workload->network, &workload->data, PORT_INPUT, i, sample, values, error);
        size_t channels = (size_t)shape.c, pixel_count = (size_t)shape.h * (size_t)shape.w;
        bool is_planar = workload->graph.layout == CB_NCHW;
        for (size_t image = 0, index = 0; ok && image < (size_t)shape.n; image++)
            for (size_t pixel = 0; pixel < pixel_count; pixel++)
                for (size_t c = 0; c < channels; c++, index++)
                    store_real_value(tensors[i], inputs[i],
                                     is_planar ? (image * channels + c) * pixel_count + pixel
                                               : index,
                                     values[index]);
        free(values);
    }
    return ok;
}

/* A trained model has a gain near 1 from normalised inputs to its first convolution's outputs. A
 * much lower gain means that it expects larger inputs, such as pixels of 0 to 255. */
static int estimate_input_exponent(const struct network *network,
                                   const struct weights_file *weights, int index)
{
    int32_t source = CB_GRAPH_INPUT(index);
    double gain = 1;
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        if (op->inputs[0] != source)
            continue;
        source = (int32_t)i;
        struct layer_source constants;
        if (!op_count_weights(op) ||
            !weights_file_get_layer(weights, &network->layers[i], &constants, &(struct cb_error){}))
            continue;
        double rms = constant_get_rms(&constants.weights);
        if (op_get_category(op) == OP_CONVOLUTION) {
            gain *= rms * sqrt((double)op_get_depth(op));
            return gain > 0 && gain < 1.0 / 8 ? MIN(-ilogb(gain) - 1, 6) : 0;
        }
        if (op->type == CB_BROADCAST_MULTIPLY)
            gain *= rms;
    }
    return 0;
}

/* Every type gets the same real values as f32, from which the ranges of the tensors come. Seeded
 * values are independent of one another, so they need no transposition for NCHW. */
static bool seed_model_input(struct workload *workload, const struct weights_file *weights,
                             int index, struct cb_tensor tensor, uint64_t key,
                             struct cb_error *error)
{
    const struct network *network = workload->network;
    void *values = workload->inputs[index];
    size_t count = count_elements(tensor.shape);
    if (!dtype_is_quantised(tensor.dtype) && !network->is_quantised) {
        random_floats(key, tensor.dtype, ldexp(INPUT_RMS, workload->input_exponents[index]), values,
                      count);
        return true;
    }
    float *real_values = malloc(count * sizeof *real_values);
    if (!real_values)
        return cb_fail(error, "out of memory for input %d", index);
    struct tensor_scale own = network_find_scale(network, CB_GRAPH_INPUT(index));
    if (own.scale != 0 && (weights || dtype_is_quantised(tensor.dtype))) {
        /* The model's own range. Seeded float weights expect INPUT_RMS instead. */
        enum cb_dtype dtype = network->is_quantised ? network->dtype : tensor.dtype;
        int32_t lowest = element_get_min(activation_element(dtype)) - own.zero;
        random_bytes(key, 0, UINT8_MAX, values, count);
        for (size_t i = 0; i < count; i++)
            real_values[i] = own.scale * (float)(lowest + ((const uint8_t *)values)[i]);
        workload->input_exponents[index] = ilogbf(own.scale * 64);
    } else {
        random_floats(key, CB_F32, ldexp(INPUT_RMS, workload->input_exponents[index]), real_values,
                      count);
    }
    for (size_t i = 0; i < count; i++)
        store_real_value(tensor, values, i, real_values[i]);
    free(real_values);
    return true;
}

static uint64_t get_input_key(const struct workload *workload, int index)
{
    uint64_t key = random_key(workload->data.seed, workload->network->layers[0].name);
    return index ? random_key(key + (uint64_t)index - 1, "second input") : random_key(key, "input");
}

bool workload_create_inputs(struct workload *workload, const struct weights_file *weights,
                            struct cb_error *error)
{
    const struct data_spec *data = &workload->data;
    bool is_model = network_is_model(workload->network) && !data->exact;
    struct cb_tensor tensors[CB_MAX_INPUTS];
    int count = (int)graph_get_input_tensors(&workload->graph, tensors);
    for (int i = 0; i < count; i++) {
        workload->input_bytes[i] = tensor_get_bytes(tensors[i]);
        workload->inputs[i] =
            data_arena_allocate(&workload->memory, workload->input_bytes[i], error);
        if (!workload->inputs[i])
            return false;
        if (weights)
            workload->input_exponents[i] = estimate_input_exponent(workload->network, weights, i);
        uint64_t key = get_input_key(workload, i);
        if (!is_model)
            seed_input(data, key, workload->inputs[i], count_elements(tensors[i].shape));
        else if (!seed_model_input(workload, weights, i, tensors[i], key, error))
            return false;
    }
    if (is_model)
        return !data->files.inputs[0] || workload_load_sample(workload, 0, workload->inputs, error);
    return tensor_file_read(data, TENSOR_INPUT, workload->graph.ops[0], workload->inputs[0], error);
}
