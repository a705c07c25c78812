/* The safetensors format: an 8-byte length, a JSON header of that length, and the tensors' bytes.
 */
#ifndef MODELS_DATA_SAFETENSORS_H
#define MODELS_DATA_SAFETENSORS_H

#include "tensor.h"

#include <jansson.h>

enum { SAFETENSORS_MAX_RANK = 8 };

struct safetensors {
    json_t *header;
    const unsigned char *data; /* within the bytes that were parsed */
    size_t data_bytes;
};

struct stored_tensor {
    enum scalar_type type;
    int rank;
    size_t shape[SAFETENSORS_MAX_RANK];
    const unsigned char *data; /* little-endian, and not necessarily aligned */
};

/* Checks that every tensor lies within `bytes`, and that their sizes add up to the file's. Takes
 * time linear in the size of the header. `file` needs no safetensors_free after a failure. */
bool safetensors_parse(const void *bytes, size_t length, struct safetensors *file,
                       struct cb_error *error);
void safetensors_free(struct safetensors *file);

/* Fails if there is no such tensor, if its type is no scalar_type, or if its bytes do not match its
 * shape. The message does not name the tensor. */
bool safetensors_find(const struct safetensors *file, const char *name,
                      struct stored_tensor *tensor, struct cb_error *error);

#endif
