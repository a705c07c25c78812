#include "bench/worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/backends/backends.h"
#include "bench/backends/build_id.h"
#include "bench/host/pool.h"
#include "bench/verify/fp_state.h"
#include "bench/worker/case_checks.h"
#include "bench/worker/crash_handler.h"
#include "bench/worker/description.h"
#include "bench/worker/remap_text.h"
#include "bench/worker/sampler.h"
#include "bench/worker/tracer.h"

static int reply_fd;

struct worker {
    bool is_in_process;          /* it shares the process of its client */
    size_t initial_thread_count; /* an emulator has threads of its own */
    json_t *start_message;       /* which `config` borrows from */
    struct worker_config config;
    struct case_session session;
};

typedef enum outcome request_handler(struct worker *worker, const struct request *request,
                                     struct reply *reply);

/* Returns the number of this process's threads, plus a constant. */
static size_t count_threads(void)
{
    struct stat directory;
    return stat("/proc/self/task", &directory) == 0 ? directory.st_nlink : 0;
}

static bool has_child_processes(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool has_background_threads(const struct worker *worker)
{
    const struct cb_target *target = &worker->session.target;
    return has_child_processes() || count_threads() > worker->initial_thread_count +
                                                          (target->pool ? target->threads - 1 : 0);
}

static bool load_backends(const struct worker *worker, struct cb_error *error)
{
    const struct worker_config *config = &worker->config;
    size_t i;
    const char *name;
    json_t *path;
    json_object_foreach (config->modules, name, path)
        if (!backend_override(name, json_string_value(path), error))
            return false;
    json_array_foreach (config->plugins, i, path)
        if (!backend_load_plugin(json_string_value(path), error))
            return false;
    if (config->backend && !backend_load(config->backend, error))
        return false;
    /* A worker that only describes has every plug-in loaded, and one must not fail the others. An
     * in-process worker loads them only this once. */
    return check_fp_state("loading the library", error) ||
           (!config->cpu_count && !worker->is_in_process);
}

static enum outcome handle_start(struct worker *worker, const struct request *, struct reply *reply)
{
    set_core_model(worker->config.has_core_model ? &worker->config.core_model : nullptr);
    if (!load_backends(worker, &reply->reason))
        return OUTCOME_FAILED;
    /* Valgrind and debuggers do not expect code to be rewritten. */
    if (worker->config.remap_text && !worker->is_in_process)
        remap_text();
    char code_id[17];
    loaded_code_id(code_id);
    reply->details = json_string(code_id);
    return OUTCOME_OK;
}

static enum outcome handle_describe(struct worker *worker, const struct request *,
                                    struct reply *reply)
{
    reply->details = create_description(worker->config.modules);
    return OUTCOME_OK;
}

static enum outcome handle_open(struct worker *worker, const struct request *request,
                                struct reply *reply)
{
    struct case_session *session = &worker->session;
    enum outcome outcome =
        case_session_open(session, &worker->config, &request->open, &reply->reason);
    if (outcome == OUTCOME_OK) {
        reply->choice = session->instance->choice;
        reply->setup_ns = session->instance->setup_ns;
    }
    return outcome;
}

static enum outcome handle_verify(struct worker *worker, const struct request *request,
                                  struct reply *reply)
{
    return verify_open_case(&worker->session, request, reply);
}

static enum outcome handle_time(struct worker *worker, const struct request *request,
                                struct reply *reply)
{
    struct case_session *session = &worker->session;
    enum outcome outcome = time_open_case(session, request->timing, &reply->timing, &reply->reason);
    reply->timing.pool_migrated =
        session->target.pool && !pool_is_on_cpus(session->target.pool, worker->config.cpus);
    return outcome;
}

static enum outcome handle_count(struct worker *worker, const struct request *request,
                                 struct reply *reply)
{
    return count_open_case(&worker->session, request->timing, request->counters, &reply->details,
                           &reply->reason);
}

static enum outcome handle_trace(struct worker *worker, const struct request *request,
                                 struct reply *reply)
{
    return trace_open_case(&worker->session, request->timing.warmup_count, &reply->details,
                           &reply->reason);
}

static enum outcome handle_close(struct worker *worker, const struct request *request,
                                 struct reply *reply)
{
    enum outcome outcome = check_timed_case(&worker->session, &request->hashes, &reply->reason);
    if (outcome != OUTCOME_OK)
        return outcome;
    case_session_park(&worker->session);
    return case_session_close(&worker->session, &reply->reason) ? OUTCOME_OK : OUTCOME_FAILED;
}

static const struct {
    request_handler *handle;
    bool needs_open_case;
} handlers[REQUEST_TYPE_COUNT] = {
    [REQUEST_START] = {handle_start},       [REQUEST_DESCRIBE] = {handle_describe},
    [REQUEST_OPEN] = {handle_open},         [REQUEST_VERIFY] = {handle_verify, true},
    [REQUEST_TIME] = {handle_time, true},   [REQUEST_COUNT] = {handle_count, true},
    [REQUEST_TRACE] = {handle_trace, true}, [REQUEST_CLOSE] = {handle_close, true},
};

static void dispatch_request(struct worker *worker, const struct request *request,
                             struct reply *reply)
{
    struct case_session *session = &worker->session;
    /* Android may reset the affinity at any time. If pinning fails, the parent sees a timing from
     * another CPU and retakes it. Not before `start`: a plug-in's runtime may size itself by the
     * affinity mask. */
    if (request->type != REQUEST_START && worker->config.cpu_count)
        pool_repin(session->target.pool, worker->config.cpus, &(struct cb_error){});
    if (handlers[request->type].needs_open_case && !session->instance) {
        cb_fail(&reply->reason, "no case is open");
        reply->outcome = OUTCOME_FAILED;
        return;
    }
    reply->outcome = handlers[request->type].handle(worker, request, reply);
    case_session_park(session);
    if (reply->outcome != OUTCOME_OK)
        case_session_close(session, &(struct cb_error){});
}

/* Returns the reply's line, which the caller frees. */
static char *answer_request(struct worker *worker, const char *line, size_t length)
{
    struct request request = {};
    struct reply reply = {.outcome = OUTCOME_FAILED};
    struct worker_config config;
    json_t *message = parse_message(line, length, &reply.reason);
    if (message && decode_request(message, &request, &config, &reply.reason)) {
        if (request.type == REQUEST_START) {
            json_decref(worker->start_message);
            worker->start_message = json_incref(message);
            worker->config = config;
        }
        reply.reason.text[0] = '\0';
        dispatch_request(worker, &request, &reply);
    }
    reply.has_background_threads = has_background_threads(worker);
    char *text = format_message(encode_reply(request.type, &reply));
    json_decref(reply.details);
    json_decref(message);
    return text;
}

/* Unbuffered, so that an emulator's log cannot split the line. */
static bool write_line(int fd, const char *line)
{
    for (size_t remaining = strlen(line); remaining;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, line, remaining));
        if (written < 0)
            return false;
        line += written;
        remaining -= (size_t)written;
    }
    return true;
}

