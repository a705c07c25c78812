/* Reduces the alternating turns of `ab`'s two sides to one timing of each. */
#ifndef BENCH_RUNNER_PAIR_ESTIMATOR_H
#define BENCH_RUNNER_PAIR_ESTIMATOR_H

#include "bench/protocol/protocol.h"
#include "bench/results/paired_comparison.h"

enum { WINDOW_TURN_COUNT = 4, MAX_TURN_COUNT = 32 };

/* Only real_ns and cpu_ns are set. */
struct timing_pair {
    struct timing sides[SIDE_COUNT];
};

/* Of all windows of consecutive turns, returns the one with the median ratio of the sides' quickest
 * turns. The quickest turn omits interrupts. The median omits the windows in which the core changed
 * speed, which it does within milliseconds and by tens of percent. `turn_count` is even. */
struct timing_pair get_median_window(const struct timing *turns, size_t turn_count, int first_side);

/* Whether each side's last turn took as long as its previous one. Needs WINDOW_TURN_COUNT turns. */
bool are_turns_steady(const struct timing *turns, size_t turn_count);

/* Sorts `pairs` by ratio, and returns each side's geometric mean without the first and the last
 * `trim_count`. */
struct timing_pair get_trimmed_mean(struct timing_pair *pairs, size_t count, size_t trim_count);

#endif
