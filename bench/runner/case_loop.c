#include "bench/runner/case_loop.h"

#include "bench/clock.h"
#include "tensor.h"

/* Long enough to hide the cost of a request, and far below its timeout. */
static constexpr double max_request_ns = 2e8;

bool loop_case_for_iterations(struct case_runner *runner, size_t index, int64_t iteration_count,
                              struct loop_totals *totals)
{
    /* In a layerwise run, a request times one iteration whatever its count. */
    const struct plan *plan = runner->results.plan;
    bool is_layerwise =
        plan->selection->cache == CACHE_NETWORK && plan->cases[index].layer != WHOLE_NETWORK;
    int64_t batch_size = is_layerwise ? 1 : iteration_count;
    for (int64_t done = 0; done < iteration_count; done += batch_size) {
        struct request request = {REQUEST_TIME, .timing = {0, batch_size, 1}};
        struct reply reply;
        double start_ns = clock_ns();
        if (!send_case_request(runner, index, &request, &reply))
            return false;
        totals->elapsed_ns += clock_ns() - start_ns;
        totals->iteration_ns += reply.timing.real_ns * (double)batch_size;
        totals->iteration_count += batch_size;
    }
    return true;
}

bool loop_case_for_duration(struct case_runner *runner, size_t index, double duration_s,
                            struct loop_totals *totals)
{
    double end_ns = totals->elapsed_ns + duration_s * 1e9;
    do {
        double request_ns = MIN(end_ns - totals->elapsed_ns, max_request_ns);
        double count = request_ns * (double)totals->iteration_count / MAX(totals->elapsed_ns, 1);
        if (!loop_case_for_iterations(runner, index, MAX((int64_t)count, 1), totals))
            return false;
    } while (totals->elapsed_ns < end_ns);
    return true;
}
