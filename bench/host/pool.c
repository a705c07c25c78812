#include "bench/host/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "bench/host/isolation.h"
#include "bench/host/signal_stack.h"

/* Newer releases ignore the older flag. */
#ifdef PTHREADPOOL_FLAG_DONT_SPIN_WORKERS
#define SLEEP_AFTERWARDS PTHREADPOOL_FLAG_DONT_SPIN_WORKERS
#else
#define SLEEP_AFTERWARDS PTHREADPOOL_FLAG_YIELD_WORKERS
#endif

bool pin_thread(int cpu, struct cb_error *error)
{
    int error_number = isolation_pin_thread(cpu);
    return error_number == 0 ||
           cb_fail(error, "cannot run on CPU %d: %s", cpu,
                   error_number == EINVAL
                       ? "it is offline, not allowed, or isolated even under load"
                       : strerror(error_number));
}

bool pin_briefly(int cpu, cpu_set_t *before)
{
    struct cb_error ignored;
    return sched_getaffinity(0, sizeof *before, before) == 0 && pin_thread(cpu, &ignored);
}

void pin_restore(const cpu_set_t *before)
{
    sched_setaffinity(0, sizeof *before, before);
}

struct thread_job {
    bool (*function)(const void *context, size_t index, struct cb_error *error);
    const void *context;
    pthread_barrier_t barrier;
    atomic_flag failed;
    struct cb_error *error;
};

/* The barrier keeps a thread from taking a second task. A thread starts with the task of its own
 * index, and the caller is thread 0. */
static void run_thread_job(void *context, size_t index)
{
    struct thread_job *job = context;
    struct cb_error error = {};
    if (!job->function(job->context, index, &error) && !atomic_flag_test_and_set(&job->failed))
        *job->error = error;
    pthread_barrier_wait(&job->barrier);
}

bool pool_run_on_each_thread(pthreadpool_t pool, bool park,
                             bool (*function)(const void *context, size_t index, struct cb_error *),
                             const void *context, struct cb_error *error)
{
    if (!pool)
        return function(context, 0, error);
    size_t thread_count = pthreadpool_get_threads_count(pool);
    struct thread_job job = {
        .function = function, .context = context, .failed = ATOMIC_FLAG_INIT, .error = error};
    pthread_barrier_init(&job.barrier, nullptr, (unsigned)thread_count);
    pthreadpool_parallelize_1d(pool, run_thread_job, &job, thread_count,
                               park ? SLEEP_AFTERWARDS : 0);
    pthread_barrier_destroy(&job.barrier);
    return !atomic_flag_test_and_set(&job.failed);
}

static bool pin_pool_thread(const void *cpus, size_t index, struct cb_error *error)
{
    return pin_thread(((const int *)cpus)[index], error);
}

bool pool_repin(pthreadpool_t pool, const int *cpus, struct cb_error *error)
{
    return pool_run_on_each_thread(pool, true, pin_pool_thread, cpus, error);
}

/* A thread that the kernel evicted may be back on its core, but its affinity is then wider. */
static bool is_on_cpu(const void *cpus, size_t index, struct cb_error *)
{
    int cpu = ((const int *)cpus)[index], current_cpu = sched_getcpu();
    cpu_set_t affinity;
    return (current_cpu < 0 || current_cpu == cpu) &&
           sched_getaffinity(0, sizeof affinity, &affinity) == 0 && CPU_COUNT(&affinity) == 1 &&
           CPU_ISSET(cpu, &affinity);
}

bool pool_is_on_cpus(pthreadpool_t pool, const int *cpus)
{
    return pool_run_on_each_thread(pool, true, is_on_cpu, cpus, &(struct cb_error){});
}

static bool init_pool_thread(const void *cpus, size_t index, struct cb_error *error)
{
    install_signal_stack();
    return pin_pool_thread(cpus, index, error);
}

pthreadpool_t pool_create(const int *cpus, size_t threads, struct cb_error *error)
{
    /* New threads inherit the affinity, and spin: on the caller's one core they would take turns
     * with it for milliseconds. */
    cpu_set_t all;
    CPU_ZERO(&all);
    for (size_t i = 0; i < threads; i++)
        CPU_SET(cpus[i], &all);
    sched_setaffinity(0, sizeof all, &all);

    pthreadpool_t pool = pthreadpool_create(threads);
    if (!pool || pthreadpool_get_threads_count(pool) != threads) {
        cb_fail(error, "cannot start a pool of %zu threads", threads);
        pthreadpool_destroy(pool);
        return nullptr;
    }
    if (!pool_run_on_each_thread(pool, true, init_pool_thread, cpus, error)) {
        pthreadpool_destroy(pool);
        return nullptr;
    }
    return pool;
}

static void no_task(void *, size_t)
{
}

void pool_park(pthreadpool_t pool)
{
    if (pool)
        pthreadpool_parallelize_1d(pool, no_task, nullptr, pthreadpool_get_threads_count(pool),
                                   SLEEP_AFTERWARDS);
}
