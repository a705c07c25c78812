#include "bench/verify/error_growth.h"

#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/distance.h"
#include "bench/verify/graph_oracle.h"
#include "bench/verify/intermediates.h"

struct growth_search {
    struct graph_oracle oracle;
    double *errors; /* of each operator so far; NaN for one outside every window */
    struct error_growth *worst;
};

static void record_growth(struct growth_search *search, const struct cb_op *op, size_t index)
{
    struct error_growth growth = {index, 0, search->errors[index]}, *worst = search->worst;
    for (int i = 0; i < op_count_inputs(op); i++) {
        double input_error = op->inputs[i] < 0 ? 0 : search->errors[op->inputs[i]];
        if (!isfinite(input_error))
            return;
        growth.input_error = fmax(growth.input_error, input_error);
    }
    if (isfinite(growth.output_error) &&
        growth.output_error - growth.input_error > worst->output_error - worst->input_error)
        *worst = growth;
}

static enum outcome measure_window(const struct op_window *window, void *state,
                                   struct cb_error *error)
{
    struct growth_search *search = state;
    for (size_t i = search->oracle.next_index; i < window->end; i++) {
        const double *values = graph_oracle_step(&search->oracle, error);
        if (!values)
            return OUTCOME_NO_MEMORY;
        search->errors[i] = NAN;
        if (i < window->begin)
            continue;
        struct distance distance = {};
        distance_add_output(&distance, window->instance, op_window_find_output(window, i), values);
        search->errors[i] = distance_get_relative_l2(&distance);
        record_growth(search, window->instance->workload->graph.ops[i], i);
    }
    return OUTCOME_OK;
}

enum outcome find_error_growth(const struct probe_context *context,
                               const struct workload *float_model, struct error_growth *growth,
                               struct cb_error *error)
{
    *growth = (struct error_growth){SIZE_MAX};
    struct growth_search search = {
        .errors = allocate_array(float_model->graph.op_count, sizeof(double), error),
        .worst = growth,
    };
    enum outcome outcome = OUTCOME_NO_MEMORY;
    if (search.errors && graph_oracle_init(&search.oracle, float_model,
                                           (const void *const *)float_model->inputs, error))
        outcome = visit_op_windows(context, context->cache->workload, false, measure_window,
                                   &search, error);
    graph_oracle_free(&search.oracle);
    free(search.errors);
    return outcome;
}
