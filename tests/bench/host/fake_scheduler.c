/* A fake of the scheduler of the phone in the sysroot, interposed on libc. Files there control it:
 *
 *     proc/self/status   Cpus_allowed_list: the CPUs that the process may use, if not all
 *     fake/core-ctl      CPUs that are isolated when idle and released under load, as by Qualcomm's
 *                        core_ctl. They start isolated.
 *     fake/idle-ms       how long such a CPU may idle, if not 100 ms
 *     fake/overheated    CPUs that stay isolated under load
 *     fake/load-seen     created when a process generates load
 *     fake/moves         this many more calls of sched_getcpu() find the thread on CPU 0
 *     fake/hot-cap       the first sched_getcpu() caps that core to this many kHz, until a process
 *                        that is pinned there next sleeps
 *     fake/traps         a forked process that is pinned to one of these CPUs gets SIGILL
 *     fake/hwcap         bits that the kernel claims beyond the true ones
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bench/host/cpus.h"
#include "bench/host/sysfs.h"
#include "tensor.h"
#include "tests/bench/host/phones.h"

/* Its modification time is when the CPU was last busy. All processes share it. */
#define BUSY_FILE "fake/busy-cpu%d"

/* One more than the mid cluster's three cores, as nr_prev_assist_thresh demands. */
enum { RELEASE_THREAD_COUNT = 4, LOAD_WINDOW_MS = 20 };

static struct affinity {
    pid_t thread;
    cpu_set_t cpus; /* empty if not restricted */
} affinities[1024];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t first_process;

[[gnu::constructor]] static void record_first_process(void)
{
    first_process = getpid();
}

static cpu_set_t get_allowed_cpus(void)
{
    cpu_set_t cpus;
    char list[64];
    sysfs_find_value(list, sizeof list, "Cpus_allowed_list:", "/proc/self/status");
    if (!cpus_parse(list, &cpus) && !sysfs_cpus(&cpus, SYSFS_CPUS "/online"))
        CPU_SET(0, &cpus);
    return cpus;
}

/* Call with `lock` held. An entry without a restriction can be reused. */
static cpu_set_t *find_affinity(pid_t thread)
{
    thread = thread ? thread : gettid();
    struct affinity *unused = nullptr;
    for (struct affinity *entry = affinities; entry < affinities + COUNT_OF(affinities); entry++) {
        if (entry->thread == thread)
            return &entry->cpus;
        if (!unused && !CPU_COUNT(&entry->cpus))
            unused = entry;
    }
    if (!unused)
        abort();
    unused->thread = thread;
    return &unused->cpus;
}

static double to_milliseconds(struct timespec time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static double get_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return to_milliseconds(now);
}

static int count_runnable_threads(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        char path[PATH_MAX], state = 0;
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = *task->d_name == '.' ? nullptr : fopen(path, "re");
        if (!file)
            continue;
        count += fscanf(file, "%*[^)]) %c", &state) == 1 && state == 'R';
        fclose(file);
    }
    if (tasks)
        closedir(tasks);
    return count;
}

/* Counts runnable threads, not CPU time, so that it does not depend on the host's load. */
static bool has_sustained_load(void)
{
    static double start_ms;
    if (count_runnable_threads() < RELEASE_THREAD_COUNT) {
        start_ms = 0;
        return false;
    }
    sysroot_write("1", "fake/load-seen");
    if (start_ms == 0)
        start_ms = get_time_ms();
    return get_time_ms() - start_ms >= LOAD_WINDOW_MS;
}

static bool has_slept_since_last_call(void)
{
    static thread_local long switch_count = -1;
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    bool slept = usage.ru_nvcsw != switch_count;
    switch_count = usage.ru_nvcsw;
    return slept;
}

static bool is_idle(int cpu)
{
    struct stat status;
    int file = sysfs_open("/" BUSY_FILE, cpu);
    if (file < 0)
        return true;
    fstat(file, &status);
    close(file);
    long idle_ms = sysfs_number("/fake/idle-ms");
    return get_time_ms() - to_milliseconds(status.st_mtim) > (double)(idle_ms ? idle_ms : 100);
}

