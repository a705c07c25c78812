#include "models/networks/network.h"

#include "models/graph/lifetimes.h"
#include "models/names.h"
#include "models/operators/fields.h"
#include "models/operators/quantisation.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void network_free(struct network *network)
{
    for (size_t i = 0; i < network->count; i++)
        layer_free(&network->layers[i]);
    free(network->layers);
    free(network->name);
    json_decref(network->left_out);
    for (size_t i = 0; i < network->input_count; i++)
        free(network->inputs[i].name);
    for (size_t i = 0; i < network->output_count; i++)
        free(network->outputs[i].name);
    free(network->weights_path);
    *network = (struct network){};
}

bool network_init(struct network *network, const char *name, bool whole, size_t capacity,
                  struct cb_error *error)
{
    *network = (struct network){};
    if (capacity == 0)
        return cb_fail(error, "layers: there are none");
    if (capacity > LIMIT_LAYERS)
        return cb_fail(error, "layers: %zu are past the limit of %d", capacity, LIMIT_LAYERS);
    if (!name_check(name, error))
        return false;
    network->whole = whole;
    network->name = strdup(name);
    network->layers = calloc(capacity, sizeof *network->layers);
    bool allocated = network->name && network->layers;
    if (!allocated) {
        network_free(network);
        cb_fail(error, "out of memory");
    }
    return allocated;
}

const char *network_get_source_name(const struct network *network, int32_t source)
{
    static const char *const input_names[] = {"@input",  "@input2", "@input3", "@input4",
                                              "@input5", "@input6", "@input7", "@input8"};
    static_assert(COUNT_OF(input_names) == CB_MAX_INPUTS);
    return source < 0 ? input_names[CB_GRAPH_INPUT(source)] : network->layers[source].name;
}

size_t network_get_buffer_index(const struct network *network, size_t index)
{
    size_t buffer_index = 0;
    for (size_t i = 0; i <= index; i++)
        buffer_index += (size_t)network->outputs[i].layer + 1 < network->count;
    return (size_t)network->outputs[index].layer + 1 < network->count ? buffer_index : 0;
}

struct cb_graph network_get_graph(const struct network *network, const struct cb_op *const *ops)
{
    struct cb_graph graph = {.size = sizeof graph, .op_count = network->count, .ops = ops};
    for (size_t i = 0; i < network->output_count; i++)
        if (network_get_buffer_index(network, i) > 0)
            graph.extra_outputs[graph.extra_output_count++] = network->outputs[i].layer;
    return graph;
}

struct layer_work network_count_work(const struct network *network, enum cb_dtype dtype)
{
    struct layer_work work = {};
    for (size_t i = 0; i < network->output_count; i++)
        work.output_bytes += count_elements(network->outputs[i].shape) * dtype_bytes(dtype);
    work.bytes = work.output_bytes;
    for (size_t i = 0; i < network->input_count; i++)
        work.bytes += count_elements(network->inputs[i].shape) * dtype_bytes(dtype);
    for (size_t i = 0; i < network->count; i++) {
        work.macs += op_count_unpadded_macs(&network->layers[i].op);
        work.bytes += op_count_constant_bytes(&network->layers[i].op, dtype);
    }
    return work;
}

static struct cb_shape get_source_shape(const struct network *network, int32_t source)
{
    return source < 0 ? network->inputs[CB_GRAPH_INPUT(source)].shape
                      : network->layers[source].op.output;
}

static bool check_source(const struct network *network, const struct cb_op *op, int input,
                         struct cb_error *error)
{
    int32_t source = op->inputs[input];
    struct cb_shape expected = op_get_input_shape(op, input),
                    actual = get_source_shape(network, source);
    if (memcmp(&expected, &actual, sizeof expected) == 0)
        return true;
    const char *name = network_get_source_name(network, source);
    return cb_fail(error, "%s: needs %dx%dx%dx%d, but '%.*s' gives %dx%dx%dx%d",
                   input ? "from" : "in", expected.n, expected.h, expected.w, expected.c,
                   quoted_length(name), name, actual.n, actual.h, actual.w, actual.c);
}

