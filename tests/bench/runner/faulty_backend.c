/* A plug-in that runs the reference backend, with the fault that the variable FAULT names.
 * FAULT_COUNT is the fault's parameter N.
 *
 *   print          prints on stdout what looks like a reply
 *   comma          switches the process to the user's locale
 *   decline        takes only convolutions with one group
 *   sleep          sleeps for a millisecond in each call
 *   pause          in its third worker, writes its process ID to the file FAULT_PID_FILE and waits
 *   late-wrong     from its third worker on, leaves the output unwritten
 *   nan            writes a NaN in layers with 16 output channels
 *   spin           starts a thread that spins for ever
 *   fork           starts a child process that waits for ever
 *   fork-crash     the same, and then aborts
 *
 * These keep something from earlier calls:
 *
 *   stop           returns at once after N calls
 *   replay         after N calls, copies the output of the last of them
 *   replay-half    the same for the first half of the output only
 *   skip           returns at once in every Nth call
 *   memoise        logs to FAULT_LOG_FILE each call that it could skip, because the input equals
 *                  the previous one
 *   reuse          copies an earlier output if the input equals that of one of the last N calls
 *                  that computed one
 *
 * These affect only layers with 16 output channels:
 *
 *   slow           does the work N times
 *   periodic       does the work N + 1 times in every Nth call, which doubles the mean
 *   periodic-wait  sleeps for 20 ms in every Nth call
 *   one-wait       sleeps for 200 ms in the second call of each instance
 *
 *   migrate        in the second network iteration of a worker, claims to be on another CPU, and
 *                  takes 200 ms longer in every layer. Preload the plug-in for this.
 *
 * Each worker appends a byte to the file FAULT_WORKER_FILE, and so learns its number. */
#include <locale.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/backends/backends.h"
#include "bench/clock.h"
#include "tensor.h"

struct instance {
    void *reference;
    const void *input;
    void *output, *saved;
    size_t input_bytes, output_bytes;
    bool is_selected;
    long call_count;
    char *cache; /* for `reuse`: N entries of an input and its output */
    long miss_count;
};

static const char *fault = "";
static long fault_count, worker_number;
static bool is_migrated;

static bool has_fault(const char *name)
{
    return strcmp(fault, name) == 0;
}

[[gnu::constructor]] static void read_environment(void)
{
    const char *name = getenv("FAULT"), *count = getenv("FAULT_COUNT");
    fault = name ? name : "";
    fault_count = count ? strtol(count, nullptr, 10) : 1;
}

int sched_getcpu(void)
{
    unsigned cpu = 0;
    syscall(SYS_getcpu, &cpu, nullptr, nullptr);
    int reported_cpu = (int)cpu + is_migrated;
    is_migrated = false;
    return reported_cpu;
}

/* Appends to the file that `variable` names, and returns its size. */
static long append_text(const char *variable, const char *text)
{
    const char *path = getenv(variable);
    FILE *file = path ? fopen(path, "a") : nullptr;
    if (!file)
        return 0;
    fputs(text, file);
    long size = ftell(file);
    fclose(file);
    return size;
}

[[noreturn]] static void *spin(void *)
{
    for (;;)
        clock_ns();
}

static bool supports(const struct cb_graph *graph, const struct cb_target *target,
                     struct cb_error *reason)
{
    const struct cb_op *op = graph->ops[0];
    if (has_fault("decline") && (graph->op_count > 1 || op->type != CB_CONV || op->conv.groups > 1))
        return cb_fail(reason, "only dense convolutions");
    return reference_backend.supports(graph, target, reason);
}

static void inject_process_fault(void)
{
    static bool is_first = true;
    if (!is_first)
        return;
    is_first = false;
    worker_number = append_text("FAULT_WORKER_FILE", ".");
    char pid[32];
    snprintf(pid, sizeof pid, "%d\n", (int)getpid());
    if (has_fault("print")) {
        puts("{\"version\": 1, \"outcome\": \"failed\"}");
        fflush(stdout);
    }
    if (has_fault("comma") && (!setlocale(LC_ALL, "") || *localeconv()->decimal_point != ','))
        abort();
    if (has_fault("pause") && worker_number == 3) {
        append_text("FAULT_PID_FILE", pid);
        pause();
    }
    if (has_fault("spin") && pthread_create(&(pthread_t){}, nullptr, spin, nullptr) != 0)
        abort();
    if ((has_fault("fork") || has_fault("fork-crash")) && fork() == 0) {
        pause();
        _exit(0);
    }
    if (has_fault("fork-crash"))
        abort();
}

