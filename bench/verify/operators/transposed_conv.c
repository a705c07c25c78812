/* Each input pixel adds its products to the output pixels that its kernel covers. */
#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/operator_table.h"
#include "bench/verify/operators/conv.h"
#include "bench/verify/tensor_view.h"
#include "bench/verify/vectorise.h"

static double get_weight_scale(const struct oracle_task *task, size_t channel)
{
    return task->op->quantisation.weight_scales[dtype_is_per_channel(task->dtype) ? channel : 0];
}

static void load_real_weights(const struct oracle_task *task, double *weights)
{
    const struct cb_op *op = task->op;
    size_t count = op_count_weights(op), depth = op_get_depth(op);
    struct tensor_view view = {op->weights,
                               dtype_is_per_channel(task->dtype) ? CB_S8 : task->dtype};
    tensor_view_read(&view, 0, count, weights);
    for (size_t i = 0; dtype_is_quantised(task->dtype) && i < count; i++)
        weights[i] =
            (weights[i] - op->quantisation.weight_zero) * get_weight_scale(task, i / depth);
}

static double get_real_bias(const struct oracle_task *task, size_t channel)
{
    const struct cb_op *op = task->op;
    if (!dtype_is_quantised(task->dtype))
        return tensor_view_get_value(&(struct tensor_view){op->bias, task->dtype}, channel);
    return ((const int32_t *)op->bias)[channel] * get_weight_scale(task, channel) *
           op->quantisation.input_scale;
}

/* `tap_weights` are those of output channel 0 at one kernel element. Until the end, `magnitudes`
 * holds sums of squares. */
VECTORISED static void add_products(const struct oracle_task *task, const double *pixel,
                                    const double *tap_weights, size_t output_offset)
{
    const struct cb_op *op = task->op;
    size_t group_inputs = (size_t)(op->input.c / op->conv.groups), depth = op_get_depth(op);
    size_t group_outputs = (size_t)(op->output.c / op->conv.groups);
    for (size_t o = 0; o < (size_t)op->output.c; o++) {
        const double *inputs = pixel + o / group_outputs * group_inputs,
                     *weights = tap_weights + o * depth;
        double sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
        for (size_t i = 0; i < group_inputs; i++) {
            double product = inputs[i] * weights[i];
            sum += product;
            squares += product * product;
        }
        task->values[output_offset + o] += sum;
        if (task->magnitudes)
            task->magnitudes[output_offset + o] += (float)squares;
    }
}

static void scatter_pixel(const struct oracle_task *task, const double *weights, int64_t pixel)
{
    const struct cb_op *op = task->op;
    const struct cb_conv *conv = &op->conv;
    int64_t row = pixel / op->input.w, image = row / op->input.h;
    for (int64_t tap = 0; tap < (int64_t)conv->kernel_h * conv->kernel_w; tap++) {
        int64_t y = row % op->input.h * conv->stride_h + tap / conv->kernel_w * conv->dilation_h -
                    conv->pad_top;
        int64_t x = pixel % op->input.w * conv->stride_w + tap % conv->kernel_w * conv->dilation_w -
                    conv->pad_left;
        if (y >= 0 && y < op->output.h && x >= 0 && x < op->output.w)
            add_products(task, task->inputs[0] + pixel * op->input.c,
                         weights + tap * (op->input.c / conv->groups),
                         (size_t)(((image * op->output.h + y) * op->output.w + x) * op->output.c));
    }
}

static bool compute_transposed_conv(const struct oracle_task *task, struct cb_error *error)
{
    const struct cb_op *op = task->op;
    size_t count = count_elements(op->output), channels = (size_t)op->output.c;
    double *weights = allocate_array(op_count_weights(op), sizeof *weights, error);
    if (!weights)
        return false;
    load_real_weights(task, weights);
    for (size_t i = 0; i < count; i++) {
        double bias = task->values[i] = get_real_bias(task, i % channels);
        if (task->magnitudes)
            task->magnitudes[i] = (float)(bias * bias);
    }
    for (int64_t pixel = 0; pixel < (int64_t)op->input.n * op->input.h * op->input.w; pixel++)
        scatter_pixel(task, weights, pixel);
    for (size_t i = 0; task->magnitudes && i < count; i++)
        task->magnitudes[i] = sqrtf(task->magnitudes[i]);
    free(weights);
    return true;
}

static struct rounding_model get_transposed_conv_rounding(const struct cb_op *op)
{
    return (struct rounding_model){.count = (double)op_get_depth(op) + 1};
}

const struct operator_rules transposed_conv_rules = {
    compute_transposed_conv, get_transposed_conv_rounding, check_conv_exact};
