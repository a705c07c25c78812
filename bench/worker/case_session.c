#include "bench/worker/case_session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "bench/host/evict.h"
#include "bench/host/pool.h"
#include "bench/memory.h"
#include "bench/verify/guarded_buffer.h"
#include "bench/worker/input_probe.h"

void case_session_drop_oracle(struct case_session *session)
{
    oracle_cache_free(session->oracle);
    session->oracle = nullptr;
}

static void drop_layerwise_runner(struct case_session *session)
{
    if (session->layerwise)
        case_session_drop_oracle(session); /* it refers to one of the runner's workloads */
    layerwise_runner_free(session->layerwise);
    session->layerwise = nullptr;
}

static void drop_workload(struct case_session *session)
{
    drop_layerwise_runner(session);
    case_session_drop_oracle(session);
    if (session->has_workload)
        workload_free(&session->workload);
    session->has_workload = false;
}

static void drop_pool(struct case_session *session)
{
    if (session->target.pool)
        pthreadpool_destroy(session->target.pool);
    session->target.pool = nullptr;
}

static bool set_network(struct case_session *session, const struct case_request *request,
                        struct cb_error *error)
{
    const struct data_spec *previous = &session->data, *data = &request->data;
    if (request->network || data->dtype != previous->dtype || data->layout != previous->layout ||
        data->seed != previous->seed)
        drop_workload(session);
    session->data = (struct data_spec){data->dtype, data->layout, data->seed};
    if (request->network) {
        network_free(&session->network);
        return network_from_json(request->network, &session->network, error);
    }
    return session->network.count > 0 || cb_fail(error, "the worker was given no network");
}

static bool set_target(struct case_session *session, const struct worker_config *config,
                       const struct cb_backend *backend, const struct case_request *request,
                       struct cb_error *error)
{
    const char *kernel = request->kernel ? request->kernel : "";
    bool threads_changed = request->threads != session->target.threads;
    if (threads_changed || backend != session->backend || strcmp(kernel, session->kernel) != 0)
        drop_layerwise_runner(session);
    if (threads_changed)
        drop_pool(session);
    session->backend = backend;
    snprintf(session->kernel, sizeof session->kernel, "%s", kernel);
    session->target = (struct cb_target){
        .size = sizeof session->target,
        .features = config->features,
        .features_capped = config->features_capped,
        .midr = config->midr,
        .kernel = request->kernel ? session->kernel : nullptr,
        .threads = request->threads,
        .pool = session->target.pool,
    };
    if (request->threads > config->cpu_count)
        return cb_fail(error, "%zu threads were requested from a worker with %zu CPUs",
                       request->threads, config->cpu_count);
    if (request->threads > 1 && !session->target.pool)
        session->target.pool = pool_create(config->cpus, request->threads, error);
    return request->threads == 1 || session->target.pool;
}

/* After a failure to create data, with errno cleared before the attempt. */
static enum outcome classify_failure(void)
{
    return errno == ENOMEM ? OUTCOME_NO_MEMORY : OUTCOME_FAILED;
}

static enum outcome open_layerwise(struct case_session *session, const struct data_spec *data,
                                   struct backend_instance **instance, struct cb_error *error)
{
    case_session_drop_oracle(session);
    errno = 0;
    if (!session->layerwise)
        session->layerwise = layerwise_runner_create(&session->network, data, session->backend,
                                                     &session->target, error);
    if (!session->layerwise)
        return classify_failure();
    return layerwise_runner_get_instance(session->layerwise, session->layer, instance, error);
}

static enum outcome open_standalone(struct case_session *session, const struct data_spec *data,
                                    struct backend_instance **instance, struct cb_error *error)
{
    drop_layerwise_runner(session);
    if (!session->network.whole && session->network.count != 1) {
        cb_fail(error, "the network's layers do not form one graph");
        return OUTCOME_FAILED;
    }
    errno = 0;
    if (!session->has_workload)
        session->has_workload = workload_create(&session->network, data, &session->workload, error);
    if (!session->has_workload)
        return classify_failure();
    *instance = &session->standalone;
    return backend_instance_open(session->backend, &session->workload, &session->target, nullptr,
                                 *instance, error);
}

static enum outcome open_instance(struct case_session *session, const struct case_request *request,
                                  struct backend_instance **instance, struct cb_error *error)
{
    size_t range_count = network_count_tensors(&session->network);
    struct value_range *ranges = request->ranges ? allocate(range_count, sizeof *ranges) : nullptr;
    struct data_spec data = request->data;
    data.ranges = ranges;
    enum outcome outcome = OUTCOME_FAILED;
    if (!ranges || decode_ranges(request->ranges, ranges, range_count, error))
        outcome = request->layer == STANDALONE_GRAPH
                      ? open_standalone(session, &data, instance, error)
                      : open_layerwise(session, &data, instance, error);
    free(ranges);
    return outcome;
}

enum outcome case_session_open(struct case_session *session, const struct worker_config *config,
                               const struct case_request *request, struct cb_error *error)
{
    if (!case_session_close(session, error) || !set_network(session, request, error))
        return OUTCOME_FAILED;
    const struct cb_backend *backend = backend_load(request->backend, error);
    if (!backend)
        return OUTCOME_SKIPPED;
    if (!set_target(session, config, backend, request, error))
        return OUTCOME_FAILED;
    session->layer = request->layer;
    session->cold = request->cold;
    session->was_timed = false;
    if (request->needs_new_pages)
        guarded_buffer_retire_spares();

    struct backend_instance *instance = nullptr;
    enum outcome outcome = open_instance(session, request, &instance, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    session->instance = instance;
    return bind_input_probe(instance, &request->probe, &session->probe, error) ? OUTCOME_OK
                                                                               : OUTCOME_FAILED;
}

bool case_session_prepare_iteration(struct case_session *session, struct cb_error *error)
{
    if (session->layerwise)
        return layerwise_runner_advance(session->layerwise, session->layer, error);
    return !session->cold || evict_caches(error);
}

void case_session_park(const struct case_session *session)
{
    if (session->instance)
        backend_instance_park(session->instance);
    pool_park(session->target.pool);
}

bool case_session_close(struct case_session *session, struct cb_error *error)
{
    bool ok = session->instance != &session->standalone ||
              backend_instance_release(&session->standalone, error);
    session->instance = nullptr;
    return ok;
}

void case_session_free(struct case_session *session)
{
    case_session_close(session, &(struct cb_error){});
    drop_workload(session);
    drop_pool(session);
    network_free(&session->network);
}
