/* The user's inputs and expected outputs of a model: .npy files in the model's own axis order, each
 * with one sample or several. A sample is the data of one run. */
#ifndef MODELS_DATA_SAMPLE_FILES_H
#define MODELS_DATA_SAMPLE_FILES_H

#include "models/data/workload.h"

enum port_direction { PORT_INPUT, PORT_OUTPUT };

/* Checks the shape of every file of `data`, and that all have the same number of samples. Sets
 * `*count` to 0 if there is no file. */
bool count_samples(const struct network *network, const struct data_spec *data, size_t *count,
                   struct cb_error *error);

/* The same, and checks that the files are the ones that the model needs, and all their values. */
bool check_sample_files(const struct network *network, const struct data_spec *data, size_t *count,
                        struct cb_error *error);

/* Reads the real values of one sample of input or output `index` of the network, in NHWC order.
 * Fails on a value that is not finite, or on an input that data->dtype cannot hold. */
bool read_sample(const struct network *network, const struct data_spec *data,
                 enum port_direction direction, size_t index, size_t sample, double *values,
                 struct cb_error *error);

#endif
