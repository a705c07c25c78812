#include "bench/host/cpu_monitor.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/clock.h"
#include "bench/host/emulation.h"
#include "bench/host/pool.h"
#include "bench/host/sysfs.h"
#include "bench/host/thermal.h"
#include "tensor.h"

#define WARM_UP_LIMIT_NS 2e9
#define STEADY_NS        30e6
#define GOVERNOR_NS      300e6 /* the slowest governors take a step every 100 ms or so */
#define SPEED_UP         1.02  /* less is noise */
#define FULL_CLOCK       0.95
#define PAUSE_NS         20e6

#define THROTTLED_SLOWDOWN 1.15
#define MIN_SUSPEND_NS     1e6

enum { MAX_CONSECUTIVE_RETAKES = 5, CHAIN_TRIALS = 16, MAX_OTHER_CORES = 15 };

struct range {
    long min, max; /* 0 until there is a value */
};

struct cpu_monitor {
    const struct cpu_selection *cpu_selection;
    int khz_file, cap_file;
    struct sensor sensor;
    size_t other_core_count;
    struct frequency_cap {
        int file;
        long highest_khz;
    } other_caps[MAX_OTHER_CORES]; /* of the cores of the other threads */

    bool checks_speed;
    double best_chain_ns; /* 0 before the first warm-up */

    double warm_up_ns;
    bool never_steady;
    struct reading best; /* the highest clock after a warm-up, and the highest cap */
    struct range khz, cap_khz, millicelsius;

    double cooling_timeout_ns, waited_ns;
    int consecutive_moves;
    int retaken_moved, retaken_throttled, kept_throttled, dropped_moved;

    double suspended_ns; /* upper bound on the time suspended since boot, at the last check */
    int consecutive_suspends, retaken_suspended, kept_suspended;
};

/* Whether the system was suspended since the last call: CLOCK_BOOTTIME runs on during a suspend and
 * CLOCK_MONOTONIC does not. Reading the latter on both sides keeps preemption from counting. */
static bool detect_suspend(struct cpu_monitor *monitor)
{
    struct timespec boot_time;
    double before_ns = clock_ns();
    clock_gettime(CLOCK_BOOTTIME, &boot_time);
    double after_ns = clock_ns();
    double boot_ns = (double)boot_time.tv_sec * 1e9 + (double)boot_time.tv_nsec;
    bool suspended = boot_ns - after_ns > monitor->suspended_ns + MIN_SUSPEND_NS;
    monitor->suspended_ns = boot_ns - before_ns;
    return suspended;
}

struct cpu_monitor *cpu_monitor_open(const struct cpu_selection *cpu_selection, double cooling_s)
{
    struct cpu_monitor *monitor = malloc(sizeof *monitor);
    if (!monitor)
        return nullptr;
    *monitor = (struct cpu_monitor){
        .cpu_selection = cpu_selection,
        .khz_file = sysfs_open(SYSFS_CPU "/cpufreq/scaling_cur_freq", cpu_selection->cpus[0]),
        .cap_file = sysfs_open(SYSFS_CPU "/cpufreq/scaling_max_freq", cpu_selection->cpus[0]),
        .sensor = sensor_open(),
        /* On x86 the speed follows the instructions in use, and under an emulator the host. */
        .checks_speed = cpu_selection->features & CB_NEON && !emulation_detect(),
        .cooling_timeout_ns = cooling_s * 1e9,
    };
    monitor->best.cap_khz = sysfs_reread(monitor->cap_file);
    monitor->other_core_count = MIN(cpu_selection->cpu_count - 1, (size_t)MAX_OTHER_CORES);
    for (size_t i = 0; i < monitor->other_core_count; i++) {
        int file = sysfs_open(SYSFS_CPU "/cpufreq/scaling_max_freq", cpu_selection->cpus[i + 1]);
        monitor->other_caps[i] = (struct frequency_cap){file, sysfs_reread(file)};
    }
    detect_suspend(monitor);
    return monitor;
}

