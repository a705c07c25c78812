/* Frequency and heat around the samples. It lives in the parent, one for each selection:
 *
 *     do {
 *         struct reading before = cpu_monitor_read(monitor);
 *         ...a worker pins itself, and takes a sample between two calls of sched_getcpu()...
 *         verdict = cpu_monitor_classify_sample(monitor, before, cpu_monitor_read(monitor), ...);
 *     } while (cpu_monitor_prepare_retake(monitor, verdict));
 */
#ifndef BENCH_HOST_CPU_MONITOR_H
#define BENCH_HOST_CPU_MONITOR_H

#include "bench/host/cpu_selection.h"

struct cpu_monitor;

/* Of the selection's first core; 0 where the kernel does not tell. */
struct reading {
    long khz;
    long cap_khz;
    long millicelsius;
};

enum sample_verdict { SAMPLE_VALID, SAMPLE_MOVED, SAMPLE_THROTTLED, SAMPLE_SUSPENDED };

/* `cooling_s` bounds all waiting for a throttled core together. `cpu_selection` must outlive the
 * result, which is nullptr only if memory is short. */
struct cpu_monitor *cpu_monitor_open(const struct cpu_selection *cpu_selection, double cooling_s);
void cpu_monitor_close(struct cpu_monitor *monitor);

/* Keeps the selection's first core busy until its speed is steady: 30 ms if it already is, 2 s at
 * most. Call it before the peaks and the first sample, and again after the core has been idle. The
 * caller's affinity is put back. */
void cpu_monitor_warm_up(struct cpu_monitor *monitor);

/* No system call where the files are absent. */
struct reading cpu_monitor_read(struct cpu_monitor *monitor);

/* `first_cpu` and `last_cpu` are where the timing thread was as the sample began and ended. */
enum sample_verdict cpu_monitor_classify_sample(struct cpu_monitor *monitor, struct reading before,
                                                struct reading after, int first_cpu, int last_cpu);

/* Whether to take the sample again; if so, counts that and lets a throttled core recover first.
 * False for a valid sample, and when the retries are used up: a throttled or suspended sample is
 * then kept and counted as such, but a moved one is another core's and must not be used. */
bool cpu_monitor_prepare_retake(struct cpu_monitor *monitor, enum sample_verdict verdict);

/* How long cpu_monitor_prepare_retake has waited for a throttled core so far. */
double cpu_monitor_get_cooling_ns(const struct cpu_monitor *monitor);

/* A new object: a report's context.cores[].conditions. */
json_t *cpu_monitor_to_json(const struct cpu_monitor *monitor);

/* A line for the table, if samples were retaken, or the core was shared or not at its best. */
bool cpu_monitor_format_note(const struct cpu_monitor *monitor, char *line, size_t size);

#endif
