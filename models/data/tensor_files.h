/* Users' tensors: checked against a convolution, transposed to its axis order, and converted to its
 * type. */
#ifndef MODELS_DATA_TENSOR_FILES_H
#define MODELS_DATA_TENSOR_FILES_H

#include "models/data/workload.h"

enum tensor_role { TENSOR_INPUT, TENSOR_WEIGHTS, TENSOR_BIAS, TENSOR_EXPECTED };

/* Fills `values` from the file that `data` names for `role`, or leaves them if it names none. */
bool tensor_file_read(const struct data_spec *data, enum tensor_role role, const struct cb_op *op,
                      void *values, struct cb_error *error);

#endif
