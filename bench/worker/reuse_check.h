/* Detects a backend that reuses results for the parts of its input that it has seen before. Its
 * outputs are right, but the timed iterations, whose inputs hardly differ, would omit its work. */
#ifndef BENCH_WORKER_REUSE_CHECK_H
#define BENCH_WORKER_REUSE_CHECK_H

#include "bench/protocol/protocol.h"

/* Returns OUTCOME_WRONG if calls on the inputs that `probe` alternates between are much faster than
 * calls on new inputs. Leaves arbitrary values in the instance's first input and in its output. */
enum outcome check_result_reuse(struct backend_instance *instance, const struct input_probe *probe,
                                struct cb_error *error);

#endif
