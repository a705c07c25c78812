#include "bench/verify/network_check.h"

#include <float.h>
#include <math.h>

#include "bench/verify/error_stats.h"
#include "bench/verify/overflow.h"

/* The permitted error in multiples of the predicted one. An element may be off by
 * ELEMENT_ERROR_FACTOR times the predicted RMS error, or PEAK_ERROR_FACTOR times the largest. */
enum { FLOAT_RMS_FACTOR = 8, QUANTISED_RMS_FACTOR = 4 };
enum { ELEMENT_ERROR_FACTOR = 32, PEAK_ERROR_FACTOR = 4 };

/* One run with noise can predict far too little where a few elements carry the error, as those of a
 * softmax do. So a failure stands only after further runs. */
enum { MIN_CONFIRMING_RUN_COUNT = 2, MAX_RUN_COUNT = 8, SUFFICIENT_ELEMENT_COUNT = 16 };

/* An error model, and what it is computed from. */
struct prediction {
    struct error_model *model;
    const struct workload *workload; /* the whole network's */
    const void *const *inputs;
    const struct cb_choice *choice;
};

static bool compute_prediction(const struct prediction *prediction, struct cb_error *error)
{
    return error_model_compute_values(prediction->model, prediction->workload, prediction->inputs,
                                      error) &&
           error_model_compute_errors(prediction->model, prediction->workload, prediction->inputs,
                                      prediction->choice, error);
}

static bool can_refine(const struct prediction *prediction, const struct checkpoint *checkpoint)
{
    enum noise_kind kind = get_noise_kind(prediction->choice);
    bool is_sufficient = checkpoint->errors[kind].element_count >= SUFFICIENT_ELEMENT_COUNT;
    return prediction->model->run_counts[kind] <
           (is_sufficient ? MIN_CONFIRMING_RUN_COUNT : MAX_RUN_COUNT);
}

static bool refine_prediction(const struct prediction *prediction, struct cb_error *error)
{
    return error_model_add_run(prediction->model, prediction->workload, prediction->inputs,
                               prediction->choice, error);
}

static double get_rms_bound(const struct prediction *prediction,
                            const struct checkpoint *checkpoint)
{
    bool is_quantised = dtype_is_quantised(prediction->workload->graph.dtype);
    return (is_quantised ? QUANTISED_RMS_FACTOR : FLOAT_RMS_FACTOR) *
           checkpoint->errors[get_noise_kind(prediction->choice)].rms;
}

static enum outcome compare_checkpoint(const struct backend_instance *instance, size_t output_index,
                                       const struct prediction *prediction,
                                       const struct checkpoint *checkpoint,
                                       struct accuracy *accuracy, struct cb_error *error)
{
    struct predicted_error predicted = checkpoint->errors[get_noise_kind(prediction->choice)];
    struct error_stats stats = error_stats_begin(instance, output_index);
    /* A float's error grows with its value. */
    bool is_relative = checkpoint->rms > 0 && !dtype_is_quantised(stats.output.dtype);
    for (size_t start = 0; start < stats.element_count; start += CHUNK_LENGTH) {
        size_t count = MIN(CHUNK_LENGTH, stats.element_count - start);
        const double *expected = checkpoint->values + start;
        double bounds[CHUNK_LENGTH];
        for (size_t i = 0; i < count; i++) {
            double size = is_relative ? expected[i] / checkpoint->rms : 0;
            bounds[i] = MAX(ELEMENT_ERROR_FACTOR * predicted.rms * sqrt(1 + size * size),
                            PEAK_ERROR_FACTOR * predicted.max_abs);
        }
        error_stats_add(&stats, start, count, expected, bounds);
    }
    return error_stats_finish(&stats, get_rms_bound(prediction, checkpoint), accuracy, error);
}

