#include "bench/host/pmu.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "bench/host/midr.h"
#include "bench/host/sysfs.h"

#define DEVICES "/sys/bus/event_source/devices"

/* A core's PMU lists its CPUs in "cpus", unless it is x86's only one; others have a "cpumask". */
static bool serves(const char *device, int cpu)
{
    cpu_set_t cpus;
    if (sysfs_cpus(&cpus, DEVICES "/%s/cpus", device))
        return CPU_ISSET(cpu, &cpus);
    return strcmp(device, "cpu") == 0;
}

struct pmu pmu_of_cpu(int cpu)
{
    uint32_t midr = midr_of_cpu(cpu);
    struct pmu pmu = {.type = PERF_TYPE_RAW,
                      .midr = midr,
                      .arm = midr != 0,
                      .like_first = midr == midr_of_cpu(0)};
#if defined(__aarch64__)
    pmu.arm |= !sysfs_redirected();
#endif
    DIR *devices = sysfs_open_directory(DEVICES);
    if (!devices)
        return pmu;
    for (const struct dirent *device; !*pmu.name && (device = readdir(devices));) {
        if (!serves(device->d_name, cpu))
            continue;
        snprintf(pmu.name, sizeof pmu.name, "%.63s", device->d_name);
        pmu.type = (uint32_t)sysfs_number(DEVICES "/%s/type", pmu.name);
        pmu.hybrid = strncmp(pmu.name, "cpu_", strlen("cpu_")) == 0;
        struct encoding cycles;
        pmu.lists_events = pmu_named_event(&pmu, "cpu_cycles", &cycles);
    }
    closedir(devices);
    return pmu;
}

/* A term's format says where its bits go, lowest first: "config:0-7,32-35". */
static bool set_term(const struct pmu *pmu, const char *term, uint64_t value,
                     struct encoding *encoding)
{
    char format[64];
    sysfs_line(format, sizeof format, DEVICES "/%s/format/%s", pmu->name, term);
    char *next = strchr(format, ':');
    if (!next || next == format)
        return false;
    size_t word = isdigit((unsigned char)next[-1]) ? (size_t)(next[-1] - '0') : 0;
    if (word >= sizeof encoding->config / sizeof *encoding->config)
        return false;
    while (*next == ':' || *next == ',') {
        unsigned long bit = strtoul(next + 1, &next, 10);
        unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : bit;
        for (; bit <= last && bit < 64; bit++, value >>= 1)
            encoding->config[word] |= (value & 1) << bit;
    }
    return value == 0;
}

/* An event's file holds its terms: "event=0xc0,umask=0x01,inv". */
bool pmu_named_event(const struct pmu *pmu, const char *name, struct encoding *encoding)
{
    char file[COUNTER_NAME_SIZE] = "", terms[256], *rest;
    for (size_t i = 0; name[i] && i + 1 < sizeof file; i++)
        file[i] = (char)tolower((unsigned char)name[i]);
    if (!*pmu->name || strchr(file, '/') ||
        !sysfs_line(terms, sizeof terms, DEVICES "/%s/events/%s", pmu->name, file))
        return false;
    *encoding = (struct encoding){.type = pmu->type};
    for (char *term = strtok_r(terms, ",", &rest); term; term = strtok_r(nullptr, ",", &rest)) {
        char *value = strchr(term, '=');
        if (value)
            *value++ = '\0';
        if (!set_term(pmu, term, value ? strtoull(value, nullptr, 0) : 1, encoding))
            return false;
    }
    return true;
}

void pmu_list(const struct pmu *pmu, counter_visitor *visit, void *context)
{
    DIR *events = *pmu->name ? sysfs_open_directory(DEVICES "/%s/events", pmu->name) : nullptr;
    if (!events)
        return;
    for (const struct dirent *event; (event = readdir(events));) {
        struct encoding encoding;
        char summary[32];
        if (!pmu_named_event(pmu, event->d_name, &encoding))
            continue;
        snprintf(summary, sizeof summary, "r%llx", (unsigned long long)encoding.config[0]);
        visit(context, pmu->name, event->d_name, summary);
    }
    closedir(events);
}
