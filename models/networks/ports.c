#include "models/networks/ports.h"

#include "models/names.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <string.h>

static bool read_integers(const json_t *json, const char *key, int32_t min, int32_t max,
                          struct dimensions *result, struct cb_error *error)
{
    const json_t *list = field_get(json, key);
    if (list && (!json_is_array(list) || json_array_size(list) > PORT_MAX_RANK))
        return cb_fail(error, "%s: must be a list of at most %d numbers", key, PORT_MAX_RANK);
    for (; (size_t)result->rank < json_array_size(list); result->rank++)
        if (!value_to_integer(json_array_get(list, (size_t)result->rank), key, min, max,
                              &result->sizes[result->rank], error))
            return false;
    return true;
}

static bool read_axes(const json_t *json, struct port *port, struct cb_error *error)
{
    struct dimensions axes = {};
    if (!read_integers(json, "axes", 0, PORT_MAX_RANK - 1, &axes, error))
        return false;
    int rank = port->model_shape.rank;
    unsigned seen = 0;
    for (int i = 0; i < rank; i++) {
        port->axes[i] = axes.rank ? axes.sizes[i] : i;
        seen |= 1u << port->axes[i];
    }
    if ((axes.rank && axes.rank != rank) || seen != (1u << rank) - 1)
        return cb_fail(error, "axes: must be a permutation of the %d axes of model_shape", rank);
    return true;
}

bool port_from_json(const json_t *json, bool is_input, struct port *port, struct cb_error *error)
{
    const char *const keys[] = {is_input ? "shape" : "layer", "name", "model_shape", "axes",
                                nullptr};
    if (!json_is_object(json))
        return cb_fail(error, "must be an object");
    const json_t *name = field_get(json, "name");
    if (!field_check_keys(json, keys, error) ||
        (name && !name_check(json_string_value(name), error)))
        return false;
    if (name && !(port->name = strdup(json_string_value(name))))
        return cb_fail(error, "out of memory");
    return field_read_shape(json, "shape", &port->shape, error) &&
           read_integers(json, "model_shape", 1, LIMIT_ELEMENTS, &port->model_shape, error) &&
           read_axes(json, port, error);
}

/* nullptr, which json_pack omits, for an empty list. */
static json_t *write_integers(const int32_t *values, int count)
{
    return count ? value_from_integers(values, (size_t)count) : nullptr;
}

json_t *port_to_json(const struct port *port, const char *layer_name)
{
    return json_pack("{ss* ss* so* so* so*}", "name", port->name, "layer", layer_name, "shape",
                     layer_name ? nullptr : value_from_shape(port->shape), "model_shape",
                     write_integers(port->model_shape.sizes, port->model_shape.rank), "axes",
                     write_integers(port->axes, port->model_shape.rank));
}

/* Each of n, h, w and c is the product of consecutive axes of the transposed model_shape. */
static bool resize_model_shape(struct port *port, struct cb_shape shape)
{
    int rank = port->model_shape.rank, next = 0;
    int32_t *sizes = port->model_shape.sizes;
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t old_size = shape_get_size(port->shape, axis), size = shape_get_size(shape, axis);
        int first = next;
        int64_t product = 1;
        if (old_size == 1 && next < rank && sizes[port->axes[next]] == 1)
            next++;
        while (product < old_size && next < rank)
            product *= sizes[port->axes[next++]];
        if (product != old_size || (size != old_size && next != first + 1))
            return false;
        if (size != old_size)
            sizes[port->axes[first]] = size;
    }
    return true;
}

bool port_set_shape(struct port *port, struct cb_shape shape, struct cb_error *error)
{
    if (port->shape.n && !shapes_are_equal(port->shape, shape) && !resize_model_shape(port, shape))
        port->model_shape.rank = 0;
    port->shape = shape;
    double count = 1;
    for (int i = 0; i < port->model_shape.rank; i++)
        count *= port->model_shape.sizes[i];
    return !port->model_shape.rank || count == (double)count_elements(shape) ||
           cb_fail(error, "model_shape: has %.0f elements, but the tensor is %dx%dx%dx%d", count,
                   shape.n, shape.h, shape.w, shape.c);
}
