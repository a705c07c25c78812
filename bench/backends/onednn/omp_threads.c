#include "bench/backends/onednn/omp_threads.h"

#include <oneapi/dnnl/dnnl.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/module.h"

struct omp_threads {
    int count;
    cpu_set_t affinities[]; /* of each thread; the caller is the first */
};

#if DNNL_CPU_THREADING_RUNTIME == DNNL_RUNTIME_OMP

/* The runtimes of GCC, LLVM and Intel all export these. A pragma would bind to the compiler's
 * runtime, and leave the threads of a oneDNN that was built for another one unpinned. */
void GOMP_parallel(void (*function)(void *), void *context, unsigned thread_count, unsigned flags);
int omp_get_thread_num(void);
void omp_set_dynamic(int enabled);
void omp_set_num_threads(int count);
int omp_pause_resource_all(int kind);
enum { OMP_PAUSE_SOFT = 1 };

static void pin_omp_thread(void *context)
{
    const struct omp_threads *threads = context;
    sched_setaffinity(0, sizeof *threads->affinities, &threads->affinities[omp_get_thread_num()]);
}

static void create_threads(const struct omp_threads *threads)
{
    omp_set_dynamic(0);
    omp_set_num_threads(threads->count);
    if (threads->count == 1)
        return;
    /* A new thread inherits the caller's affinity, and would wait there while the caller spins. */
    cpu_set_t all = threads->affinities[0];
    for (int i = 1; i < threads->count; i++)
        CPU_OR(&all, &all, &threads->affinities[i]);
    sched_setaffinity(0, sizeof all, &all);
    GOMP_parallel(pin_omp_thread, (void *)threads, 0, 0);
}

static void end_threads(void)
{
    omp_pause_resource_all(OMP_PAUSE_SOFT);
}

#else

static void create_threads(const struct omp_threads *)
{
}

static void end_threads(void)
{
}

#endif

/* The threads that run. They also serve equal requests, such as the other layers of a network. */
static const struct omp_threads *running;

struct omp_threads *omp_threads_create(const struct cb_target *target)
{
    struct omp_threads *threads =
        calloc(1, sizeof *threads + target->threads * sizeof *threads->affinities);
    if (threads) {
        threads->count = (int)target->threads;
        convbench_get_thread_affinities(target, threads->affinities);
    }
    return threads;
}

void omp_threads_destroy(struct omp_threads *threads)
{
    if (threads == running)
        omp_threads_stop();
    free(threads);
}

static bool is_running(const struct omp_threads *threads)
{
    return running && running->count == threads->count &&
           (threads->count == 1 || memcmp(running->affinities, threads->affinities,
                                          threads->count * sizeof *threads->affinities) == 0);
}

void omp_threads_start(const struct omp_threads *threads)
{
    if (is_running(threads))
        return;
    omp_threads_stop();
    running = threads;
    create_threads(threads);
}

void omp_threads_stop(void)
{
    if (running && running->count > 1)
        end_threads();
    running = nullptr;
}
