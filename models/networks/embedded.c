#include "models/networks/embedded.h"

#include "models/names.h"
#include "models/networks/network_file.h"
#include "tensor.h"

#include <string.h>
#include <unistd.h>

enum { MAX_LAYERS = 256 };

static const struct model {
    const char *name;
    struct cb_shape input;
    void (*build)(struct builder *builder);
} models[] = {
    {"mobilenet-v3-large", {1, 224, 224, 3}, build_mobilenet_v3_large},
    {"mobilenet-v3-small", {1, 224, 224, 3}, build_mobilenet_v3_small},
    {"mobilenet-v2", {1, 224, 224, 3}, build_mobilenet_v2},
    {"mobilenet-v1", {1, 224, 224, 3}, build_mobilenet_v1},
};

const char *model_get_name(size_t index)
{
    return index < COUNT_OF(models) ? models[index].name : nullptr;
}

int32_t builder_get_last_index(const struct builder *builder)
{
    return (int32_t)builder->network->count - 1;
}

int32_t builder_append(struct builder *builder, const char *part, struct layer layer)
{
    struct network *network = builder->network;
    builder->failed = builder->failed || network->count == MAX_LAYERS ||
                      asprintf(&layer.name, "%s.%s", builder->prefix, part) < 0;
    if (!builder->failed)
        network->layers[network->count++] = layer;
    if (layer.op.type == CB_CONV)
        builder->channels = layer.op.output.c;
    return builder_get_last_index(builder);
}

static bool build_network(const struct model *model, struct network *network,
                          struct cb_error *error)
{
    if (!network_init(network, model->name, true, MAX_LAYERS, error))
        return false;
    struct builder builder = {.network = network, .channels = model->input.c};
    model->build(&builder);
    if (builder.failed) {
        network_free(network);
        return cb_fail(error, "%s has more than %d layers, or memory ran out", model->name,
                       MAX_LAYERS);
    }
    network->layers[0].op.input = model->input;
    return network_finalise(network, error);
}

bool network_load(const char *name_or_path, struct network_resize resize, struct network *network,
                  struct cb_error *error)
{
    *network = (struct network){};
    const char *names[COUNT_OF(models) + 1];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i] = model_get_name(i);
    struct cb_error choices;
    int index = name_find(names, name_or_path, "model", &choices);
    if (index >= 0)
        return build_network(&models[index], network, error) &&
               network_resize(network, resize, error);
    if (strpbrk(name_or_path, "./") || access(name_or_path, F_OK) == 0)
        return network_read(name_or_path, network, error) && network_resize(network, resize, error);
    return cb_fail(error, "%.400s, or give the path of a file", choices.text);
}
