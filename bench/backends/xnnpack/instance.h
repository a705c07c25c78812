/* A graph that is ready to run on one of XNNPACK's APIs, with the conversions that it needs. */
#ifndef BENCH_BACKENDS_XNNPACK_INSTANCE_H
#define BENCH_BACKENDS_XNNPACK_INSTANCE_H

#include "bench/backends/xnnpack/api.h"
#include "bench/backends/xnnpack/graph_builder.h"

struct xnnpack_instance {
    const struct xnnpack_api *api;
    void *state;
    struct graph_builder lowered;
    struct converted_graph *converted; /* nullptr if the API takes the graph as it is */
    bool converts_activations;         /* in every run */
};

/* Sets options.compute_dtype itself. Returns nullptr on failure. */
struct xnnpack_instance *xnnpack_instance_create(const struct xnnpack_api *api,
                                                 const struct cb_graph *graph,
                                                 const struct cb_buffers *buffers,
                                                 struct xnnpack_options options,
                                                 struct cb_error *error);

/* These have the signatures of cb_backend.run and cb_backend.release. */
bool xnnpack_instance_run(void *state);
void xnnpack_instance_destroy(void *state);

#endif
