#include "models/data/tensor_files.h"

#include "models/data/element.h"
#include "models/data/mapped_file.h"
#include "models/data/npy.h"
#include "models/names.h"

#include <float.h>
#include <math.h>

enum { RANK = 4 };

/* Axis i of the file is axis axes[i] of the tensor. */
struct axis_order {
    const char *name;
    int axes[RANK];
};

struct tensor_format {
    enum scalar_type element;
    int32_t shape[RANK];
    struct axis_order orders[3];
    size_t order_count;
};

static const struct {
    const char *name;
    double min, max;
    bool is_integer;
} ranges[] = {
    [SCALAR_F16] = {"f16", -65504, 65504, false},
    [SCALAR_F32] = {"f32", -FLT_MAX, FLT_MAX, false},
    [SCALAR_U8] = {"u8", 0, UINT8_MAX, true},
    [SCALAR_S8] = {"s8", INT8_MIN, INT8_MAX, true},
    [SCALAR_S32] = {"s32", INT32_MIN, INT32_MAX, true},
};

static struct tensor_format describe_activations(const struct data_spec *data,
                                                 struct cb_shape shape)
{
    enum scalar_type element = activation_element(data->dtype);
    if (data->layout == CB_NCHW)
        return (struct tensor_format){element,
                                      {shape.n, shape.c, shape.h, shape.w},
                                      {{"for --layout nchw", {0, 1, 2, 3}}},
                                      1};
    return (struct tensor_format){
        element, {shape.n, shape.h, shape.w, shape.c}, {{"for --layout nhwc", {0, 1, 2, 3}}}, 1};
}

/* Removes from `path` a prefix that names the axis order, as in "oihw:". */
static struct tensor_format describe_weights(enum cb_dtype dtype, const struct cb_op *op,
                                             const char **path)
{
    struct tensor_format expected = {
        weight_element(dtype),
        {op->output.c, op->conv.kernel_h, op->conv.kernel_w, op->input.c / op->conv.groups},
        {{"ohwi", {0, 1, 2, 3}}, {"oihw", {0, 3, 1, 2}}, {"1hwo", {3, 1, 2, 0}}},
        op->input.c == op->conv.groups ? 3 : 2,
    };
    for (size_t i = 0; i < expected.order_count; i++)
        if (strncmp(*path, expected.orders[i].name, RANK) == 0 && (*path)[RANK] == ':') {
            *path += RANK + 1;
            expected.orders[0] = expected.orders[i];
            expected.order_count = 1;
        }
    return expected;
}

/* Sets the file's stride along each axis of the tensor. The file may omit leading axes of size 1.
 */
static bool match_order(const struct npy *array, const int32_t *shape,
                        const struct axis_order *order, size_t *strides)
{
    if (array->rank > RANK)
        return false;
    for (int i = 0; i < RANK; i++) {
        int axis = order->axes[i], file_axis = i - (RANK - array->rank);
        if ((file_axis < 0 ? 1 : array->shape[file_axis]) != (size_t)shape[axis])
            return false;
        strides[axis] = shape[axis] == 1 ? 0 : array->strides[file_axis];
    }
    return true;
}

static bool reject_shape(const struct npy *array, const struct tensor_format *expected,
                         struct cb_error *error)
{
    char actual_text[NPY_MAX_RANK * 24] = "", expected_text[256] = "";
    for (int i = 0, used = 0; i < array->rank; i++)
        used += snprintf(actual_text + used, sizeof actual_text - (size_t)used, "%s%zu",
                         i ? ", " : "", array->shape[i]);
    const int32_t *shape = expected->shape;
    for (size_t i = 0, used = 0; i < expected->order_count; i++) {
        const struct axis_order *order = &expected->orders[i];
        used += (size_t)snprintf(expected_text + used, sizeof expected_text - used,
                                 "%s(%d, %d, %d, %d) %s", i ? " or " : "", shape[order->axes[0]],
                                 shape[order->axes[1]], shape[order->axes[2]],
                                 shape[order->axes[3]], order->name);
    }
    return cb_fail(error, "its shape is (%s), but the layer needs %s", actual_text, expected_text);
}

static bool find_strides(const struct npy *array, const struct tensor_format *expected,
                         size_t *strides, struct cb_error *error)
{
    const char *found = nullptr;
    for (size_t i = 0; i < expected->order_count; i++) {
        const struct axis_order *order = &expected->orders[i];
        size_t candidate[RANK];
        if (!match_order(array, expected->shape, order, candidate))
            continue;
        if (found && memcmp(strides, candidate, sizeof candidate) != 0)
            return cb_fail(error, "its shape fits two orders; put %s: or %s: before the path",
                           found, order->name);
        memcpy(strides, candidate, sizeof candidate);
        found = order->name;
    }
    return found || reject_shape(array, expected, error);
}

static bool convert_elements(const struct npy *array, const struct tensor_format *expected,
                             void *values, struct cb_error *error)
{
    size_t strides[RANK] = {}, index = 0;
    if (!find_strides(array, expected, strides, error))
        return false;
    enum scalar_type element = expected->element;
    const int32_t *shape = expected->shape;
    for (size_t a = 0; a < (size_t)shape[0]; a++)
        for (size_t b = 0; b < (size_t)shape[1]; b++)
            for (size_t c = 0; c < (size_t)shape[2]; c++)
                for (size_t d = 0; d < (size_t)shape[3]; d++) {
                    size_t offset =
                        a * strides[0] + b * strides[1] + c * strides[2] + d * strides[3];
                    double value = npy_get_value(array, offset);
                    if (!(value >= ranges[element].min && value <= ranges[element].max) ||
                        (ranges[element].is_integer && value != floor(value)))
                        return cb_fail(error, "element %zu is %.9g, which is not a finite %s value",
                                       offset, value, ranges[element].name);
                    element_store(element, values, index++, value);
                }
    return true;
}

bool tensor_file_read(const struct data_spec *data, enum tensor_role role, const struct cb_op *op,
                      void *values, struct cb_error *error)
{
    static const char *const roles[] = {"input file", "weights file", "bias file", "expected file"};
    const char *paths[] = {data->files.inputs[0], data->files.weights, data->files.bias,
                           data->files.expected[0]};
    const char *path = paths[role];
    if (!path)
        return true;
    struct tensor_format expected;
    if (role == TENSOR_WEIGHTS)
        expected = describe_weights(data->dtype, op, &path);
    else if (role == TENSOR_BIAS)
        expected = (struct tensor_format){bias_element(data->dtype),
                                          {1, 1, 1, op->output.c},
                                          {{"or just the last axis", {0, 1, 2, 3}}},
                                          1};
    else
        expected = describe_activations(data, role == TENSOR_INPUT ? op->input : op->output);
    struct mapped_file file;
    struct npy array;
    bool ok = mapped_file_open(path, &file, error) &&
              npy_parse(file.bytes, file.length, &array, error) &&
              convert_elements(&array, &expected, values, error);
    mapped_file_close(&file);
    return ok || error_add_context(error, roles[role], path);
}
