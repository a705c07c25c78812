/* Sends the requests for a plan's cases to one executable, and records the results.
 *
 * When a call about a case returns false, the case is closed and its result has the reason. A
 * worker that may be corrupted is replaced. */
#ifndef BENCH_RUNNER_CASE_RUNNER_H
#define BENCH_RUNNER_CASE_RUNNER_H

#include "bench/results/result_set.h"
#include "bench/runner/case_data.h"
#include "bench/runner/worker_client.h"

/* What verification and calibration found, for the later requests about a case. */
struct case_state {
    struct output_hashes hashes;
    struct input_probe probe;
    bool needs_new_pages;     /* for the next instance; see struct case_request */
    double estimate_ns;       /* of one iteration */
    double iteration_cost_ns; /* the same, with its share of untimed work such as cache eviction */
};

/* Starts zeroed. */
struct case_runner {
    struct worker_client client;
    struct result_set results;
    struct case_state *states; /* one for each case */
    struct machine *machine;
    /* If set, a whole network runs on the kernel that the same backend chose there. */
    const struct case_runner *kernel_source;
    struct case_data_cache *data_cache;
    const struct variant *last_hung, *crashed_layerwise;
};

/* Call it after worker_client_describe, and before any call about a case. */
void case_runner_set_plan(struct case_runner *runner, const struct plan *plan,
                          struct machine *machine);
/* Call it before the plan is freed. */
void case_runner_free(struct case_runner *runner);

/* The request's network stays the runner's. */
enum outcome create_open_request(struct case_runner *runner, size_t index, struct request *request,
                                 struct cb_error *error);

bool open_case(struct case_runner *runner, size_t index);
/* `request` is about the open case. `reply` is valid until the next call. */
bool send_case_request(struct case_runner *runner, size_t index, const struct request *request,
                       struct reply *reply);

/* When an instance that was timed must also compute the whole output for a new input. That costs an
 * iteration, so ordinary samples rely on the input probe, and the instances that run longest do
 * both. */
enum close_check { CHECK_UNLESS_PROBED, CHECK_NEW_INPUT };

/* If the case is still ok: checks the output of its last timed iteration, and closes it. */
void close_case(struct case_runner *runner, size_t index, enum close_check check);

/* Records a failure that the parent detected. */
void fail_case(struct case_runner *runner, size_t index, enum outcome outcome, const char *reason);
/* Fails the case if it is ok and has no sample. */
void fail_unsampled_case(struct case_runner *runner, size_t index);

static inline bool is_case_ok(const struct case_runner *runner, size_t index)
{
    return runner->results.cases[index].outcome == OUTCOME_OK;
}

#endif
