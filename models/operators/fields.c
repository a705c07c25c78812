#include "models/operators/fields.h"

#include "models/names.h"
#include "models/size_limits.h"
#include "tensor.h"

#include <inttypes.h>
#include <math.h>

const json_t *field_get(const json_t *json, const char *key)
{
    const json_t *value = json_object_get(json, key);
    return json_is_null(value) ? nullptr : value;
}

bool field_check_keys(const json_t *json, const char *const *keys, struct cb_error *error)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)json, key, value)
        if (name_find_exact(keys, key, "field", error) < 0)
            return false;
    return true;
}

bool field_read_integer(const json_t *json, const char *key, int32_t min, int32_t max,
                        int32_t *result, struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    return !value || value_to_integer(value, key, min, max, result, error);
}

bool field_read_choice(const json_t *json, const char *key, const char *const *choices, int *index,
                       struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    if (!value)
        return true;
    *index = name_find(choices, json_is_string(value) ? json_string_value(value) : "", key, error);
    return *index >= 0;
}

bool field_read_boolean(const json_t *json, const char *key, bool *result, struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    int index = json_is_boolean(value) ? json_is_true(value) : *result;
    /* A SPEC's values are strings. */
    static const char *const names[] = {"false", "true", nullptr};
    if (!json_is_boolean(value) && !field_read_choice(json, key, names, &index, error))
        return false;
    *result = index;
    return true;
}

bool field_read_real(const json_t *json, const char *key, float *result, struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    if (value && fabs(json_number_value(value)) > LIMIT_CLAMP)
        return cb_fail(error, "%s: %g is outside FP16's range, -%d to %d", key,
                       json_number_value(value), LIMIT_CLAMP, LIMIT_CLAMP);
    return !value || value_to_float(value, key, result, error);
}

bool field_read_pair(const json_t *json, const char *key, int32_t min, int32_t max, int32_t *h,
                     int32_t *w, struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    if (!value)
        return true;
    size_t count = value_get_length(value);
    if (count != 1 && count != 2)
        return cb_fail(error, "%s: needs one number, or height and width; it has %zu", key, count);
    return value_to_integer(value_get_item(value, 0), key, min, max, h, error) &&
           value_to_integer(value_get_item(value, count - 1), key, min, max, w, error);
}

bool field_read_axes(const json_t *json, const char *key, int32_t min, int32_t max,
                     int32_t result[CB_AXIS_COUNT], struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    if (value && value_get_length(value) != CB_AXIS_COUNT)
        return value_reject_type(value, key, "four numbers (batch, height, width, channels)",
                                 error);
    for (size_t axis = 0; value && axis < CB_AXIS_COUNT; axis++)
        if (!value_to_integer(value_get_item(value, axis), key, min, max, &result[axis], error))
            return false;
    return true;
}

bool field_read_shape(const json_t *json, const char *key, struct cb_shape *result,
                      struct cb_error *error)
{
    const json_t *value = field_get(json, key);
    if (!value)
        return true;
    size_t count = value_get_length(value);
    if (count != 3 && count != 4)
        return value_reject_type(
            value, key, "four numbers (batch, height, width, channels) or the last three", error);
    static const char *const axis_names[] = {"batch", "height", "width", "channels"};
    int32_t sizes[CB_AXIS_COUNT] = {1};
    for (size_t i = 0, axis = CB_AXIS_COUNT - count; i < count; i++, axis++) {
        char axis_key[64];
        snprintf(axis_key, sizeof axis_key, "%s (%s)", key, axis_names[axis]);
        if (!value_to_integer(value_get_item(value, i), axis_key, 1, LIMIT_DIMENSION, &sizes[axis],
                              error))
            return false;
    }
    *result = shape_from_sizes(sizes);
    return true;
}

bool field_add_all(json_t *json, json_t *fields)
{
    return json_object_update_new(json, fields) == 0;
}

bool field_check_limit(const char *key, double count, int64_t limit, const char *unit,
                       struct cb_error *error)
{
    if (count <= (double)limit)
        return true;
    return cb_fail(error, "%s: %.0f %s are past the limit of %" PRId64, key, count, unit, limit);
}

bool field_check_elements(const char *key, struct cb_shape shape, int64_t limit, const char *unit,
                          struct cb_error *error)
{
    return field_check_limit(key, (double)shape.n * shape.h * shape.w * shape.c, limit, unit,
                             error);
}

size_t value_get_length(const json_t *value)
{
    return json_is_array(value) ? json_array_size(value) : 1;
}

const json_t *value_get_item(const json_t *value, size_t index)
{
    return json_is_array(value) ? json_array_get(value, index) : value;
}

json_t *value_from_integers(const int32_t *values, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(list, json_integer(values[i]))) {
            json_decref(list);
            return nullptr;
        }
    return list;
}

json_t *value_from_shape(struct cb_shape shape)
{
    return json_pack("[iiii]", shape.n, shape.h, shape.w, shape.c);
}

bool value_to_integer(const json_t *value, const char *key, int32_t min, int32_t max,
                      int32_t *result, struct cb_error *error)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number != floor(number))
        return value_reject_type(value, key, "a whole number", error);
    if (number < min)
        return cb_fail(error, "%s: must be at least %d, not %.15g", key, min, number);
    if (number > max)
        return cb_fail(error, "%s: %.15g is past the limit of %d", key, number, max);
    *result = (int32_t)number;
    return true;
}

bool value_to_float(const json_t *value, const char *key, float *result, struct cb_error *error)
{
    if (!json_is_number(value))
        return value_reject_type(value, key, "a number", error);
    *result = (float)json_number_value(value);
    return true;
}

bool value_reject_type(const json_t *value, const char *key, const char *expected,
                       struct cb_error *error)
{
    const char *text = json_string_value(value);
    if (text)
        return cb_fail(error, "%s: must be %s, not the text '%.*s'", key, expected,
                       quoted_length(text), text);
    return cb_fail(error, "%s: must be %s", key, expected);
}
