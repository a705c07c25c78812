#include "bench/verify/alternate_input.h"

#include <math.h>
#include <string.h>

#include "bench/verify/tensor_view.h"
#include "bench/verify/vectorise.h"
#include "models/data/element.h"
#include "models/data/init_scales.h"
#include "models/data/random.h"
#include "models/graph/views.h"

/* Only this many values are generated, and then repeated. It is prime, so no stride divides it. */
enum { PERIOD = 4093 };

/* The RMS up to which no partial sum of the first operator can overflow FP16, in any order. */
static double get_safe_rms(const struct workload *workload)
{
    constexpr double half_max = 65504;
    constexpr double peak_over_rms = 2.5;
    const struct cb_op *op = workload->graph.ops[0];
    if (op_get_category(op) != OP_CONVOLUTION)
        return half_max / 2 / peak_over_rms /
               (double)divide_up(count_elements(op->input), count_elements(op->output));
    if (!workload->has_real_weights && !workload->data.files.bias)
        return INFINITY; /* seeded weights are scaled for inputs of INPUT_RMS */

    struct tensor_view weights = {op->weights, workload->graph.dtype};
    struct tensor_view bias = {op->bias, workload->graph.dtype};
    double rms = INFINITY;
    for (size_t o = 0, depth = op_get_depth(op); o < (size_t)op->output.c; o++) {
        double gain = 0, headroom = half_max - fabs(tensor_view_get_value(&bias, o));
        for (size_t k = 0; k < depth; k++)
            gain += fabs(tensor_view_get_value(&weights, o * depth + k));
        if (headroom >= 0)
            rms = fmin(rms, headroom / 2 / peak_over_rms / gain);
    }
    return rms;
}

static struct cb_tensor get_input_tensor(const struct workload *workload, int input_index)
{
    struct cb_tensor tensors[CB_MAX_INPUTS];
    graph_get_input_tensors(&workload->graph, tensors);
    return tensors[input_index];
}

static uint8_t get_zero_byte(struct cb_tensor tensor)
{
    return dtype_is_quantised(tensor.dtype) ? (uint8_t)tensor.zero : 0;
}

/* The number of quantised values on the side of the zero point that `sign` selects. */
static int32_t count_quantised_values(struct cb_tensor tensor, int sign)
{
    int32_t below = tensor.zero - element_get_min(activation_element(tensor.dtype));
    return sign < 0 ? below : UINT8_MAX - below;
}

/* `rms` applies to the float types, and is reduced where it could overflow. */
static void generate_one_sign(const struct workload *workload, struct cb_tensor tensor,
                              uint64_t key, int sign, double rms, void *values, size_t count)
{
    if (dtype_is_quantised(tensor.dtype)) {
        int32_t range = count_quantised_values(tensor, sign);
        int32_t nearest = tensor.zero + sign * MIN(range, 1), farthest = tensor.zero + sign * range;
        random_bytes(key, MIN(nearest, farthest), MAX(nearest, farthest), values, count);
        return;
    }
    random_floats(key, tensor.dtype, fmin(rms, get_safe_rms(workload)), values, count);
    if (tensor.dtype == CB_F16)
        for (uint16_t *bits = values; bits < (uint16_t *)values + count; bits++)
            *bits = sign < 0 ? *bits | 0x8000 : *bits & 0x7fff;
    else
        for (uint32_t *bits = values; bits < (uint32_t *)values + count; bits++)
            *bits = sign < 0 ? *bits | 0x80000000 : *bits & 0x7fffffff;
}

void fill_one_sign_input(const struct workload *workload, int input_index, int sign,
                         void *destination)
{
    struct cb_tensor tensor = get_input_tensor(workload, input_index);
    uint64_t key = random_key(workload->data.seed + (uint64_t)input_index, "one-sign input");
    /* Twice the usual RMS reaches past both knees of hardswish, at -3 and 3. */
    if (sign)
        generate_one_sign(workload, tensor, key, sign,
                          ldexp(2 * INPUT_RMS, workload->input_exponents[input_index]), destination,
                          count_elements(tensor.shape));
    else
        memset(destination, get_zero_byte(tensor), tensor_get_bytes(tensor));
}

