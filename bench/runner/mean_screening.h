/* Sizes the long pairs with which `ab` looks for occasional slow calls. The iteration count of a
 * long pair is the longest period of such calls that it is certain to see. */
#ifndef BENCH_RUNNER_MEAN_SCREENING_H
#define BENCH_RUNNER_MEAN_SCREENING_H

#include "bench/runner/ab_rounds.h"

/* A grossly slower case needs none. */
case_predicate lacks_long_pair;

/* Gives a long pair to each case that lacks one, with the largest iteration count for which that
 * takes `duration_ns`. */
void screen_means(struct ab_schedule *schedule, double duration_ns);

/* Of the cases whose long pairs were short and showed nothing, selects the cheapest few for a
 * longer one. Returns the estimated time of their round. */
double select_for_rescreening(struct ab_schedule *schedule);

#endif
