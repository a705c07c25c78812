#include "bench/verify/distance.h"

#include <math.h>

#include "bench/verify/error_stats.h"

void distance_add_output(struct distance *distance, const struct backend_instance *instance,
                         size_t output, const double *reference)
{
    const struct cb_graph *graph = &instance->workload->graph;
    struct cb_tensor tensor =
        cb_get_output_tensor(graph->ops[cb_get_output_op_index(graph, output)]);
    struct tensor_view view = get_output_view(instance, output);
    double scale = dtype_is_quantised(tensor.dtype) ? tensor.scale : 1;
    size_t count = count_elements(tensor.shape);
    for (size_t i = 0; i < count; i++) {
        double difference = scale * (tensor_view_get_value(&view, i) - tensor.zero) - reference[i];
        distance->squared_error += difference * difference;
        distance->squared_reference += reference[i] * reference[i];
        distance->max_abs = MAX(distance->max_abs, fabs(difference));
    }
    distance->element_count += count;
}

double distance_get_relative_l2(const struct distance *distance)
{
    return sqrt(distance->squared_error /
                (distance->squared_reference > 0 ? distance->squared_reference : 1));
}
