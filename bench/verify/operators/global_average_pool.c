#include <math.h>
#include <string.h>

#include "bench/verify/allocation.h"
#include "bench/verify/layer_check.h"
#include "bench/verify/operator_table.h"
#include "bench/verify/probe.h"
#include "bench/verify/rounding.h"
#include "bench/verify/tensor_view.h"
#include "models/data/element.h"
#include "models/data/random.h"

static size_t count_pixels(const struct cb_op *op)
{
    return (size_t)op->input.h * (size_t)op->input.w;
}

static bool compute_average(const struct oracle_task *task, struct cb_error *error)
{
    size_t channels = (size_t)task->op->input.c, pixels = count_pixels(task->op);
    double *terms = allocate_array(pixels, sizeof *terms, error);
    if (!terms)
        return false;
    for (size_t i = 0; i < count_elements(task->op->output); i++) {
        const double *first = task->inputs[0] + i / channels * pixels * channels + i % channels;
        double sum = 0;
        for (size_t p = 0; p < pixels; p++)
            sum += terms[p] = first[p * channels];
        task->values[i] = sum / (double)pixels;
        if (task->magnitudes)
            task->magnitudes[i] =
                (float)(get_correlated_magnitude(terms, pixels, 1) / (double)pixels);
    }
    free(terms);
    return true;
}

static struct rounding_model get_average_rounding(const struct cb_op *op)
{
    double pixels = (double)count_pixels(op);
    return (struct rounding_model){pixels + 1, pixels, .has_inexact_constant = true};
}

/* Each run has so few non-zero pixels in a channel, of random signs, that the mean is accurate to
 * half of one pixel's share, even if a kernel scales before it sums. */
static enum outcome run_sparse_pixels(struct backend_instance *instance,
                                      const struct probe_context *, struct cb_error *error)
{
    enum { MAX_RUN_COUNT = 256 };
    /* Large enough that a share is a normal FP16 number; small enough that no sum overflows. */
    constexpr double amplitude = 64;
    const struct workload *workload = instance->workload;
    const struct cb_op *op = workload->graph.ops[0];
    struct tensor_view input = {workload->inputs[0], op->input_dtypes[0], workload->graph.layout,
                                op->input};
    size_t channels = (size_t)op->input.c, pixels = count_pixels(op);
    bool sums_in_f16 = instance->choice.accumulator == CB_ACCUMULATE_F16;
    size_t period = divide_up(pixels, sums_in_f16 ? 256 : 4096);
    uint64_t key = random_key(workload->data.seed, "sparse pixels");

    /* The relative part covers the storage type, and the constant 1 / pixels, which is subnormal
     * in FP16 for a large image. */
    struct precision accumulator = get_accumulator_precision(instance->choice.accumulator);
    struct precision tolerance = {get_storage_precision(input.dtype).unit +
                                      accumulator.unit * (3 + accumulator.floor * (double)pixels),
                                  fmax(amplitude / 2 / (double)pixels, accumulator.floor)};

    enum outcome outcome = OUTCOME_OK;
    for (size_t run = 0; outcome == OUTCOME_OK && run < MIN(period, MAX_RUN_COUNT); run++) {
        memset(workload->inputs[0], 0, workload->input_bytes[0]);
        for (size_t i = 0; i < count_elements(op->output); i++) {
            for (size_t p = (run + i * MAX_RUN_COUNT) % period; p < pixels; p += period) {
                size_t index = (i / channels * pixels + p) * channels + i % channels;
                element_store(activation_element(input.dtype), workload->inputs[0],
                              tensor_view_get_offset(&input, index),
                              random_fraction(key, index) < 0.5 ? -amplitude : amplitude);
            }
        }
        outcome = run_with_tolerance(instance, tolerance, error);
    }
    return describe_failure(outcome, error, "on data from {-64, 0, 64}");
}

static enum outcome check_average_exact(const struct probe_context *context, struct cb_error *error)
{
    return run_probe(context, oracle_cache_get_pruned_workload(context->cache, error), GUARD_AFTER,
                     run_sparse_pixels, error);
}

const struct operator_rules global_average_pool_rules = {compute_average, get_average_rounding,
                                                         check_average_exact};
