/* Finds and binds a struct input_probe. */
#ifndef BENCH_WORKER_INPUT_PROBE_H
#define BENCH_WORKER_INPUT_PROBE_H

#include "bench/protocol/protocol.h"
#include "bench/worker/probe_state.h"

/* `instance` must hold the output for its current input. Runs it on a few changed inputs, then
 * restores the input but not the output. */
enum outcome find_input_probe(const struct backend_instance *instance, struct input_probe *probe,
                              struct cb_error *error);

/* Fails if `probe` lies outside the instance's buffers. */
bool bind_input_probe(const struct backend_instance *instance, const struct input_probe *probe,
                      struct probe_state *state, struct cb_error *error);

#endif
