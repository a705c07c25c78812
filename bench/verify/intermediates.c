#include "bench/verify/intermediates.h"

enum { MAX_WINDOW_COUNT = 64 };

/* The output count if there is none. */
static size_t find_output(const struct cb_graph *graph, size_t op_index)
{
    size_t output = 0;
    while (output < cb_get_output_count(graph) && cb_get_output_op_index(graph, output) != op_index)
        output++;
    return output;
}

size_t op_window_find_output(const struct op_window *window, size_t op_index)
{
    return find_output(&window->instance->workload->graph, op_index);
}

static bool add_output(struct cb_graph *graph, size_t op_index)
{
    if (find_output(graph, op_index) < cb_get_output_count(graph))
        return true;
    if (cb_get_output_count(graph) == CB_MAX_OUTPUTS)
        return false;
    graph->extra_outputs[graph->extra_output_count++] = (int32_t)op_index;
    return true;
}

/* Leaves `graph` unchanged if it has too many outputs. */
static bool add_operator(struct cb_graph *graph, size_t op_index, bool with_sources)
{
    const struct cb_op *op = graph->ops[op_index];
    struct cb_graph extended = *graph;
    bool fits = add_output(&extended, op_index);
    for (int i = 0; with_sources && i < op_count_inputs(op); i++)
        fits = fits && (op->inputs[i] < 0 || add_output(&extended, (size_t)op->inputs[i]));
    if (fits)
        *graph = extended;
    return fits;
}

struct window_probe {
    struct probe_context context; /* first, so that run_window can reach the rest */
    struct op_window window;
    op_window_visitor *visit;
    void *state;
};

static enum outcome run_window(struct backend_instance *instance,
                               const struct probe_context *context, struct cb_error *error)
{
    const struct window_probe *probe = (const struct window_probe *)context;
    struct op_window window = {instance, probe->window.begin, probe->window.end};
    enum outcome outcome = run_with_added_outputs(instance, context, error);
    return outcome == OUTCOME_OK ? probe->visit(&window, probe->state, error) : outcome;
}

enum outcome visit_op_windows(const struct probe_context *context, const struct workload *workload,
                              bool with_sources, op_window_visitor *visit, void *state,
                              struct cb_error *error)
{
    size_t op_count = workload->graph.op_count, min_step = divide_up(op_count, MAX_WINDOW_COUNT);
    enum outcome outcome = OUTCOME_OK;
    for (size_t begin = 0; outcome == OUTCOME_OK && begin < op_count;) {
        struct workload extended = *workload;
        size_t end = begin;
        while (end < op_count && add_operator(&extended.graph, end, with_sources))
            end++;
        struct window_probe probe = {*context, {nullptr, begin, end}, visit, state};
        if (end > begin)
            outcome = run_probe(&probe.context, &extended, GUARD_DISTANT, run_window, error);
        begin = MAX(end, begin + min_step);
    }
    return outcome;
}
