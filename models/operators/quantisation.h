/* The keys of a layer's scales and zero points. A scale that is not given stays 0. */
#ifndef MODELS_OPERATORS_QUANTISATION_H
#define MODELS_OPERATORS_QUANTISATION_H

#include "models/operators/layer.h"

#define TENSOR_QUANTISATION_KEYS "input_scale", "input_zero", "output_scale", "output_zero"
#define WEIGHT_QUANTISATION_KEYS "weight_scale", "weight_zero"

/* Call after the operator's own keys are read: they give the number of weight scales. */
bool quantisation_read_json(const json_t *json, struct layer *layer, struct cb_error *error);
bool quantisation_write_json(const struct layer *layer, json_t *json);

/* For a layer that stands alone: it has every scale, or else no scale and no zero point. */
bool quantisation_check_complete(const struct layer *layer, struct cb_error *error);

#endif
