#include "bench/verify/layer_check.h"

#include <math.h>
#include <stdlib.h>

#include "bench/verify/error_stats.h"
#include "bench/verify/vectorise.h"
#include "bench/verify/winograd.h"

/* An output may differ from the oracle's value by `sum` before the clamp, and by `storage` after
 * it. */
struct error_bound {
    struct oracle_stream *stream;
    struct precision sum, storage;
    float *tile_magnitudes; /* of a Winograd kernel, in place of the oracle's; or nullptr */
};

VECTORISED static void compute_float_bounds(const struct cb_op *op, const struct error_bound *bound,
                                            struct oracle_result chunk, size_t count,
                                            double *restrict expected, double *restrict bounds)
{
    const double *values = chunk.values;
    const float *magnitudes = chunk.magnitudes;
    struct precision sum = bound->sum, storage = bound->storage;
    double minimum = op->min, maximum = op->max;
    for (size_t i = 0; i < count; i++) {
        double value = clamp_value(values[i], minimum, maximum);
        double slack = sum.unit * (fabs(values[i]) + magnitudes[i]) + sum.floor;
        /* Far beyond the clamp, no slack is left. */
        double above = clamp_value(values[i] + slack, minimum, maximum) - value;
        double below = value - clamp_value(values[i] - slack, minimum, maximum);
        double distance = MAX(above, below);
        expected[i] = value;
        bounds[i] = distance + storage.unit * (fabs(value) + distance) + storage.floor;
    }
}

/* The error that the user's tensor may have itself: the tolerances of NNAPI's own tests. */
static double get_user_tolerance(enum cb_dtype dtype, double value)
{
    if (dtype == CB_F32)
        return 1e-5 + 5 * 0x1p-23 * fabs(value);
    return 5 * 0x1p-10 * (1 + fabs(value));
}

/* Against the oracle, or against `user_tensor` if that is not nullptr. */
static enum outcome compare_output(const struct backend_instance *instance, size_t output_index,
                                   const struct error_bound *bound, const void *user_tensor,
                                   struct accuracy *accuracy, struct cb_error *error)
{
    const struct cb_graph *graph = &instance->workload->graph;
    const struct cb_op *op = graph->ops[cb_get_output_op_index(graph, output_index)];
    struct error_stats stats = error_stats_begin(instance, output_index);
    struct tensor_view user_view = stats.output;
    user_view.data = user_tensor;
    bool quantised = dtype_is_quantised(op->output_dtype);
    /* Only a reference promises NNAPI's exact rounding, which is that of a convolution. */
    double steps =
        !user_tensor && instance->backend->role == CB_ROLE_REFERENCE && op->type == CB_CONV ? 0 : 1;

    for (size_t start = 0, count; start < stats.element_count; start += count) {
        count = MIN(CHUNK_LENGTH, stats.element_count - start);
        struct oracle_result chunk;
        if (!oracle_stream_read(bound->stream, start, &count, &chunk, error))
            return OUTCOME_NO_MEMORY;
        if (bound->tile_magnitudes)
            chunk.magnitudes = bound->tile_magnitudes + start;
        double expected[CHUNK_LENGTH], bounds[CHUNK_LENGTH];
        if (!quantised)
            compute_float_bounds(op, bound, chunk, count, expected, bounds);
        for (size_t i = 0; quantised && i < count; i++) {
            expected[i] = chunk.values[i];
            bounds[i] = steps;
        }
        if (user_tensor)
            tensor_view_read(&user_view, start, count, expected);
        for (size_t i = 0; user_tensor && !quantised && i < count; i++)
            bounds[i] += get_user_tolerance(op->output_dtype, expected[i]);
        error_stats_add(&stats, start, count, expected, bounds);
    }
    return error_stats_finish(&stats, INFINITY, accuracy, error);
}

