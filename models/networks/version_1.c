#include "models/networks/version_1.h"

#include "models/operators/quantisation.h"
#include "tensor.h"

bool layer_fits_version_1(const struct layer *layer, struct cb_error *cause)
{
    enum cb_op_type type = layer->op.type;
    bool is_broadcast = type == CB_BROADCAST_ADD || type == CB_BROADCAST_MULTIPLY;
    return type <= CB_MAX_POOL ||
           cb_fail(cause, "the operator '%s'%s", op_type_get_name(type),
                   is_broadcast ? " with broadcasting, a constant or a clamp" : "");
}

bool network_fits_version_1(const struct network *network, struct cb_error *cause)
{
    if (network->input_count > 1 || network->output_count > 1)
        return cb_fail(cause, "several inputs or outputs");
    for (size_t i = 0; i < network->count; i++)
        if (!layer_fits_version_1(&network->layers[i], cause))
            return false;
    return true;
}

void network_file_downgrade(json_t *file)
{
    static const char *const network_keys[] = {"weights", "dtype", "inputs", "outputs"};
    static const char *const scale_keys[] = {TENSOR_QUANTISATION_KEYS, WEIGHT_QUANTISATION_KEYS};
    for (size_t i = 0; i < COUNT_OF(network_keys); i++)
        json_object_del(file, network_keys[i]);
    json_object_set_new(file, "format_version", json_integer(1));
    size_t index;
    json_t *layer;
    json_array_foreach (json_object_get(file, "layers"), index, layer) {
        json_object_del(layer, "label");
        /* Only a convolution has scales, and then all three. */
        bool has_scales = json_object_get(layer, "weight_scale") &&
                          json_object_get(layer, "input_scale") &&
                          json_object_get(layer, "output_scale");
        for (size_t i = 0; !has_scales && i < COUNT_OF(scale_keys); i++)
            json_object_del(layer, scale_keys[i]);
    }
}