void cpu_monitor_close(struct cpu_monitor *monitor)
{
    if (!monitor)
        return;
    if (monitor->khz_file >= 0)
        close(monitor->khz_file);
    if (monitor->cap_file >= 0)
        close(monitor->cap_file);
    for (size_t i = 0; i < monitor->other_core_count; i++)
        if (monitor->other_caps[i].file >= 0)
            close(monitor->other_caps[i].file);
    sensor_close(&monitor->sensor);
    free(monitor);
}

struct reading cpu_monitor_read(struct cpu_monitor *monitor)
{
    return (struct reading){
        .khz = sysfs_reread(monitor->khz_file),
        .cap_khz = sysfs_reread(monitor->cap_file),
        .millicelsius = sensor_millicelsius(&monitor->sensor),
    };
}

static bool below(long khz, long full_khz)
{
    return khz && (double)khz < FULL_CLOCK * (double)full_khz;
}

/* The time of a fixed chain of multiplications, which follows the clock alone. The best of several,
 * because an interruption can only make it longer. */
static double measure_chain_ns(int trial_count)
{
    double best_ns = WARM_UP_LIMIT_NS;
    for (int trial = 0; trial < trial_count; trial++) {
        double start_ns = clock_ns();
        uint64_t value = 3;
        for (int i = 0; i < 1 << 16; i++) {
            value *= value;
            __asm__ volatile("" : "+r"(value));
        }
        double took_ns = clock_ns() - start_ns;
        best_ns = MIN(best_ns, took_ns);
    }
    return best_ns;
}

/* A pause between two steps of a governor looks steady too, so a core that could still go faster
 * has to stay as it is for longer. */
static bool spin_until_steady(const struct cpu_monitor *monitor, double limit_ns)
{
    double start_ns = clock_ns(), rose_ns = start_ns, level_ns = measure_chain_ns(CHAIN_TRIALS);
    long level_khz = 0;
    for (;;) {
        double took_ns = measure_chain_ns(CHAIN_TRIALS), now_ns = clock_ns();
        long khz = sysfs_reread(monitor->khz_file);
        if (took_ns * SPEED_UP < level_ns || (double)khz > SPEED_UP * (double)level_khz) {
            rose_ns = now_ns;
            level_ns = MIN(level_ns, took_ns);
            level_khz = MAX(level_khz, khz);
        }
        bool may_rise = below(khz, sysfs_reread(monitor->cap_file)) &&
                        (!monitor->best.khz || below(khz, monitor->best.khz));
        if (now_ns - rose_ns >= (may_rise ? GOVERNOR_NS : STEADY_NS))
            return true;
        if (now_ns - start_ns >= limit_ns)
            return false;
    }
}

/* Returns the clock that the core reached. */
static long warm(struct cpu_monitor *monitor, double limit_ns, bool *steady)
{
    cpu_set_t affinity;
    *steady = false;
    if (!pin_briefly(monitor->cpu_selection->cpus[0], &affinity))
        return 0;
    *steady = spin_until_steady(monitor, limit_ns);
    if (monitor->checks_speed) {
        double chain_ns = measure_chain_ns(CHAIN_TRIALS);
        if (monitor->best_chain_ns == 0 || chain_ns < monitor->best_chain_ns)
            monitor->best_chain_ns = chain_ns;
    }
    long khz = sysfs_reread(monitor->khz_file);
    pin_restore(&affinity);
    return khz;
}

void cpu_monitor_warm_up(struct cpu_monitor *monitor)
{
    detect_suspend(monitor); /* an earlier suspend does not affect the samples that follow */
    double start_ns = clock_ns();
    bool steady;
    long khz = warm(monitor, WARM_UP_LIMIT_NS, &steady);
    monitor->best.khz = MAX(monitor->best.khz, khz);
    monitor->never_steady |= !steady;
    if (monitor->warm_up_ns == 0) {
        sensor_close(&monitor->sensor);
        monitor->sensor = sensor_open();
    }
    monitor->warm_up_ns += clock_ns() - start_ns;
}

static void widen(struct range *range, long value)
{
    if (!value)
        return;
    range->min = range->min ? MIN(range->min, value) : value;
    range->max = MAX(range->max, value);
}

static bool capped(const struct cpu_monitor *monitor, long cap_khz)
{
    return cap_khz && cap_khz < monitor->best.cap_khz;
}

