/* The keys of a clamp: cb_op.min and cb_op.max. */
#ifndef MODELS_OPERATORS_CLAMP_H
#define MODELS_OPERATORS_CLAMP_H

#include "models/operators/layer.h"

#define CLAMP_KEYS "act", "min", "max"

bool clamp_read_json(const json_t *json, struct layer *layer, struct cb_error *error);
bool clamp_write_json(const struct layer *layer, json_t *json);

#endif
