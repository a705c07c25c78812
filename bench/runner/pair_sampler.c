#include "bench/runner/pair_sampler.h"

#include <math.h>
#include <stdlib.h>

#include "bench/clock.h"
#include "bench/memory.h"
#include "bench/runner/case_timing.h"
#include "bench/runner/pair_estimator.h"
#include "tensor.h"

static constexpr double loop_ns = 5e4;
/* The sides of a long pair alternate this often, which cancels all but the fastest drift. */
static constexpr double long_pair_loop_ns = 4e5;

enum { MAX_INSTANCE_COUNT = 32 };
/* Turns end once they are steady, or after max_turns_ns. One turn of each side is enough if the two
 * take long_turns_ns and are not disturbed, or if they take max_repeated_turns_ns. */
static constexpr double max_turns_ns = 7e6;
static constexpr double long_turns_ns = 3e6;
static constexpr double disturbed_excess = 0.045;
static constexpr double max_repeated_turns_ns = 8e7;
/* Two consecutive calls of this length may both include a timer interrupt, at 1 kHz. */
static constexpr double often_interrupted_ns = 4e5;

void calibrate_for_ab(struct case_runner *runner, size_t index)
{
    calibrate_case(runner, index, loop_ns);
}

void match_sides(const struct pair_sampler *sampler)
{
    struct case_runner *base = &sampler->runners[SIDE_BASE], *new = &sampler->runners[SIDE_NEW];
    for (size_t i = 0; i < sampler->comparison->plan->count; i++) {
        /* The first iterations of a loop are slightly slower, so unequal counts would bias the
         * ratio. Sides that are far apart keep their counts. */
        int64_t *base_count = &base->results.cases[i].iteration_count;
        int64_t *new_count = &new->results.cases[i].iteration_count;
        if (MAX(*base_count, *new_count) <= 4 * MIN(*base_count, *new_count))
            *base_count = *new_count = MIN(*base_count, *new_count);
        /* The probe costs a few nanoseconds, so both sides have one or neither does. */
        if (!base->states[i].probe.word_count || !new->states[i].probe.word_count)
            base->states[i].probe = new->states[i].probe = (struct input_probe){};
    }
}

double get_iteration_cost_ns(const struct pair_sampler *sampler, size_t index)
{
    return sampler->runners[SIDE_BASE].states[index].iteration_cost_ns +
           sampler->runners[SIDE_NEW].states[index].iteration_cost_ns;
}

/* Of the slower side. */
static double get_estimate_ns(const struct pair_sampler *sampler, size_t index)
{
    return MAX(sampler->runners[SIDE_BASE].states[index].estimate_ns,
               sampler->runners[SIDE_NEW].states[index].estimate_ns);
}

/* Whether the first turns of the two sides together took longer than usual. */
static bool is_start_disturbed(const struct pair_sampler *sampler, size_t index,
                               const struct timing *turns)
{
    double ratio = 1;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct case_runner *runner = &sampler->runners[side];
        const struct series *samples = &runner->results.cases[index].real_ns;
        double usual_ns = samples->count ? get_median(samples) : runner->states[index].estimate_ns;
        ratio *= turns[side].real_ns / usual_ns;
    }
    return ratio > 1 + disturbed_excess;
}

static double get_latest_setup_ns(const struct pair_sampler *sampler, size_t index)
{
    double setup_ns = 0;
    for (int side = 0; side < SIDE_COUNT; side++) {
        const struct series *setups = &sampler->runners[side].results.cases[index].setup_ns;
        setup_ns += setups->values[setups->count - 1];
    }
    return setup_ns;
}

/* The rule treats both sides alike and ignores their ratio, so it does not bias that. Instances are
 * timed for at least as long as they took to prepare: large weights settle slowly in the caches. */
static bool has_enough_turns(const struct pair_sampler *sampler, size_t index,
                             const struct timing *turns, size_t turn_count, double elapsed_ns,
                             double duration_ns)
{
    if (!is_case_warm(sampler->runners, index))
        return turn_count >= WINDOW_TURN_COUNT;
    if (elapsed_ns < get_latest_setup_ns(sampler, index))
        return false;
    if (turn_count < WINDOW_TURN_COUNT)
        return elapsed_ns >= MAX(long_turns_ns, duration_ns) &&
               (elapsed_ns > max_repeated_turns_ns || !is_start_disturbed(sampler, index, turns));
    size_t min_turn_count = duration_ns > 0 ? 2 * WINDOW_TURN_COUNT : WINDOW_TURN_COUNT;
    return elapsed_ns >= MAX(max_turns_ns, duration_ns / 2) ||
           (turn_count >= min_turn_count && are_turns_steady(turns, turn_count));
}

