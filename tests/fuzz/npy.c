/* The input is a .npy file. One that parses is tried as each tensor of a small convolution. */
#include "models/data/npy.h"
#include "models/data/tensor_files.h"
#include "models/operators/layer.h"
#include "tests/fuzz/target.h"

#include <sys/mman.h>
#include <unistd.h>

static void read_last_element(const struct npy *array)
{
    size_t offset = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (array->shape[axis] == 0)
            return;
        offset += (array->shape[axis] - 1) * array->strides[axis];
    }
    (void)npy_get_value(array, offset);
}

static void read_as_tensors(const uint8_t *data, size_t size)
{
    int file = memfd_create("tensor", 0);
    REQUIRE(write(file, data, size) == (ssize_t)size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    struct layer layer = layer_get_default(CB_CONV);
    layer.op.input = (struct cb_shape){1, 2, 3, 2};
    layer.op.output.c = 4;
    layer.op.conv.kernel_w = layer.op.conv.groups = 2;
    struct cb_error error;
    REQUIRE(layer_infer_shapes(&layer, &error));
    for (enum cb_dtype dtype = CB_F16; dtype <= CB_S8; dtype++) {
        struct data_spec spec = {.dtype = dtype,
                                 .layout = size % 2 ? CB_NCHW : CB_NHWC,
                                 .files = {{path}, path, path, {path}}};
        float values[2 * 3 * 4];
        for (enum tensor_role role = TENSOR_INPUT; role <= TENSOR_EXPECTED; role++)
            (void)tensor_file_read(&spec, role, &layer.op, values, &error);
    }
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct npy array;
    struct cb_error error = {""};
    if (npy_parse(data, size, &array, &error)) {
        read_last_element(&array);
        read_as_tensors(data, size);
    } else {
        REQUIRE(error.text[0]);
    }
    return 0;
}
