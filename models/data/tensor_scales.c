#include "models/data/tensor_scales.h"

#include "models/names.h"

#include <stdlib.h>

/* A node of a union-find forest: the tensors of a tree get one scale. */
struct tensor {
    size_t parent;
    size_t reader_count;
    struct tensor_scale scale;
    struct value_range range;
};

struct tensor_scale scale_from_range(struct value_range range, enum scalar_type type)
{
    double min = fmin(range.min, 0), max = fmax(range.max, 0);
    /* A tensor of zeros may have any scale. The limits keep products of two scales normal. */
    double scale = max > min ? fmin(fmax((max - min) / UINT8_MAX, 0x1p-40), 0x1p40) : 0x1p-8;
    return (struct tensor_scale){(float)scale,
                                 element_get_min(type) + (int32_t)fmin(round(-min / scale), 255)};
}

struct tensor_scale get_fixed_output_scale(const struct cb_op *op, enum cb_dtype dtype)
{
    int32_t min = element_get_min(activation_element(dtype));
    if (op->type == CB_SIGMOID || op->type == CB_SOFTMAX)
        return (struct tensor_scale){0x1p-8F, min};
    return op->type == CB_TANH ? (struct tensor_scale){0x1p-7F, min + 128}
                               : (struct tensor_scale){};
}

bool op_shares_scale(const struct cb_op *op)
{
    return op_get_category(op) == OP_MOVEMENT || op->type == CB_MAX_POOL ||
           op->type == CB_RESIZE_BILINEAR || op->type == CB_CLAMP;
}

int32_t network_get_zero_shift(const struct network *network, enum cb_dtype dtype)
{
    return network->is_quantised ? element_get_min(activation_element(dtype)) -
                                       element_get_min(activation_element(network->dtype))
                                 : 0;
}

/* In a float network on seeded weights, scales apply only to layers that run alone. */
static bool uses_own_scales(const struct network *network)
{
    return network->is_quantised || network_has_weights(network) || network->count == 1;
}

static struct tensor_scale get_input_scale(const struct cb_op *op, int input)
{
    return (struct tensor_scale){op->quantisation.input_scales[input],
                                 op->quantisation.input_zeros[input]};
}

static struct tensor_scale get_output_scale(const struct cb_op *op)
{
    return (struct tensor_scale){op->quantisation.output_scale, op->quantisation.output_zero};
}

struct tensor_scale network_find_scale(const struct network *network, int32_t source)
{
    struct tensor_scale found = {};
    for (size_t i = 0; uses_own_scales(network) && found.scale == 0 && i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        if ((int32_t)i == source)
            found = get_output_scale(op);
        for (int input = 0; found.scale == 0 && input < op_count_inputs(op); input++)
            if (op->inputs[input] == source)
                found = get_input_scale(op, input);
    }
    while (uses_own_scales(network) && found.scale == 0 && source >= 0) {
        const struct cb_op *op = &network->layers[source].op;
        found = get_output_scale(op);
        if (found.scale != 0 || !op_shares_scale(op) || op_count_inputs(op) > 1)
            break;
        found = get_input_scale(op, 0);
        source = op->inputs[0];
    }
    return found;
}

bool network_needs_ranges(const struct network *network)
{
    if (!network_is_model(network))
        return false;
    bool lacks_scale = !uses_own_scales(network);
    for (size_t i = 0; i < network->input_count; i++)
        lacks_scale |= network_find_scale(network, CB_GRAPH_INPUT((int32_t)i)).scale == 0;
    for (size_t i = 0; i < network->count; i++)
        lacks_scale |= network->layers[i].op.quantisation.output_scale == 0;
    return lacks_scale;
}

static bool scales_are_equal(struct tensor_scale a, struct tensor_scale b)
{
    return a.scale == b.scale && a.zero == b.zero;
}

static bool collect_own_scales(const struct network *network, int32_t zero_shift,
                               struct tensor *tensors, struct cb_error *error)
{
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        tensors[CB_MAX_INPUTS + i].scale = get_output_scale(op);
        tensors[CB_MAX_INPUTS + i].scale.zero += zero_shift;
        for (int input = 0; input < op_count_inputs(op); input++) {
            struct tensor_scale given = get_input_scale(op, input);
            struct tensor_scale *known = &tensors[get_tensor_index(op->inputs[input])].scale;
            given.zero += zero_shift;
            if (known->scale == 0)
                *known = given;
            if (given.scale == 0 || scales_are_equal(given, *known))
                continue;
            cb_fail(error,
                    "input_scale and input_zero: are %.9g and %d, but an earlier layer gives the "
                    "same tensor %.9g and %d",
                    given.scale, given.zero - zero_shift, known->scale, known->zero - zero_shift);
            return error_add_context(error, "layer", network->layers[i].name);
        }
    }
    return true;
}

static struct tensor *find_root(struct tensor *tensors, size_t index)
{
    while (tensors[index].parent != index)
        index = tensors[index].parent = tensors[tensors[index].parent].parent;
    return &tensors[index];
}

/* A float part of a model that only moves a tensor into the quantised part takes its scale. */
static void propagate_backwards(const struct network *network, struct tensor *tensors)
{
    for (size_t i = network->count; i-- > 0;) {
        const struct cb_op *op = &network->layers[i].op;
        for (int input = 0; op_shares_scale(op) && input < op_count_inputs(op); input++) {
            struct tensor *source = &tensors[get_tensor_index(op->inputs[input])];
            if (source->scale.scale == 0 && source->reader_count == 1)
                source->scale = tensors[CB_MAX_INPUTS + i].scale;
        }
    }
}

