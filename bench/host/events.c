#include "bench/host/events.h"

#include <perfmon/pfmlib_perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bench/host/arm_events.h"
#include "tensor.h"

enum { HYBRID_TYPE_SHIFT = 32, ARM_INST_RETIRED = 0x08, ARM_CPU_CYCLES = 0x11 };

/* As perf writes it, r11, or as a manual does, 0x11. */
static bool encode_raw(const struct pmu *pmu, const char *name, struct encoding *encoding)
{
    size_t prefix = strncasecmp(name, "0x", 2) == 0 ? 2 : *name == 'r';
    size_t digits = strspn(name + prefix, "0123456789abcdefABCDEF");
    if (!prefix || !digits || digits > 16 || name[prefix + digits])
        return false;
    *encoding = (struct encoding){pmu->type, {strtoull(name + prefix, nullptr, 16)}};
    return true;
}

static bool encode_with_libpfm(const struct pmu *pmu, const char *name, struct encoding *encoding)
{
    struct perf_event_attr attr = {.size = sizeof attr};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    if (pfm_initialize() != PFM_SUCCESS ||
        pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &request) != PFM_SUCCESS)
        return false;
    /* A modifier such as :k asks for what is never counted here. */
    if (strchr(name, ':') && !attr.exclude_kernel)
        return false;
    *encoding = (struct encoding){attr.type, {attr.config, attr.config1, attr.config2}};
    if (attr.type == PERF_TYPE_SOFTWARE)
        return true;
    if (attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE) {
        if (pmu->hybrid)
            encoding->config[0] |= (uint64_t)pmu->type << HYBRID_TYPE_SHIFT;
        return true;
    }
    if (pmu->arm && attr.type == PERF_TYPE_RAW)
        encoding->type = pmu->type;
    /* libpfm4 takes the table of the first core for all of them. */
    return encoding->type == pmu->type && pmu->like_first;
}

static const struct arm_event *arm_event_named(const char *name)
{
    for (const struct arm_event *event = arm_events; event->name; event++)
        if (strcasecmp(name, event->name) == 0)
            return event;
    return nullptr;
}

/* An event that the core lacks would open, and read 0. */
static bool arm_core_lacks(const struct pmu *pmu, const struct arm_event *event)
{
    struct encoding listed;
    return pmu->lists_events && event->code < ARM_FIRST_UNLISTED_EVENT &&
           !pmu_named_event(pmu, event->name, &listed);
}

bool event_encode(const struct pmu *pmu, const char *name, struct encoding *encoding)
{
    const struct arm_event *architectural = pmu->arm ? arm_event_named(name) : nullptr;
    if (architectural && arm_core_lacks(pmu, architectural))
        return false;
    if (encode_raw(pmu, name, encoding) || encode_with_libpfm(pmu, name, encoding) ||
        pmu_named_event(pmu, name, encoding))
        return true;
    if (architectural)
        *encoding = (struct encoding){pmu->type, {architectural->code}};
    return architectural != nullptr;
}

bool event_always_counts(const struct pmu *pmu, const struct encoding *encoding)
{
    uint32_t code = (uint32_t)encoding->config[0];
    if (encoding->type == PERF_TYPE_HARDWARE)
        return code == PERF_COUNT_HW_CPU_CYCLES || code == PERF_COUNT_HW_INSTRUCTIONS;
    return pmu->arm && encoding->type == pmu->type &&
           (code == ARM_CPU_CYCLES || code == ARM_INST_RETIRED);
}

bool event_is_confirmed(const struct pmu *pmu, const char *name, const struct encoding *encoding)
{
    struct encoding unused;
    if (encoding->type == PERF_TYPE_SOFTWARE || pmu_named_event(pmu, name, &unused))
        return true;
    if (!pmu->arm)
        return !encode_raw(pmu, name, &unused);
    /* A kernel that lists the core's events also checks generic events against that list. */
    return pmu->lists_events &&
           (encoding->type == PERF_TYPE_HARDWARE || encoding->type == PERF_TYPE_HW_CACHE);
}

static void list_generic(counter_visitor *visit, void *context)
{
    static const char *const events[][2] = {
        {"cycles", "core cycles"},
        {"instructions", "instructions completed"},
        {"branches", "branches completed"},
        {"branch-misses", "mispredicted branches"},
        {"cache-references", "accesses to a cache that the kernel chooses"},
        {"cache-misses", "misses in that cache"},
        {"stalled-cycles-frontend", "cycles with nothing to issue"},
        {"stalled-cycles-backend", "cycles in which nothing could be issued"},
        {"L1-dcache-loads", "reads from level 1"},
        {"L1-dcache-load-misses", "reads that missed level 1"},
        {"LLC-loads", "reads from the last level"},
        {"LLC-load-misses", "reads that missed the last level"},
        {"dTLB-load-misses", "reads that missed the TLB"},
        {"page-faults", "page faults; needs no PMU"},
        {"task-clock", "nanoseconds on a core; needs no PMU"},
    };
    for (size_t i = 0; i < COUNT_OF(events); i++)
        visit(context, "generic", events[i][0], events[i][1]);
}

static void list_libpfm(counter_visitor *visit, void *context)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t table = {.size = sizeof table};
        if (pfm_get_pmu_info(id, &table) != PFM_SUCCESS || !table.is_present ||
            table.type != PFM_PMU_TYPE_CORE)
            continue;
        char source[64];
        snprintf(source, sizeof source, "libpfm4 %s", table.name);
        for (int index = table.first_event; index >= 0; index = pfm_get_event_next(index)) {
            pfm_event_info_t event = {.size = sizeof event};
            if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS)
                visit(context, source, event.name, event.desc);
        }
    }
}

void counters_list(int cpu, counter_visitor *visit, void *context)
{
    struct pmu pmu = pmu_of_cpu(cpu);
    list_generic(visit, context);
    for (const struct arm_event *event = arm_events; pmu.arm && event->name; event++)
        if (!arm_core_lacks(&pmu, event))
            visit(context, "Arm architecture", event->name, event->summary);
    pmu_list(&pmu, visit, context);
    if (pmu.like_first)
        list_libpfm(visit, context);
    visit(context, "raw", "rCODE", "an event by its hexadecimal number, as in r11");
}
