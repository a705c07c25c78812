#include "models/operators/quantisation.h"

#include "models/operators/fields.h"
#include "tensor.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* null leaves `result` unchanged. */
static bool value_to_scale(const json_t *value, const char *key, float *result,
                           struct cb_error *error)
{
    if (!value || json_is_null(value))
        return true;
    if (!value_to_float(value, key, result, error))
        return false;
    if (!isnormal(*result) || *result < 0)
        return cb_fail(error, "%s: must be from %g to %g, not %g", key, FLT_MIN, FLT_MAX,
                       json_number_value(value));
    return true;
}

static bool read_weight_scales(const json_t *value, struct layer *layer, struct cb_error *error)
{
    if (!value)
        return true;
    size_t count = value_get_length(value);
    if (count == 0 || (count > 1 && count != (size_t)layer->op.output.c))
        return cb_fail(
            error,
            "weight_scale: needs one number, or one for each of the %d output channels; it has %zu",
            layer->op.output.c, count);
    float *scales = calloc(count, sizeof *scales);
    if (!scales)
        return cb_fail(error, "out of memory");
    layer->op.quantisation.weight_scales = scales;
    layer->weight_scale_count = count;
    for (size_t i = 0; i < count; i++) {
        const json_t *item = value_get_item(value, i);
        if (json_is_null(item))
            return value_reject_type(item, "weight_scale", "a number", error);
        if (!value_to_scale(item, "weight_scale", &scales[i], error))
            return false;
    }
    return true;
}

/* One number stands for every operand. A concatenation may not know its input count yet. */
static bool check_operand_count(const json_t *value, const char *key, const struct cb_op *op,
                                struct cb_error *error)
{
    size_t count = value_get_length(value), expected = (size_t)op_count_operands(op);
    if (count == 1 || count == expected ||
        (op->type == CB_CONCAT && count > expected && count <= CB_MAX_INPUTS))
        return true;
    return cb_fail(error, "%s: needs one number, or one for each of the %zu operands; it has %zu",
                   key, expected, count);
}

static bool read_operands(const json_t *json, struct cb_op *op, struct cb_error *error)
{
    const json_t *scales = field_get(json, "input_scale"), *zeros = field_get(json, "input_zero");
    if (!check_operand_count(scales, "input_scale", op, error) ||
        !check_operand_count(zeros, "input_zero", op, error))
        return false;
    size_t count = op->type == CB_CONCAT ? CB_MAX_INPUTS : (size_t)op_count_operands(op);
    for (size_t i = 0; i < count; i++) {
        const json_t *scale = value_get_item(scales, value_get_length(scales) > 1 ? i : 0),
                     *zero = value_get_item(zeros, value_get_length(zeros) > 1 ? i : 0);
        if (value_get_length(scales) > 1 && json_is_number(scale) && json_number_value(scale) == 0)
            continue;
        if (!value_to_scale(scale, "input_scale", &op->quantisation.input_scales[i], error) ||
            (zero && !json_is_null(zero) &&
             !value_to_integer(zero, "input_zero", INT8_MIN, UINT8_MAX,
                               &op->quantisation.input_zeros[i], error)))
            return false;
    }
    return true;
}

bool quantisation_read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_quantisation *q = &layer->op.quantisation;
    return read_operands(json, &layer->op, error) &&
           read_weight_scales(field_get(json, "weight_scale"), layer, error) &&
           value_to_scale(field_get(json, "output_scale"), "output_scale", &q->output_scale,
                          error) &&
           field_read_integer(json, "weight_zero", INT8_MIN, UINT8_MAX, &q->weight_zero, error) &&
           field_read_integer(json, "output_zero", INT8_MIN, UINT8_MAX, &q->output_zero, error);
}

static bool write_operands(const struct cb_op *op, json_t *json)
{
    const struct cb_quantisation *q = &op->quantisation;
    int count = op_count_operands(op), given_count = 0;
    for (int i = 0; i < count; i++)
        given_count += q->input_scales[i] != 0;
    if (given_count == 0)
        return true;
    if (count == 1)
        return field_add_all(
            json, json_pack("{sf si}", "input_scale", q->input_scale, "input_zero", q->input_zero));
    json_t *scales = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(scales, q->input_scales[i] != 0 ? json_real(q->input_scales[i])
                                                              : json_null());
    return field_add_all(json, json_pack("{so so}", "input_scale", scales, "input_zero",
                                         value_from_integers(q->input_zeros, (size_t)count)));
}

static bool write_weights(const struct layer *layer, json_t *json)
{
    const struct cb_quantisation *q = &layer->op.quantisation;
    json_t *scales = json_array();
    for (size_t i = 0; i < layer->weight_scale_count; i++)
        json_array_append_new(scales, json_real(q->weight_scales[i]));
    return field_add_all(
        json, json_pack("{so si}", "weight_scale", scales, "weight_zero", q->weight_zero));
}

bool quantisation_write_json(const struct layer *layer, json_t *json)
{
    const struct cb_quantisation *q = &layer->op.quantisation;
    return write_operands(&layer->op, json) &&
           (!layer->weight_scale_count || write_weights(layer, json)) &&
           (q->output_scale == 0 ||
            field_add_all(json, json_pack("{sf si}", "output_scale", q->output_scale, "output_zero",
                                          q->output_zero)));
}

bool quantisation_check_complete(const struct layer *layer, struct cb_error *error)
{
    const struct cb_quantisation *q = &layer->op.quantisation;
    bool has_weights = op_get_category(&layer->op) == OP_CONVOLUTION;
    bool has_any =
        q->output_scale != 0 || layer->weight_scale_count || q->weight_zero || q->output_zero;
    const char *missing = has_weights && !layer->weight_scale_count ? "weight_scale"
                          : q->output_scale == 0                    ? "output_scale"
                                                                    : nullptr;
    for (int i = 0; i < op_count_operands(&layer->op); i++) {
        has_any |= q->input_scales[i] != 0 || q->input_zeros[i];
        if (q->input_scales[i] == 0)
            missing = "input_scale";
    }
    if (!has_any || !missing)
        return true;
    return cb_fail(error, "%s: is missing; quantisation needs input_scale%s and output_scale",
                   missing, has_weights ? ", weight_scale" : "");
}
