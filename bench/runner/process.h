/* A child process that answers each line on its stdin with a line on its stdout. */
#ifndef BENCH_RUNNER_PROCESS_H
#define BENCH_RUNNER_PROCESS_H

#include <sched.h>
#include <sys/types.h>

#include "bench/runner/command.h"
#include "bench/verify/backend_instance.h"

enum { PROCESS_MAX_COUNT = 256 };

/* Starts zeroed. */
struct process {
    pid_t pid; /* 0 unless it runs */
    bool is_suspended;
    int input, output;
    char *buffer;
    size_t capacity;
};

/* Returns the answer to `line`, which the caller frees. */
typedef char *line_handler(const char *line);

/* From now on no child is started: `handler` answers every call on the calling thread, without a
 * timeout. Call it before the first process_start. */
void process_redirect_calls(line_handler *handler);

/* The process runs on `cpus`, or inherits the affinity if that is nullptr. It is killed when the
 * parent exits. */
bool process_start(struct process *process, const struct command *command, const cpu_set_t *cpus,
                   struct cb_error *error);

/* Sends `line` and points `reply` at the first line that starts with '{', valid until the next
 * call: a wrapper script may print others. After OUTCOME_CRASHED or OUTCOME_HUNG the process is
 * gone. Time during which we ourselves were stopped does not count towards `timeout_s`. */
enum outcome process_call(struct process *process, const char *line, double timeout_s,
                          const char **reply, size_t *length, struct cb_error *error);

/* Stops all its threads until the next process_call. */
void process_suspend(struct process *process);

/* Does nothing unless the process is running. */
void process_stop(struct process *process);

/* For a signal handler. */
void process_kill_all(void);

#endif
