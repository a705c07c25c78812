/* A network: named operators with their shapes, and no data. */
#ifndef MODELS_NETWORKS_NETWORK_H
#define MODELS_NETWORKS_NETWORK_H

#include "models/networks/ports.h"
#include "models/operators/kinds.h"
#include "models/operators/layer.h"
#include "models/operators/work.h"

enum { NETWORK_FORMAT_VERSION = 2 };

struct network {
    char *name;
    /* The layers are connected and run as one graph. Otherwise they are independent. */
    bool whole;
    size_t count;
    struct layer *layers;
    /* The file's list of the operators that the importer omitted; nullptr if it omitted none. */
    json_t *left_out;
    /* Of a whole network, in the model's order. One of the outputs is the last layer's. */
    size_t input_count, output_count;
    struct port inputs[CB_MAX_INPUTS], outputs[CB_MAX_OUTPUTS];
    char *weights_path; /* or nullptr */
    bool is_quantised;
    enum cb_dtype dtype; /* if quantised: the type that the layers' zero points are for */
};

/* A layer that runs alone has seeded weights in any case. */
static inline bool network_has_weights(const struct network *network)
{
    return network->whole && network->weights_path;
}

/* A model has inputs, outputs and real values that are the same in every type. Otherwise each layer
 * gets data of its own, and the files of a single convolution hold its stored values. */
static inline bool network_is_model(const struct network *network)
{
    return network->whole && (network->count > 1 || network->weights_path ||
                              network->is_quantised || network->layers[0].op.type != CB_CONV);
}

/* The name in a file's "from" of a value of cb_op.inputs[]. */
const char *network_get_source_name(const struct network *network, int32_t source);
/* A graph of `ops`, the copies of the layers' operators, with the network's outputs. */
struct cb_graph network_get_graph(const struct network *network, const struct cb_op *const *ops);
/* The index in cb_buffers.outputs of network->outputs[index]. */
size_t network_get_buffer_index(const struct network *network, size_t index);

/* Whether the model has operators that are not among the layers. */
static inline bool network_is_partial_import(const struct network *network)
{
    return network->left_out != nullptr;
}

/* Of a whole network that runs as one graph. */
struct layer_work network_count_work(const struct network *network, enum cb_dtype dtype);

/* A field of 0 keeps the model's value. */
struct network_resize {
    int32_t batch, height, width;
};

/* The name of embedded model `index`, or nullptr past the last. */
const char *model_get_name(size_t index);

/* Each of these returns a checked network, or false and an empty one. */
bool network_load(const char *name_or_path, struct network_resize resize, struct network *network,
                  struct cb_error *error);
bool network_from_specs(const char *const *specs, size_t count, struct network *network,
                        struct cb_error *error);
bool network_from_json(const json_t *json, struct network *network, struct cb_error *error);
/* The bytes of a network file. `origin` names it in messages. */
bool network_from_text(const char *text, size_t length, const char *origin, struct network *network,
                       struct cb_error *error);
/* A new resolution needs a whole network or a single layer, unless it changes nothing. */
bool network_resize(struct network *network, struct network_resize resize, struct cb_error *error);
/* Layer `index` alone, reading the graph's inputs. It keeps its scales if it has them all. */
bool network_slice(const struct network *source, size_t index, struct network *network,
                   struct cb_error *error);
void network_free(struct network *network);

/* The network file. network_from_json returns an equal network for it. */
json_t *network_to_json(const struct network *network);

/* For the code that builds networks: an empty network with capacity for that many layers. */
bool network_init(struct network *network, const char *name, bool whole, size_t capacity,
                  struct cb_error *error);
/* Infers every shape, in order, and checks the network. Frees it on failure. */
bool network_finalise(struct network *network, struct cb_error *error);

#endif
