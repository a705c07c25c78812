/* The part of workload_create that makes the inputs. Private to this directory. */
#ifndef MODELS_DATA_WORKLOAD_INPUTS_H
#define MODELS_DATA_WORKLOAD_INPUTS_H

#include "models/data/weights_file.h"
#include "models/data/workload.h"

/* `workload` has its graph. `weights` is nullptr if they are seeded. */
bool workload_create_inputs(struct workload *workload, const struct weights_file *weights,
                            struct cb_error *error);

#endif
