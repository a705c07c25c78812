#include "bench/host/counters.h"

#include <dirent.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "bench/host/cpus.h"
#include "bench/host/events.h"
#include "bench/host/perf.h"
#include "tensor.h"

#define BLANKS " \t\r\n"

struct event {
    char name[COUNTER_NAME_SIZE];
    enum count_status status;
    struct cb_error reason;
    bool always_counts;
};

struct thread {
    pid_t id;
    int cpu; /* -1 unless pinned */
    struct pmu pmu;
    bool read_zero; /* ran, but did not count the event that is being collected */
    /* By event. */
    struct encoding encodings[COUNTERS_MAX];
    bool confirmed[COUNTERS_MAX]; /* the core implements the event, so 0 is a count */
    int files[COUNTERS_MAX];
    struct perf_total collected[COUNTERS_MAX];
};

struct counters {
    size_t event_count, pass_count, thread_count;
    struct event events[COUNTERS_MAX];
    size_t leaders[COUNTERS_MAX]; /* by pass: the event that leads its group */
    struct thread *threads;       /* the caller's first */
};

static bool add_name(struct counters *counters, const char *name, size_t length,
                     struct cb_error *error)
{
    if (!length)
        return cb_fail(error,
                       "--counters has an empty name; write a list such as " COUNTERS_DEFAULT);
    if (length >= COUNTER_NAME_SIZE)
        return cb_fail(error, "--counters: a name has at most %d characters",
                       COUNTER_NAME_SIZE - 1);
    for (size_t i = 0; i < length; i++)
        if (name[i] <= ' ' || name[i] > '~')
            return cb_fail(error, "--counters takes names in ASCII, with commas between them");
    for (size_t i = 0; i < counters->event_count; i++) {
        const char *earlier = counters->events[i].name;
        if (strlen(earlier) == length && strncasecmp(earlier, name, length) == 0)
            return true;
    }
    if (counters->event_count == COUNTERS_MAX)
        return cb_fail(error, "--counters takes at most %d names", COUNTERS_MAX);
    memcpy(counters->events[counters->event_count++].name, name, length);
    return true;
}

static bool parse_names(struct counters *counters, const char *names, struct cb_error *error)
{
    do {
        names += strspn(names, BLANKS);
        size_t span = strcspn(names, ","), length = span;
        while (length && strchr(BLANKS, names[length - 1]))
            length--;
        if (!add_name(counters, names, length, error))
            return false;
        names += span;
    } while (*names++);
    return true;
}

static int pinned_cpu(pid_t thread)
{
    cpu_set_t cpus;
    bool pinned = sched_getaffinity(thread, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) == 1;
    return pinned ? cpus_next(&cpus, 0) : -1;
}

static bool add_thread(struct counters *counters, pid_t id)
{
    struct thread *threads =
        realloc(counters->threads, (counters->thread_count + 1) * sizeof *threads);
    if (!threads)
        return false;
    counters->threads = threads;
    struct thread *thread = &threads[counters->thread_count++];
    *thread = (struct thread){.id = id, .cpu = pinned_cpu(id)};
    thread->pmu = pmu_of_cpu(thread->cpu >= 0 ? thread->cpu : MAX(sched_getcpu(), 0));
    memset(thread->files, -1, sizeof thread->files);
    return true;
}

static bool find_threads(struct counters *counters)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return false;
    pid_t caller = gettid();
    bool found = add_thread(counters, caller);
    for (const struct dirent *task; found && (task = readdir(tasks));) {
        pid_t id = (pid_t)strtol(task->d_name, nullptr, 10);
        if (id > 0 && id != caller)
            found = add_thread(counters, id);
    }
    closedir(tasks);
    return found;
}

static void close_event(struct counters *counters, size_t event)
{
    for (size_t i = 0; i < counters->thread_count; i++) {
        int *file = &counters->threads[i].files[event];
        if (*file >= 0)
            close(*file);
        *file = -1;
    }
}

/* What the event has counted on this thread since the last call. */
static struct perf_total read_delta(struct thread *thread, size_t event)
{
    struct perf_total before = thread->collected[event], now = perf_read(thread->files[event]);
    if (now.enabled_ns < before.enabled_ns)
        return (struct perf_total){.enabled_ns = 1};
    thread->collected[event] = now;
    return (struct perf_total){now.value - before.value, now.enabled_ns - before.enabled_ns,
                               now.running_ns - before.running_ns};
}

/* The kernel checks a group against an empty PMU, but a watchdog or a profiler may hold counters
 * for good. Only running the group shows that. */
static bool group_gets_counters(struct thread *caller, size_t leader)
{
    read_delta(caller, leader);
    perf_switch(caller->files[leader], true);
    perf_switch(caller->files[leader], false);
    return perf_was_whole(read_delta(caller, leader));
}

/* Opens `event` on every thread, in the group of `leader`, which may be itself. Returns errno. */
static int join(struct counters *counters, size_t event, size_t leader)
{
    int failure = 0;
    for (size_t i = 0; i < counters->thread_count && !failure; i++) {
        struct thread *thread = &counters->threads[i];
        thread->files[event] =
            perf_open(&thread->encodings[event], thread->id, thread->cpu, thread->files[leader]);
        if (thread->files[event] < 0)
            failure = errno;
    }
    if (!failure && !group_gets_counters(counters->threads, leader))
        failure = EBUSY;
    if (failure)
        close_event(counters, event);
    return failure;
}

static const char unsupported[] = "no such event on this core; `list counters` shows the names";
static const char shared[] = "the PMU is in use by another program, or the thread changed core";

