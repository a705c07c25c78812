#include "bench/runner/case_verification.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "bench/host/pool.h"
#include "bench/memory.h"
#include "bench/results/description.h"
#include "bench/runner/available_memory.h"
#include "bench/runner/case_order.h"
#include "tensor.h"

/* More would wait for the whole network, which is about a third of the work. */
enum { MAX_THREADS = 4 };
/* Less work than this does not pay for the start of another worker. */
static constexpr uint64_t min_macs_per_thread = 10'000'000;

/* Cases that share their data and the oracle's results, and so are verified in one worker. */
struct case_group {
    const size_t *indices;
    size_t count;
    uint64_t macs; /* of all of them */
};

struct verification {
    struct case_runner *runner;
    case_calibrator *calibrate;
    size_t available_bytes;
    atomic_size_t finished_count;
    struct case_group *groups; /* the queue that the threads share */
    size_t group_count;
    atomic_size_t next_group;
};

struct spare_thread {
    struct verification *verification;
    int cpu;
    struct case_runner runner; /* shares all but its client with the verification's */
    pthread_t thread;
};

static size_t estimate_case_bytes(const struct case_runner *runner, size_t index)
{
    const struct bench_case *item = &runner->results.plan->cases[index];
    struct network network = *item->variant->network;
    if (item->layer != WHOLE_NETWORK) {
        network.layers += item->layer;
        network.count = 1;
    }
    return estimate_verification_bytes(&network, get_result_variant(&runner->results, index).dtype);
}

/* Without this check, the kernel's OOM killer would make a large case look like a crash. */
static bool check_memory(struct case_runner *runner, size_t index, size_t available_bytes)
{
    size_t needed_bytes = estimate_case_bytes(runner, index);
    if (needed_bytes <= available_bytes)
        return true;
    struct cb_error reason;
    cb_fail(&reason, "out of memory: verification needs about %zu bytes, and %zu are available",
            needed_bytes, available_bytes);
    fail_case(runner, index, OUTCOME_NO_MEMORY, reason.text);
    return false;
}

static void verify_case(struct case_runner *runner, size_t index, case_calibrator *calibrate)
{
    /* A layerwise run has no probe of its outputs. */
    bool is_probed = calibrate && runner->results.plan->selection->cache != CACHE_NETWORK;
    struct request request = {REQUEST_VERIFY, .call_count = is_probed ? 1 : VERIFY_CALL_COUNT};
    struct reply reply;
    if (!open_case(runner, index) || !send_case_request(runner, index, &request, &reply))
        return;
    runner->results.cases[index].accuracy = reply.accuracy;
    json_decref(runner->results.cases[index].model_accuracy);
    runner->results.cases[index].model_accuracy = json_incref(reply.details);
    runner->states[index].hashes = reply.hashes;
    runner->states[index].probe = reply.probe;
    if (calibrate)
        calibrate(runner, index);
    close_case(runner, index, CHECK_NEW_INPUT);
}

/* `progress` is nullptr on a spare thread. */
static void verify_group(struct verification *verification, struct case_runner *runner,
                         struct case_group group, progress_callback *progress)
{
    for (size_t i = 0; i < group.count; i++) {
        if (progress)
            progress("verifying",
                     (double)verification->finished_count / (double)runner->results.plan->count);
        if (check_memory(runner, group.indices[i], verification->available_bytes))
            verify_case(runner, group.indices[i], verification->calibrate);
        verification->finished_count++;
    }
}

/* Returns false if the queue is empty. */
static bool verify_next_group(struct verification *verification, struct case_runner *runner,
                              progress_callback *progress)
{
    size_t next = verification->next_group++;
    if (next < verification->group_count)
        verify_group(verification, runner, verification->groups[next], progress);
    return next < verification->group_count;
}

static void *run_spare_thread(void *argument)
{
    struct spare_thread *spare = argument;
    bool has_work = pin_thread(spare->cpu, &(struct cb_error){});
    /* Another convbench may claim the core at any time, and time its own cases there. */
    while (has_work && !is_cpu_claimed(spare->cpu))
        has_work = verify_next_group(spare->verification, &spare->runner, nullptr);
    worker_client_stop(&spare->runner.client);
    return nullptr;
}

static int compare_largest_first(const void *a, const void *b)
{
    const struct case_group *x = a, *y = b;
    if (x->macs != y->macs)
        return x->macs < y->macs ? 1 : -1;
    return (x->indices > y->indices) - (x->indices < y->indices);
}

