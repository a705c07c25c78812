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

/* The input pixels in the window of one output pixel. */
struct window {
    const double *first; /* channel 0 of the top left pixel */
    size_t height, width;
};

static struct window get_window(const struct oracle_task *task, size_t pixel)
{
    const struct cb_op *op = task->op;
    const struct cb_conv *conv = &op->conv;
    size_t row = pixel / (size_t)op->output.w, image = row / (size_t)op->output.h;
    int32_t y = (int32_t)(row % (size_t)op->output.h) * conv->stride_h - conv->pad_top;
    int32_t x = (int32_t)(pixel % (size_t)op->output.w) * conv->stride_w - conv->pad_left;
    size_t top = (size_t)MAX(y, 0), left = (size_t)MAX(x, 0);
    return (struct window){task->inputs[0] +
                               ((image * (size_t)op->input.h + top) * (size_t)op->input.w + left) *
                                   (size_t)op->input.c,
                           (size_t)MIN(y + conv->kernel_h, op->input.h) - top,
                           (size_t)MIN(x + conv->kernel_w, op->input.w) - left};
}

/* A NaN in the window gives a NaN. */
static bool compute_max_pool(const struct oracle_task *task, struct cb_error *)
{
    const struct cb_op *op = task->op;
    size_t channels = (size_t)op->input.c, count = count_elements(op->output);
    for (size_t start = 0; start < count; start += channels) {
        struct window window = get_window(task, start / channels);
        double *maxima = task->values + start;
        memcpy(maxima, window.first, channels * sizeof *maxima);
        for (size_t y = 0; y < window.height; y++) {
            for (size_t x = 0; x < window.width; x++) {
                const double *pixel = window.first + (y * (size_t)op->input.w + x) * channels;
                for (size_t c = 0; c < channels; c++)
                    maxima[c] = pixel[c] > maxima[c] || isnan(pixel[c]) ? pixel[c] : maxima[c];
            }
        }
    }
    if (task->magnitudes)
        memset(task->magnitudes, 0, count * sizeof *task->magnitudes);
    return true;
}

static size_t count_window_pixels(const struct cb_op *op)
{
    return (size_t)op->conv.kernel_h * (size_t)op->conv.kernel_w;
}

static bool compute_average_pool(const struct oracle_task *task, struct cb_error *error)
{
    const struct cb_op *op = task->op;
    size_t channels = (size_t)op->input.c, count = count_elements(op->output);
    double *terms = allocate_array(count_window_pixels(op), sizeof *terms, error);
    if (!terms)
        return false;
    for (size_t start = 0; start < count; start += channels) {
        struct window window = get_window(task, start / channels);
        size_t term_count = window.height * window.width;
        double divisor =
            (double)(op->average_pool.counts_padding ? count_window_pixels(op) : term_count);
        for (size_t c = 0; c < channels; c++) {
            double sum = 0;
            for (size_t y = 0; y < window.height; y++)
                for (size_t x = 0; x < window.width; x++)
                    sum += terms[y * window.width + x] =
                        window.first[(y * (size_t)op->input.w + x) * channels + c];
            task->values[start + c] = sum / divisor;
            if (task->magnitudes)
                task->magnitudes[start + c] =
                    (float)(get_correlated_magnitude(terms, term_count, window.width) / divisor);
        }
    }
    free(terms);
    return true;
}

static struct rounding_model get_pool_rounding(const struct cb_op *op)
{
    double pixel_count = (double)count_window_pixels(op);
    if (op->type == CB_MAX_POOL)
        return (struct rounding_model){};
    return (struct rounding_model){pixel_count + 1, pixel_count, .has_inexact_constant = true};
}

/* For one non-zero term. The constant 1 / pixels is subnormal in FP16 for a large window. */
static struct precision get_single_term_tolerance(const struct cb_op *op, enum cb_accumulator type)
{
    struct precision accumulator = get_accumulator_precision(type);
    return (struct precision){get_storage_precision(op->output_dtype).unit +
                                  accumulator.unit *
                                      (4 + accumulator.floor * (double)count_window_pixels(op)),
                              accumulator.floor};
}

/* On random data, a tap of a large window is seldom the maximum, and is lost in a mean's rounding.
 * Here each window has at most one peak in a channel, among zeros or, for a maximum, negative
 * values. The peak visits every tap over the runs, or over the runs and the channels if the window
 * is large. */
static enum outcome run_single_peaks(struct backend_instance *instance,
                                     const struct probe_context *, struct cb_error *error)
{
    enum { MAX_RUN_COUNT = 256, MAX_COMPARISONS = 1 << 28 };
    const struct workload *workload = instance->workload;
    const struct cb_op *op = workload->graph.ops[0];
    struct tensor_view input = {workload->inputs[0], op->input_dtypes[0], workload->graph.layout,
                                op->input};
    size_t height = (size_t)op->input.h, width = (size_t)op->input.w,
           channels = (size_t)op->input.c;
    size_t period_h = MIN((size_t)op->conv.kernel_h, height),
           period_w = MIN((size_t)op->conv.kernel_w, width);
    size_t period = period_h * period_w;
    size_t comparisons = MAX(period * count_elements(op->output), count_elements(op->input));
    size_t run_count = MIN(MIN(period, MAX_RUN_COUNT), divide_up(MAX_COMPARISONS, comparisons));
    uint64_t key = random_key(workload->data.seed, "single peaks");
    bool is_max = op->type == CB_MAX_POOL;
    double min_peak = is_max ? -2 : 64, background = is_max ? -4 : 0;
    struct precision tolerance =
        is_max ? (struct precision){} : get_single_term_tolerance(op, instance->choice.accumulator);

    enum outcome outcome = OUTCOME_OK;
    for (size_t run = 0; outcome == OUTCOME_OK && run < run_count; run++) {
        for (size_t pixel = 0, i = 0; i < count_elements(op->input); pixel++) {
            size_t phase = pixel / width % height % period_h * period_w + pixel % width % period_w;
            for (size_t c = 0; c < channels; c++, i++) {
                bool is_peak = (run + c * run_count) % period == phase;
                element_store(activation_element(input.dtype), workload->inputs[0],
                              tensor_view_get_offset(&input, i),
                              is_peak ? min_peak + random_fraction(key, i) : background);
            }
        }
        outcome = run_with_tolerance(instance, tolerance, error);
    }
    return describe_failure(outcome, error, "on %sdata with one peak per window",
                            is_max ? "negative " : "");
}

static enum outcome check_pool_exact(const struct probe_context *context, struct cb_error *error)
{
    return run_probe(context, oracle_cache_get_pruned_workload(context->cache, error), GUARD_AFTER,
                     run_single_peaks, error);
}

const struct operator_rules max_pool_rules = {compute_max_pool, get_pool_rounding,
                                              check_pool_exact};
const struct operator_rules average_pool_rules = {compute_average_pool, get_pool_rounding,
                                                  check_pool_exact};
