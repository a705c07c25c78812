/* What a convolution and a transposed convolution share. The functions fit struct op_definition. */
#ifndef MODELS_OPERATORS_CONV_H
#define MODELS_OPERATORS_CONV_H

#include "models/operators/clamp.h"
#include "models/operators/quantisation.h"
#include "models/operators/window.h"

#define CONV_KEYS "out", WINDOW_KEYS, "dilation", "groups", CLAMP_KEYS, WEIGHT_QUANTISATION_KEYS

bool conv_read_json(const json_t *json, struct layer *layer, struct cb_error *error);
bool conv_write_json(const struct layer *layer, json_t *json);
bool conv_check_groups(const struct cb_op *op, struct cb_error *error);
bool conv_check_limits(const struct cb_op *op, struct cb_error *error);
size_t conv_count_constant_bytes(const struct cb_op *op, enum cb_dtype dtype);

#endif
