/* Builds the model from which `native` selects kernels. The parent does this once and sends it to
 * every worker, so that noise cannot make two workers of a job select differently. */
#ifndef BENCH_HOST_CORE_PROBE_H
#define BENCH_HOST_CORE_PROBE_H

#include "bench/host/core_rates.h"
#include "bench/host/peaks.h"
#include "kernels/core_model.h"

/* Starts from the tabulated model of the selection's core. On hardware, it takes the cache sizes
 * that the system reports. If the core is not in the table, or $CONVBENCH_MEASURE_CORE is set, it
 * also measures the rates, in about 0.2 s. */
struct core_model probe_core_model(const struct host *host,
                                   const struct cpu_selection *cpu_selection);

/* Replaces the sizes of the levels that `cluster` describes. */
void apply_cache_sizes(struct core_model *model, const struct cluster *cluster);

struct core_measurements {
    size_t narrow_vector_bytes;
    struct core_rates narrow, wide; /* of the narrowest and the widest vectors */
    struct peaks peaks;
};

/* Replaces the rates of `model`, whose cache sizes are final. They are rounded coarsely, so that
 * separate jobs seldom differ. */
void apply_measured_rates(struct core_model *model, const struct core_measurements *measurements);

/* A new object, as in a report's context.cores[].core_model and in the `start` request. */
json_t *encode_core_model(const struct core_model *model);
/* Fails unless `object` has every field, and each rate and size is positive. */
bool decode_core_model(json_t *object, struct core_model *model, struct cb_error *error);

#endif