/* `no_pmu` is the reason if hardware events cannot be counted at all. */
static void give_up(struct event *event, int error_number, const struct cb_error *no_pmu)
{
    event->status = COUNT_UNAVAILABLE;
    if (no_pmu) {
        event->reason = *no_pmu;
    } else if (perf_refused_event(error_number)) {
        event->status = COUNT_UNSUPPORTED;
        cb_fail(&event->reason, "%s", unsupported);
    } else if (error_number == EBUSY) {
        cb_fail(&event->reason, "%s", shared);
    } else {
        perf_explain(error_number, &event->reason);
    }
}

static void plan_event(struct counters *counters, size_t index, const struct cb_error *no_pmu)
{
    struct event *event = &counters->events[index];
    for (size_t i = 0; i < counters->thread_count; i++) {
        struct thread *thread = &counters->threads[i];
        if (!event_encode(&thread->pmu, event->name, &thread->encodings[index])) {
            give_up(event, ENOENT, no_pmu);
            return;
        }
        thread->confirmed[index] =
            event_is_confirmed(&thread->pmu, event->name, &thread->encodings[index]);
    }
    const struct thread *caller = counters->threads;
    event->always_counts = event_always_counts(&caller->pmu, &caller->encodings[index]);
    for (size_t pass = 0; pass < counters->pass_count; pass++)
        if (join(counters, index, counters->leaders[pass]) == 0)
            return;
    int failure = join(counters, index, index);
    if (failure)
        give_up(event, failure,
                caller->encodings[index].type == PERF_TYPE_SOFTWARE ? nullptr : no_pmu);
    else
        counters->leaders[counters->pass_count++] = index;
}

static void plan(struct counters *counters, bool defaults)
{
    struct cb_error reason;
    const struct cb_error *no_pmu = counters_have_pmu(&reason) ? nullptr : &reason;
    /* Hundreds of workers need not load libpfm4's tables to learn the same. */
    bool hopeless = no_pmu && defaults;
    if (!hopeless && !find_threads(counters)) {
        cb_fail(&reason, "cannot list this process's threads: %s", strerror(errno));
        hopeless = true;
    }
    for (size_t i = 0; i < counters->event_count; i++) {
        if (hopeless)
            give_up(&counters->events[i], 0, &reason);
        else
            plan_event(counters, i, no_pmu);
    }
    struct count trials[COUNTERS_MAX];
    counters_collect(counters, trials);
}

struct counters *counters_open(const char *names, struct cb_error *error)
{
    struct counters *counters = calloc(1, sizeof *counters);
    if (!counters) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    if (!names)
        names = COUNTERS_DEFAULT;
    if (!parse_names(counters, names, error)) {
        free(counters);
        return nullptr;
    }
    plan(counters, strcmp(names, COUNTERS_DEFAULT) == 0);
    return counters;
}

void counters_close(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t event = counters->event_count; event-- > 0;)
        close_event(counters, event);
    free(counters->threads);
    free(counters);
}

size_t counters_pass_count(const struct counters *counters)
{
    return counters->pass_count;
}

/* The caller starts last and stops first, so that it does not count the switching of the others. */
void counters_start(struct counters *counters, size_t pass)
{
    for (size_t i = counters->thread_count; i-- > 0;)
        perf_switch(counters->threads[i].files[counters->leaders[pass]], true);
}

void counters_stop(struct counters *counters, size_t pass)
{
    for (size_t i = 0; i < counters->thread_count; i++)
        perf_switch(counters->threads[i].files[counters->leaders[pass]], false);
}

/* Whether the event is confirmed for any thread on the same kind of core as `pmu`. */
static bool is_confirmed_on(const struct counters *counters, const struct pmu *pmu, size_t event)
{
    for (size_t i = 0; i < counters->thread_count; i++) {
        const struct thread *thread = &counters->threads[i];
        if (thread->confirmed[event] && thread->pmu.midr == pmu->midr &&
            thread->pmu.type == pmu->type)
            return true;
    }
    return false;
}

static struct count collect_event(struct counters *counters, size_t index)
{
    const struct event *event = &counters->events[index];
    if (event->status != COUNT_OK)
        return (struct count){event->name, event->status, 0, event->reason.text};
    uint64_t sum = 0;
    const char *problem = nullptr;
    for (size_t i = 0; i < counters->thread_count; i++) {
        struct thread *thread = &counters->threads[i];
        struct perf_total total = read_delta(thread, index);
        sum += total.value;
        thread->confirmed[index] |= total.value != 0;
        /* Another thread may have been asleep, or awake only inside the kernel. */
        thread->read_zero = !total.value && total.enabled_ns > (i == 0 ? 0 : 1000000);
        if (!perf_was_whole(total))
            problem = shared;
    }
    for (size_t i = 0; i < counters->thread_count && !problem; i++) {
        const struct thread *thread = &counters->threads[i];
        if (thread->read_zero && event->always_counts)
            problem = "the counter opens on this core, but stays at 0";
        else if (thread->read_zero && !is_confirmed_on(counters, &thread->pmu, index))
            problem = "it reads 0, and the kernel does not confirm that this core has the event";
    }
    return problem ? (struct count){event->name, COUNT_UNAVAILABLE, 0, problem}
                   : (struct count){event->name, COUNT_OK, sum, nullptr};
}

size_t counters_collect(struct counters *counters, struct count counts[COUNTERS_MAX])
{
    for (size_t i = 0; i < counters->event_count; i++)
        counts[i] = collect_event(counters, i);
    return counters->event_count;
}

bool counters_have_pmu(struct cb_error *reason)
{
    static const struct encoding cycles = {PERF_TYPE_HARDWARE, {PERF_COUNT_HW_CPU_CYCLES}};
    int file = perf_open(&cycles, 0, -1, -1);
    if (file < 0)
        perf_explain(errno, reason);
    else
        close(file);
    return file >= 0;
}
