/* A core's performance monitoring unit, as the kernel shows it. Each cluster may have its own. */
#ifndef BENCH_HOST_PMU_H
#define BENCH_HOST_PMU_H

#include "bench/host/counters.h"

/* What perf_event_attr needs to name an event. */
struct encoding {
    uint32_t type;
    uint64_t config[3];
};

struct pmu {
    char name[64]; /* empty if the kernel's files show none */
    uint32_t type; /* for raw codes */
    uint32_t midr; /* of the core; tells clusters apart when sysfs hides their PMUs */
    bool arm;
    bool hybrid;       /* Intel's: generic events must name their PMU too */
    bool like_first;   /* the core is of CPU 0's kind */
    bool lists_events; /* on Arm, those that the core says it implements */
};

struct pmu pmu_of_cpu(int cpu);

/* Finds `name`, in any case, among the events that the kernel lists for this PMU. */
bool pmu_named_event(const struct pmu *pmu, const char *name, struct encoding *encoding);

void pmu_list(const struct pmu *pmu, counter_visitor *visit, void *context);

#endif