/* A worker allocates and frees whole tensors for each case. Returning them to the kernel would
 * spend up to 40% of its time on faulting them in again. */
static void retain_freed_memory(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, 512 << 20);
#endif
}

/* Also in a backend's child process: the parent detects a worker's exit by the end of this pipe. */
static void close_reply_fd(void)
{
    close(reply_fd);
    reply_fd = -1;
}

/* The first newline ends any partial line of an emulator's log. */
static void send_crash_reply(const char *description)
{
    char line[sizeof(struct cb_error) + 128];
    snprintf(line, sizeof line,
             "\n{\"version\":%d,\"outcome\":\"%s\",\"reason\":\"the worker died of %s\"}\n",
             PROTOCOL_VERSION, outcome_names[OUTCOME_CRASHED], description);
    if (!write_line(reply_fd, line))
        print_crash(description);
}

static struct worker create_worker(bool is_in_process)
{
    retain_freed_memory();
    record_fp_state();
    install_crash_handler(is_in_process ? print_crash : send_crash_reply);
    return (struct worker){is_in_process, count_threads()};
}

static void free_worker(struct worker *worker)
{
    case_session_free(&worker->session);
    json_decref(worker->start_message);
}

bool serve_requests(struct cb_error *error)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that has_child_processes sees orphaned descendants */
    prctl(PR_SET_NAME, "convbench");
    /* What a library or a plug-in prints goes to stderr, not into the replies. */
    reply_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (reply_fd < 0)
        return cb_fail(error, "cannot reply on stdout: %s", strerror(errno));
    dup2(STDERR_FILENO, STDOUT_FILENO);
    pthread_atfork(nullptr, nullptr, close_reply_fd);

    struct worker worker = create_worker(false);
    char *line = nullptr;
    size_t capacity = 0;
    bool connected = true;
    for (ssize_t length; connected && (length = getline(&line, &capacity, stdin)) > 0;) {
        char *reply = answer_request(&worker, line, (size_t)length);
        connected = write_line(reply_fd, reply);
        free(reply);
    }
    free(line);
    free_worker(&worker);
    close_reply_fd();
    return true;
}

static struct worker in_process_worker;

void start_in_process_worker(void)
{
    in_process_worker = create_worker(true);
}

char *answer_in_process_request(const char *line)
{
    return answer_request(&in_process_worker, line, strlen(line));
}

void stop_in_process_worker(void)
{
    free_worker(&in_process_worker);
}
