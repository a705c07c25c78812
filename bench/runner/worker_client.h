/* The RPC client of one executable. `run` has one client and `ab` two.
 *
 * The built-in backends share a worker. Each plug-in and each optional peer has a worker of its
 * own, so that its threads and its process-wide state cannot affect another backend. */
#ifndef BENCH_RUNNER_WORKER_CLIENT_H
#define BENCH_RUNNER_WORKER_CLIENT_H

#include "bench/protocol/protocol.h"
#include "bench/results/machine.h"
#include "bench/runner/process.h"

struct worker_handle {
    const char *backend; /* the one that it is reserved for, or nullptr */
    json_t *plugins;     /* the paths that it loads */
    struct process process;
    const struct cpu_target *cpu_target; /* while it runs */
    const json_t *network;               /* the last one that it was sent */
    json_t *code_id;                     /* from the first time that it ran */
};

/* Starts zeroed, except for the first group of fields. */
struct worker_client {
    const char *executable;
    struct command command;
    json_t *plugins;  /* an array of absolute paths */
    json_t *modules;  /* see struct worker_config; or nullptr */
    double timeout_s; /* 0: the caller's default */

    json_t *description; /* see bench/results/description.h */
    size_t worker_count;
    struct worker_handle *workers;
    struct worker_handle *current; /* that has the open case */
    json_t *message;               /* the last reply */
    const int *spare_cpu;          /* if set, the workers run there, and not on their target */
};

/* Sets `description`. Fails if a plug-in is refused or the executable is not convbench. */
bool worker_client_describe(struct worker_client *client, struct cb_error *error);

/* Returns a client of the same executable with workers of its own on `*spare_cpu`, for another
 * thread. It borrows from both arguments, and ends with worker_client_free_workers. */
struct worker_client worker_client_clone(const struct worker_client *client, const int *spare_cpu);

/* Returns the `start` request for a worker of `backend` on `cpu_target`. */
struct worker_config worker_client_get_config(const struct worker_client *client,
                                              const char *backend, const struct machine *machine,
                                              const struct cpu_target *cpu_target);

/* Sends `request`, an `open`, to the worker of its backend on `cpu_target`, which is started if
 * necessary. */
enum outcome worker_client_open_case(struct worker_client *client, const struct machine *machine,
                                     const struct cpu_target *cpu_target, struct request request,
                                     double timeout_s, struct reply *reply);

/* Sends a request about the open case. `reply` is valid until the next call. */
enum outcome worker_client_send_request(struct worker_client *client, const struct request *request,
                                        double timeout_s, struct reply *reply);

/* Ends the workers, so that the next case gets a new process. */
void worker_client_stop(struct worker_client *client);

void worker_client_free_workers(struct worker_client *client);
void worker_client_free(struct worker_client *client);

#endif