static bool is_other_core_capped(struct cpu_monitor *monitor)
{
    bool any_capped = false;
    for (size_t i = 0; i < monitor->other_core_count; i++) {
        struct frequency_cap *cap = &monitor->other_caps[i];
        long khz = sysfs_reread(cap->file);
        any_capped |= khz && khz < cap->highest_khz;
        cap->highest_khz = MAX(cap->highest_khz, khz);
    }
    return any_capped;
}

/* Detects throttling by hardware or firmware, which cpufreq's files may not show. One fast trial
 * rules it out, so a sample normally costs only that. */
static bool is_slowed_down(const struct cpu_monitor *monitor)
{
    double limit_ns = THROTTLED_SLOWDOWN * monitor->best_chain_ns;
    cpu_set_t affinity;
    if (limit_ns == 0 || measure_chain_ns(1) <= limit_ns ||
        !pin_briefly(monitor->cpu_selection->cpus[0], &affinity))
        return false;
    bool slowed_down = measure_chain_ns(CHAIN_TRIALS) > limit_ns;
    pin_restore(&affinity);
    return slowed_down;
}

enum sample_verdict cpu_monitor_classify_sample(struct cpu_monitor *monitor, struct reading before,
                                                struct reading after, int first_cpu, int last_cpu)
{
    /* The core may have been idle at either reading. */
    long khz = MAX(before.khz, after.khz);
    widen(&monitor->khz, khz);
    widen(&monitor->cap_khz, before.cap_khz);
    widen(&monitor->cap_khz, after.cap_khz);
    widen(&monitor->millicelsius, before.millicelsius);
    widen(&monitor->millicelsius, after.millicelsius);
    monitor->best.cap_khz = MAX(monitor->best.cap_khz, monitor->cap_khz.max);

    int cpu = monitor->cpu_selection->cpus[0];
    if ((first_cpu >= 0 && first_cpu != cpu) || (last_cpu >= 0 && last_cpu != cpu))
        return SAMPLE_MOVED;
    monitor->consecutive_moves = 0;
    if (detect_suspend(monitor))
        return SAMPLE_SUSPENDED;
    monitor->consecutive_suspends = 0;
    if (capped(monitor, before.cap_khz) || capped(monitor, after.cap_khz) ||
        is_other_core_capped(monitor) || is_slowed_down(monitor))
        return SAMPLE_THROTTLED;
    /* On x86 the clock is a past average, and follows the instructions in use. */
    bool clock_is_set = monitor->cpu_selection->cluster->midr != 0;
    return clock_is_set && below(khz, monitor->best.khz) ? SAMPLE_THROTTLED : SAMPLE_VALID;
}

static void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)PAUSE_NS}, nullptr);
}

/* Rests until the cap is lifted, then brings the governor back up. */
static void recover(struct cpu_monitor *monitor)
{
    double start_ns = clock_ns();
    double end_ns = start_ns + monitor->cooling_timeout_ns - monitor->waited_ns;
    do
        pause_briefly();
    while ((capped(monitor, sysfs_reread(monitor->cap_file)) || is_other_core_capped(monitor)) &&
           clock_ns() < end_ns);
    bool steady;
    warm(monitor, MIN(end_ns - clock_ns(), WARM_UP_LIMIT_NS), &steady);
    monitor->waited_ns += clock_ns() - start_ns;
}

bool cpu_monitor_prepare_retake(struct cpu_monitor *monitor, enum sample_verdict verdict)
{
    if (verdict == SAMPLE_VALID)
        return false;
    if (verdict == SAMPLE_MOVED) {
        if (monitor->consecutive_moves == MAX_CONSECUTIVE_RETAKES) {
            monitor->dropped_moved++;
            return false;
        }
        monitor->consecutive_moves++;
        monitor->retaken_moved++;
        pause_briefly();
        return true;
    }
    if (verdict == SAMPLE_SUSPENDED) {
        if (monitor->consecutive_suspends == MAX_CONSECUTIVE_RETAKES) {
            monitor->kept_suspended++;
            return false;
        }
        monitor->consecutive_suspends++;
        monitor->retaken_suspended++;
        cpu_monitor_warm_up(monitor);
        return true;
    }
    if (monitor->waited_ns >= monitor->cooling_timeout_ns) {
        monitor->kept_throttled++;
        return false;
    }
    monitor->retaken_throttled++;
    recover(monitor);
    return true;
}