enum outcome check_quantised_output(const struct backend_instance *instance, size_t output_index,
                                    const struct oracle_result *result, struct cb_error *error)
{
    struct oracle_stream stream = {*result};
    return compare_output(instance, output_index, &(struct error_bound){&stream}, nullptr,
                          &(struct accuracy){}, error);
}

enum outcome check_layer_output(const struct backend_instance *instance, struct oracle_cache *cache,
                                enum data_set data_set, const void *const *inputs,
                                struct accuracy *accuracy, struct cb_error *error)
{
    const struct workload *workload = instance->workload;
    const struct cb_op *op = workload->graph.ops[0];
    struct oracle_stream stream;
    if (!oracle_cache_open_stream(cache, data_set, workload, inputs, &stream, error))
        return OUTCOME_NO_MEMORY;
    struct error_bound bound = {&stream, get_sum_precision(op, instance->choice.accumulator),
                                get_storage_precision(op->output_dtype)};
    enum outcome outcome = OUTCOME_OK;
    if (winograd_applies(op, &instance->choice) && !dtype_is_quantised(op->output_dtype)) {
        bound.sum = winograd_get_sum_precision(workload, &instance->choice);
        bound.tile_magnitudes =
            winograd_compute_magnitudes(workload, &instance->choice, inputs[0], error);
        outcome = bound.tile_magnitudes ? OUTCOME_OK : OUTCOME_NO_MEMORY;
    }
    if (outcome == OUTCOME_OK)
        outcome = compare_output(instance, 0, &bound, nullptr, accuracy, error);
    if (outcome == OUTCOME_OK && workload->expected && data_set == DATA_PRIMARY)
        outcome = describe_failure(
            compare_output(instance, 0, &bound, workload->expected, accuracy, error), error,
            "agrees with the oracle, but not with the expected tensor");
    free(bound.tile_magnitudes);
    oracle_stream_close(&stream);
    return outcome;
}

/* A limit of the clamp need not be an FP16 number. */
static double round_limit(enum cb_dtype dtype, float limit)
{
    return dtype == CB_F16 ? half_to_float(half_from_float(limit)) : limit;
}

VECTORISED static void compute_tolerance_bounds(const struct cb_op *op, const double *values,
                                                struct precision tolerance, size_t count,
                                                double *restrict expected, double *restrict bounds)
{
    double minimum = round_limit(op->output_dtype, op->min);
    double maximum = round_limit(op->output_dtype, op->max);
    for (size_t i = 0; i < count; i++) {
        expected[i] = clamp_value(values[i], minimum, maximum);
        bounds[i] = tolerance.unit * fabs(expected[i]) + tolerance.floor;
    }
}

enum outcome check_with_tolerance(const struct backend_instance *instance,
                                  struct oracle_stream *stream, struct precision tolerance,
                                  struct cb_error *error)
{
    const struct cb_op *op = instance->workload->graph.ops[0];
    struct error_stats stats = error_stats_begin(instance, 0);
    for (size_t start = 0, count; start < stats.element_count; start += count) {
        count = MIN(CHUNK_LENGTH, stats.element_count - start);
        struct oracle_result chunk;
        if (!oracle_stream_read(stream, start, &count, &chunk, error))
            return OUTCOME_NO_MEMORY;
        double expected[CHUNK_LENGTH], bounds[CHUNK_LENGTH];
        compute_tolerance_bounds(op, chunk.values, tolerance, count, expected, bounds);
        error_stats_add(&stats, start, count, expected, bounds);
    }
    return error_stats_finish(&stats, INFINITY, &(struct accuracy){}, error);
}

enum outcome run_with_tolerance(struct backend_instance *instance, struct precision tolerance,
                                struct cb_error *error)
{
    enum outcome outcome = run_probe_once(instance, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    struct oracle_result result;
    if (!oracle_compute(instance->workload, 0, instance->buffers.inputs, nullptr, false, &result,
                        error))
        return OUTCOME_NO_MEMORY;
    outcome = check_with_tolerance(instance, &(struct oracle_stream){result}, tolerance, error);
    oracle_result_free(&result);
    return outcome;
}
