/* Reads the tensors that a backend computes inside a graph. It runs the whole graph several times,
 * each time with the outputs of a window of consecutive operators added to the graph's outputs. */
#ifndef BENCH_VERIFY_INTERMEDIATES_H
#define BENCH_VERIFY_INTERMEDIATES_H

#include "bench/verify/probe.h"

/* Operators `begin` to `end` - 1 of an instance that has just run. */
struct op_window {
    const struct backend_instance *instance;
    size_t begin, end;
};

/* The index in the instance's outputs of an operator of the window, or of one that those read. */
size_t op_window_find_output(const struct op_window *window, size_t op_index);

typedef enum outcome op_window_visitor(const struct op_window *window, void *state,
                                       struct cb_error *error);

/* Calls `visit` for each window in order, on the inputs of `workload`, until one is not ok. With
 * `with_sources`, the tensors that a window's operators read are outputs too. The number of windows
 * is limited, so in a graph of many hundred operators they leave gaps. OUTCOME_SKIPPED if the
 * backend declines such a graph. */
enum outcome visit_op_windows(const struct probe_context *context, const struct workload *workload,
                              bool with_sources, op_window_visitor *visit, void *state,
                              struct cb_error *error);

#endif
