/* Usage: count_loop [EVENT,...] [THREADS]
 * Counts the events over a loop of known length, run once by each pinned thread, three times over.
 * Prints JSON. It is for a machine with a PMU, such as the tests' emulated one. */
#include <stdlib.h>

#include "bench/host/counters.h"
#include "bench/host/cpu_selection.h"
#include "bench/host/pool.h"

enum { ROUNDS = 1000000, INSTRUCTIONS_PER_ROUND = 4, REPEATS = 3 };

static void known_loop(void *, size_t)
{
    uint64_t left = ROUNDS;
#if defined(__aarch64__)
    __asm__ volatile("1: nop\n nop\n subs %0, %0, #1\n b.ne 1b" : "+r"(left) : : "cc");
#else
    __asm__ volatile("1: nop\n nop\n dec %0\n jnz 1b" : "+r"(left) : : "cc");
#endif
}

static json_t *count_once(struct counters *counters, pthreadpool_t pool, size_t threads)
{
    for (size_t pass = 0; pass < counters_pass_count(counters); pass++) {
        counters_start(counters, pass);
        pthreadpool_parallelize_1d(pool, known_loop, nullptr, threads, 0);
        counters_stop(counters, pass);
        pool_park(pool);
    }
    struct count counts[COUNTERS_MAX];
    json_t *object = json_object();
    for (size_t i = 0, n = counters_collect(counters, counts); i < n; i++)
        json_object_set_new(object, counts[i].name,
                            counts[i].status == COUNT_OK ? json_integer((json_int_t)counts[i].value)
                                                         : json_string(counts[i].reason));
    return object;
}

int main(int argc, char **argv)
{
    size_t threads = argc > 2 ? strtoul(argv[2], nullptr, 10) : 1;
    static struct host host;
    static struct cpu_selections cpu_selections;
    const int *cpus = cpu_selections.at[0].cpus;
    struct cb_error error;
    pthreadpool_t pool = nullptr;
    struct counters *counters = nullptr;
    host_detect(&host);
    if (!cpu_selections_create(&host, nullptr, threads, &cpu_selections, &error) ||
        !pin_thread(cpus[0], &error) ||
        (threads > 1 && !(pool = pool_create(cpus, threads, &error))) ||
        !(counters = counters_open(argc > 1 ? argv[1] : nullptr, &error))) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }

    json_t *repeats = json_array();
    for (int i = 0; i < REPEATS; i++)
        json_array_append_new(repeats, count_once(counters, pool, threads));
    json_t *result = json_pack("{so sb sI si so}", "placement",
                               cpu_selection_to_json(cpu_selections.at), "emulated", host.emulated,
                               "expected", (json_int_t)threads * ROUNDS * INSTRUCTIONS_PER_ROUND,
                               "passes", (int)counters_pass_count(counters), "counts", repeats);
    json_dumpf(result, stdout, 0);
    putchar('\n');
    json_decref(result);
    counters_close(counters);
    pthreadpool_destroy(pool);
    return 0;
}