static void *prepare(const struct cb_graph *graph, const struct cb_buffers *buffers,
                     const struct cb_target *target, struct cb_choice *choice,
                     struct cb_error *error)
{
    inject_process_fault();
    const struct cb_op *first = graph->ops[0], *last = graph->ops[graph->op_count - 1];
    struct instance *instance = malloc(sizeof *instance);
    if (!instance)
        abort();
    *instance = (struct instance){
        .reference = reference_backend.prepare(graph, buffers, target, choice, error),
        .input = buffers->inputs[0],
        .output = buffers->output,
        .input_bytes = count_elements(first->input) * dtype_bytes(graph->dtype),
        .output_bytes = count_elements(last->output) * dtype_bytes(graph->dtype),
        .is_selected = first->output.c == 16,
    };
    instance->saved = calloc(MAX(instance->input_bytes, instance->output_bytes), 1);
    instance->cache = calloc(has_fault("reuse") ? (size_t)fault_count : 1,
                             instance->input_bytes + instance->output_bytes);
    if (!instance->reference || !instance->saved || !instance->cache)
        abort();
    return instance;
}

static bool run_with_cache(struct instance *instance)
{
    size_t entry_bytes = instance->input_bytes + instance->output_bytes;
    for (long i = 0; i < MIN(instance->miss_count, fault_count); i++) {
        const char *entry = instance->cache + (size_t)i * entry_bytes;
        if (memcmp(entry, instance->input, instance->input_bytes) == 0) {
            memcpy(instance->output, entry + instance->input_bytes, instance->output_bytes);
            return true;
        }
    }
    bool ok = reference_backend.run(instance->reference);
    char *entry = instance->cache + (size_t)(instance->miss_count++ % fault_count) * entry_bytes;
    memcpy(entry, instance->input, instance->input_bytes);
    memcpy(entry + instance->input_bytes, instance->output, instance->output_bytes);
    return ok;
}

static bool run_with_state_fault(struct instance *instance)
{
    if (has_fault("reuse"))
        return run_with_cache(instance);
    long call = instance->call_count;
    if ((has_fault("late-wrong") && worker_number >= 3) ||
        (has_fault("stop") && call > fault_count) || (has_fault("skip") && call % fault_count == 0))
        return true;
    if (has_fault("memoise")) {
        if (memcmp(instance->saved, instance->input, instance->input_bytes) == 0)
            append_text("FAULT_LOG_FILE", ".");
        memcpy(instance->saved, instance->input, instance->input_bytes);
    }
    bool ok = reference_backend.run(instance->reference);
    size_t replayed_bytes = has_fault("replay")        ? instance->output_bytes
                            : has_fault("replay-half") ? instance->output_bytes / 2
                                                       : 0;
    if (call <= fault_count)
        memcpy(instance->saved, instance->output, replayed_bytes);
    else
        memcpy(instance->output, instance->saved, replayed_bytes);
    return ok;
}

static void inject_time_fault(const struct instance *instance)
{
    bool is_nth_call = instance->call_count % fault_count == 0;
    long repeat_count = has_fault("slow")                      ? fault_count - 1
                        : has_fault("periodic") && is_nth_call ? fault_count
                                                               : 0;
    for (long i = 0; i < repeat_count; i++)
        reference_backend.run(instance->reference);
    if (has_fault("periodic-wait") && is_nth_call)
        usleep(20000);
    if (has_fault("one-wait") && instance->call_count == 2)
        usleep(200000);
}

static bool run(void *state)
{
    struct instance *instance = state;
    instance->call_count++;
    if (has_fault("sleep"))
        usleep(1000);
    if (has_fault("migrate") && instance->call_count == 2 && worker_number > 1) {
        is_migrated = true;
        for (double end_ns = clock_ns() + 2e8; clock_ns() < end_ns;)
            continue;
    }
    if (instance->is_selected)
        inject_time_fault(instance);
    bool ok = run_with_state_fault(instance);
    if (has_fault("nan") && instance->is_selected)
        memset(instance->output, 0xff, sizeof(float));
    return ok;
}

static void release(void *state)
{
    struct instance *instance = state;
    reference_backend.release(instance->reference);
    free(instance->saved);
    free(instance->cache);
    free(instance);
}

const struct cb_backend convbench_backend = {
    .size = sizeof convbench_backend,
    .version = CB_INTERFACE_VERSION,
    .name = "faulty",
    .supports = supports,
    .prepare = prepare,
    .run = run,
    .release = release,
};
