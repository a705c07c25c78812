#include "bench/backends/onnxruntime/environment.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "bench/backends/build_id.h"
#include "bench/backends/module.h"

#define PARK_SIGNAL (SIGRTMIN + 1)

struct pool_thread {
    pthread_t handle;
    OrtThreadWorkerFn function;
    void *argument;
};

const OrtApi *ort;

static struct environment {
    OrtEnv *handle;
    size_t reference_count;
    size_t thread_count; /* the caller's included */
    cpu_set_t *affinities;
    struct pool_thread *threads; /* without the caller */
    size_t started_count;
} environment;

static struct loaded_object library;
static atomic_int is_parked; /* a futex */

/* An idle thread spins for a million iterations, and the API cannot stop that between runs without
 * making every run wake the threads. So a signal suspends it, but only in the library's own code:
 * elsewhere it is either asleep already, or may hold a lock of libc. */
static void suspend_thread(int, siginfo_t *, void *context)
{
    const mcontext_t *registers = &((const ucontext_t *)context)->uc_mcontext;
#ifdef __x86_64__
    uintptr_t address = (uintptr_t)registers->gregs[REG_RIP];
#else
    uintptr_t address = registers->pc;
#endif
    int saved_errno = errno;
    while (address - library.code_start < library.code_bytes && is_parked)
        syscall(SYS_futex, &is_parked, FUTEX_WAIT_PRIVATE, 1, nullptr);
    errno = saved_errno;
}

void environment_park(void)
{
    if (environment.started_count > 0 && !atomic_exchange(&is_parked, 1))
        for (size_t i = 0; i < environment.started_count; i++)
            pthread_kill(environment.threads[i].handle, PARK_SIGNAL);
}

void environment_resume(void)
{
    if (is_parked) {
        is_parked = 0;
        syscall(SYS_futex, &is_parked, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
}

bool load_ort_api(struct cb_error *error)
{
    if (ort)
        return true;
    /* Official builds would start an uploader thread and store a device ID. */
    setenv("ORT_DISABLE_TELEMETRY", "1", 1);
    const OrtApiBase *base = OrtGetApiBase();
    if (!(ort = base->GetApi(ORT_API_VERSION)))
        return cb_fail(error,
                       "ONNX Runtime %s is older than its headers, which have API version %d",
                       base->GetVersionString(), ORT_API_VERSION);
    loaded_object_at((uintptr_t)base->GetApi, &library);
    struct sigaction action = {.sa_sigaction = suspend_thread, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(PARK_SIGNAL, &action, nullptr);
    /* The library's static destructors may join the threads. */
    atexit(environment_resume);
    return true;
}

bool check_ort_status(OrtStatus *status, struct cb_error *error)
{
    if (!status)
        return true;
    const char *message = ort->GetErrorMessage(status);
    cb_fail(error, "ONNX Runtime: %.*s", (int)strcspn(message, "\n"), message);
    ort->ReleaseStatus(status);
    return false;
}

static void *run_thread(void *context)
{
    const struct pool_thread *thread = context;
    thread->function(thread->argument);
    return nullptr;
}

static OrtCustomThreadHandle create_thread(void *, OrtThreadWorkerFn function, void *argument)
{
    size_t index = environment.started_count;
    if (index + 1 >= environment.thread_count)
        return nullptr;
    struct pool_thread *thread = &environment.threads[index];
    *thread = (struct pool_thread){.function = function, .argument = argument};
    /* The thread inherits the caller's affinity. */
    sched_setaffinity(0, sizeof *environment.affinities, &environment.affinities[index + 1]);
    int status = pthread_create(&thread->handle, nullptr, run_thread, thread);
    sched_setaffinity(0, sizeof *environment.affinities, environment.affinities);
    environment.started_count += status == 0;
    return status == 0 ? (OrtCustomThreadHandle)thread : nullptr;
}

static void join_thread(OrtCustomThreadHandle handle)
{
    pthread_join(((const struct pool_thread *)handle)->handle, nullptr);
}

static bool create_environment(struct cb_error *error)
{
    if (!(environment.threads = calloc(environment.thread_count, sizeof *environment.threads)))
        return cb_fail(error, "out of memory");
    OrtThreadingOptions *options = nullptr;
    bool ok =
        check_ort_status(ort->CreateThreadingOptions(&options), error) &&
        check_ort_status(ort->SetGlobalIntraOpNumThreads(options, (int)environment.thread_count),
                         error) &&
        check_ort_status(ort->SetGlobalInterOpNumThreads(options, 1), error) &&
        check_ort_status(ort->SetGlobalCustomCreateThreadFn(options, create_thread), error) &&
        check_ort_status(ort->SetGlobalCustomJoinThreadFn(options, join_thread), error) &&
        check_ort_status(ort->CreateEnvWithGlobalThreadPools(ORT_LOGGING_LEVEL_FATAL, "convbench",
                                                             options, &environment.handle),
                         error);
    ort->ReleaseThreadingOptions(options);
    return ok;
}

OrtEnv *environment_acquire(const struct cb_target *target, struct cb_error *error)
{
    environment_resume();
    cpu_set_t *affinities = calloc(target->threads, sizeof *affinities);
    if (!affinities) {
        cb_fail(error, "out of memory");
        return nullptr;
    }
    convbench_get_thread_affinities(target, affinities);
    bool ok;
    if (environment.reference_count++ == 0) {
        environment.thread_count = target->threads;
        environment.affinities = affinities;
        ok = create_environment(error);
    } else {
        ok = (environment.thread_count == target->threads &&
              (target->threads == 1 || memcmp(environment.affinities, affinities,
                                              target->threads * sizeof *affinities) == 0)) ||
             cb_fail(error, "ONNX Runtime has one thread pool, and an open case uses other CPUs");
        free(affinities);
    }
    if (!ok)
        environment_release();
    return ok ? environment.handle : nullptr;
}

void environment_release(void)
{
    if (--environment.reference_count > 0)
        return;
    ort->ReleaseEnv(environment.handle);
    free(environment.threads);
    free(environment.affinities);
    environment = (struct environment){};
}
