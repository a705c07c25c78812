/* NumPy's .npy files of real numbers. */
#ifndef MODELS_DATA_NPY_H
#define MODELS_DATA_NPY_H

#include "convbench.h"

enum { NPY_MAX_RANK = 8 };

struct npy {
    int rank;
    size_t shape[NPY_MAX_RANK];
    size_t strides[NPY_MAX_RANK]; /* in elements */
    char kind;                    /* 'f', 'i' or 'u' */
    size_t item_bytes;
    bool big_endian;
    const unsigned char *data; /* within the bytes that were parsed */
};

/* Checks that `bytes` hold a header and all the elements that it declares. */
bool npy_parse(const void *bytes, size_t length, struct npy *array, struct cb_error *error);

/* The element at `offset`, a sum of indices times strides. */
double npy_get_value(const struct npy *array, size_t offset);

#endif
