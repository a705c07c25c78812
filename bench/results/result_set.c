#include "bench/results/result_set.h"

#include <stdlib.h>

const struct backend_spec *get_backend_spec(const struct result_set *results, size_t index)
{
    return results->backend_override ? results->backend_override
                                     : results->plan->cases[index].variant->backend;
}

struct variant get_result_variant(const struct result_set *results, size_t index)
{
    struct variant variant = *results->plan->cases[index].variant;
    if (results->has_dtype_override)
        variant.dtype = results->dtype_override;
    return variant;
}

char *format_result_name(const struct result_set *results, size_t index)
{
    const struct bench_case *item = &results->plan->cases[index];
    struct variant variant = get_result_variant(results, index);
    return format_case_name(results->plan, &variant, get_case_layer_name(results->plan, item),
                            get_backend_spec(results, index)->name);
}

bool is_preempted(const struct bench_case *item, double real_ns, double cpu_ns)
{
    return item->variant->threads == 1 && real_ns > 1.2 * cpu_ns;
}

void result_set_free(struct result_set *results)
{
    for (size_t i = 0; results->cases && i < results->plan->count; i++) {
        struct case_result *result = &results->cases[i];
        free(result->reason);
        series_free(&result->real_ns);
        series_free(&result->cpu_ns);
        series_free(&result->setup_ns);
        series_free(&result->long_sample_ns);
        json_decref(result->model_accuracy);
        json_decref(result->counts);
        json_decref(result->row_fields);
    }
    free(results->cases);
    *results = (struct result_set){};
}
