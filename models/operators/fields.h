/* Reading and checking the fields of a layer's JSON object. A SPEC is converted to one too. Error
 * messages start with `key`. */
#ifndef MODELS_OPERATORS_FIELDS_H
#define MODELS_OPERATORS_FIELDS_H

#include "convbench.h"

#include <jansson.h>

/* nullptr if the field is absent or null. */
const json_t *field_get(const json_t *json, const char *key);
/* Rejects a key of `json` that is not in `keys`, which is terminated by nullptr. */
bool field_check_keys(const json_t *json, const char *const *keys, struct cb_error *error);

/* These leave the result unchanged if the field is absent. */
bool field_read_integer(const json_t *json, const char *key, int32_t min, int32_t max,
                        int32_t *result, struct cb_error *error);
bool field_read_choice(const json_t *json, const char *key, const char *const *choices, int *index,
                       struct cb_error *error);
bool field_read_boolean(const json_t *json, const char *key, bool *result, struct cb_error *error);
/* A number within FP16's range. */
bool field_read_real(const json_t *json, const char *key, float *result, struct cb_error *error);
/* One number, or height and width. */
bool field_read_pair(const json_t *json, const char *key, int32_t min, int32_t max, int32_t *h,
                     int32_t *w, struct cb_error *error);
/* One number for each axis: batch, height, width and channels. */
bool field_read_axes(const json_t *json, const char *key, int32_t min, int32_t max,
                     int32_t result[CB_AXIS_COUNT], struct cb_error *error);
/* Four sizes, or the last three for one image. */
bool field_read_shape(const json_t *json, const char *key, struct cb_shape *result,
                      struct cb_error *error);

/* Moves the fields of a new object into `json`. False if `fields` is nullptr or memory runs out. */
bool field_add_all(json_t *json, json_t *fields);

/* `count` is a double, which cannot overflow here and is exact up to every limit. */
bool field_check_limit(const char *key, double count, int64_t limit, const char *unit,
                       struct cb_error *error);
bool field_check_elements(const char *key, struct cb_shape shape, int64_t limit, const char *unit,
                          struct cb_error *error);

/* A scalar counts as a list of one item. */
size_t value_get_length(const json_t *value);
const json_t *value_get_item(const json_t *value, size_t index);

json_t *value_from_integers(const int32_t *values, size_t count);
json_t *value_from_shape(struct cb_shape shape);

bool value_to_integer(const json_t *value, const char *key, int32_t min, int32_t max,
                      int32_t *result, struct cb_error *error);
bool value_to_float(const json_t *value, const char *key, float *result, struct cb_error *error);
/* Sets "KEY: must be EXPECTED" and returns false. */
bool value_reject_type(const json_t *value, const char *key, const char *expected,
                       struct cb_error *error);

#endif
