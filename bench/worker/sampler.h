/* Times the open case, or counts its events. `error` must start empty. */
#ifndef BENCH_WORKER_SAMPLER_H
#define BENCH_WORKER_SAMPLER_H

#include "bench/worker/case_session.h"

enum outcome time_open_case(struct case_session *session, struct timing_params params,
                            struct timing *timing, struct cb_error *error);

/* `details` receives a new object, as in the reply to `count`. */
enum outcome count_open_case(struct case_session *session, struct timing_params params,
                             const char *event_names, json_t **details, struct cb_error *error);

#endif
