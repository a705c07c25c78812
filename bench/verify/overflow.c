#include "bench/verify/overflow.h"

#include <math.h>

#include "bench/verify/error_stats.h"
#include "bench/verify/graph_oracle.h"
#include "bench/verify/intermediates.h"

static bool is_output_finite(const struct backend_instance *instance, size_t output)
{
    struct tensor_view view = get_output_view(instance, output);
    view.layout = CB_NHWC;
    for (size_t i = 0; i < count_elements(view.shape); i++)
        if (!isfinite(tensor_view_get_value(&view, i)))
            return false;
    return true;
}

bool are_outputs_finite(const struct backend_instance *instance)
{
    for (size_t i = 0; i < cb_get_output_count(&instance->workload->graph); i++)
        if (!is_output_finite(instance, i))
            return false;
    return true;
}

/* The first operator whose true output is past fp16_max, and that peak; else SIZE_MAX. */
static size_t find_true_overflow(const struct workload *workload, double *peak)
{
    struct cb_error error;
    struct graph_oracle oracle;
    size_t found = SIZE_MAX;
    bool ok = graph_oracle_init(&oracle, workload, (const void *const *)workload->inputs, &error);
    for (size_t i = 0; ok && found == SIZE_MAX && i < workload->graph.op_count; i++) {
        const double *values = graph_oracle_step(&oracle, &error);
        ok = values;
        *peak =
            ok ? find_peak_magnitude(values, count_elements(workload->graph.ops[i]->output)) : 0;
        if (*peak > fp16_max)
            found = i;
    }
    graph_oracle_free(&oracle);
    return found;
}

static enum outcome find_non_finite_layer(const struct op_window *window, void *found,
                                          struct cb_error *)
{
    for (size_t i = window->begin; i < window->end; i++) {
        if (!is_output_finite(window->instance, op_window_find_output(window, i))) {
            *(size_t *)found = i;
            return OUTCOME_WRONG;
        }
    }
    return OUTCOME_OK;
}

void explain_fp16_overflow(const struct backend_instance *instance,
                           const struct probe_context *context, struct cb_error *error)
{
    struct workload workload = *instance->workload;
    if (workload.graph.dtype != CB_F16 || !network_is_model(workload.network))
        return;
    memcpy((void *)workload.inputs, (const void *)instance->buffers.inputs, sizeof workload.inputs);
    const struct layer *layers = workload.network->layers;
    double peak = 0;
    size_t index = find_true_overflow(&workload, &peak);
    if (index != SIZE_MAX && isinf(peak)) {
        describe_failure(OUTCOME_WRONG, error, "FP16 overflow in the weights of layer %s",
                         layers[index].name);
    } else if (index != SIZE_MAX) {
        describe_failure(OUTCOME_WRONG, error,
                         "FP16 overflow, first in layer %s, which reaches %.3g", layers[index].name,
                         peak);
    } else if (workload_has_real_data(&workload)) {
        visit_op_windows(context, &workload, false, find_non_finite_layer, &index,
                         &(struct cb_error){});
        if (index != SIZE_MAX)
            describe_failure(OUTCOME_WRONG, error,
                             "layer %s is the first to write a NaN or an infinity, although its "
                             "true output fits FP16 (overflow of a partial sum?)",
                             layers[index].name);
    }
}
