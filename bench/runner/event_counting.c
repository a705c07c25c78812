#include "bench/runner/event_counting.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/runner/case_order.h"

/* `events_by_reason` holds, for each reason, the set of events that it applies to. */
static void record_missing_events(json_t *events_by_reason, json_t *missing)
{
    const char *event;
    json_t *reason;
    json_object_foreach (missing, event, reason)
        json_object_set_new(json_object_ensure(events_by_reason, json_string_value(reason)), event,
                            json_true());
}

static void append_notes(json_t *events_by_reason, json_t *notes)
{
    const char *reason, *event;
    json_t *events, *unused;
    json_object_foreach (events_by_reason, reason, events) {
        char *list = nullptr;
        json_object_foreach (events, event, unused)
            text_append(&list, ", ", "%s", event);
        json_array_append_new(notes, json_sprintf("Not counted: %s: %s", list, reason));
        free(list);
    }
}

/* Returns false if the case's CPU counted no event at all. */
static bool count_case(struct case_runner *runner, size_t index, const char *event_names,
                       json_t *events_by_reason)
{
    struct case_result *result = &runner->results.cases[index];
    struct request request = {REQUEST_COUNT, .timing = {1, result->iteration_count, 1},
                              .counters = event_names};
    struct reply reply;
    if (!open_case(runner, index) || !send_case_request(runner, index, &request, &reply))
        return true;
    json_t *counts = json_object_get(reply.details, "counts");
    result->counts = json_object_size(counts) ? json_incref(counts) : nullptr;
    record_missing_events(events_by_reason, json_object_get(reply.details, "missing"));
    close_case(runner, index, CHECK_UNLESS_PROBED);
    return result->counts;
}

void count_events(struct case_runner *runner, const char *event_names, json_t *notes,
                  progress_callback *progress)
{
    const struct plan *plan = runner->results.plan;
    size_t *order = allocate(plan->count, sizeof *order);
    order_cases(plan, nullptr, order);
    json_t *events_by_reason = json_object();
    const struct cpu_target *target_without_counters = nullptr;
    for (size_t i = 0; i < plan->count; i++) {
        const struct cpu_target *cpu_target = plan->cases[order[i]].variant->cpu_target;
        if (cpu_target == target_without_counters || !is_case_ok(runner, order[i]))
            continue;
        progress("counting", (double)i / (double)plan->count);
        if (!count_case(runner, order[i], event_names, events_by_reason))
            target_without_counters = cpu_target;
    }
    worker_client_stop(&runner->client);
    append_notes(events_by_reason, notes);
    json_decref(events_by_reason);
    free(order);
}
