/* Depth-to-space and space-to-depth. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static void set_defaults(struct layer *layer)
{
    layer->op.block.size = 2;
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    return field_read_integer(json, "block", 1, LIMIT_WINDOW, &layer->op.block.size, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    return field_add_all(json, json_pack("{si}", "block", layer->op.block.size));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_shape input = layer->op.input;
    int64_t size = layer->op.block.size, area = size * size;
    if (layer->op.type == CB_DEPTH_TO_SPACE) {
        if (input.c % area)
            return cb_fail(error, "block: its area, %d, does not divide the %d channels", (int)area,
                           input.c);
        return layer_set_output_shape(
            layer, (int64_t[]){input.n, input.h * size, input.w * size, input.c / area}, "block",
            error);
    }
    if (input.h % size || input.w % size)
        return cb_fail(error, "block: %d does not divide the input's height and width, %dx%d",
                       (int)size, input.h, input.w);
    return layer_set_output_shape(
        layer, (int64_t[]){input.n, input.h / size, input.w / size, input.c * area}, "block",
        error);
}

const struct op_definition block_definition = {
    .keys = {"block"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
};
