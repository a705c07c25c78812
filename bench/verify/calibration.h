/* The ranges from which a model's tensors get their scales in a quantised type. */
#ifndef BENCH_VERIFY_CALIBRATION_H
#define BENCH_VERIFY_CALIBRATION_H

#include "models/data/tensor_scales.h"
#include "models/data/workload.h"

/* Runs the oracle on the model in f32: on every sample of the input files of `data`, or else on the
 * seeded input. Returns data_spec.ranges, which the caller frees; nullptr on failure. */
struct value_range *measure_tensor_ranges(const struct network *network,
                                          const struct data_spec *data, struct cb_error *error);

#endif