/* The sides alternate. A warm turn is the quickest of two or three loops, of which the first serves
 * as the warm-up after the other side. `duration_ns` is that of the whole pair. */
static bool measure_turns(const struct pair_sampler *sampler, size_t index, int first_side,
                          double duration_ns, struct timing_pair *result)
{
    bool is_warm = is_case_warm(sampler->runners, index);
    struct timing_params params = {!is_warm, .loop_count = 1 + is_warm, .report_quickest = true};
    if (is_warm && duration_ns > 0 && get_estimate_ns(sampler, index) > often_interrupted_ns)
        params.loop_count++;
    struct timing turns[MAX_TURN_COUNT];
    size_t turn_count = 0;
    double start_ns = clock_ns();
    do {
        for (int i = 0; i < SIDE_COUNT; i++) {
            struct case_runner *runner = &sampler->runners[first_side ^ i];
            params.iteration_count = runner->results.cases[index].iteration_count;
            if (!time_case(runner, index, params, &turns[turn_count++]))
                return false;
        }
    } while (turn_count < MAX_TURN_COUNT && !has_enough_turns(sampler, index, turns, turn_count,
                                                              clock_ns() - start_ns, duration_ns));
    *result = get_median_window(turns, turn_count, first_side);
    return true;
}

/* The side that runs at position `step` of ABBAABBA..., which cancels a steady drift. */
static int get_abba_side(int first_side, int64_t step)
{
    return first_side ^ (int)((step + 1) / 2 % 2);
}

struct long_timing {
    int64_t iteration_count; /* of each side */
    /* If neither side ever blocked, all time off the CPU was preemption, and this is of CPU time.
     * Otherwise the waits may be the backend's own, and it is of real time on both sides. */
    double mean_ns[SIDE_COUNT];
    struct timing_pair quickest; /* of the ABBA with the median ratio of quickest loops */
};

static bool measure_long_abba(const struct pair_sampler *sampler, size_t index, int first_side,
                              int64_t min_iteration_count, struct long_timing *result)
{
    double loop_iterations = is_case_warm(sampler->runners, index)
                                 ? ceil(long_pair_loop_ns / get_estimate_ns(sampler, index))
                                 : 1;
    size_t abba_count = (size_t)ceil((double)min_iteration_count / loop_iterations / 2);
    int64_t loop_count = 2 * (int64_t)abba_count;
    int64_t iterations_per_loop = (min_iteration_count + loop_count - 1) / loop_count;
    result->iteration_count = loop_count * iterations_per_loop;

    struct timing_pair *abbas = allocate(abba_count, sizeof *abbas);
    struct timing sums[SIDE_COUNT] = {};
    bool never_blocked = true, ok = true;
    /* Requested as loops: a warm-up would also wait for the core's peak rate, for milliseconds. */
    for (int i = 0; ok && i < SIDE_COUNT; i++)
        ok = time_long_sample_loop(&sampler->runners[first_side ^ i], index, 0, 1,
                                   &(struct timing){});
    for (int64_t step = 0; ok && step < SIDE_COUNT * loop_count; step++) {
        int side = get_abba_side(first_side, step);
        struct timing timing = {}, *quickest = &abbas[step / 4].sides[side];
        ok = time_long_sample_loop(&sampler->runners[side], index, 0, iterations_per_loop, &timing);
        sums[side].real_ns += timing.real_ns;
        sums[side].cpu_ns += timing.cpu_ns;
        never_blocked &= timing.never_blocked;
        if (quickest->real_ns == 0 || timing.real_ns < quickest->real_ns)
            *quickest = timing;
    }
    for (int side = 0; side < SIDE_COUNT; side++)
        result->mean_ns[side] =
            (never_blocked ? sums[side].cpu_ns : sums[side].real_ns) / (double)loop_count;
    if (ok)
        result->quickest = get_trimmed_mean(abbas, abba_count, (abba_count - 1) / 2);
    free(abbas);
    return ok;
}

/* Returns the side that goes first, or -1 if the case is not open on both. The choice is random, so
 * that each of two equal sides is as likely to be the slower one. */
