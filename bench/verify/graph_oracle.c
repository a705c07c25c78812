#include "bench/verify/graph_oracle.h"

#include <math.h>
#include <string.h>

#include "bench/verify/allocation.h"
#include "bench/verify/vectorise.h"
#include "models/graph/lifetimes.h"

bool graph_oracle_init(struct graph_oracle *oracle, const struct workload *workload,
                       const void *const *inputs, struct cb_error *error)
{
    size_t count = workload->graph.op_count;
    *oracle = (struct graph_oracle){
        .workload = workload,
        .inputs = inputs,
        .outputs = (double **)allocate_array(count, sizeof *oracle->outputs, error),
        .last_steps = allocate_array(count, sizeof *oracle->last_steps, error),
    };
    if (!oracle->outputs || !oracle->last_steps)
        return false;
    graph_find_last_steps(&workload->graph, oracle->last_steps);
    return true;
}

void graph_oracle_free(struct graph_oracle *oracle)
{
    for (size_t i = 0; i < oracle->next_index; i++)
        free(oracle->outputs[i]);
    free((void *)oracle->outputs);
    free(oracle->last_steps);
    *oracle = (struct graph_oracle){};
}

VECTORISED static void clamp_values(double *values, size_t count, double minimum, double maximum)
{
    for (size_t i = 0; i < count; i++)
        values[i] = clamp_value(values[i], minimum, maximum);
}

const double *graph_oracle_step(struct graph_oracle *oracle, struct cb_error *error)
{
    size_t index = oracle->next_index;
    const struct cb_op *op = oracle->workload->graph.ops[index];
    struct oracle_result result;
    if (!oracle_compute(oracle->workload, index, oracle->inputs, oracle->outputs, false, &result,
                        error))
        return nullptr;
    double *values = oracle->outputs[oracle->next_index++] = result.values;
    if (oracle->perturb)
        oracle->perturb(op, values, oracle->context);
    if (!dtype_is_quantised(op->output_dtype) && (op->min > -INFINITY || op->max < INFINITY))
        clamp_values(values, count_elements(op->output), op->min, op->max);
    for (int i = 0; i < op_count_inputs(op); i++) {
        int32_t source = op->inputs[i];
        if (source >= 0 && oracle->last_steps[source] == index) {
            free(oracle->outputs[source]);
            oracle->outputs[source] = nullptr;
        }
    }
    return values;
}

/* Non-negative doubles are ordered as their bits are, with NaNs last. */
VECTORISED static int64_t find_peak_bits(const double *values, size_t count)
{
    int64_t peak_bits = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        peak_bits = MAX(peak_bits, bits & INT64_MAX);
    }
    return peak_bits;
}

double find_peak_magnitude(const double *values, size_t count)
{
    int64_t peak_bits = find_peak_bits(values, count);
    double peak;
    memcpy(&peak, &peak_bits, sizeof peak);
    return isnan(peak) ? INFINITY : peak;
}
