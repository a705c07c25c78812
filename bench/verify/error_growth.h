/* The layer at which a backend's relative error against the float model grows most. */
#ifndef BENCH_VERIFY_ERROR_GROWTH_H
#define BENCH_VERIFY_ERROR_GROWTH_H

#include "bench/verify/probe.h"

struct error_growth {
    size_t op_index;                  /* SIZE_MAX if the error grows nowhere */
    double input_error, output_error; /* relative L2; of the worst input */
};

/* On the inputs of the context's workload, which `float_model` also holds. OUTCOME_SKIPPED if the
 * backend declines a graph with further outputs. */
enum outcome find_error_growth(const struct probe_context *context,
                               const struct workload *float_model, struct error_growth *growth,
                               struct cb_error *error);

#endif
