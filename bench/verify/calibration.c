#include "bench/verify/calibration.h"

#include <float.h>

#include "bench/verify/allocation.h"
#include "bench/verify/graph_oracle.h"
#include "bench/verify/operator_table.h"
#include "models/data/sample_files.h"

static void extend_range(struct value_range *range, double value)
{
    if (value < range->min)
        range->min = (float)fmax(value, -FLT_MAX);
    if (value > range->max)
        range->max = (float)fmin(value, FLT_MAX);
}

static bool add_current_sample(const struct workload *workload, struct value_range *ranges,
                               struct cb_error *error)
{
    for (size_t input = 0; input < CB_MAX_INPUTS; input++)
        for (size_t i = 0; i < workload->input_bytes[input] / sizeof(float); i++)
            extend_range(&ranges[input], ((const float *)workload->inputs[input])[i]);
    struct graph_oracle oracle;
    bool ok = graph_oracle_init(&oracle, workload, (const void *const *)workload->inputs, error);
    for (size_t index = 0; ok && index < workload->graph.op_count; index++) {
        const double *values = graph_oracle_step(&oracle, error);
        ok = values;
        size_t count = ok ? count_elements(workload->graph.ops[index]->output) : 0;
        for (size_t i = 0; i < count; i++)
            extend_range(&ranges[get_tensor_index((int32_t)index)], values[i]);
    }
    graph_oracle_free(&oracle);
    return ok;
}

struct value_range *measure_tensor_ranges(const struct network *network,
                                          const struct data_spec *data, struct cb_error *error)
{
    struct data_spec float_data = {CB_F32, data->layout, data->seed, .files = data->files};
    struct workload workload = {};
    size_t sample_count = 0, tensor_count = network_count_tensors(network);
    struct value_range *ranges = allocate_array(tensor_count, sizeof *ranges, error);
    bool ok = ranges && count_samples(network, data, &sample_count, error) &&
              workload_create(network, &float_data, &workload, error) &&
              check_operator_rules(&workload.graph, error);
    for (size_t i = 0; ok && i < tensor_count; i++)
        ranges[i] = (struct value_range){};
    ok = ok && add_current_sample(&workload, ranges, error);
    for (size_t sample = 1; ok && sample < sample_count; sample++)
        ok = workload_load_sample(&workload, sample, workload.inputs, error) &&
             add_current_sample(&workload, ranges, error);
    workload_free(&workload);
    if (ok)
        return ranges;
    free(ranges);
    return nullptr;
}
