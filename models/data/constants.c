#include "models/data/constants.h"

#include "models/data/tensor_scales.h"

#include <math.h>
#include <string.h>

struct layer_source layer_source_init(const struct cb_op *op, enum scalar_type type,
                                      const void *weights, const void *bias)
{
    if (op_has_constant(op))
        return (struct layer_source){{type, weights, 1, op_count_weights(op)}};
    size_t channels = (size_t)op->output.c;
    return (struct layer_source){{type, weights, channels, op_get_depth(op)},
                                 {type, bias, channels, 1}};
}

static double get_row_scale(const struct constant_source *source, size_t row)
{
    return source->scale_count ? source->factor * source->scales[row % source->scale_count] : 1;
}

static inline double get_value(const struct constant_source *source, double row_scale, size_t index)
{
    return row_scale * (element_load(source->type, source->data, index) - source->zero);
}

double constant_get_rms(const struct constant_source *source)
{
    double sum = 0;
    for (size_t row = 0, index = 0; row < source->row_count; row++) {
        double scale = get_row_scale(source, row);
        for (size_t k = 0; k < source->row_length; k++, index++) {
            double value = get_value(source, scale, index);
            sum += value * value;
        }
    }
    return sqrt(sum / (double)MAX(source->row_count * source->row_length, 1));
}

static void convert_to_float(const struct constant_source *source, enum scalar_type type,
                             void *values)
{
    if (source->type == type && source->row_count) {
        memcpy(values, source->data,
               source->row_count * source->row_length * get_scalar_bytes(type));
        return;
    }
    for (size_t row = 0, index = 0; row < source->row_count; row++) {
        double scale = get_row_scale(source, row);
        for (size_t k = 0; k < source->row_length; k++, index++)
            element_store(type, values, index, get_value(source, scale, index));
    }
}

/* Of `row_count` rows from `first_row`, and of zero. */
static struct value_range find_range(const struct constant_source *source, size_t first_row,
                                     size_t row_count)
{
    double min = 0, max = 0;
    for (size_t row = first_row; row < first_row + row_count; row++) {
        double scale = get_row_scale(source, row);
        for (size_t k = 0; k < source->row_length; k++) {
            double value = get_value(source, scale, row * source->row_length + k);
            min = MIN(min, value);
            max = MAX(max, value);
        }
    }
    return (struct value_range){(float)min, (float)max};
}

static void quantise_row(const struct constant_source *source, size_t row, enum scalar_type type,
                         struct tensor_scale target, void *values)
{
    double scale = get_row_scale(source, row);
    size_t begin = row * source->row_length, end = begin + source->row_length;
    if (source->type == type && source->zero == target.zero && scale == target.scale) {
        memcpy((char *)values + begin, (const char *)source->data + begin, end - begin);
        return;
    }
    for (size_t i = begin; i < end; i++)
        element_store(type, values, i, quantise_value(get_value(source, scale, i), target, type));
}

static void quantise_operand(const struct constant_source *source, enum cb_dtype dtype,
                             struct cb_op *op, void *values)
{
    enum scalar_type type = activation_element(dtype);
    struct tensor_scale target = {};
    if (source->scale_count)
        target = (struct tensor_scale){source->scales[0], source->zero + element_get_min(type) -
                                                              element_get_min(source->type)};
    else
        target = scale_from_range(find_range(source, 0, 1), type);
    op->quantisation.input_scales[1] = target.scale;
    op->quantisation.input_zeros[1] = target.zero;
    quantise_row(source, 0, type, target, values);
}

/* One scale for `row_count` output channels from `first_row`. */
static struct tensor_scale choose_weight_scale(const struct layer_source *source,
                                               enum scalar_type type, const struct cb_op *op,
                                               size_t first_row, size_t row_count)
{
    struct value_range range = find_range(&source->weights, first_row, row_count);
    struct value_range bias = find_range(&source->bias, first_row, row_count);
    struct tensor_scale result = {fmaxf(-range.min, range.max) / INT8_MAX};
    if (type == SCALAR_U8)
        result = scale_from_range(range, type);
    /* Weights near zero must not take the bias out of int32, nor the requantisation's multiplier
     * below what libraries accept. */
    const struct cb_quantisation *q = &op->quantisation;
    float least_sum_scale =
        fmaxf(fmaxf(-bias.min, bias.max) * 0x1p-30F, q->output_scale * 0x1p-28F);
    result.scale = fmaxf(result.scale, least_sum_scale / q->input_scale);
    return result;
}

static void quantise_convolution(const struct layer_source *source, enum cb_dtype dtype,
                                 bool keeps_weight_zero, struct cb_op *op,
                                 struct constants constants)
{
    const struct constant_source *weights = &source->weights;
    enum scalar_type type = weight_element(dtype);
    bool is_per_channel = dtype_is_per_channel(dtype);
    struct tensor_scale target = {.zero = weights->zero + element_get_min(type) -
                                          element_get_min(weights->type)};
    bool keeps_scales =
        weights->scale_count && (is_per_channel || weights->scale_count == 1) &&
        (type == SCALAR_U8 || target.zero == 0 || (keeps_weight_zero && !is_per_channel));
    if (!keeps_scales && !is_per_channel)
        target = choose_weight_scale(source, type, op, 0, weights->row_count);
    for (size_t row = 0; row < weights->row_count; row++) {
        if (keeps_scales)
            target.scale = weights->scales[row % weights->scale_count];
        else if (is_per_channel)
            target = choose_weight_scale(source, type, op, row, 1);
        constants.scales[row] = target.scale;
        quantise_row(weights, row, type, target, constants.weights);
        double steps = get_value(&source->bias, get_row_scale(&source->bias, row), row) /
                       ((double)op->quantisation.input_scale * target.scale);
        element_store(SCALAR_S32, constants.bias, row,
                      fmin(fmax(round(steps), INT32_MIN), INT32_MAX));
    }
    op->quantisation.weight_zero = target.zero;
    op->quantisation.weight_scales = constants.scales;
}

void constants_convert(const struct layer_source *source, enum cb_dtype dtype,
                       bool keeps_weight_zero, struct cb_op *op, struct constants constants)
{
    if (!dtype_is_quantised(dtype)) {
        convert_to_float(&source->weights, weight_element(dtype), constants.weights);
        convert_to_float(&source->bias, bias_element(dtype), constants.bias);
    } else if (op_has_constant(op)) {
        quantise_operand(&source->weights, dtype, op, constants.weights);
    } else {
        quantise_convolution(source, dtype, keeps_weight_zero, op, constants);
    }
}