/* `instance` runs the whole network or one of the model's prefixes. */
static enum outcome compare_outputs(const struct backend_instance *instance,
                                    const struct prediction *prediction, struct accuracy *accuracy,
                                    struct cb_error *error)
{
    const struct cb_graph *graph = &instance->workload->graph;
    *accuracy = (struct accuracy){};
    for (size_t i = 0; i < cb_get_output_count(graph); i++) {
        const struct checkpoint *checkpoint =
            error_model_find_checkpoint(prediction->model, cb_get_output_op_index(graph, i));
        struct accuracy one;
        while (compare_checkpoint(instance, i, prediction, checkpoint, &one, error) != OUTCOME_OK) {
            if (!can_refine(prediction, checkpoint) || !are_outputs_finite(instance))
                return OUTCOME_WRONG;
            if (!refine_prediction(prediction, error))
                return OUTCOME_NO_MEMORY;
        }
        accuracy->max_abs = fmax(accuracy->max_abs, one.max_abs);
        accuracy->relative_l2 = fmax(accuracy->relative_l2, one.relative_l2);
        accuracy->bound_share = fmax(accuracy->bound_share, one.bound_share);
    }
    return OUTCOME_OK;
}

/* A quarter of the type's range leaves room for partial sums. */
static bool is_near_overflow(const struct prediction *prediction)
{
    const struct error_model *model = prediction->model;
    return model->peak > (prediction->workload->graph.dtype == CB_F16 ? fp16_max : FLT_MAX) / 4 ||
           (prediction->choice->accumulator == CB_ACCUMULATE_F16 && model->sum_peak > fp16_max);
}

enum outcome check_network_outputs(const struct backend_instance *instance,
                                   struct oracle_cache *cache, enum data_set data_set,
                                   const void *const *inputs, struct accuracy *accuracy,
                                   struct cb_error *error)
{
    struct prediction prediction = {&cache->models[data_set], instance->workload, inputs,
                                    &instance->choice};
    if (!compute_prediction(&prediction, error))
        return OUTCOME_NO_MEMORY;
    enum outcome outcome = compare_outputs(instance, &prediction, accuracy, error);
    /* A model need not stay in range on data that are unlike those it was made for. */
    bool is_void = data_set != DATA_PRIMARY && is_near_overflow(&prediction);
    return outcome == OUTCOME_WRONG && is_void ? OUTCOME_OK : outcome;
}

static struct prediction get_primary_prediction(const struct backend_instance *instance,
                                                struct oracle_cache *cache)
{
    return (struct prediction){&cache->models[DATA_PRIMARY], cache->workload,
                               cache->inputs[INPUT_PRIMARY], &instance->choice};
}

bool get_max_rms_error(const struct backend_instance *instance, struct oracle_cache *cache,
                       size_t op_index, double rms_error, double *bound, struct cb_error *error)
{
    struct prediction prediction = get_primary_prediction(instance, cache);
    if (!compute_prediction(&prediction, error))
        return false;
    const struct checkpoint *checkpoint = error_model_find_checkpoint(prediction.model, op_index);
    while (rms_error > get_rms_bound(&prediction, checkpoint) &&
           can_refine(&prediction, checkpoint))
        if (!refine_prediction(&prediction, error))
            return false;
    *bound = get_rms_bound(&prediction, checkpoint);
    return true;
}

static enum outcome run_prefix(struct backend_instance *instance,
                               const struct probe_context *context, struct cb_error *error)
{
    enum outcome outcome = run_with_added_outputs(instance, context, error);
    if (outcome != OUTCOME_OK)
        return outcome;
    struct prediction prediction = get_primary_prediction(instance, context->cache);
    return compute_prediction(&prediction, error)
               ? compare_outputs(instance, &prediction, &(struct accuracy){}, error)
               : OUTCOME_NO_MEMORY;
}

enum outcome check_network_prefixes(const struct probe_context *context, struct cb_error *error)
{
    struct oracle_cache *cache = context->cache;
    struct error_model *model = &cache->models[DATA_PRIMARY];
    if (!error_model_compute_values(model, cache->workload, cache->inputs[INPUT_PRIMARY], error))
        return OUTCOME_NO_MEMORY;
    struct workload prefix = *cache->workload;
    memcpy((void *)prefix.inputs, (const void *)cache->inputs[INPUT_PRIMARY], sizeof prefix.inputs);

    enum outcome result = OUTCOME_SKIPPED;
    for (size_t i = 0; i < model->prefixes.count; i++) {
        prefix.graph = model->prefixes.graphs[i];
        enum outcome outcome = run_probe(context, &prefix, GUARD_BEFORE, run_prefix, error);
        if (outcome == OUTCOME_OK)
            result = OUTCOME_OK;
        else if (outcome != OUTCOME_SKIPPED)
            return describe_failure(outcome, error, "with the network cut after %s",
                                    prefix.network->layers[prefix.graph.op_count - 1].name);
    }
    return result;
}
