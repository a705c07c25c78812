#include "bench/runner/case_runner.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/results/description.h"
#include "tensor.h"

void case_runner_set_plan(struct case_runner *runner, const struct plan *plan,
                          struct machine *machine)
{
    struct result_set *results = &runner->results;
    results->executable = runner->client.executable;
    results->description = runner->client.description;
    results->plan = plan;
    results->machine = runner->machine = machine;
    results->cases = allocate(plan->count, sizeof *results->cases);
    runner->states = allocate(plan->count, sizeof *runner->states);
    runner->data_cache = case_data_cache_create(plan);
}

void case_runner_free(struct case_runner *runner)
{
    worker_client_free(&runner->client);
    case_data_cache_free(runner->data_cache);
    free(runner->states);
    result_set_free(&runner->results);
    *runner = (struct case_runner){};
}

static bool is_layerwise(const struct case_runner *runner)
{
    return runner->results.plan->selection->cache == CACHE_NETWORK;
}

/* Enough for the oracle and scalar loops on a little core. After a backend's first hang it is
 * shorter, so that one that hangs on every layer does not take minutes. */
static double get_timeout_s(const struct case_runner *runner, size_t index,
                            const struct request *request)
{
    const struct plan *plan = runner->results.plan;
    struct bench_case item = plan->cases[index];
    if (is_layerwise(runner))
        item.layer = WHOLE_NETWORK;
    uint64_t work =
        get_case_macs(plan, &item) + get_case_work(plan, &item, &(struct cb_choice){}).bytes;
    double timeout_s = (item.variant == runner->last_hung ? 1.5 : 10) + (double)work / 2e7;
    /* Verification makes two calls for each of `call_count`, and five to detect reused results:
     * allow each 1 s and 5 ns a MAC. */
    if (request->type == REQUEST_VERIFY && item.variant != runner->last_hung)
        timeout_s += (2 * (double)request->call_count + 5) * (1 + (double)work / 2e8);
    /* Each sample runs on the oracle and on the backend, and so does each window of operators. */
    if (request->type == REQUEST_VERIFY && is_case_whole_model(&plan->cases[index]) &&
        item.variant != runner->last_hung)
        timeout_s += (double)(plan->selection->sample_count + MIN(plan->network->count / 8, 64)) *
                     (0.1 + (double)work / 1e8);
    /* The check of Winograd's algorithm with FP16 sums makes up to a few hundred calls. */
    if (request->type == REQUEST_VERIFY && item.variant != runner->last_hung &&
        runner->results.cases[index].choice.algorithm == CB_ALGORITHM_WINOGRAD)
        timeout_s += 30 + (double)work / 2e6;
    return description_is_emulated(runner->results.description) ? 30 * timeout_s : timeout_s;
}

void fail_case(struct case_runner *runner, size_t index, enum outcome outcome, const char *reason)
{
    struct case_result *result = &runner->results.cases[index];
    const struct variant *variant = runner->results.plan->cases[index].variant;
    result->outcome = outcome;
    free(result->reason);
    result->reason = text_format("%s", reason);
    if (outcome == OUTCOME_HUNG)
        runner->last_hung = variant;
    if ((outcome == OUTCOME_CRASHED || outcome == OUTCOME_HUNG) && is_layerwise(runner))
        runner->crashed_layerwise = variant;
    if (outcome != OUTCOME_SKIPPED)
        worker_client_stop(&runner->client);
}

void fail_unsampled_case(struct case_runner *runner, size_t index)
{
    if (is_case_ok(runner, index) && runner->results.cases[index].real_ns.count == 0)
        fail_case(runner, index, OUTCOME_FAILED, "the system moved every sample to another core");
}

bool send_case_request(struct case_runner *runner, size_t index, const struct request *request,
                       struct reply *reply)
{
    if (worker_client_send_request(&runner->client, request, get_timeout_s(runner, index, request),
                                   reply) == OUTCOME_OK)
        return true;
    fail_case(runner, index, reply->outcome, reply->reason.text);
    return false;
}

/* A backend may time several kernels to choose one for a whole network. Its first choice is
 * requested by name from then on, on both sides of `ab`, so that noise in that choice cannot appear
 * as a change. */
static const char *choose_kernel(const struct case_runner *runner, size_t index)
{
    const struct result_set *results = &runner->results;
    const struct backend_spec *backend = get_backend_spec(results, index);
    if (backend->kernel || results->plan->cases[index].layer != WHOLE_NETWORK)
        return backend->kernel;
    const struct result_set *source = results;
    if (runner->kernel_source) {
        const struct backend_spec *other = get_backend_spec(&runner->kernel_source->results, index);
        if (!other->kernel && strcmp(other->name, backend->name) == 0 &&
            get_result_variant(&runner->kernel_source->results, index).dtype ==
                get_result_variant(results, index).dtype)
            source = &runner->kernel_source->results;
    }
    const char *kernel = source->cases[index].choice.kernel;
    return description_has_kernel(results->description, backend->name, kernel) ? kernel : nullptr;
}

enum outcome create_open_request(struct case_runner *runner, size_t index, struct request *request,
                                 struct cb_error *error)
{
    const struct plan *plan = runner->results.plan;
    *request = (struct request){REQUEST_OPEN};
    request->open = (struct case_request){
        .backend = get_backend_spec(&runner->results, index)->name,
        .kernel = choose_kernel(runner, index),
        .threads = plan->cases[index].variant->threads,
        .cold = plan->selection->cache == CACHE_COLD,
        .needs_new_pages = runner->states[index].needs_new_pages,
        .probe = runner->states[index].probe,
    };
    /* The threads of verify_cases share the cache. */
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    enum outcome outcome =
        set_case_data(runner->data_cache, &runner->results, index, &request->open, error);
    pthread_mutex_unlock(&mutex);
    return outcome;
}

bool open_case(struct case_runner *runner, size_t index)
{
    const struct variant *variant = runner->results.plan->cases[index].variant;
    machine_move_to(runner->machine, variant->cpu_target);
    if (variant == runner->crashed_layerwise) {
        fail_case(runner, index, OUTCOME_FAILED,
                  "a layer of the network crashed or hung; run without --cache network to find it");
        return false;
    }
    struct request request;
    struct reply reply = {};
    reply.outcome = create_open_request(runner, index, &request, &reply.reason);
    if (reply.outcome != OUTCOME_OK ||
        worker_client_open_case(&runner->client, runner->machine, variant->cpu_target, request,
                                get_timeout_s(runner, index, &request), &reply) != OUTCOME_OK) {
        fail_case(runner, index, reply.outcome, reply.reason.text);
        return false;
    }
    runner->results.cases[index].choice = reply.choice;
    series_add(&runner->results.cases[index].setup_ns, reply.setup_ns);
    return true;
}

void close_case(struct case_runner *runner, size_t index, enum close_check check)
{
    const struct case_state *state = &runner->states[index];
    struct request request = {REQUEST_CLOSE, .hashes = state->hashes};
    if (check == CHECK_UNLESS_PROBED && state->probe.has_output_word && !is_layerwise(runner))
        request.hashes.has_alternate = false;
    if (is_case_ok(runner, index))
        send_case_request(runner, index, &request, &(struct reply){});
}