/* Gives `output` the scale of the inputs if all have the same one. Otherwise it shares a calibrated
 * scale with the inputs that have none, since another input's scale could clip those. */
static void share_scale(const struct cb_op *op, struct tensor *tensors, struct tensor *output)
{
    struct tensor_scale common = find_root(tensors, get_tensor_index(op->inputs[0]))->scale;
    for (int input = 0; input < op_count_inputs(op); input++) {
        struct tensor *source = find_root(tensors, get_tensor_index(op->inputs[input]));
        if (!scales_are_equal(source->scale, common))
            common = (struct tensor_scale){};
        if (source->scale.scale != 0)
            continue;
        source->parent = output->parent;
        output->range.min = fminf(output->range.min, source->range.min);
        output->range.max = fmaxf(output->range.max, source->range.max);
    }
    output->scale = common;
}

static struct tensor_scale resolve_scale(struct tensor *tensors, int32_t source,
                                         enum cb_dtype dtype)
{
    const struct tensor *root = find_root(tensors, get_tensor_index(source));
    return root->scale.scale != 0 ? root->scale
                                  : scale_from_range(root->range, activation_element(dtype));
}

static void write_scales(struct tensor *tensors, int32_t index, enum cb_dtype dtype,
                         struct cb_op *op)
{
    struct tensor_scale output = resolve_scale(tensors, index, dtype);
    op->quantisation =
        (struct cb_quantisation){.output_scale = output.scale, .output_zero = output.zero};
    for (int input = 0; input < op_count_inputs(op); input++) {
        struct tensor_scale scale = resolve_scale(tensors, op->inputs[input], dtype);
        op->quantisation.input_scales[input] = scale.scale;
        op->quantisation.input_zeros[input] = scale.zero;
    }
}

bool assign_tensor_scales(const struct network *network, enum cb_dtype dtype,
                          const struct value_range *ranges, struct cb_op *ops,
                          struct cb_error *error)
{
    if (!ranges && network_needs_ranges(network))
        return cb_fail(error, "%s needs the ranges of the tensors that have no scale",
                       dtype_names[dtype]);
    struct tensor *tensors = calloc(network_count_tensors(network), sizeof *tensors);
    if (!tensors)
        return cb_fail(error, "out of memory");
    for (size_t i = 0; i < network_count_tensors(network); i++)
        tensors[i] = (struct tensor){i, .range = ranges ? ranges[i] : (struct value_range){}};
    bool ok = !uses_own_scales(network) ||
              collect_own_scales(network, network_get_zero_shift(network, dtype), tensors, error);
    for (size_t i = 0; i < network->count; i++)
        for (int input = 0; input < op_count_inputs(&ops[i]); input++)
            tensors[get_tensor_index(ops[i].inputs[input])].reader_count++;
    propagate_backwards(network, tensors);
    for (size_t i = 0; i < network->count; i++) {
        struct tensor *output = &tensors[CB_MAX_INPUTS + i];
        if (output->scale.scale == 0)
            output->scale = get_fixed_output_scale(&ops[i], dtype);
        if (output->scale.scale == 0 && op_shares_scale(&ops[i]))
            share_scale(&ops[i], tensors, output);
    }
    for (size_t i = 0; i < network->count; i++)
        write_scales(tensors, (int32_t)i, dtype, &ops[i]);
    free(tensors);
    return ok;
}

void restore_implied_clamp(enum cb_dtype model_dtype, struct cb_op *op)
{
    struct tensor_scale output = get_output_scale(op);
    enum op_category category = op_get_category(op);
    if (output.scale == 0 ||
        (category != OP_CONVOLUTION && category != OP_BINARY && op->type != CB_CLAMP))
        return;
    int32_t lowest = element_get_min(activation_element(model_dtype)) - output.zero;
    float min = fmaxf(op->min, output.scale * (float)lowest);
    float max = fminf(op->max, output.scale * (float)(lowest + UINT8_MAX));
    if (min >= max)
        return;
    op->min = min;
    op->max = max;
    /* CB_ADD and CB_MULTIPLY have no clamp. */
    if (op->type == CB_ADD || op->type == CB_MULTIPLY)
        op->type = op->type == CB_ADD ? CB_BROADCAST_ADD : CB_BROADCAST_MULTIPLY;
}

static bool check_zero_point(int32_t zero, enum scalar_type type, const char *key,
                             enum cb_dtype dtype, struct cb_error *error)
{
    int32_t min = element_get_min(type);
    return element_holds(type, zero) ||
           cb_fail(error, "%s: must be from %d to %d for %s, not %d", key, min, min + UINT8_MAX,
                   dtype_names[dtype], zero);
}

bool check_quantisation(const struct cb_op *op, enum cb_dtype dtype, struct cb_error *error)
{
    const struct cb_quantisation *q = &op->quantisation;
    bool is_convolution = op_get_category(op) == OP_CONVOLUTION;
    for (size_t i = 0; is_convolution && i < (size_t)op->output.c; i++) {
        double multiplier = (double)(q->input_scale * q->weight_scales[i]) / q->output_scale;
        if (!(multiplier > 0 && multiplier < 0x1p30))
            return cb_fail(
                error,
                "output_scale: input_scale * weight_scale / output_scale must be above 0 and "
                "below 2^30, not %g",
                multiplier);
    }
    enum scalar_type type = activation_element(dtype);
    for (int i = 0; i < op_count_operands(op); i++)
        if (!check_zero_point(q->input_zeros[i], type, "input_zero", dtype, error))
            return false;
    return check_zero_point(q->weight_zero, weight_element(dtype), "weight_zero", dtype, error) &&
           check_zero_point(q->output_zero, type, "output_zero", dtype, error);
}
