#include "bench/worker/sampler.h"

#include <inttypes.h>

#include "bench/host/core_rates.h"
#include "bench/host/counters.h"
#include "bench/memory.h"
#include "bench/statistics.h"
#include "bench/verify/fp_state.h"
#include "bench/worker/thread_usage.h"
#include "bench/worker/timing_loop.h"

/* `probe` may be nullptr. */
static bool run_iterations(const struct backend_instance *instance, struct probe_state *probe,
                           int64_t count)
{
    bool (*const run)(void *) = instance->backend->run;
    bool ok = true;
    while (count-- > 0)
        ok &= probe ? run_with_probe(probe, run, instance->state) : run(instance->state);
    return ok;
}

/* Returns the outcome of unchecked iterations, of which `ok` says whether all returned true. */
static enum outcome get_outcome(const struct case_session *session, bool ok, struct cb_error *error)
{
    if (!check_fp_state("run", error) || !check_pool_fp_state(session->target.pool, "run", error))
        return OUTCOME_FAILED;
    if (!ok && !*error->text)
        cb_fail(error, "run returned false");
    if (!ok)
        return OUTCOME_FAILED;
    if (!session->probe.stale_count)
        return OUTCOME_OK;
    cb_fail(error,
            "the output did not follow a change of the input in %" PRIu64 " of %" PRIu64
            " timed iterations: run must compute from the current input on every call",
            session->probe.stale_count, session->probe.toggle_count);
    return OUTCOME_WRONG;
}

struct preparation {
    struct case_session *session;
    struct cb_error *error;
};

static bool prepare_iteration(void *context)
{
    const struct preparation *preparation = context;
    return case_session_prepare_iteration(preparation->session, preparation->error);
}

static bool time_standalone(struct case_session *session, struct timing_params params,
                            struct timing *timing, struct cb_error *error)
{
    const struct backend_instance *instance = session->instance;
    struct timing_loop loop = {
        .body = instance->backend->run,
        .state = instance->state,
        .probe = session->probe.word_count ? &session->probe : nullptr,
        .prepare_iteration = session->cold ? prepare_iteration : nullptr,
        .context = &(struct preparation){session, error},
    };
    /* An instance's first call needs no toggle. Leaving it out where that makes the count even
     * saves the check at the end a call on the restored input. */
    int64_t call_count = params.warmup_count + params.loop_count * params.iteration_count;
    int64_t plain_count = params.warmup_count && !session->was_timed ? call_count % 2 : 0;
    if (!run_iterations(instance, nullptr, plain_count) ||
        !run_iterations(instance, loop.probe, params.warmup_count - plain_count))
        return false;

    double real_ns[MAX_LOOP_COUNT], cpu_ns[MAX_LOOP_COUNT];
    size_t loop_count = (size_t)params.loop_count;
    struct thread_usage start = read_thread_usage();
    for (size_t i = 0; i < loop_count; i++) {
        struct loop_time time;
        if (!measure_loop(&loop, params.iteration_count, &time))
            return false;
        real_ns[i] = time.real_ns;
        cpu_ns[i] = time.cpu_ns;
    }
    *timing = (struct timing){sort_and_get_median(real_ns, loop_count),
                              sort_and_get_median(cpu_ns, loop_count)};
    if (params.report_quickest)
        *timing = (struct timing){real_ns[0], cpu_ns[0]};
    record_thread_usage(start, timing);
    return true;
}

enum outcome time_open_case(struct case_session *session, struct timing_params params,
                            struct timing *timing, struct cb_error *error)
{
    /* A single call without a warm-up may be a paced one, whose latency includes the ramp. The
     * quickest loop is for sizing, or for `ab`, whose sides share the ramp. */
    if (!params.report_quickest && (params.warmup_count || params.loop_count > 1))
        wait_for_vector_peak(session->target.pool, session->target.features);
    bool ok = session->layerwise ? layerwise_runner_time(session->layerwise, session->layer, params,
                                                         session->probe.word_count > 0, timing)
                                 : time_standalone(session, params, timing, error);
    session->was_timed = true;
    return get_outcome(session, ok, error);
}

static json_t *collect_counts(struct counters *counters, int64_t iteration_count)
{
    struct count counts[COUNTERS_MAX];
    size_t event_count = counters_collect(counters, counts);
    json_t *values = json_object(), *missing = json_object();
    for (size_t i = 0; i < event_count; i++) {
        if (counts[i].status == COUNT_OK)
            json_object_set_new(values, counts[i].name,
                                json_real((double)counts[i].value / (double)iteration_count));
        else
            json_object_set_new(missing, counts[i].name, json_text(counts[i].reason));
    }
    return json_pack("{so so}", "counts", values, "missing", missing);
}

enum outcome count_open_case(struct case_session *session, struct timing_params params,
                             const char *event_names, json_t **details, struct cb_error *error)
{
    struct counters *counters = counters_open(event_names, error);
    if (!counters)
        return OUTCOME_FAILED;
    size_t group_count = counters_pass_count(counters);
    struct probe_state *probe =
        session->probe.word_count && !session->layerwise ? &session->probe : nullptr;
    /* A warm loop is counted in one piece; otherwise each iteration is, without its preparation. */
    int64_t batch_size = session->layerwise || session->cold ? 1 : params.iteration_count;
    bool ok = !group_count || (case_session_prepare_iteration(session, error) &&
                               run_iterations(session->instance, probe, params.warmup_count));
    for (size_t group = 0; group < group_count; group++) {
        for (int64_t done = 0; ok && done < params.iteration_count; done += batch_size) {
            ok = case_session_prepare_iteration(session, error);
            counters_start(counters, group);
            ok = ok && run_iterations(session->instance, probe, batch_size);
            counters_stop(counters, group);
        }
    }
    *details = collect_counts(counters, params.iteration_count);
    counters_close(counters);
    return get_outcome(session, ok, error);
}
