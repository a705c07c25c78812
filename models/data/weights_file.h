/* The weights file of a whole network: LAYER.weight and LAYER.bias in the safetensors format.
 * Messages name the file and the tensor. */
#ifndef MODELS_DATA_WEIGHTS_FILE_H
#define MODELS_DATA_WEIGHTS_FILE_H

#include "models/data/constants.h"
#include "models/data/mapped_file.h"
#include "models/data/safetensors.h"
#include "models/networks/network.h"

struct weights_file {
    const char *path; /* borrowed */
    struct mapped_file mapping;
    struct safetensors tensors;
};

/* Leaves `file` zeroed on failure. Closing a zeroed one does nothing. */
bool weights_file_open(const char *path, struct weights_file *file, struct cb_error *error);
void weights_file_close(struct weights_file *file);

/* Checks the types and the shapes of the tensors of `layer`, which has weights. The result borrows
 * from `file` and from `layer`. */
bool weights_file_get_layer(const struct weights_file *file, const struct layer *layer,
                            struct layer_source *source, struct cb_error *error);

/* Checks every layer of a whole network that names a weights file, and that all values are finite.
 */
bool weights_file_check(const struct network *network, struct cb_error *error);

#endif
