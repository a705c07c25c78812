#include "bench/verify/exact_data.h"

#include <math.h>

#include "bench/verify/tensor_view.h"
#include "models/data/element.h"
#include "models/data/random.h"

/* The clamp would hide a lost product, so the data keep the sums within this part of its range. */
struct linear_range {
    double centre, radius;
};

static struct linear_range get_linear_range(const struct cb_op *op)
{
    if (isinf(op->min) && isinf(op->max))
        return (struct linear_range){0, INFINITY};
    double radius = fmin(3, ((double)op->max - op->min) / 2);
    return (struct linear_range){clamp_value(0, op->min + radius, op->max - radius), radius};
}

double get_exact_amplitude(const struct cb_op *op, size_t term_count)
{
    struct linear_range range = get_linear_range(op);
    double amplitude = exp2(floor(log2(range.radius / 3 / sqrt((double)term_count))));
    /* Every partial sum must be a normal FP16 number and at most 2048 amplitudes. */
    double minimum = exp2(ceil(log2(fmax(fabs(range.centre), 1) / 1024)));
    return fmin(fmax(amplitude, minimum), 1);
}

const struct workload *get_exact_workload(struct oracle_cache *cache, struct cb_error *error)
{
    struct workload *exact = &cache->exact;
    if (exact->network)
        return exact;
    struct data_spec data = cache->workload->data;
    data.exact = true;
    data.files = (struct tensor_files){};
    if (!workload_create(cache->workload->network, &data, exact, error))
        return nullptr;

    /* Move each bias of +-1 to the centre of the range. */
    const struct cb_op *op = exact->graph.ops[0];
    struct tensor_view bias = {op->bias, data.dtype};
    double amplitude = get_exact_amplitude(op, op_get_depth(op));
    double centre = clamp_value(round(get_linear_range(op).centre / amplitude), -1024, 1024);
    for (size_t i = 0; i < (size_t)op->output.c; i++)
        element_store(bias_element(data.dtype), (void *)op->bias, i,
                      (centre + tensor_view_get_value(&bias, i)) * amplitude);
    return exact;
}

double fill_dense_exact_input(const struct workload *workload)
{
    const struct cb_op *op = workload->graph.ops[0];
    double amplitude = get_exact_amplitude(op, op_get_depth(op));
    random_signs(random_key(workload->data.seed, "exact input"), op->input_dtypes[0],
                 (float)amplitude, workload->inputs[0], count_elements(op->input));
    return amplitude;
}
