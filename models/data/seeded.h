/* The seeded data of one layer. */
#ifndef MODELS_DATA_SEEDED_H
#define MODELS_DATA_SEEDED_H

#include "models/data/constants.h"
#include "models/data/init_scales.h"
#include "models/data/workload.h"

void seed_input(const struct data_spec *data, uint64_t key, void *values, size_t count);

/* Fills the weights and the bias, or the constant operand, if `op` has them. */
void seed_float_constants(const struct data_spec *data, const char *layer_name,
                          const struct init_scales *init_scales, const struct cb_op *op,
                          struct constants constants);

/* For the only layer of `network`: fills `constants`, and op->quantisation with the layer's own
 * scales if it has them. */
bool seed_quantised_layer(const struct data_spec *data, const struct network *network,
                          const struct init_scales *init_scales, struct cb_op *op,
                          struct constants constants, struct cb_error *error);

#endif
