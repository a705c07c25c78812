/* The subset of networks that format version 1 can describe. `describe` writes that version where
 * it suffices, and `ab` sends it to builds that read no other. */
#ifndef MODELS_NETWORKS_VERSION_1_H
#define MODELS_NETWORKS_VERSION_1_H

#include "models/networks/network.h"

/* False, with the cause, unless version 1 has the operator and the inputs of `layer`. */
bool layer_fits_version_1(const struct layer *layer, struct cb_error *cause);
/* The same for every layer, and for the network's inputs and outputs. */
bool network_fits_version_1(const struct network *network, struct cb_error *cause);

/* Deletes the keys that version 1 lacks from the file of a network that fits it. */
void network_file_downgrade(json_t *file);

#endif
