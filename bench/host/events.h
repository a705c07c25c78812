/* From an event's name to its numbers: a raw code, a name that libpfm4 knows, one that the kernel
 * lists, or one of Arm's architecture. */
#ifndef BENCH_HOST_EVENTS_H
#define BENCH_HOST_EVENTS_H

#include "bench/host/pmu.h"

/* False if the core behind `pmu` has no such event. */
bool event_encode(const struct pmu *pmu, const char *name, struct encoding *encoding);

/* Whether it counts cycles or instructions, which no running code leaves at 0. */
bool event_always_counts(const struct pmu *pmu, const struct encoding *encoding);

/* Whether the core is known to implement the event. One that it lacks opens too, and reads 0. */
bool event_is_confirmed(const struct pmu *pmu, const char *name, const struct encoding *encoding);

#endif
