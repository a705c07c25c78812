#include "models/operators/layer.h"

#include "models/names.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/operators/quantisation.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct layer layer_get_default(enum cb_op_type type)
{
    struct layer layer = {
        .op = {.size = sizeof layer.op, .type = type, .min = -INFINITY, .max = INFINITY}};
    for (int input = 0; input < CB_MAX_INPUTS; input++)
        layer.op.inputs[input] = CB_GRAPH_INPUT(input < op_count_inputs(&layer.op) ? input : 0);
    const struct op_definition *definition = op_type_get_definition(type);
    if (definition->set_defaults)
        definition->set_defaults(&layer);
    return layer;
}

void layer_free(struct layer *layer)
{
    free(layer->name);
    free(layer->label);
    free((void *)layer->op.quantisation.weight_scales);
    *layer = (struct layer){};
}

bool layer_check_name(const char *name, struct cb_error *error)
{
    if (!name_check(name, error))
        return false;
    size_t length = strlen(NETWORK_INPUT_NAME);
    if (strncmp(name, NETWORK_INPUT_NAME, length) == 0 &&
        (!name[length] || (strchr("2345678", name[length]) && !name[length + 1])))
        return cb_fail(error, "name: %s is reserved for the network's input", name);
    if (strcmp(name, "network") == 0 || strcmp(name, "total") == 0 ||
        strncmp(name, "total:", strlen("total:")) == 0)
        return cb_fail(
            error, "name: 'network', 'total' and 'total:...' are reserved for the rows of reports");
    return true;
}

bool layer_infer_shapes(struct layer *layer, struct cb_error *error)
{
    const struct cb_op *op = &layer->op;
    const struct op_definition *definition = op_type_get_definition(op->type);
    if (!definition->infer_shapes)
        return op_type_decline(op->type, error);
    int32_t max_dimension = MAX(op->input.n, MAX(op->input.h, op->input.w));
    if (!field_check_limit("in", max_dimension, LIMIT_DIMENSION, "images, rows or columns", error))
        return false;
    for (int input = 0; input < op_count_operands(op); input++)
        if (!field_check_elements("in", op->input_shapes[input], LIMIT_ELEMENTS, "input elements",
                                  error))
            return false;
    return definition->infer_shapes(layer, error) &&
           field_check_elements("out", op->output, LIMIT_ELEMENTS, "output elements", error) &&
           (!definition->check_limits || definition->check_limits(op, error));
}

void layer_resize_inputs(struct layer *layer, struct cb_shape shape)
{
    struct cb_op *op = &layer->op;
    for (int input = op_count_inputs(op) - 1; input >= 0; input--) {
        int32_t sizes[CB_AXIS_COUNT];
        for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
            int32_t size = shape_get_size(op->input_shapes[input], axis);
            bool is_gate_pixel =
                input > 0 && op->type == CB_MULTIPLY && (axis == CB_AXIS_H || axis == CB_AXIS_W);
            bool follows = size == shape_get_size(op->input, axis) && !is_gate_pixel;
            sizes[axis] = follows ? shape_get_size(shape, axis) : size;
        }
        op->input_shapes[input] = shape_from_sizes(sizes);
    }
}

bool layer_set_output_shape(struct layer *layer, const int64_t sizes[CB_AXIS_COUNT],
                            const char *key, struct cb_error *error)
{
    static const char *const units[] = {"images", "rows", "columns", "channels"};
    int32_t narrowed[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        if (sizes[axis] < 1)
            return cb_fail(error, "%s: the output has no %s", key, units[axis]);
        if (!field_check_limit(key, (double)sizes[axis], LIMIT_DIMENSION, units[axis], error))
            return false;
        narrowed[axis] = (int32_t)sizes[axis];
    }
    layer->op.output = shape_from_sizes(narrowed);
    return true;
}

static bool read_type(const json_t *json, enum cb_op_type *type, struct cb_error *error)
{
    const char *names[CB_OP_TYPE_COUNT + 1] = {};
    enum cb_op_type types[CB_OP_TYPE_COUNT];
    size_t count = 0;
    for (enum cb_op_type i = 0; i < CB_OP_TYPE_COUNT; i++) {
        /* The shape rule chooses these two, which share the names of CB_ADD and CB_MULTIPLY. */
        if (i != CB_BROADCAST_ADD && i != CB_BROADCAST_MULTIPLY) {
            types[count] = i;
            names[count++] = op_type_get_name(i);
        }
    }
    int index = 0;
    if (!field_read_choice(json, "op", names, &index, error))
        return false;
    *type = types[index];
    return true;
}

static bool check_keys(const json_t *json, const struct op_definition *definition,
                       struct cb_error *error)
{
    enum { COMMON_KEY_COUNT = 9 };
    const char *keys[COMMON_KEY_COUNT + OP_MAX_KEYS + 1] = {
        "name", "op", "from", "in", "label", TENSOR_QUANTISATION_KEYS};
    memcpy((void *)&keys[COMMON_KEY_COUNT], (const void *)definition->keys,
           sizeof definition->keys);
    return field_check_keys(json, keys, error);
}

static bool read_label(const json_t *json, struct layer *layer, struct cb_error *error)
{
    const json_t *value = field_get(json, "label");
    struct cb_error cause;
    if (!value)
        return true;
    if (!name_check(json_string_value(value), &cause))
        return cb_fail(error, "label%s", strchr(cause.text, ':'));
    layer->label = strdup(json_string_value(value));
    return layer->label || cb_fail(error, "out of memory");
}

bool layer_from_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    enum cb_op_type type;
    *layer = (struct layer){};
    if (!read_type(json, &type, error))
        return false;
    *layer = layer_get_default(type);
    const struct op_definition *definition = op_type_get_definition(type);
    return check_keys(json, definition, error) &&
           field_read_shape(json, "in", &layer->op.input, error) &&
           read_label(json, layer, error) &&
           (!definition->read_json || definition->read_json(json, layer, error)) &&
           quantisation_read_json(json, layer, error);
}

json_t *layer_to_json(const struct layer *layer)
{
    const struct cb_op *op = &layer->op;
    const struct op_definition *definition = op_type_get_definition(op->type);
    json_t *json = json_pack("{ss ss* ss so}", "name", layer->name, "label", layer->label, "op",
                             op_type_get_name(op->type), "in", value_from_shape(op->input));
    if ((definition->write_json && !definition->write_json(layer, json)) ||
        !quantisation_write_json(layer, json)) {
        json_decref(json);
        return nullptr;
    }
    return json;
}