static int open_pair(const struct pair_sampler *sampler, size_t index)
{
    int first_side = (int)(nrand48(sampler->random_state) >> 30);
    if (!open_case(&sampler->runners[first_side], index))
        return -1;
    if (open_case(&sampler->runners[!first_side], index))
        return first_side;
    close_case(&sampler->runners[first_side], index, CHECK_UNLESS_PROBED);
    return -1;
}

/* Returns whether the case is still ok on both sides. */
static bool close_pair(const struct pair_sampler *sampler, size_t index, int first_side,
                       enum close_check check)
{
    close_case(&sampler->runners[first_side], index, check);
    close_case(&sampler->runners[!first_side], index, check);
    return is_case_paired(sampler->comparison, index);
}

static void add_pair(struct paired_comparison *comparison, size_t index, struct timing_pair pair)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        add_sample(&comparison->sides[side]->cases[index], pair.sides[side]);
    series_add(&comparison->cases[index].round_indices, (double)comparison->round_count - 1);
}

static bool sample_instances(const struct pair_sampler *sampler, size_t index, double duration_ns,
                             struct timing_pair *result)
{
    int first_side = open_pair(sampler, index);
    if (first_side < 0)
        return false;
    bool is_timed = measure_turns(sampler, index, first_side, duration_ns, result);
    return close_pair(sampler, index, first_side, CHECK_UNLESS_PROBED) && is_timed;
}

static void request_new_pages(const struct pair_sampler *sampler, size_t index, bool is_needed)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        sampler->runners[side].states[index].needs_new_pages = is_needed;
}

/* The physical pages of an instance's buffers bias all its timings, by up to 2% for a layer that
 * is bound by the caches. So extra time goes to more instances, not only to more turns. */
double sample_pair(const struct pair_sampler *sampler, size_t index, double duration_ns)
{
    struct paired_comparison *comparison = sampler->comparison;
    struct timing_pair results[MAX_INSTANCE_COUNT];
    size_t count = 0;
    /* The first instances may also start the workers, so their time is taken from an estimate. */
    double start_ns = clock_ns();
    bool ok = sample_instances(sampler, index, duration_ns, &results[count++]);
    double cost_ns = clock_ns() - start_ns;
    double elapsed_ns = 2 * MIN_CALL_COUNT * get_iteration_cost_ns(sampler, index);
    request_new_pages(sampler, index, true);
    while (ok && count < MAX_INSTANCE_COUNT &&
           elapsed_ns * (1 + 0.5 / (double)count) < duration_ns) {
        start_ns = clock_ns();
        ok = sample_instances(sampler, index, duration_ns, &results[count++]);
        double instance_ns = clock_ns() - start_ns;
        elapsed_ns += instance_ns;
        cost_ns = MIN(cost_ns, instance_ns);
    }
    request_new_pages(sampler, index, false);
    if (!ok)
        return cost_ns;
    add_pair(comparison, index, get_trimmed_mean(results, count, (count + 1) / 5));
    update_case_change(comparison, index);
    return cost_ns;
}

static void add_long_pair(struct paired_comparison *comparison, size_t index,
                          const struct long_timing *timing)
{
    const struct paired_case *item = &comparison->cases[index];
    /* The first long pair also serves as a pair, which saves a round. Later ones do not, since
     * their loops are more likely to include the occasional slow calls that they are taken for. */
    if (item->mean.pair_count == 0)
        add_pair(comparison, index, timing->quickest);
    for (int side = 0; side < SIDE_COUNT; side++) {
        struct case_result *result = &comparison->sides[side]->cases[index];
        /* Shorter long pairs that showed nothing certain must not outvote this one. */
        if (!has_persistent_departure(item) &&
            timing->iteration_count > result->long_iteration_count)
            series_free(&result->long_sample_ns);
        add_long_sample(result, timing->mean_ns[side], timing->iteration_count);
    }
    update_case_change(comparison, index);
}

double sample_long_pair(const struct pair_sampler *sampler, size_t index, int64_t iteration_count,
                        double duration_ns)
{
    double start_ns = clock_ns();
    int64_t extended_count =
        MAX(iteration_count, (int64_t)(duration_ns / get_iteration_cost_ns(sampler, index)));
    int first_side = open_pair(sampler, index);
    if (first_side < 0)
        return 0;
    struct long_timing timing;
    bool is_timed = measure_long_abba(sampler, index, first_side, extended_count, &timing);
    if (close_pair(sampler, index, first_side, CHECK_NEW_INPUT) && is_timed)
        add_long_pair(sampler->comparison, index, &timing);
    return (clock_ns() - start_ns) * (double)iteration_count / (double)extended_count;
}