/* Returns 0 to 3, and 0 for variant 0. */
static uint32_t get_perturbation(uint32_t variant, size_t index)
{
    uint32_t hash = ((uint32_t)index + 1) * variant * 0x9e3779b9;
    return (hash ^ hash >> 15) * 0x85ebca6b >> 30;
}

VECTORISED static void perturb_elements(struct cb_tensor tensor, uint32_t variant,
                                        const void *restrict source, void *restrict destination)
{
    size_t count = count_elements(tensor.shape);
    if (tensor.dtype == CB_F32) {
        const uint32_t *bits = source;
        for (size_t i = 0; i < count; i++)
            ((uint32_t *)destination)[i] =
                bits[i] ^ (bits[i] & 0x7f800000 ? get_perturbation(variant, i) : 0);
    } else if (tensor.dtype == CB_F16) {
        const uint16_t *bits = source;
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)destination)[i] =
                (uint16_t)(bits[i] ^ (bits[i] & 0x7c00 ? get_perturbation(variant, i) : 0));
    } else {
        const uint8_t *bits = source, zero_byte = get_zero_byte(tensor);
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)destination)[i] =
                (uint8_t)(bits[i] ^ ((bits[i] ^ zero_byte) > 3 ? get_perturbation(variant, i) : 0));
    }
}

void fill_perturbed_input(const struct workload *workload, uint32_t variant, void *destination)
{
    perturb_elements(get_input_tensor(workload, 0), variant, workload->inputs[0], destination);
}

void insert_zero_runs(uint64_t key, void *items, size_t item_count, size_t item_bytes,
                      size_t max_length, uint8_t zero_byte)
{
    max_length = MIN(max_length, item_count / 4);
    size_t interval = 4 * max_length;
    for (size_t start = 0; max_length && start + interval <= item_count; start += interval) {
        double position = random_fraction(key, start) * (double)(interval - max_length + 1);
        size_t offset = (size_t)position;
        size_t length = max_length - (size_t)((position - (double)offset) * (double)max_length);
        memset((char *)items + (start + offset) * item_bytes, zero_byte, length * item_bytes);
    }
}

void fill_alternate_input(const struct workload *workload, int input_index, void *destination)
{
    struct cb_tensor tensor = get_input_tensor(workload, input_index);
    size_t count = count_elements(tensor.shape), element_bytes = dtype_bytes(tensor.dtype);
    uint64_t key = random_key(workload->data.seed + (uint64_t)input_index, "alternate input");
    uint8_t *bytes = destination, zero_byte = get_zero_byte(tensor);
    /* A zero point near the maximum leaves too few positive values. */
    int sign = dtype_is_quantised(tensor.dtype) && count_quantised_values(tensor, 1) < 64 ? -1 : 1;

    size_t period = MIN(count, PERIOD);
    generate_one_sign(workload, tensor, key, sign,
                      ldexp(INPUT_RMS, workload->input_exponents[input_index]), bytes, period);
    insert_zero_runs(random_key(key, "elements"), bytes, period, element_bytes, 1, zero_byte);
    insert_zero_runs(random_key(key, "runs"), bytes, period, element_bytes, 96, zero_byte);
    for (size_t done = period; done < count; done += period)
        memcpy(bytes + done * element_bytes, bytes, MIN(period, count - done) * element_bytes);

    key = random_key(key, "pixels");
    size_t channels = (size_t)tensor.shape.c;
    size_t plane = (size_t)tensor.shape.h * (size_t)tensor.shape.w, max_length = MAX(4, plane / 16);
    if (workload->graph.layout == CB_NHWC)
        insert_zero_runs(key, bytes, count / channels, channels * element_bytes, max_length,
                         zero_byte);
    else
        for (size_t start = 0; start < count; start += plane)
            insert_zero_runs(key, bytes + start * element_bytes, plane, element_bytes, max_length,
                             zero_byte);
}
