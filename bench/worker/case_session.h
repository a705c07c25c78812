/* The case that a worker has open, and what the next case may reuse: the workload, the oracle's
 * results, the thread pool and the layerwise runner. */
#ifndef BENCH_WORKER_CASE_SESSION_H
#define BENCH_WORKER_CASE_SESSION_H

#include "bench/worker/layerwise_runner.h"
#include "bench/worker/probe_state.h"

/* Starts zeroed. */
struct case_session {
    struct backend_instance *instance; /* nullptr unless a case is open */
    bool cold;
    bool was_timed; /* since it was opened */
    size_t layer;   /* with a layerwise runner */
    struct probe_state probe;

    const struct cb_backend *backend;
    struct cb_target target;
    char kernel[sizeof((struct cb_choice){}).kernel];

    struct network network;
    struct data_spec data; /* without its files, which do not change for a network */
    bool has_workload;
    struct workload workload;
    struct oracle_cache *oracle;
    struct backend_instance standalone;
    struct layerwise_runner *layerwise; /* or nullptr */
};

enum outcome case_session_open(struct case_session *session, const struct worker_config *config,
                               const struct case_request *request, struct cb_error *error);

/* Establishes the cache state of the case's mode for the iteration that must follow. */
bool case_session_prepare_iteration(struct case_session *session, struct cb_error *error);

/* Discards the oracle's results, after the instance's inputs have changed. */
void case_session_drop_oracle(struct case_session *session);

/* Puts all other threads to sleep, since another worker may be timed on their CPUs next. */
void case_session_park(const struct case_session *session);

/* Returns false if the backend's release broke the calling convention. */
bool case_session_close(struct case_session *session, struct cb_error *error);
void case_session_free(struct case_session *session);

#endif
