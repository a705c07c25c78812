#include "bench/verify/oracle.h"

#include <math.h>

#include "bench/verify/allocation.h"
#include "bench/verify/operator_table.h"
#include "bench/verify/tensor_view.h"
#include "models/data/tensor_scales.h"

/* Widens `count` elements from NHWC index `start`. */
static double *load_elements(struct cb_tensor tensor, enum cb_layout layout, const void *data,
                             size_t start, size_t count, struct cb_error *error)
{
    double *values = allocate_array(MAX(count, 1), sizeof *values, error);
    if (!values)
        return nullptr;
    tensor_view_read(&(struct tensor_view){data, tensor.dtype, layout, tensor.shape}, start, count,
                     values);
    for (size_t i = 0; dtype_is_quantised(tensor.dtype) && i < count; i++)
        values[i] -= tensor.zero;
    return values;
}

double *oracle_load_operand(const struct cb_op *op, int input, enum cb_layout layout,
                            const void *data, struct cb_error *error)
{
    struct cb_tensor tensor = cb_get_input_tensor(op, input);
    return load_elements(tensor, layout, data, 0, count_elements(tensor.shape), error);
}

/* Turns the integer sums into the stored outputs that NNAPI specifies. */
static void requantise(const struct cb_op *op, enum cb_dtype dtype, double *values)
{
    const struct cb_quantisation *q = &op->quantisation;
    double lowest = dtype_is_signed(dtype) ? -128 : 0, zero = q->output_zero;
    double low = clamp_value(zero + roundf(op->min / q->output_scale), lowest, lowest + 255);
    double high = clamp_value(zero + roundf(op->max / q->output_scale), lowest, lowest + 255);
    size_t channels = (size_t)op->output.c, count = count_elements(op->output);

    for (size_t c = 0; c < channels; c++) {
        float sum_scale = q->input_scale * q->weight_scales[dtype_is_per_channel(dtype) ? c : 0];
        int exponent;
        double fraction = frexp((double)sum_scale / q->output_scale, &exponent);
        /* Splitting the rounded multiplier again takes care of a fraction that rounds up to 1. */
        fraction = frexp(ldexp(round(ldexp(fraction, 31)), exponent - 31), &exponent);
        int64_t multiplier = exponent < -31 ? 0 : (int64_t)ldexp(fraction, 31);
        double left_scale = ldexp(1, MAX(exponent, 0)), right_scale = ldexp(1, MIN(exponent, 0));

        for (size_t i = c; i < count; i += channels) {
            int64_t product =
                (int64_t)clamp_value(values[i] * left_scale, INT32_MIN, INT32_MAX) * multiplier;
            int64_t nearest = ((product >> 30) + 1) >> 1;
            values[i] = clamp_value(zero + round((double)nearest * right_scale), low, high);
        }
    }
}

/* Rounds the real `values` of an operator other than CB_CONV to stored values. */
static void quantise_output(const struct cb_op *op, double *values)
{
    struct tensor_scale scale = {op->quantisation.output_scale, op->quantisation.output_zero};
    enum scalar_type type = activation_element(op->output_dtype);
    size_t count = count_elements(op->output);
    for (size_t i = 0; i < count; i++)
        values[i] = quantise_value(clamp_value(values[i], op->min, op->max), scale, type);
}

/* Returns a new array of operand `input`, as oracle_task has it; nullptr if memory runs out. */
static double *convert_operand(const struct cb_graph *graph, const struct cb_op *op, int input,
                               const void *const *graph_inputs, double *const *op_outputs,
                               struct cb_error *error)
{
    struct cb_tensor tensor = cb_get_input_tensor(op, input);
    size_t count = count_elements(tensor.shape);
    int32_t source = op->inputs[input];
    double *values;
    if (input == op_count_inputs(op)) {
        values = oracle_load_operand(op, input, CB_NHWC, op->weights, error);
    } else if (source < 0) {
        values = oracle_load_operand(op, input, graph->layout, graph_inputs[CB_GRAPH_INPUT(source)],
                                     error);
    } else {
        values = allocate_array(count, sizeof *values, error);
        for (size_t i = 0; values && i < count; i++)
            values[i] = op_outputs[source][i] - tensor.zero;
    }
    bool needs_real_values = values && dtype_is_quantised(tensor.dtype) && op->type != CB_CONV;
    for (size_t i = 0; needs_real_values && i < count; i++)
        values[i] *= tensor.scale;
    return values;
}

