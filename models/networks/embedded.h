/* The networks that are built in, and the builder that their tables are expanded with. */
#ifndef MODELS_NETWORKS_EMBEDDED_H
#define MODELS_NETWORKS_EMBEDDED_H

#include "models/networks/network.h"

/* Layers are referred to by index. After a failure, appending does nothing. */
struct builder {
    struct network *network;
    char prefix[16];  /* of the names of the layers to come, as in "b04" */
    int32_t channels; /* of the last layer */
    bool failed;
};

/* Appends `layer` as "PREFIX.part" and returns its index. */
int32_t builder_append(struct builder *builder, const char *part, struct layer layer);
int32_t builder_get_last_index(const struct builder *builder);

void build_mobilenet_v1(struct builder *builder);
void build_mobilenet_v2(struct builder *builder);
void build_mobilenet_v3_large(struct builder *builder);
void build_mobilenet_v3_small(struct builder *builder);

#endif