/* This thread keeps the largest group, since a spare CPU may be busy with other programs. */
static void verify_concurrently(struct verification *verification, struct cpu_target *cpu_target,
                                progress_callback *progress)
{
    struct case_runner *runner = verification->runner;
    uint64_t macs = 0;
    for (size_t i = 0; i < verification->group_count; i++)
        macs += verification->groups[i].macs;
    size_t max_spare_count =
        MIN(MIN(verification->group_count, MAX_THREADS) - 1, macs / min_macs_per_thread);
    qsort(verification->groups, verification->group_count, sizeof *verification->groups,
          compare_largest_first);
    verification->next_group = 1;
    machine_move_to(runner->machine, cpu_target);

    struct spare_thread spares[MAX_THREADS - 1];
    size_t spare_count = 0;
    const cpu_set_t *cpus = &cpu_target->cpu_selection->spare_cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE && spare_count < max_spare_count; cpu++) {
        if (!CPU_ISSET(cpu, cpus) || is_cpu_claimed(cpu))
            continue;
        struct spare_thread *spare = &spares[spare_count];
        *spare = (struct spare_thread){verification, cpu, *runner};
        spare->runner.client = worker_client_clone(&runner->client, &spare->cpu);
        if (pthread_create(&spare->thread, nullptr, run_spare_thread, spare) == 0)
            spare_count++;
        else
            worker_client_free_workers(&spare->runner.client);
    }
    verify_group(verification, runner, verification->groups[0], progress);
    while (verify_next_group(verification, runner, progress))
        continue;
    for (size_t i = 0; i < spare_count; i++) {
        pthread_join(spares[i].thread, nullptr);
        worker_client_free_workers(&spares[i].runner.client);
    }
}

/* A plug-in may use a file or a device that two processes cannot share. The layers of a layerwise
 * run share one instance of the network. */
static bool can_verify_concurrently(const struct verification *verification, size_t index)
{
    const struct result_set *results = &verification->runner->results;
    return results->plan->cases[index].variant->threads == 1 &&
           results->plan->selection->cache != CACHE_NETWORK &&
           !description_has_flag(results->description, get_backend_spec(results, index)->name,
                                 "plugin") &&
           estimate_case_bytes(verification->runner, index) <=
               verification->available_bytes / (2 * MAX_THREADS);
}

static bool have_same_data(const struct bench_case *a, const struct bench_case *b)
{
    return a->layer == b->layer && a->variant->network == b->variant->network &&
           a->variant->dtype == b->variant->dtype;
}

/* The `count` cases at `order` have one CPU target, and those with the same data are adjacent. */
static void verify_target_cases(struct verification *verification, const size_t *order,
                                size_t count, progress_callback *progress)
{
    const struct plan *plan = verification->runner->results.plan;
    size_t *concurrent = allocate(count, sizeof *concurrent), concurrent_count = 0;
    size_t *serial = allocate(count, sizeof *serial), serial_count = 0;
    verification->groups = allocate(count, sizeof *verification->groups);
    verification->group_count = 0;
    struct case_group *group = nullptr;
    for (size_t i = 0; i < count; i++) {
        const struct bench_case *item = &plan->cases[order[i]];
        if (!can_verify_concurrently(verification, order[i])) {
            serial[serial_count++] = order[i];
            continue;
        }
        if (!group || !have_same_data(item, &plan->cases[group->indices[0]])) {
            group = &verification->groups[verification->group_count++];
            group->indices = concurrent + concurrent_count;
        }
        concurrent[concurrent_count++] = order[i];
        group->count++;
        group->macs += get_case_macs(plan, item);
    }
    if (concurrent_count)
        verify_concurrently(verification, plan->cases[order[0]].variant->cpu_target, progress);
    verify_group(verification, verification->runner, (struct case_group){serial, serial_count},
                 progress);
    free(verification->groups);
    free(serial);
    free(concurrent);
}

void verify_cases(struct case_runner *runner, case_calibrator *calibrate,
                  progress_callback *progress)
{
    const struct plan *plan = runner->results.plan;
    struct verification verification = {runner, calibrate, get_available_memory_bytes()};
    size_t *order = allocate(plan->count, sizeof *order);
    order_cases(plan, nullptr, order);
    for (size_t begin = 0, end = 0; begin < plan->count; begin = end) {
        const struct cpu_target *cpu_target = plan->cases[order[begin]].variant->cpu_target;
        while (end < plan->count && plan->cases[order[end]].variant->cpu_target == cpu_target)
            end++;
        verify_target_cases(&verification, order + begin, end - begin, progress);
    }
    worker_client_stop(&runner->client);
    free(order);
}
