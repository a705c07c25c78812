#include "bench/verify/error_stats.h"

#include <float.h>
#include <math.h>

#include "bench/verify/rounding.h"
#include "bench/verify/vectorise.h"
#include "bench/verify/winograd.h"

struct tensor_view get_output_view(const struct backend_instance *instance, size_t output_index)
{
    const struct cb_graph *graph = &instance->workload->graph;
    const struct cb_op *op = graph->ops[cb_get_output_op_index(graph, output_index)];
    return (struct tensor_view){instance->buffers.outputs[output_index], op->output_dtype,
                                graph->layout, op->output};
}

struct error_stats error_stats_begin(const struct backend_instance *instance, size_t output_index)
{
    struct tensor_view output = get_output_view(instance, output_index);
    return (struct error_stats){instance, output_index, count_elements(output.shape), output};
}

static void record_wrong_element(struct error_stats *stats, size_t index, double expected,
                                 double bound)
{
    if (stats->wrong_count++ == 0 ||
        tensor_view_get_offset(&stats->output, index) <
            tensor_view_get_offset(&stats->output, stats->first_wrong.index)) {
        stats->first_wrong.index = index;
        stats->first_wrong.expected = expected;
        stats->first_wrong.bound = bound;
    }
}

/* False for a NaN or an infinity. */
static bool is_within(double difference, double bound)
{
    return (difference <= bound) & (difference <= DBL_MAX);
}

/* Non-negative doubles are ordered as their bits are, and Clang vectorises only an integer maximum.
 */
union double_bits {
    double value;
    int64_t bits;
};

static int64_t get_bits(double value)
{
    return (union double_bits){value}.bits;
}

/* Returns whether every element is within its bound. */
VECTORISED static bool accumulate_errors(struct error_stats *stats, size_t start, size_t count,
                                         const double *expected, const double *bounds)
{
    double actual[CHUNK_LENGTH];
    tensor_view_read(&stats->output, start, count, actual);
    double squared_error = 0, squared_expected = 0, wrong_count = 0;
    int64_t max_abs = get_bits(stats->max_abs), bound_share = get_bits(stats->bound_share);
#pragma omp simd reduction(+ : squared_error, squared_expected, wrong_count)                       \
    reduction(max : max_abs, bound_share)
    for (size_t i = 0; i < count; i++) {
        double difference = fabs(actual[i] - expected[i]);
        double share = difference / MAX(bounds[i], DBL_MIN);
        squared_error += difference * difference;
        squared_expected += expected[i] * expected[i];
        wrong_count += is_within(difference, bounds[i]) ? 0.0 : 1.0;
        max_abs = MAX(max_abs, get_bits(difference));
        bound_share = MAX(bound_share, get_bits(share));
    }
    stats->squared_error += squared_error;
    stats->squared_expected += squared_expected;
    stats->max_abs = (union double_bits){.bits = max_abs}.value;
    stats->bound_share = (union double_bits){.bits = bound_share}.value;
    return wrong_count == 0;
}

void error_stats_add(struct error_stats *stats, size_t start, size_t count, const double *expected,
                     const double *bounds)
{
    if (accumulate_errors(stats, start, count, expected, bounds))
        return;
    for (size_t i = 0; i < count; i++)
        if (!is_within(fabs(tensor_view_get_value(&stats->output, start + i) - expected[i]),
                       bounds[i]))
            record_wrong_element(stats, start + i, expected[i], bounds[i]);
}

static bool is_poison(const struct tensor_view *output, size_t index)
{
    size_t bytes = dtype_bytes(output->dtype);
    const uint8_t *element =
        (const uint8_t *)output->data + tensor_view_get_offset(output, index) * bytes;
    for (size_t i = 0; i < bytes; i++)
        if (element[i] != get_poison_byte(output->dtype))
            return false;
    return true;
}

