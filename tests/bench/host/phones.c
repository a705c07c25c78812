#include "tests/bench/host/phones.h"

#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tensor.h"

#define PMUS "sys/bus/event_source/devices"

struct group {
    int first, last;
    uint32_t midr;
    int max_khz;
    int capacity;    /* 0: the kernel is too old to have the file */
    const char *pmu; /* nullptr: the group before has it too */
};

static const struct phone {
    const char *name;
    struct group groups[5];
    const char *zones[6][2];
} phones[] = {
    {"snapdragon-855",
     {{0, 3, 0x51df805e, 1785600, 378, "armv8_cortex_a55"},
      {4, 6, 0x51df804e, 2419200, 871, "armv8_cortex_a76"},
      {7, 7, 0x51df804e, 2841600, 1024}},
     {{"battery", "61000"},
      {"soc", "97"},
      {"cpu-0-0-usr", "38200"},
      {"cpu-1-7-usr", "44600"},
      {"cpu-1-6-step", "-40000"}}},
    {"snapdragon-8-gen-3",
     {{0, 1, 0x410fd801, 2265600, 379, "armv8_pmuv3"},
      {2, 4, 0x410fd811, 3148800, 923},
      {5, 6, 0x410fd811, 2956800, 867},
      {7, 7, 0x410fd821, 3302400, 1024}},
     {{"cpuss-0", "41000"}}},
    /* With the clocks of a phone whose little cores were taken for its only ones. */
    {"snapdragon-810",
     {{0, 3, 0x410fd032, 1512000, 0, "armv8_cortex_a53"},
      {4, 7, 0x411fd071, 2016000, 0, "armv8_cortex_a57"}},
     {{"tsens_tz_sensor7", "47"}}},
    {"exynos-9810",
     {{0, 3, 0x410fd051, 1794000, 0, "armv8_cortex_a55"},
      {4, 7, 0x531f0020, 2704000, 0, "armv8_mongoose"}},
     {{"BIG", "52000"}, {"LITTLE", "45000"}, {"G3D", "58000"}}},
};

static void locate(char full[PATH_MAX], const char *path, va_list args)
{
    int length = snprintf(full, PATH_MAX, "%s/", getenv("CONVBENCH_SYSROOT"));
    vsnprintf(full + length, PATH_MAX - (size_t)length, path, args);
}

void sysroot_write(const char *line, const char *path, ...)
{
    char full[PATH_MAX];
    va_list args;
    va_start(args, path);
    locate(full, path, args);
    va_end(args);
    for (char *slash = full; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(full, 0700);
        *slash = '/';
    }
    FILE *file = fopen(full, "w");
    if (!file || fprintf(file, "%s\n", line) < 0 || fclose(file) != 0)
        abort();
}

void sysroot_delete(const char *path, ...)
{
    char full[PATH_MAX];
    va_list args;
    va_start(args, path);
    locate(full, path, args);
    va_end(args);
    if (remove(full) != 0)
        abort();
}

/* Valid until the next call. */
[[gnu::format(printf, 1, 2)]] static const char *text(const char *format, ...)
{
    static char line[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    return line;
}

static void write_cpu(const struct group *group, int cpu)
{
    sysroot_write(text("0x%016x", group->midr), CPU_FILES "/cpu%d/regs/identification/midr_el1",
                  cpu);
    sysroot_write(text("%d", cpu), CPU_FILES "/cpu%d/topology/thread_siblings_list", cpu);
    if (group->capacity)
        sysroot_write(text("%d", group->capacity), CPU_FILES "/cpu%d/cpu_capacity", cpu);
    /* Caches are listed, but without a size. */
    sysroot_write("1", CPU_FILES "/cpu%d/cache/index0/level", cpu);
    sysroot_write("Data", CPU_FILES "/cpu%d/cache/index0/type", cpu);

    char policy[32];
    snprintf(policy, sizeof policy, "../cpufreq/policy%d", group->first);
    if (symlink(policy, text("%s/" CPU_FILES "/cpu%d/cpufreq", getenv("CONVBENCH_SYSROOT"), cpu)))
        abort();
}

static void write_policy(const struct group *group)
{
    static const char *const clocks[] = {"cpuinfo_max", "scaling_max", "scaling_cur"};
    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        sysroot_write(text("%d", group->max_khz), CPU_FILES "/cpufreq/policy%d/%s_freq",
                      group->first, clocks[i]);
    sysroot_write("schedutil", CPU_FILES "/cpufreq/policy%d/scaling_governor", group->first);
}

static void write_pmu(const struct group *group, int type)
{
    static const char *const events[][2] = {
        {"l1d_cache_refill", "event=0x0003"}, {"l1d_cache", "event=0x0004"},
        {"inst_retired", "event=0x0008"},     {"cpu_cycles", "event=0x0011"},
        {"stall_backend", "event=0x0024"},    {"stall_backend_mem", "event=0x4005"},
    };
    const struct group *last = group;
    while (last[1].midr && !last[1].pmu)
        last++;
    sysroot_write(text("%d-%d", group->first, last->last), PMUS "/%s/cpus", group->pmu);
    sysroot_write(text("%d", type), PMUS "/%s/type", group->pmu);
    sysroot_write("config:0-15", PMUS "/%s/format/event", group->pmu);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        sysroot_write(events[i][1], PMUS "/%s/events/%s", group->pmu, events[i][0]);
    for (int cpu = group->first; cpu <= last->last; cpu++)
        sysroot_write(text("%d", type), "fake/pmu-of-cpu%d", cpu);
}

static void write_files(const struct phone *phone)
{
    sysroot_write("0-7", CPU_FILES "/present");
    sysroot_write("0-7", CPU_FILES "/online");
    sysroot_write("1", PMUS "/software/type");
    sysroot_write("0", PMUS "/arm_dsu_0/cpumask");
    int pmu_type = 8;
    for (const struct group *group = phone->groups; group->midr; group++) {
        write_policy(group);
        for (int cpu = group->first; cpu <= group->last; cpu++)
            write_cpu(group, cpu);
        if (group->pmu)
            write_pmu(group, pmu_type++);
    }
    for (int i = 0; phone->zones[i][0]; i++) {
        sysroot_write(phone->zones[i][0], "sys/class/thermal/thermal_zone%d/type", i);
        sysroot_write(phone->zones[i][1], "sys/class/thermal/thermal_zone%d/temp", i);
    }
}

bool phone_write(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(phones); i++) {
        if (strcmp(name, phones[i].name) == 0) {
            write_files(&phones[i]);
            return true;
        }
    }
    if (strcmp(name, "blank") != 0)
        return false;
    sysroot_write("0-3", CPU_FILES "/online");
    sysroot_write("0", CPU_FILES "/cpu0/cpufreq/cpuinfo_max_freq");
    return true;
}

int sysroot_create(void **)
{
    char directory[] = P_tmpdir "/convbench-sysroot-XXXXXX";
    return mkdtemp(directory) ? setenv("CONVBENCH_SYSROOT", directory, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

int sysroot_remove(void **)
{
    const char *directory = getenv("CONVBENCH_SYSROOT");
    return directory ? nftw(directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS) : -1;
}