/* An input of the network that has no shape yet takes that of its first reader. */
static bool resolve_input_shape(struct network *network, struct cb_op *op, struct cb_error *error)
{
    for (int input = 0; network->whole && input < op_count_inputs(op); input++) {
        int32_t source = op->inputs[input];
        struct cb_shape *shape = &op->input_shapes[input];
        if (shape->n == 0)
            *shape = get_source_shape(network, source);
        if (source >= 0)
            continue;
        size_t index = (size_t)CB_GRAPH_INPUT(source);
        network->input_count = MAX(network->input_count, index + 1);
        if (network->inputs[index].shape.n == 0)
            network->inputs[index].shape = *shape;
        if (shape->n == 0 && index > 0)
            return cb_fail(error, "from: the shape of %s is missing; give it in \"inputs\"",
                           network_get_source_name(network, source));
    }
    if (op->input.n == 0)
        return cb_fail(error,
                       "in: is missing; it is the input's batch, height, width and channels");
    return !network->whole || check_source(network, op, 0, error);
}

static bool check_other_sources(const struct network *network, const struct cb_op *op,
                                struct cb_error *error)
{
    for (int input = 1; network->whole && input < op_count_inputs(op); input++)
        if (!check_source(network, op, input, error))
            return false;
    return true;
}

static bool infer_shapes(struct network *network, struct cb_error *error)
{
    int64_t elements = 0;
    for (size_t i = 0; i < network->count; i++) {
        struct layer *layer = &network->layers[i];
        if (!resolve_input_shape(network, &layer->op, error) || !layer_infer_shapes(layer, error) ||
            !check_other_sources(network, &layer->op, error) ||
            (!network->whole && !quantisation_check_complete(layer, error)))
            return error_add_context(error, "layer", layer->name);
        elements += (int64_t)(count_elements(layer->op.output) + op_count_weights(&layer->op));
    }
    if (network->whole && elements > LIMIT_WHOLE_ELEMENTS)
        return cb_fail(error,
                       "whole: %" PRId64 " weights and outputs are past the limit of %" PRId64
                       " for a whole network",
                       elements, LIMIT_WHOLE_ELEMENTS);
    return true;
}

/* A runtime may drop a layer that nothing reads, and would then be timed on less work. */
static bool check_outputs_are_read(const struct network *network, struct cb_error *error)
{
    const struct cb_op **ops = (const struct cb_op **)calloc(network->count, sizeof *ops);
    size_t *last_steps = calloc(network->count, sizeof *last_steps);
    bool allocated = ops && last_steps;
    size_t first_unread = 0;
    if (allocated) {
        for (size_t i = 0; i < network->count; i++)
            ops[i] = &network->layers[i].op;
        struct cb_graph graph = network_get_graph(network, ops);
        graph_find_last_steps(&graph, last_steps);
        while (first_unread < network->count && last_steps[first_unread] > first_unread)
            first_unread++;
    }
    free(last_steps);
    free((void *)ops);
    if (!allocated)
        return cb_fail(error, "out of memory");
    if (first_unread == network->count)
        return true;
    cb_fail(error, "from: no later layer reads it, and it is not among the \"outputs\"");
    return error_add_context(error, "layer", network->layers[first_unread].name);
}

static bool finalise_inputs(struct network *network, struct cb_error *error)
{
    bool is_read[CB_MAX_INPUTS] = {};
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        for (int input = 0; input < op_count_inputs(op); input++)
            if (op->inputs[input] < 0)
                is_read[CB_GRAPH_INPUT(op->inputs[input])] = true;
    }
    for (size_t i = 0; i < network->input_count; i++) {
        struct port *port = &network->inputs[i];
        if (!(is_read[i] ? port_set_shape(port, port->shape, error)
                         : cb_fail(error, "no layer reads it")))
            return error_add_context(error, "input",
                                     network_get_source_name(network, CB_GRAPH_INPUT((int32_t)i)));
    }
    return true;
}

static bool finalise_outputs(struct network *network, struct cb_error *error)
{
    int32_t last = (int32_t)network->count - 1;
    if (network->output_count == 0)
        network->outputs[network->output_count++].layer = last;
    bool has_last = false;
    for (size_t i = 0; i < network->output_count; i++) {
        struct port *port = &network->outputs[i];
        const struct layer *layer = &network->layers[port->layer];
        has_last |= port->layer == last;
        if (!port_set_shape(port, layer->op.output, error))
            return error_add_context(error, "output", layer->name);
    }
    if (has_last)
        return check_outputs_are_read(network, error);
    cb_fail(error, "the last layer must be among the \"outputs\"");
    return error_add_context(error, "layer", network->layers[last].name);
}

