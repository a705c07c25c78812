#include "bench/runner/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/clock.h"
#include "bench/memory.h"
#include "tensor.h"

enum {
    POLL_INTERVAL_MS = 100,
    EXIT_TIMEOUT_MS = 5000,
    MAX_REPLY_BYTES = 1 << 20,
    EXIT_NOT_STARTED = 127
};

/* For process_kill_all. 0 marks a free slot. */
static volatile sig_atomic_t running_pids[PROCESS_MAX_COUNT];

static line_handler *in_process_handler; /* or nullptr */

void process_redirect_calls(line_handler *handler)
{
    in_process_handler = handler;
}

/* Returns nullptr if no slot holds `pid`. */
static volatile sig_atomic_t *find_slot(pid_t pid)
{
    for (size_t i = 0; i < COUNT_OF(running_pids); i++)
        if (running_pids[i] == pid)
            return &running_pids[i];
    return nullptr;
}

/* Google Benchmark reads its flags from these variables as it is loaded. */
static void drop_benchmark_variables(void)
{
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "BENCHMARK_", strlen("BENCHMARK_")) != 0)
            *kept++ = *entry;
    *kept = nullptr;
}

[[noreturn]] static void exec_worker(const struct command *command, const cpu_set_t *cpus,
                                     int input, int output)
{
    for (size_t i = 0; i < COUNT_OF(running_pids); i++)
        running_pids[i] = 0;
    /* A group of its own, so that one signal also reaches a wrapper script's children. */
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    if (cpus)
        sched_setaffinity(0, sizeof *cpus, cpus);
    drop_benchmark_variables();
    if (dup2(input, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0)
        execvp(command->file, command->argv);
    _exit(EXIT_NOT_STARTED);
}

static bool fork_worker(struct process *process, const struct command *command,
                        const cpu_set_t *cpus, struct cb_error *error)
{
    volatile sig_atomic_t *slot = find_slot(0);
    if (!slot)
        return cb_fail(error, "cannot run more than %d workers at once", PROCESS_MAX_COUNT);
    int requests[2] = {-1, -1}, replies[2] = {-1, -1};
    pid_t pid = pipe2(requests, O_CLOEXEC) == 0 && pipe2(replies, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        exec_worker(command, cpus, requests[0], replies[1]);
    int cause = errno;
    close(requests[0]);
    close(replies[1]);
    if (pid < 0) {
        close(requests[1]);
        close(replies[0]);
        return cb_fail(error, "cannot start a worker: %s", strerror(cause));
    }
    setpgid(pid, pid);
    *slot = pid;
    fcntl(requests[1], F_SETFL, O_NONBLOCK);
    *process = (struct process){.pid = pid, .input = requests[1], .output = replies[0]};
    return true;
}

bool process_start(struct process *process, const struct command *command, const cpu_set_t *cpus,
                   struct cb_error *error)
{
    if (in_process_handler) {
        if (cpus)
            sched_setaffinity(0, sizeof *cpus, cpus);
        *process = (struct process){.pid = getpid()};
        return true;
    }
    /* Two threads must not take the same slot. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    bool ok = fork_worker(process, command, cpus, error);
    pthread_mutex_unlock(&mutex);
    return ok;
}

static int kill_and_wait(pid_t pid)
{
    int status = 0;
    kill(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    return status;
}

static int destroy_process(struct process *process)
{
    int status = kill_and_wait(process->pid);
    *find_slot(process->pid) = 0;
    close(process->input);
    close(process->output);
    free(process->buffer);
    *process = (struct process){};
    return status;
}

static enum outcome report_crash(struct process *process, struct cb_error *error)
{
    /* A program may close its output just before it exits. Our own kill is not the cause. */
    siginfo_t child = {};
    for (int waited_ms = 0; waited_ms < EXIT_TIMEOUT_MS && !child.si_pid; waited_ms++)
        if (waitid(P_PID, (id_t)process->pid, &child, WEXITED | WNOHANG | WNOWAIT) != 0 ||
            !child.si_pid)
            poll(nullptr, 0, 1);
    int status = destroy_process(process);
    if (WIFSIGNALED(status))
        cb_fail(error, "the worker died of signal %d (%s)", WTERMSIG(status),
                strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) == EXIT_NOT_STARTED)
        cb_fail(error, "the worker could not be started: no such program, one for another "
                       "machine, or a missing library");
    else
        cb_fail(error, "the worker exited with status %d", WEXITSTATUS(status));
    return OUTCOME_CRASHED;
}

/* Drops whole lines that are not replies. Returns the length of the reply, or 0 if it is
 * incomplete. */
static size_t find_reply(char *buffer, size_t *filled)
{
    char *start = buffer, *end;
    while ((end = memchr(start, '\n', *filled - (size_t)(start - buffer))) && *start != '{')
        start = end + 1;
    *filled -= (size_t)(start - buffer);
    memmove(buffer, start, *filled);
    return end ? (size_t)(end - start) : 0;
}

void process_suspend(struct process *process)
{
    if (in_process_handler)
        return;
    kill(-process->pid, SIGSTOP);
    process->is_suspended = true;
}

static void resume_process(struct process *process)
{
    if (process->is_suspended)
        kill(-process->pid, SIGCONT);
    process->is_suspended = false;
}

enum outcome process_call(struct process *process, const char *line, double timeout_s,
                          const char **reply, size_t *length, struct cb_error *error)
{
    if (in_process_handler) {
        free(process->buffer);
        *reply = process->buffer = in_process_handler(line);
        *length = strlen(*reply);
        return OUTCOME_OK;
    }
    resume_process(process);
    size_t unsent = strlen(line), filled = 0;
    for (double waited_s = 0, previous_ns = clock_ns(); waited_s < timeout_s;) {
        ssize_t sent = unsent ? write(process->input, line, unsent) : 0;
        if (sent >= 0) {
            line += sent;
            unsent -= (size_t)sent;
        } else if (errno != EAGAIN) {
            unsent = 0; /* the process has exited; reading detects that */
        }

        struct pollfd ends[] = {{process->output, POLLIN}, {process->input, POLLOUT}};
        if (poll(ends, unsent ? 2 : 1, POLL_INTERVAL_MS) > 0 && ends[0].revents) {
            if (filled == MAX_REPLY_BYTES) {
                destroy_process(process);
                cb_fail(error, "the worker's reply is longer than %d bytes", MAX_REPLY_BYTES);
                return OUTCOME_CRASHED;
            }
            if (filled == process->capacity) {
                process->capacity = MAX(4096, 2 * filled);
                process->buffer = reallocate(process->buffer, process->capacity, 1);
            }
            ssize_t read_count =
                read(process->output, process->buffer + filled, process->capacity - filled);
            if (read_count <= 0)
                return report_crash(process, error);
            filled += (size_t)read_count;
            *reply = process->buffer;
            *length = find_reply(process->buffer, &filled);
            if (*length)
                return OUTCOME_OK;
        }

        double now_ns = clock_ns();
        waited_s += MIN(now_ns - previous_ns, 2e6 * POLL_INTERVAL_MS) * 1e-9;
        previous_ns = now_ns;
    }
    destroy_process(process);
    cb_fail(error, "no answer within %.3g s (see --timeout)", timeout_s);
    return OUTCOME_HUNG;
}

void process_stop(struct process *process)
{
    if (in_process_handler) {
        free(process->buffer);
        *process = (struct process){};
    }
    if (!process->pid)
        return;
    resume_process(process);
    /* It exits at the end of its input, which lets a wrapper or a profiler clean up. */
    close(process->input);
    process->input = -1;
    poll(&(struct pollfd){.fd = process->output}, 1, EXIT_TIMEOUT_MS);
    destroy_process(process);
}

void process_kill_all(void)
{
    for (size_t i = 0; i < COUNT_OF(running_pids); i++)
        if (running_pids[i])
            kill_and_wait(running_pids[i]);
}
