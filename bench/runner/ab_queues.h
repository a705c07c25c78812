/* Chooses the cases of `ab`'s next round, by weighted fair queuing. The intervals hold whichever
 * cases are chosen. */
#ifndef BENCH_RUNNER_AB_QUEUES_H
#define BENCH_RUNNER_AB_QUEUES_H

#include "bench/runner/ab_rounds.h"

enum ab_queue {
    QUEUE_SLOWER,     /* undecided cases whose estimate is above the threshold */
    QUEUE_UNSURE,     /* those whose estimate is too imprecise to tell, or that lack a bound */
    QUEUE_NETWORK,    /* the same for whole networks, which cost as much as all their layers */
    QUEUE_FASTER,     /* undecided cases that look faster */
    QUEUE_DETACHED,   /* those that are too slow for the rounds of their totals */
    QUEUE_TOTALS,     /* the members of totals that look slower or lack a bound */
    QUEUE_FULL,       /* all undecided cases, and the members of all undecided totals */
    QUEUE_MEAN,       /* long pairs of cases whose mean departs far from their quickest loop */
    QUEUE_MINOR_MEAN, /* the same for departures that are small enough to be noise */
    QUEUE_RESCREEN,   /* longer long pairs */
    QUEUE_COUNT,
};

/* Starts zeroed. */
struct ab_queues {
    double virtual_ns[QUEUE_COUNT]; /* the time that a queue has used, over its weight */
};

case_predicate is_undecided;

/* Selects the cases of QUEUE_FULL. Returns the estimated time of their round. */
double select_full_round(struct ab_schedule *schedule);

/* Returns false if no queue has work that fits the budget. */
bool run_queued_round(struct ab_schedule *schedule, struct ab_queues *queues);

#endif