/* Runs core_ctl, and returns the allowed CPUs that are not isolated. Call with `lock` held. */
static cpu_set_t update_active_cpus(void)
{
    cpu_set_t active = get_allowed_cpus(), managed, overheated;
    if (!sysfs_cpus(&managed, "/fake/core-ctl"))
        return active;
    sysfs_cpus(&overheated, "/fake/overheated");
    bool loaded = has_sustained_load(), slept = has_slept_since_last_call();
    const cpu_set_t *pinned = find_affinity(0);
    FOR_EACH_CPU (cpu, &managed) {
        bool occupied =
            CPU_COUNT(pinned) == 1 && CPU_ISSET(cpu, pinned) && (!slept || !is_idle(cpu));
        if (loaded || occupied)
            sysroot_write("", BUSY_FILE, cpu);
        if (CPU_ISSET(cpu, &overheated) || (!loaded && !occupied && is_idle(cpu)))
            CPU_CLR(cpu, &active);
    }
    /* As select_fallback_rq does, reset the affinity of a thread that has no CPU left. */
    for (struct affinity *entry = affinities; entry < affinities + COUNT_OF(affinities); entry++) {
        cpu_set_t remaining;
        CPU_AND(&remaining, &entry->cpus, &active);
        if (!CPU_COUNT(&remaining))
            CPU_ZERO(&entry->cpus);
    }
    return active;
}

int sched_getaffinity(pid_t pid, size_t cpusetsize, cpu_set_t *cpuset)
{
    pthread_mutex_lock(&lock);
    cpu_set_t active = update_active_cpus(), selected;
    CPU_AND(&selected, &active, find_affinity(pid));
    pthread_mutex_unlock(&lock);
    CPU_ZERO_S(cpusetsize, cpuset);
    FOR_EACH_CPU (cpu, CPU_COUNT(&selected) ? &selected : &active)
        CPU_SET_S(cpu, cpusetsize, cpuset);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t, const cpu_set_t *cpuset)
{
    pthread_mutex_lock(&lock);
    cpu_set_t active = update_active_cpus(), allowed = get_allowed_cpus(), is_usable, traps;
    CPU_AND(&is_usable, &active, cpuset);
    if (CPU_COUNT(&is_usable)) {
        cpu_set_t *affinity = find_affinity(pid);
        CPU_AND(affinity, &allowed, cpuset);
        if (CPU_EQUAL(affinity, &allowed))
            CPU_ZERO(affinity);
    }
    pthread_mutex_unlock(&lock);
    if (!CPU_COUNT(&is_usable)) {
        errno = EINVAL;
        return -1;
    }
    sysfs_cpus(&traps, "/fake/traps");
    if (getpid() != first_process && CPU_ISSET(cpus_next(&is_usable, 0), &traps))
        raise(SIGILL);
    return 0;
}

static int get_current_cpu(void)
{
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    return cpus_next(&cpus, 0);
}

int sched_getcpu(void)
{
    long moves = sysfs_number("/fake/moves");
    if (moves) {
        char left[24];
        snprintf(left, sizeof left, "%ld", moves - 1);
        sysroot_write(left, "fake/moves");
        return 0;
    }
    char cap[24];
    if (sysfs_line(cap, sizeof cap, "/fake/hot-cap")) {
        sysroot_delete("fake/hot-cap");
        sysroot_write(cap, CPU_FILES "/cpu%d/cpufreq/scaling_max_freq", get_current_cpu());
        sysroot_write("1", "fake/cooling");
    }
    return get_current_cpu();
}

/* Weak, because a test may bring its own time. */
[[gnu::weak]] int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
    char full[24];
    if (sysfs_number("/fake/cooling") &&
        sysfs_line(full, sizeof full, SYSFS_CPU "/cpufreq/cpuinfo_max_freq", get_current_cpu())) {
        sysroot_delete("fake/cooling");
        sysroot_write(full, CPU_FILES "/cpu%d/cpufreq/scaling_max_freq", get_current_cpu());
    }
    errno = clock_nanosleep(CLOCK_MONOTONIC, 0, requested_time, remaining);
    return errno ? -1 : 0;
}

#if defined(__aarch64__)
unsigned long getauxval(unsigned long type)
{
    unsigned long (*real)(unsigned long) = dlsym(RTLD_NEXT, "getauxval");
    return real(type) | (type == AT_HWCAP ? (unsigned long)sysfs_number("/fake/hwcap") : 0);
}
#endif