/* `inputs` are the operands of `op`, as oracle_task has them. */
static bool compute_operator(const struct workload *workload, const struct cb_op *op,
                             const double *const inputs[CB_MAX_INPUTS], bool with_magnitudes,
                             struct oracle_result *result, struct cb_error *error)
{
    size_t count = count_elements(op->output);
    *result = (struct oracle_result){
        .values = allocate_array(count, sizeof(double), error),
        .magnitudes = with_magnitudes ? allocate_array(count, sizeof(float), error) : nullptr,
    };
    struct oracle_task task = {
        .op = op,
        .dtype = workload->graph.dtype,
        .has_user_weights = workload->has_real_weights,
        .values = result->values,
        .magnitudes = result->magnitudes,
    };
    memcpy((void *)task.inputs, (const void *)inputs, sizeof task.inputs);
    bool ok = result->values && (result->magnitudes || !with_magnitudes) &&
              get_operator_rules(op)->compute(&task, error);
    bool is_quantised = dtype_is_quantised(op->output_dtype);
    if (!ok)
        oracle_result_free(result);
    else if (is_quantised && op->type == CB_CONV)
        requantise(op, task.dtype, result->values);
    else if (is_quantised)
        quantise_output(op, result->values);
    return ok;
}

bool oracle_compute(const struct workload *workload, size_t index, const void *const *graph_inputs,
                    double *const *op_outputs, bool with_magnitudes, struct oracle_result *result,
                    struct cb_error *error)
{
    const struct cb_op *op = workload->graph.ops[index];
    const double *inputs[CB_MAX_INPUTS] = {};
    double *loaded[CB_MAX_INPUTS] = {};
    bool ok = true;
    for (int i = 0; ok && i < op_count_operands(op); i++) {
        if (i < op_count_inputs(op) && op->inputs[i] >= 0 && !dtype_is_quantised(op->output_dtype))
            inputs[i] = op_outputs[op->inputs[i]];
        else
            inputs[i] = loaded[i] =
                convert_operand(&workload->graph, op, i, graph_inputs, op_outputs, error);
        ok = inputs[i];
    }
    *result = (struct oracle_result){};
    ok = ok && compute_operator(workload, op, inputs, with_magnitudes, result, error);
    for (size_t i = 0; i < COUNT_OF(loaded); i++)
        free(loaded[i]);
    return ok;
}

/* The rows are a convolution of their own, of the input rows that they read. */
bool oracle_compute_rows(const struct workload *workload, const void *input, size_t first_row,
                         size_t row_count, bool with_magnitudes, struct oracle_result *result,
                         struct cb_error *error)
{
    const struct cb_op *op = workload->graph.ops[0];
    const struct cb_conv *conv = &op->conv;
    int64_t image = (int64_t)first_row / op->output.h, height = op->input.h;
    int64_t top = (int64_t)first_row % op->output.h * conv->stride_h - conv->pad_top;
    int64_t bottom = top + ((int64_t)row_count - 1) * conv->stride_h +
                     (int64_t)(conv->kernel_h - 1) * conv->dilation_h + 1;
    int64_t begin = MIN(MAX(top, 0), height), end = MIN(MAX(bottom, 0), height);
    struct cb_op band = *op;
    band.input = (struct cb_shape){1, (int32_t)(end - begin), op->input.w, op->input.c};
    band.output = (struct cb_shape){1, (int32_t)row_count, op->output.w, op->output.c};
    band.conv.pad_top = (int32_t)(begin - top);

    size_t start = (size_t)((image * height + begin) * op->input.w * op->input.c);
    double *values = load_elements(cb_get_input_tensor(op, 0), workload->graph.layout, input, start,
                                   count_elements(band.input), error);
    *result = (struct oracle_result){};
    bool ok = values && compute_operator(workload, &band, (const double *[CB_MAX_INPUTS]){values},
                                         with_magnitudes, result, error);
    free(values);
    return ok;
}

void oracle_result_free(struct oracle_result *result)
{
    free(result->values);
    free(result->magnitudes);
    *result = (struct oracle_result){};
}
