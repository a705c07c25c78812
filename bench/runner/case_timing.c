#include "bench/runner/case_timing.h"

#include <math.h>

#include "bench/clock.h"
#include "tensor.h"

enum { PREEMPTION_RETAKES = 2 };

/* In a layerwise run, the CPU share is that of the whole network. This much time off the CPU could
 * be several times one layer's time. */
static constexpr double max_layerwise_off_cpu_share = 0.02;

bool is_case_warm(const struct case_runner *runner, size_t index)
{
    const struct plan *plan = runner->results.plan;
    enum cache_mode cache = plan->selection->cache;
    return cache == CACHE_WARM ||
           (cache == CACHE_NETWORK && plan->cases[index].layer == WHOLE_NETWORK);
}

static bool needs_preemption_retake(const struct case_runner *runner, size_t index,
                                    const struct timing *timing)
{
    const struct plan *plan = runner->results.plan;
    const struct bench_case *item = &plan->cases[index];
    if (plan->selection->cache != CACHE_NETWORK || item->layer == WHOLE_NETWORK)
        return is_preempted(item, timing->real_ns, timing->cpu_ns);
    /* A buffered timing was judged by the request that ran its network iteration. */
    return !timing->is_buffered && item->variant->threads == 1 &&
           timing->cpu_ns < (1 - max_layerwise_off_cpu_share) * timing->real_ns;
}

static bool time_with_retakes(struct case_runner *runner, size_t index, struct timing_params params,
                              int preemption_retakes_left, struct timing *timing)
{
    struct cpu_monitor *monitor = runner->results.plan->cases[index].variant->cpu_target->monitor;
    enum sample_verdict verdict;
    do {
        struct reading before = cpu_monitor_read(monitor);
        struct reply reply;
        if (!send_case_request(runner, index, &(struct request){REQUEST_TIME, .timing = params},
                               &reply))
            return false;
        *timing = reply.timing;
        params.is_retake = true;
        /* CPU_SETSIZE is no CPU's number, so a migrated pool counts as a migrated thread. */
        verdict = cpu_monitor_classify_sample(
            monitor, before, cpu_monitor_read(monitor), timing->first_cpu,
            timing->pool_migrated ? CPU_SETSIZE : timing->last_cpu);
    } while (cpu_monitor_prepare_retake(monitor, verdict) ||
             (needs_preemption_retake(runner, index, timing) && preemption_retakes_left-- > 0));
    return verdict != SAMPLE_MOVED;
}

bool time_case(struct case_runner *runner, size_t index, struct timing_params params,
               struct timing *timing)
{
    return time_with_retakes(runner, index, params, PREEMPTION_RETAKES, timing);
}

bool time_long_sample_loop(struct case_runner *runner, size_t index, int64_t warmup_count,
                           int64_t iteration_count, struct timing *timing)
{
    struct timing_params params = {warmup_count, iteration_count, 1};
    return time_with_retakes(runner, index, params, 0, timing);
}

void add_sample(struct case_result *result, struct timing timing)
{
    series_add(&result->real_ns, timing.real_ns);
    series_add(&result->cpu_ns, timing.cpu_ns);
}

void add_long_sample(struct case_result *result, double mean_ns, int64_t iteration_count)
{
    if (!result->long_sample_ns.count || iteration_count < result->long_iteration_count)
        result->long_iteration_count = iteration_count;
    series_add(&result->long_sample_ns, mean_ns);
}

/* Leaves the CPU's monitor alone, because other threads may be calibrating too: a timing from a
 * throttled CPU, or from another one, is good enough for sizing. */
static bool time_for_sizing(struct case_runner *runner, size_t index, struct timing_params params,
                            struct timing *timing)
{
    for (int retakes_left = PREEMPTION_RETAKES;; retakes_left--) {
        struct reply reply;
        if (!send_case_request(runner, index, &(struct request){REQUEST_TIME, .timing = params},
                               &reply))
            return false;
        *timing = reply.timing;
        if (!retakes_left || !needs_preemption_retake(runner, index, timing))
            return true;
        params.is_retake = true;
        params.warmup_count = 0;
    }
}

void calibrate_case(struct case_runner *runner, size_t index, double loop_ns)
{
    struct case_result *result = &runner->results.cases[index];
    struct case_state *state = &runner->states[index];
    result->iteration_count = 1;
    struct timing timing = {loop_ns};
    double start_ns = clock_ns();
    /* Verification's other instances have evicted this one. The warm-up costs nothing: after an odd
     * number of calls, the check at the end would need one more. */
    bool is_warm = is_case_warm(runner, index);
    time_for_sizing(runner, index, (struct timing_params){is_warm, 1, 1, true}, &timing);
    state->estimate_ns = timing.real_ns;
    state->iteration_cost_ns = MAX(is_warm ? 0 : clock_ns() - start_ns, timing.real_ns);
    for (int step = 0;
         is_warm && step < 2 && timing.real_ns < 3 * loop_ns && is_case_ok(runner, index); step++) {
        time_for_sizing(runner, index, (struct timing_params){0, result->iteration_count, 3, true},
                        &timing);
        state->estimate_ns = state->iteration_cost_ns = timing.real_ns;
        result->iteration_count = MAX(1, llround(loop_ns / timing.real_ns));
        if (result->iteration_count == 1)
            break;
    }
}
