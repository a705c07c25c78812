/* Extends a tensor along any axes. */
#include "models/operators/definition.h"
#include "models/operators/fields.h"
#include "models/size_limits.h"
#include "tensor.h"

static const char *const mode_names[] = {"constant", "reflect", "edge", nullptr};

static bool read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_pad *pad = &layer->op.pad;
    int mode = CB_PAD_CONSTANT;
    if (!field_read_choice(json, "mode", mode_names, &mode, error))
        return false;
    pad->mode = (enum cb_pad_mode)mode;
    if (!field_read_real(json, "value", &pad->value, error))
        return false;
    if (pad->mode != CB_PAD_CONSTANT && pad->value != 0)
        return cb_fail(error, "value: only mode constant has one, not %s", mode_names[mode]);
    return field_read_axes(json, "before", 0, LIMIT_PADDING, pad->before, error) &&
           field_read_axes(json, "after", 0, LIMIT_PADDING, pad->after, error);
}

static bool write_json(const struct layer *layer, json_t *json)
{
    const struct cb_pad *pad = &layer->op.pad;
    return field_add_all(json, json_pack("{so so ss sf}", "before",
                                         value_from_integers(pad->before, CB_AXIS_COUNT), "after",
                                         value_from_integers(pad->after, CB_AXIS_COUNT), "mode",
                                         mode_names[pad->mode], "value", pad->value));
}

static bool infer_shapes(struct layer *layer, struct cb_error *error)
{
    const struct cb_pad *pad = &layer->op.pad;
    int64_t sizes[CB_AXIS_COUNT];
    for (enum cb_axis axis = 0; axis < CB_AXIS_COUNT; axis++) {
        int32_t size = shape_get_size(layer->op.input, axis);
        int32_t max_padding = MAX(pad->before[axis], pad->after[axis]);
        if (pad->mode == CB_PAD_REFLECT && max_padding >= size)
            return cb_fail(error, "mode: reflect pads an axis of %d by at most %d, not %d", size,
                           size - 1, max_padding);
        sizes[axis] = pad->before[axis] + size + pad->after[axis];
    }
    return layer_set_output_shape(layer, sizes, "before and after", error);
}

const struct op_definition pad_definition = {
    .keys = {"before", "after", "mode", "value"},
    .read_json = read_json,
    .write_json = write_json,
    .infer_shapes = infer_shapes,
    .append_shape = op_append_output_shape,
};
