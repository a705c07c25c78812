/* The time that a job may take, and the random state for its scheduling. */
#ifndef BENCH_RUNNER_BUDGET_H
#define BENCH_RUNNER_BUDGET_H

#include <unistd.h>

#include "bench/clock.h"
#include "bench/results/machine.h"

struct budget {
    double start_ns, end_ns;
    bool is_explicit;               /* from --budget */
    unsigned short random_state[3]; /* for nrand48 */
    const struct machine *machine;
};

/* The seed differs from run to run, so that no effect of the order of cases repeats. */
static inline struct budget budget_start(double seconds, bool is_explicit,
                                         const struct machine *machine)
{
    double now_ns = clock_ns();
    unsigned long long bits = (unsigned long long)now_ns;
    return (struct budget){
        now_ns,
        now_ns + seconds * 1e9,
        is_explicit,
        {(unsigned short)bits, (unsigned short)(bits >> 16), (unsigned short)getpid()},
        machine};
}

static inline double budget_get_total_ns(const struct budget *budget)
{
    return budget->end_ns - budget->start_ns;
}

/* How long to wait for a throttled CPU: on top of the default budget, or within an explicit one. */
static inline double budget_get_cooling_limit_s(const struct budget *budget)
{
    double limit_s = 30, half_s = budget_get_total_ns(budget) * 0.5e-9;
    return budget->is_explicit && half_s < limit_s ? half_s : limit_s;
}

static inline double budget_get_remaining_ns(const struct budget *budget)
{
    double cooling_ns = budget->is_explicit ? 0 : machine_get_cooling_ns(budget->machine);
    return budget->end_ns + cooling_ns - clock_ns();
}

static inline double budget_get_used_share(const struct budget *budget)
{
    return 1 - budget_get_remaining_ns(budget) / budget_get_total_ns(budget);
}

#endif
