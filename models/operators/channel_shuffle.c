/* Interleaves groups of channels. */
#include "models/names.h"
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static void set_defaults(struct layer *layer)
{
    layer->op.shuffle_groups = 2;
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    return field_read_integer(json, "groups", 1, LIMIT_DIMENSION, &layer->op.shuffle_groups, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    return field_add_all(json, json_pack("{si}", "groups", layer->op.shuffle_groups));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    op->output = op->input;
    return op->input.c % op->shuffle_groups == 0 ||
           cb_fail(error, "groups: %d does not divide the %d channels", op->shuffle_groups,
                   op->input.c);
}

static void append_shape(const struct cb_op *op, char *text, size_t size)
{
    buffer_append(text, size, " g%d", op->shuffle_groups);
}

const struct op_definition channel_shuffle_definition = {
    .keys = {"groups"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = append_shape,
};
