/* The input is a safetensors file. One that parses is tried as the weights of a small network. */
#include "models/data/safetensors.h"
#include "models/data/weights_file.h"
#include "models/data/workload.h"
#include "tests/fuzz/target.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char network_format[] =
    "{\"whole\": true, \"weights\": \"/proc/self/fd/%d\", \"dtype\": \"s8\", \"layers\": ["
    "{\"name\": \"a\", \"in\": [1, 2, 2], \"out\": 2, \"input_scale\": 0.5, \"weight_scale\": 0.25,"
    " \"output_scale\": 2}, {\"name\": \"b\", \"op\": \"add\", \"constant\": [1, 1, 2],"
    " \"input_scale\": 2, \"output_scale\": 4}]}";

static void check_tensor_bounds(const struct safetensors *file)
{
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        struct stored_tensor tensor;
        if (!safetensors_find(file, name, &tensor, &(struct cb_error){}))
            continue;
        size_t bytes = get_scalar_bytes(tensor.type), offset = (size_t)(tensor.data - file->data);
        for (int axis = 0; axis < tensor.rank; axis++)
            bytes *= tensor.shape[axis];
        REQUIRE(offset <= file->data_bytes && bytes <= file->data_bytes - offset);
    }
}

static void load_as_weights(const uint8_t *data, size_t size)
{
    int file = memfd_create("weights", 0);
    REQUIRE(write(file, data, size) == (ssize_t)size);
    char text[sizeof network_format + 16];
    snprintf(text, sizeof text, network_format, file);
    struct network network;
    struct cb_error error;
    REQUIRE(network_from_text(text, strlen(text), "fuzz", &network, &error));
    bool is_valid = weights_file_check(&network, &error);
    REQUIRE(is_valid || strstr(error.text, "weights file"));
    for (enum cb_dtype dtype = CB_F16; is_valid && dtype <= CB_S8_PER_CHANNEL; dtype++) {
        struct workload workload;
        REQUIRE(workload_create(&network, &(struct data_spec){dtype}, &workload, &error) ||
                dtype_is_quantised(dtype));
        workload_free(&workload);
    }
    network_free(&network);
    close(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct safetensors file;
    struct cb_error error = {""};
    if (safetensors_parse(data, size, &file, &error)) {
        check_tensor_bounds(&file);
        safetensors_free(&file);
        load_as_weights(data, size);
    } else {
        REQUIRE(error.text[0]);
    }
    return 0;
}
