/* A fake of the perf events of the phone in the sysroot, interposed on libc. Each time that it is
 * switched on, an event counts 1000 * (its number + 1). Files in the sysroot control it:
 *
 *     fake/pmu-of-cpuN   the type of that core's PMU; without it there is none
 *     fake/counters      how many a PMU has, if not 6
 *     fake/held          how many of them another program holds
 *     fake/dead          CPUs whose counters stay at 0
 *     fake/missing       the number of an event that the cores in fake/missing-on lack: it reads 0
 *     fake/denied        perf_event_open is forbidden
 *
 * Like many cores, it has no generic event for bus cycles. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/host/cpus.h"
#include "bench/host/sysfs.h"

enum { FILES = 1024 };

static struct event {
    bool open;
    bool asleep; /* a thread that nobody pinned, such as an emulator's own */
    int leader;
    uint64_t step;
    uint64_t total[3];
} events[FILES];

static bool is_event(int file)
{
    return file >= 0 && file < FILES && events[file].open;
}

static long members(int leader)
{
    long count = 0;
    for (int file = 0; file < FILES; file++)
        count += events[file].open && events[file].leader == leader;
    return count;
}

static long counter_count(void)
{
    long count = sysfs_number("/fake/counters");
    return count ? count : 6;
}

static long pmu_of(int cpu)
{
    return sysfs_number("/fake/pmu-of-cpu%d", cpu);
}

static int refuse(int error_number)
{
    errno = error_number;
    return -1;
}

static int open_event(const struct perf_event_attr *attr, pid_t thread, int cpu, int leader)
{
    if (sysfs_number("/fake/denied") || !attr->exclude_kernel)
        return refuse(EACCES);
    /* As on Arm: a generic event goes to the first PMU that takes it. */
    long pmu = attr->type < PERF_TYPE_MAX ? pmu_of(cpu < 0 ? 0 : cpu) : (long)attr->type;
    if (!pmu || (cpu >= 0 && pmu != pmu_of(cpu)) ||
        (attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_BUS_CYCLES))
        return refuse(ENOENT);
    if (leader >= 0 && members(leader) >= counter_count())
        return refuse(EINVAL);

    cpu_set_t affinity, dead;
    sched_getaffinity(thread, sizeof affinity, &affinity);
    long missing = sysfs_number("/fake/missing");
    sysfs_cpus(&dead, "%s",
               missing && (long)attr->config == missing ? "/fake/missing-on" : "/fake/dead");
    int home = cpus_next(&affinity, 0), file = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (file < 0 || file >= FILES)
        return refuse(EMFILE);
    events[file] = (struct event){
        .open = true,
        .asleep = CPU_COUNT(&affinity) > 1,
        .leader = leader < 0 ? file : leader,
        .step = pmu == pmu_of(home) && !CPU_ISSET(home, &dead) ? 1000 * (attr->config + 1) : 0,
    };
    return file;
}

static void run_group(int leader)
{
    bool fits = members(leader) <= counter_count() - sysfs_number("/fake/held");
    for (struct event *event = events; event < events + FILES; event++) {
        if (!event->open || event->asleep || event->leader != leader)
            continue;
        event->total[0] += fits ? event->step : 0;
        event->total[1] += 5000000;
        event->total[2] += fits ? 5000000 : 0;
    }
}

static long real_syscall(long number, const long args[6])
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return real(number, args[0], args[1], args[2], args[3], args[4], args[5]);
}

/* It cannot know how many arguments there are, so it reads past the last. */
[[gnu::no_sanitize("address")]] long syscall(long sysno, ...)
{
    va_list list;
    va_start(list, sysno);
    const void *first = va_arg(list, const void *);
    long args[6] = {(long)first};
    for (int i = 1; i < 6; i++)
        args[i] = va_arg(list, long);
    va_end(list);
    if (sysno == SYS_perf_event_open)
        return open_event(first, (pid_t)args[1], (int)args[2], (int)args[3]);
    return real_syscall(sysno, args);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);
    if (!is_event(fd))
        return (int)real_syscall(SYS_ioctl, (long[6]){fd, (long)request, argument});
    if (request == PERF_EVENT_IOC_ENABLE)
        run_group(fd);
    return 0;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    if (!is_event(fd))
        return real_syscall(SYS_read, (long[6]){fd, (long)buf, (long)nbytes});
    memcpy(buf, events[fd].total, sizeof events[fd].total);
    return sizeof events[fd].total;
}

int close(int fd)
{
    if (is_event(fd))
        events[fd].open = false;
    return (int)real_syscall(SYS_close, (long[6]){fd});
}
