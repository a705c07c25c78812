/* What a type and a backend cost in accuracy on the user's samples, and the check of the user's
 * expected outputs. docs/accuracy.md describes both. */
#ifndef BENCH_VERIFY_MODEL_ACCURACY_H
#define BENCH_VERIFY_MODEL_ACCURACY_H

#include "bench/verify/probe.h"

/* `instance` runs a model that has input files; this overwrites its inputs and outputs. Sets
 * `*report` to a new "accuracy" object of a report's row. With expected outputs, `accuracy` becomes
 * the distance from those. */
enum outcome measure_model_accuracy(const struct backend_instance *instance,
                                    const struct probe_context *context, struct accuracy *accuracy,
                                    json_t **report, struct cb_error *error);

#endif
