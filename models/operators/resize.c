/* Nearest and bilinear resizing of the height and the width. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static const char *const coordinate_names[] = {"half-pixel", "align-corners", "asymmetric",
                                               nullptr};
static const char *const rounding_names[] = {"half-up", "half-down", "down", "up", nullptr};

static void set_defaults(struct layer *layer)
{
    layer->output_parameters[CB_AXIS_H] = layer->output_parameters[CB_AXIS_W] = -2;
}

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    int32_t *h = &layer->output_parameters[CB_AXIS_H], *w = &layer->output_parameters[CB_AXIS_W];
    bool has_scale = field_get(json, "scale");
    if (has_scale && field_get(json, "size"))
        return cb_fail(error, "size: give either size or scale");
    int coordinates = CB_HALF_PIXEL, rounding = CB_ROUND_HALF_UP;
    if (!field_read_pair(json, has_scale ? "scale" : "size", 1, LIMIT_DIMENSION, h, w, error) ||
        !field_read_choice(json, "coordinates", coordinate_names, &coordinates, error) ||
        !field_read_choice(json, "rounding", rounding_names, &rounding, error))
        return false;
    if (has_scale) {
        *h = -*h;
        *w = -*w;
    }
    layer->op.resize =
        (struct cb_resize){(enum cb_coordinates)coordinates, (enum cb_rounding)rounding};
    return true;
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_op *op = &layer->op;
    int32_t h = layer->output_parameters[CB_AXIS_H], w = layer->output_parameters[CB_AXIS_W];
    return field_add_all(
        json,
        json_pack("{s[ii] ss ss*}", h < 0 ? "scale" : "size", MAX(h, -h), MAX(w, -w), "coordinates",
                  coordinate_names[op->resize.coordinates], "rounding",
                  op->type == CB_RESIZE_NEAREST ? rounding_names[op->resize.rounding] : nullptr));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    struct cb_shape input = layer->op.input;
    int64_t h = layer->output_parameters[CB_AXIS_H], w = layer->output_parameters[CB_AXIS_W];
    int64_t sizes[] = {input.n, h < 0 ? -h * input.h : h, w < 0 ? -w * input.w : w, input.c};
    return layer_set_output_shape(layer, sizes, "scale", error);
}

const struct op_definition resize_bilinear_definition = {
    .keys = {"size", "scale", "coordinates"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
    .reads_output_size = true,
};

const struct op_definition resize_nearest_definition = {
    .keys = {"size", "scale", "coordinates", "rounding"},
    .set_defaults = set_defaults,
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
    .reads_output_size = true,
};
