/* Runs a network layer by layer on one backend, so that each layer sees the cache state that it has
 * in an application. In a whole network each layer reads the output of earlier ones, and
 * buffers are reused; otherwise each layer has its own buffers. A layer that the backend declines
 * runs on a fallback backend. */
#ifndef BENCH_WORKER_LAYERWISE_RUNNER_H
#define BENCH_WORKER_LAYERWISE_RUNNER_H

#include "bench/protocol/protocol.h"

struct layerwise_runner;

/* `network` and the target's pool must outlive the result. */
struct layerwise_runner *layerwise_runner_create(const struct network *network,
                                                 const struct data_spec *data,
                                                 const struct cb_backend *backend,
                                                 const struct cb_target *target,
                                                 struct cb_error *error);
void layerwise_runner_free(struct layerwise_runner *runner);

/* Gets the instance of `layer` on the requested backend, or the reason why there is none. */
enum outcome layerwise_runner_get_instance(struct layerwise_runner *runner, size_t layer,
                                           struct backend_instance **instance,
                                           struct cb_error *error);

/* Runs the layers before `layer`, which the caller must run next. Calls in rising order of `layer`
 * share one network iteration. */
bool layerwise_runner_advance(struct layerwise_runner *runner, size_t layer,
                              struct cb_error *error);

/* After layerwise_runner_advance: makes what the earlier layers wrote the primary input set of the
 * layer's instance, until the next call. */
void layerwise_runner_capture_inputs(struct layerwise_runner *runner, size_t layer);

/* Gets the next unread timing of `layer`, and runs another network iteration if none is buffered.
 * A retake discards the previous iteration for every layer. With `vary_inputs`, consecutive
 * iterations give each layer different inputs. */
bool layerwise_runner_time(struct layerwise_runner *runner, size_t layer,
                           struct timing_params params, bool vary_inputs, struct timing *timing);

#endif