static const char *get_likely_cause(const struct error_stats *stats)
{
    const struct tensor_view *output = &stats->output;
    if (isnan(stats->first_wrong.expected))
        return " (an earlier layer left a NaN or an infinity in the input)";
    if (is_poison(output, stats->first_wrong.index))
        return dtype_is_quantised(output->dtype)
                   ? " (never written?)"
                   : " (never written, or computed from outside the input)";
    if (output->dtype == CB_F16 && fabs(stats->first_wrong.expected) > 65504)
        return " (FP16 overflow: the true value is past 65504)";
    if (isinf(tensor_view_get_value(output, stats->first_wrong.index)))
        return " (overflow)";
    return "";
}

/* Not empty if an undeclared Winograd transform could explain an error of `relative_l2`. */
static const char *get_algorithm_hint(const struct backend_instance *instance, double relative_l2)
{
    const struct cb_graph *graph = &instance->workload->graph;
    struct cb_choice declared = {.algorithm = CB_ALGORITHM_WINOGRAD, .tile_h = 2, .tile_w = 2};
    double unit = get_accumulator_precision(instance->choice.accumulator).unit;
    if (instance->choice.algorithm == CB_ALGORITHM_DIRECT && !dtype_is_quantised(graph->dtype) &&
        relative_l2 < fmin(1024 * unit, 0.05) + get_storage_precision(graph->dtype).unit &&
        winograd_validate_declaration(graph, &declared, &(struct cb_error){}))
        return ". If the kernel uses Winograd, prepare must declare it: set choice->algorithm to "
               "CB_ALGORITHM_WINOGRAD, and tile_h and tile_w";
    return "";
}

static void describe_first_wrong(const struct error_stats *stats, const char *name,
                                 const char *hint, struct cb_error *error)
{
    struct cb_shape shape = stats->output.shape;
    size_t index = stats->first_wrong.index, pixel = index / (size_t)shape.c;
    size_t row = pixel / (size_t)shape.w;
    int digits = stats->output.dtype == CB_F32 ? 9 : 6;
    double value = tensor_view_get_value(&stats->output, index);
    char bound[32] = "exactly";
    if (stats->first_wrong.bound > 0)
        snprintf(bound, sizeof bound, "+/- %.2g", stats->first_wrong.bound);
    cb_fail(error,
            "%s[n=%zu,y=%zu,x=%zu,c=%zu] is %.*g%s, expected %.*g %s; %zu of %zu elements are "
            "wrong%s",
            name, row / (size_t)shape.h, row % (size_t)shape.h, pixel % (size_t)shape.w,
            index % (size_t)shape.c, digits, isnan(value) ? NAN : value, get_likely_cause(stats),
            digits, stats->first_wrong.expected, bound, stats->wrong_count, stats->element_count,
            hint);
}

enum outcome error_stats_finish(const struct error_stats *stats, double max_rms_error,
                                struct accuracy *accuracy, struct cb_error *error)
{
    /* If every expected value is zero, this is the absolute error. */
    double relative_l2 =
        sqrt(stats->squared_error / (stats->squared_expected > 0 ? stats->squared_expected : 1));
    double rms_error = sqrt(stats->squared_error / (double)stats->element_count);
    if (stats->wrong_count == 0 && rms_error <= max_rms_error) {
        *accuracy = (struct accuracy){
            .max_abs = stats->max_abs,
            .relative_l2 = relative_l2,
            .bound_share = fmax(stats->bound_share, rms_error / max_rms_error),
        };
        return OUTCOME_OK;
    }

    const struct workload *workload = stats->instance->workload;
    char name[160] = "output";
    if (workload->graph.extra_output_count > 0)
        snprintf(
            name, sizeof name, "layer %.128s: output",
            workload->network->layers[cb_get_output_op_index(&workload->graph, stats->output_index)]
                .name);
    const char *hint = get_algorithm_hint(stats->instance, relative_l2);
    if (stats->wrong_count > 0)
        describe_first_wrong(stats, name, hint, error);
    else
        cb_fail(error, "%s has an RMS error of %.2g, expected at most %.2g in values of RMS %.2g%s",
                name, rms_error, max_rms_error,
                sqrt(stats->squared_expected / (double)stats->element_count), hint);
    return OUTCOME_WRONG;
}
