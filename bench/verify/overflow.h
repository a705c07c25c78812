/* Finds the layer at which a model first leaves the range of FP16. */
#ifndef BENCH_VERIFY_OVERFLOW_H
#define BENCH_VERIFY_OVERFLOW_H

#include "bench/verify/probe.h"

static constexpr double fp16_max = 65504;

/* `instance` has a wrong output for the inputs in its buffers. If it runs a model in f16 and an
 * overflow explains that, puts the first layer that has one in front of the message. */
void explain_fp16_overflow(const struct backend_instance *instance,
                           const struct probe_context *context, struct cb_error *error);

/* Whether no output of `instance` holds a NaN or an infinity. */
bool are_outputs_finite(const struct backend_instance *instance);

#endif
