#include "bench/report/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/outcome.h"
#include "bench/report/fields.h"
#include "bench/results/description.h"

/* Frees `text`. */
static json_t *move_to_json(char *text)
{
    json_t *string = json_text(text);
    free(text);
    return string;
}

json_t *create_number_array(const struct series *series)
{
    json_t *array = json_array();
    for (size_t i = 0; i < series->count; i++)
        json_array_append_new(array, json_real(series->values[i]));
    return array;
}

static json_t *create_backend_fields(const struct result_set *results, const char *backend)
{
    return json_pack("{ss ss}", "backend", backend, "role",
                     role_names[description_get_role(results->description, backend)]);
}

static json_t *create_identity(const struct result_set *results, size_t index)
{
    const struct plan *plan = results->plan;
    const struct bench_case *item = &plan->cases[index];
    const struct variant *variant = item->variant;
    const struct backend_spec *backend = get_backend_spec(results, index);
    char class[CLASS_SIZE];
    format_case_class(plan, item, class);
    json_t *row = json_pack(
        "{so ss ss so ss ss}", "name", move_to_json(format_result_name(results, index)), "model",
        plan->network->name, "layer", get_case_layer_name(plan, item), "op_index",
        item->layer == WHOLE_NETWORK ? json_null() : json_integer((json_int_t)item->layer), "kind",
        kind_names[get_case_kind(plan, item)], "class", class);
    const char *label =
        item->layer == WHOLE_NETWORK ? nullptr : plan->network->layers[item->layer].label;
    if (label && !has_text(row, "layer", label))
        json_object_set_new(row, "layer_label", json_string(label));
    json_object_update_new(row, create_backend_fields(results, backend->name));
    json_object_update_new(row, json_pack("{ss* ss sI ss ss}", "variant",
                                          backend->is_from_kernel_all ? backend->kernel : nullptr,
                                          "dtype", dtype_names[variant->dtype], "threads",
                                          (json_int_t)variant->threads, "cluster",
                                          variant->cpu_target->cpu_selection->cluster->name,
                                          "cache", cache_names[plan->selection->cache]));
    const struct sweep *sweep = &plan->selection->sweep;
    if (sweep->field)
        json_object_set_new(row, "sweep",
                            json_pack("{ss ss}", "field", sweep->field, "value",
                                      sweep->points[variant->sweep_index].value));
    return row;
}

static void add_times(json_t *row, const struct case_result *result)
{
    struct estimate real = get_median_interval(&result->real_ns);
    json_t *interval = isfinite(real.low) ? json_pack("[ff]", real.low, real.high) : json_null();
    json_object_update_new(
        row, json_pack("{sf sI sf sf ss so so}", "setup_time", get_median(&result->setup_ns),
                       "iterations", (json_int_t)result->iteration_count, "real_time", real.median,
                       "cpu_time", get_median(&result->cpu_ns), "time_unit", "ns", "interval",
                       interval, "samples", create_number_array(&result->real_ns)));
    if (result->mean_ns > 0)
        json_object_update_new(
            row, json_pack("{sf sI so}", "mean_time", result->mean_ns, "long_iterations",
                           (json_int_t)result->long_iteration_count, "long_samples",
                           create_number_array(&result->long_sample_ns)));
}

json_t *create_measurement(const struct result_set *results, size_t index)
{
    const struct case_result *result = &results->cases[index];
    const struct accuracy *accuracy = &result->accuracy;
    json_t *row = json_pack("{so}", "name", move_to_json(format_result_name(results, index)));
    json_object_update_new(row,
                           create_backend_fields(results, get_backend_spec(results, index)->name));
    json_object_set_new(row, "dtype",
                        json_string(dtype_names[get_result_variant(results, index).dtype]));
    json_object_update_new(row, json_pack("{sb s{sf sf sf} sO* sO*}", "verified", true, "error",
                                          "max_abs", accuracy->max_abs, "relative_l2",
                                          accuracy->relative_l2, "bound_share",
                                          accuracy->bound_share, "accuracy", result->model_accuracy,
                                          "counters", result->counts));
    json_object_update_new(row, encode_choice(&result->choice));
    if (result->real_ns.count)
        add_times(row, result);
    return row;
}

static void add_shape(json_t *row, const struct network *network, size_t layer)
{
    char text[128];
    if (layer == WHOLE_NETWORK) {
        snprintf(text, sizeof text, "%zu operators", network->count);
    } else {
        op_format_shape(&network->layers[layer].op, text, sizeof text);
        json_object_set_new(row, "op", layer_to_json(&network->layers[layer]));
    }
    json_object_set_new(row, "shape", json_string(text));
}

/* The peaks are those of the vector unit, which say nothing about a matrix unit. */
static bool uses_matrix_unit(const struct cb_choice *choice)
{
    return strncmp(choice->isa, "sme", strlen("sme")) == 0;
}

static void add_work(json_t *row, const struct result_set *results, size_t index)
{
    const struct bench_case *item = &results->plan->cases[index];
    const struct case_result *result = &results->cases[index];
    struct roofline_work work = get_case_work(results->plan, item, &result->choice);
    uint64_t macs = get_case_macs(results->plan, item);
    json_object_set_new(row, "macs", json_integer((json_int_t)macs));
    json_object_set_new(row, "bytes", json_integer((json_int_t)work.bytes));
    if (result->real_ns.count)
        json_object_set_new(row, "gflops",
                            json_real(2 * (double)macs / get_median(&result->real_ns)));
    struct roofline_bound bound = {};
    if (results->machine->probed && !uses_matrix_unit(&result->choice))
        bound = get_roofline_bound(&item->variant->cpu_target->peaks, work);
    if (bound.time_ns > 0) {
        json_object_set_new(row, "limit_time", json_real(bound.time_ns));
        json_object_set_new(row, "limited_by", json_string(bound.by_memory ? "memory" : "compute"));
    }
}

json_t *create_measured_row(const struct result_set *results, size_t index, size_t row_index)
{
    json_t *row = create_identity(results, index);
    json_object_update_new(
        row, json_pack("{sO ss sI si si si}", "run_name", json_object_get(row, "name"), "run_type",
                       "iteration", "family_index", (json_int_t)row_index,
                       "per_family_instance_index", 0, "repetitions", 1, "repetition_index", 0));
    add_shape(row, results->plan->cases[index].variant->network, results->plan->cases[index].layer);
    json_object_update_new(row, create_measurement(results, index));
    add_work(row, results, index);
    return row;
}

json_t *create_unmeasured_row(const struct result_set *results, size_t index, const char *reason)
{
    json_t *row = create_identity(results, index);
    json_object_set_new(row, "status", json_string(outcome_names[results->cases[index].outcome]));
    json_object_set_new(row, "reason", json_text(reason));
    return row;
}

json_t *create_total_row(const struct result_set *results, const struct total *total)
{
    const char *backend = total->variant->backend->name;
    json_t *cases = json_array();
    for (size_t i = 0; i < total->member_count; i++)
        json_array_append_new(cases, move_to_json(format_result_name(results, total->members[i])));
    char layer[CLASS_SIZE + 8];
    snprintf(layer, sizeof layer, "total%s%s", *total->class ? ":" : "", total->class);
    json_t *row = json_pack(
        "{so ss? so ss}", "name",
        move_to_json(format_case_name(results->plan, total->variant, layer, backend)), "class",
        *total->class ? total->class : nullptr, "cases", cases, "time_unit", "ns");
    json_object_update_new(row, create_backend_fields(results, backend));
    return row;
}
