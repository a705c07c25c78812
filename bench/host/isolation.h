/* Qualcomm's core_ctl isolates a core after 100 ms of idling. The core stays online, but
 * sched_getaffinity omits it, sched_setaffinity refuses it with EINVAL, and threads that were
 * pinned to it lose their affinity. Load on the other cores makes the kernel release it. */
#ifndef BENCH_HOST_ISOLATION_H
#define BENCH_HOST_ISOLATION_H

#include <sched.h>

/* Adds to `allowed`, the caller's affinity mask, the CPUs of `online` that it omits only because
 * they are isolated. Generates no load if the process's cpuset or affinity excludes all of them. */
void isolation_add_idle_cpus(const cpu_set_t *online, cpu_set_t *allowed);

/* sched_setaffinity for the calling thread and one CPU, retried under load if the CPU is online but
 * refused. Returns 0, or the errno value. */
int isolation_pin_thread(int cpu);

#endif
