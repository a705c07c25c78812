/* An input or an output of a whole network, and the axis order that the source model gives it. */
#ifndef MODELS_NETWORKS_PORTS_H
#define MODELS_NETWORKS_PORTS_H

#include "convbench.h"

#include <jansson.h>

enum { PORT_MAX_RANK = 8 };

struct dimensions {
    int rank; /* 0 if not given */
    int32_t sizes[PORT_MAX_RANK];
};

/* In NumPy's terms, the tensor is model_tensor.reshape(model_shape).transpose(axes).reshape(shape).
 */
struct port {
    char *name;    /* may be nullptr */
    int32_t layer; /* of an output: the index of the layer that writes it */
    struct cb_shape shape;
    struct dimensions model_shape;
    int32_t axes[PORT_MAX_RANK];
};

/* Reads every key but "layer". The caller frees port->name, even on failure. */
bool port_from_json(const json_t *json, bool is_input, struct port *port, struct cb_error *error);
/* `layer_name` is nullptr for an input. */
json_t *port_to_json(const struct port *port, const char *layer_name);

/* Sets port->shape. If it had another one, model_shape follows, or is dropped where the changed
 * axis is not one axis of the model. Fails if model_shape has another number of elements. */
bool port_set_shape(struct port *port, struct cb_shape shape, struct cb_error *error);

#endif
