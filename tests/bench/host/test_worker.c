/* What a worker uses, on the real kernel: pools, eviction and software counters. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/host/counters.h"
#include "bench/host/evict.h"
#include "bench/host/pool.h"
#include "tests/bench/host/checks.h"

enum { PAGES = 64 };

static struct host host;
static struct cb_error error;
static int cpus[2];

static struct meeting {
    pthread_barrier_t both;
    int cpus[2];
    clockid_t clocks[2];
    char *pages; /* if any, each thread touches PAGES of them */
} meeting;

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *new_pages(size_t count)
{
    char *pages = mmap(nullptr, count * page_bytes(), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    madvise(pages, count * page_bytes(), MADV_NOHUGEPAGE);
    return pages;
}

static void attend(void *, size_t index)
{
    cpu_set_t affinity;
    sched_getaffinity(0, sizeof affinity, &affinity);
    meeting.cpus[index] = CPU_COUNT(&affinity) == 1 ? sched_getcpu() : -1;
    pthread_getcpuclockid(pthread_self(), &meeting.clocks[index]);
    if (meeting.pages)
        memset(meeting.pages + index * PAGES * page_bytes(), 1, PAGES * page_bytes());
    pthread_barrier_wait(&meeting.both);
}

static void meet(pthreadpool_t pool, char *pages)
{
    meeting.pages = pages;
    pthread_barrier_init(&meeting.both, nullptr, 2);
    pthreadpool_parallelize_1d(pool, attend, nullptr, 2, 0);
    pthread_barrier_destroy(&meeting.both);
}

static pthreadpool_t two_threads(void)
{
    if (cpus[0] == cpus[1])
        skip();
    pthreadpool_t pool = pool_create(cpus, 2, &error);
    assert_non_null(pool);
    return pool;
}

static double used_ms(clockid_t clock)
{
    struct timespec used;
    assert_int_equal(clock_gettime(clock, &used), 0);
    return (double)used.tv_sec * 1e3 + (double)used.tv_nsec / 1e6;
}

TEST(each_thread_of_a_pool_stays_on_its_own_core)
{
    pthreadpool_t pool = two_threads();
    meet(pool, nullptr);
    pthreadpool_destroy(pool);
    assert_memory_equal(meeting.cpus, cpus, sizeof cpus);
}

TEST(a_parked_pool_does_not_spin)
{
    pthreadpool_t pool = two_threads();
    meet(pool, nullptr);
    pool_park(pool);
    double before_ms = used_ms(meeting.clocks[1]);
    usleep(100000);
    double spun_ms = used_ms(meeting.clocks[1]) - before_ms;
    pthreadpool_destroy(pool);
    assert_in_range(spun_ms, 0, 2);
}

TEST(a_core_that_is_not_there_fails_the_pool)
{
    assert_null(pool_create((int[]){cpus[0], CPU_SETSIZE - 1}, 2, &error));
    assert_contains(error.text, "cannot run on CPU 1023");
}

TEST(only_what_happens_between_start_and_stop_is_counted_on_every_thread)
{
    pthreadpool_t pool = two_threads();
    struct counters *counters = counters_open("page-faults", &error);
    bool counted = counters_pass_count(counters) == 1;
    struct count counts[COUNTERS_MAX];
    if (counted) {
        meet(pool, new_pages(2 * (size_t)PAGES));
        counters_start(counters, 0);
        meet(pool, new_pages(2 * (size_t)PAGES));
        counters_stop(counters, 0);
        meet(pool, new_pages(2 * (size_t)PAGES));
        counters_collect(counters, counts);
    }
    counters_close(counters);
    pthreadpool_destroy(pool);
    if (counted)
        assert_in_range(counts[0].value, 2 * PAGES, 3 * PAGES - 1);
    else
        skip();
}

TEST(eviction_keeps_the_data_and_touches_no_guard_or_unused_page)
{
    char *pages = new_pages(4);
    memset(pages, 0x5a, page_bytes());
    assert_int_equal(mprotect(pages + page_bytes(), page_bytes(), PROT_NONE), 0);
    if (!evict_caches(&error))
        fail_msg("%s", error.text);
    for (size_t i = 0; i < page_bytes(); i++)
        assert_int_equal(pages[i], 0x5a);
    unsigned char resident;
    assert_int_equal(mincore(pages + 3 * page_bytes(), page_bytes(), &resident), 0);
    assert_int_equal(resident & 1, 0);
}

int main(void)
{
    host_detect(&host);
    const struct cpu_selection *cpu_selection =
        select_cpus(&host, nullptr, MIN(CPU_COUNT(&host.allowed), 2));
    cpus[0] = cpu_selection->cpus[0];
    cpus[1] = cpu_selection->cpus[cpu_selection->cpu_count - 1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_thread_of_a_pool_stays_on_its_own_core),
        cmocka_unit_test(a_parked_pool_does_not_spin),
        cmocka_unit_test(a_core_that_is_not_there_fails_the_pool),
        cmocka_unit_test(only_what_happens_between_start_and_stop_is_counted_on_every_thread),
        cmocka_unit_test(eviction_keeps_the_data_and_touches_no_guard_or_unused_page),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
