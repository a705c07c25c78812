/* Runs the oracle over a graph, one operator at a time, and keeps only the live tensors. */
#ifndef BENCH_VERIFY_GRAPH_ORACLE_H
#define BENCH_VERIFY_GRAPH_ORACLE_H

#include "bench/verify/oracle.h"

struct graph_oracle {
    const struct workload *workload;
    const void *const *inputs;
    size_t next_index;
    double **outputs;   /* of each operator; nullptr unless live. Graph outputs stay live. */
    size_t *last_steps; /* see models/graph/lifetimes.h */
    /* Optional: changes the values of each operator before its clamp. */
    void (*perturb)(const struct cb_op *op, double *values, void *context);
    void *context;
};

/* Borrows its arguments. `oracle` needs graph_oracle_free even if memory runs out. */
bool graph_oracle_init(struct graph_oracle *oracle, const struct workload *workload,
                       const void *const *inputs, struct cb_error *error);
void graph_oracle_free(struct graph_oracle *oracle);

/* Returns the output of the next operator in NHWC order: clamped floats, or the stored values of a
 * quantised type. nullptr if memory runs out. */
const double *graph_oracle_step(struct graph_oracle *oracle, struct cb_error *error);

/* The largest magnitude; infinite if a value is a NaN. */
double find_peak_magnitude(const double *values, size_t count);

#endif