double cpu_monitor_get_cooling_ns(const struct cpu_monitor *monitor)
{
    return monitor->waited_ns;
}

/* In thousands; nullptr if nothing was read. */
static json_t *range_json(struct range range)
{
    if (!range.max)
        return nullptr;
    return json_pack("{sf sf}", "min", (double)range.min / 1e3, "max", (double)range.max / 1e3);
}

json_t *cpu_monitor_to_json(const struct cpu_monitor *monitor)
{
    char governor[32];
    bool governed = sysfs_line(governor, sizeof governor, SYSFS_CPU "/cpufreq/scaling_governor",
                               monitor->cpu_selection->cpus[0]);
    json_t *object =
        json_pack("{ss* so* so* so* ss*}", "governor", governed ? governor : nullptr, "mhz",
                  range_json(monitor->khz), "cap_mhz", range_json(monitor->cap_khz), "celsius",
                  range_json(monitor->millicelsius), "sensor",
                  monitor->sensor.file >= 0 ? monitor->sensor.name : nullptr);
    json_object_update_new(
        object, json_pack("{sf sb sf si si si si}", "warm_up_s", monitor->warm_up_ns / 1e9,
                          "steady", !monitor->never_steady, "cooling_s", monitor->waited_ns / 1e9,
                          "retaken_moved", monitor->retaken_moved, "retaken_throttled",
                          monitor->retaken_throttled, "kept_throttled", monitor->kept_throttled,
                          "dropped_moved", monitor->dropped_moved));
    json_object_update_new(object,
                           json_pack("{si si}", "retaken_suspended", monitor->retaken_suspended,
                                     "kept_suspended", monitor->kept_suspended));
    return object;
}

[[gnu::format(printf, 3, 4)]] static void add_clause(char *line, size_t size, const char *format,
                                                     ...)
{
    char clause[96];
    va_list args;
    va_start(args, format);
    vsnprintf(clause, sizeof clause, format, args);
    va_end(args);
    size_t used = strlen(line);
    snprintf(line + used, size - used, "%s%s", used ? "; " : "", clause);
}

bool cpu_monitor_format_note(const struct cpu_monitor *monitor, char *line, size_t size)
{
    const struct cluster *cluster = monitor->cpu_selection->cluster;
    const struct {
        int count;
        const char *description;
    } samples[] = {
        {monitor->retaken_moved, "retaken after a change of core"},
        {monitor->dropped_moved, "dropped after a change of core"},
        {monitor->retaken_throttled, "retaken after throttling"},
        {monitor->kept_throttled, "kept although throttled"},
        {monitor->retaken_suspended, "retaken after a system suspend"},
        {monitor->kept_suspended, "kept although the system was suspended"},
    };
    char clauses[384] = "";
    bool timed = monitor->warm_up_ns > 0;
    if (timed && monitor->cpu_selection->contended)
        add_clause(clauses, sizeof clauses,
                   "another convbench was using it as this run began, so times may be too long");
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        if (samples[i].count)
            add_clause(clauses, sizeof clauses, "%d sample%s %s", samples[i].count,
                       samples[i].count == 1 ? "" : "s", samples[i].description);
    long lowest_khz = monitor->cap_khz.min ? monitor->cap_khz.min : monitor->best.cap_khz;
    if (below(lowest_khz, cluster->max_khz))
        add_clause(clauses, sizeof clauses, "capped as low as %ld of %ld MHz", lowest_khz / 1000,
                   cluster->max_khz / 1000);
    else if (cluster->midr && below(monitor->best.khz, cluster->max_khz))
        add_clause(clauses, sizeof clauses, "warm-up reached only %ld of %ld MHz",
                   monitor->best.khz / 1000, cluster->max_khz / 1000);
    if (monitor->never_steady)
        add_clause(clauses, sizeof clauses, "the speed was not steady after warm-up");
    if (*clauses)
        snprintf(line, size, "%s core: %s", cluster->name, clauses);
    return *clauses != '\0';
}