bool network_finalise(struct network *network, struct cb_error *error)
{
    if (infer_shapes(network, error) &&
        (!network->whole || (finalise_inputs(network, error) && finalise_outputs(network, error))))
        return true;
    network_free(network);
    return false;
}

/* Another input follows the first in its batch, and in its resolution, where they were equal. */
static bool resize_whole_network(struct network *network, struct network_resize resize,
                                 struct cb_error *error)
{
    struct cb_shape first = network->inputs[0].shape;
    for (size_t i = 0; i < network->input_count; i++) {
        struct cb_shape shape = network->inputs[i].shape;
        if (resize.batch && shape.n == first.n)
            shape.n = resize.batch;
        if (shape.h == first.h && shape.w == first.w) {
            shape.h = resize.height ? resize.height : shape.h;
            shape.w = resize.width ? resize.width : shape.w;
        }
        if (!field_check_elements("in", shape, LIMIT_ELEMENTS, "input elements", error) ||
            !port_set_shape(&network->inputs[i], shape, error))
            return false;
    }
    for (size_t i = 0; i < network->count; i++) {
        struct cb_op *op = &network->layers[i].op;
        memset(op->input_shapes, 0, (size_t)op_count_inputs(op) * sizeof first);
    }
    return true;
}

static bool set_input_shapes(struct network *network, struct network_resize resize,
                             struct cb_error *error)
{
    if (resize.batch < 0 || resize.height < 0 || resize.width < 0)
        return cb_fail(error, "the batch and the resolution must be positive");
    if (network->whole)
        return resize_whole_network(network, resize, error);
    struct cb_shape *first = &network->layers[0].op.input;
    int32_t height = resize.height ? resize.height : first->h;
    int32_t width = resize.width ? resize.width : first->w;
    if (network->count > 1 && (height != first->h || width != first->w))
        return cb_fail(
            error,
            "the layers of '%.*s' stand alone, so a new resolution cannot be carried "
            "through them; import the model again with --resolution, or edit each layer's 'in'",
            quoted_length(network->name), network->name);
    for (size_t i = 0; i < network->count; i++) {
        struct cb_op *op = &network->layers[i].op;
        struct cb_shape input = {resize.batch ? resize.batch : op->input.n,
                                 i ? op->input.h : height, i ? op->input.w : width, op->input.c};
        layer_resize_inputs(&network->layers[i], input);
    }
    return true;
}

bool network_resize(struct network *network, struct network_resize resize, struct cb_error *error)
{
    if (!resize.batch && !resize.height && !resize.width)
        return true;
    if (!set_input_shapes(network, resize, error)) {
        network_free(network);
        return false;
    }
    bool has_weights_file = network->weights_path != nullptr;
    if (network_finalise(network, error))
        return true;
    if (!has_weights_file)
        return false;
    struct cb_error cause = *error;
    return cb_fail(error, "%s; import the model again with this --batch or --resolution",
                   cause.text);
}

bool network_slice(const struct network *source, size_t index, struct network *network,
                   struct cb_error *error)
{
    if (!network_init(network, source->name, false, 1, error))
        return false;
    const struct layer *original = &source->layers[index];
    struct layer *layer = &network->layers[network->count++];
    size_t scale_bytes = original->weight_scale_count * sizeof(float);
    float *scales = scale_bytes ? malloc(scale_bytes) : nullptr;
    *layer = *original;
    layer->name = strdup(original->name);
    layer->label = nullptr;
    layer->op.quantisation.weight_scales = scales;
    if (!layer->name || (scale_bytes && !scales)) {
        network_free(network);
        return cb_fail(error, "out of memory");
    }
    if (scales)
        memcpy(scales, original->op.quantisation.weight_scales, scale_bytes);
    for (int input = 0; input < op_count_inputs(&layer->op); input++)
        layer->op.inputs[input] = CB_GRAPH_INPUT(input);
    network->is_quantised = source->is_quantised;
    network->dtype = source->dtype;
    if (!quantisation_check_complete(layer, &(struct cb_error){})) {
        free(scales);
        layer->op.quantisation = (struct cb_quantisation){};
        layer->weight_scale_count = 0;
    }
    return true;
}
