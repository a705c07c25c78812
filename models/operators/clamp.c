#include "models/operators/clamp.h"

#include "models/operators/fields.h"
#include "models/size_limits.h"

#include <math.h>

static const char *const activation_names[] = {"none", "relu", "relu1", "relu6", nullptr};
static const float activation_bounds[][2] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};

bool clamp_read_json(const json_t *json, struct layer *layer, struct cb_error *error)
{
    struct cb_op *op = &layer->op;
    const json_t *min = field_get(json, "min"), *max = field_get(json, "max");
    if (field_get(json, "act") && (min || max))
        return cb_fail(error, "act: give either act, or min and max");
    int activation = 0;
    if (!field_read_choice(json, "act", activation_names, &activation, error))
        return false;
    op->min = activation_bounds[activation][0];
    op->max = activation_bounds[activation][1];
    if ((min && !value_to_float(min, "min", &op->min, error)) ||
        (max && !value_to_float(max, "max", &op->max, error)))
        return false;
    if (op->min >= op->max)
        return cb_fail(error, "min: %g is not below max, %g", op->min, op->max);
    if (op->min > LIMIT_CLAMP || op->max < -LIMIT_CLAMP)
        return cb_fail(error, "%s: the clamp lies wholly outside FP16's range, -%d to %d",
                       op->min > 0 ? "min" : "max", LIMIT_CLAMP, LIMIT_CLAMP);
    return true;
}

bool clamp_write_json(const struct layer *layer, json_t *json)
{
    /* json_real returns nullptr for an infinite bound, and "o*" then omits the field. */
    return field_add_all(json, json_pack("{so* so*}", "min", json_real(layer->op.min), "max",
                                         json_real(layer->op.max)));
}
