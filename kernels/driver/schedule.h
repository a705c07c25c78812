/* The dependencies between the units of a program that has several threads, and the state of the
 * scheduler that runs them. */
#ifndef KERNELS_DRIVER_SCHEDULE_H
#define KERNELS_DRIVER_SCHEDULE_H

#include <stdatomic.h>

#include "kernels/driver/plan.h"

/* The units of an earlier phase of the same segment that must be complete first. */
struct dependency {
    struct dependency *next;
    size_t phase;
    struct range units[]; /* for each unit of the dependent phase; may be empty */
};

/* One group of steps. */
struct phase {
    const struct step *steps;
    size_t unit_count;
    size_t min_task_units; /* a smaller task would spend too much of its time on overhead */
    double unit_cycles;
    size_t segment; /* the phases before this index must be complete first */
    struct dependency *dependencies;
};

struct thread_load {
    alignas(CACHE_LINE_BYTES) double cycles; /* the estimate for the tasks of the last run */
    double busy_ns;                          /* the time that they took */
};

enum { UNITS_PER_WORD = 64 };

struct schedule {
    struct phase *phases;
    size_t phase_count;
    /* [thread][phase]: the units that nobody has claimed, as first | end << 16. */
    _Atomic uint32_t *queues;
    size_t queue_stride;
    _Atomic uint64_t *complete_units; /* [phase][word]: one bit per unit */
    size_t word_count;
    struct thread_load *loads;
    double *shares; /* of each thread: proportional to its speed in the recent runs */
};

/* Returns nullptr if out of memory. Requires the arena. */
struct schedule *schedule_create(const struct program *program);
void schedule_free(struct schedule *schedule);

/* The units of dependency->phase that `units` of the dependent phase wait for. May be empty. */
static inline struct range get_required_units(const struct dependency *dependency,
                                              struct range units)
{
    struct range required = {};
    for (size_t unit = units.first; unit < units.end; unit++)
        required = unite_ranges(required, dependency->units[unit]);
    return required;
}

/* Moves schedule.shares towards the speeds in schedule.loads. */
void update_shares(const struct program *program);
/* Runs the phases [phases.first, phases.end) on the pool. The earlier ones must be complete. */
void dispatch_phases(const struct program *program, struct range phases);

#endif
