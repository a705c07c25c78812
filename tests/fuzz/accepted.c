#include "tests/fuzz/accepted.h"

#include "models/data/workload.h"
#include "tensor.h"
#include "tests/fuzz/target.h"

/* Larger data would only slow the search down. */
enum { MOST_ELEMENTS = 1 << 14 };

static void survives_its_file(const struct network *network)
{
    struct network copy;
    struct cb_error error;
    json_t *written = network_to_json(network);
    REQUIRE(written && network_from_json(written, &copy, &error));
    json_t *again = network_to_json(&copy);
    REQUIRE(json_equal(written, again));
    json_decref(again);
    json_decref(written);
    network_free(&copy);
}

static void gets_data(const struct network *network, size_t variety)
{
    size_t elements = 0;
    bool scales_given = false;
    for (size_t i = 0; i < network->count; i++) {
        const struct cb_op *op = &network->layers[i].op;
        for (int input = 0; input < op_count_inputs(op); input++)
            elements += op->inputs[input] < 0 ? count_elements(op_get_input_shape(op, input)) : 0;
        elements += op_count_weights(op);
        scales_given |=
            network->layers[i].weight_scale_count > 0 || op->quantisation.output_scale != 0;
    }
    if (elements > MOST_ELEMENTS || network_has_weights(network))
        return;
    struct data_spec data = {.dtype = (enum cb_dtype)(variety % (CB_S8_PER_CHANNEL + 1)),
                             .seed = variety};
    bool quantised = dtype_is_quantised(data.dtype);
    bool one_conv = network->count == 1 && network->layers[0].op.type == CB_CONV;
    data.exact = !quantised && one_conv && variety % 5 == 0;
    struct workload workload;
    struct cb_error error;
    REQUIRE(workload_create(network, &data, &workload, &error) ||
            (quantised && (scales_given || network_is_model(network))));
    workload_free(&workload);
}

void exercise_network(struct network *network, size_t variety)
{
    struct cb_error error;
    survives_its_file(network);
    if (network->whole)
        gets_data(network, variety);
    struct network slice;
    REQUIRE(network_slice(network, variety % network->count, &slice, &error));
    survives_its_file(&slice);
    gets_data(&slice, variety);
    network_free(&slice);

    int32_t side = (int32_t)(variety % 32);
    if (network_resize(network, (struct network_resize){side % 3, side, side * side * side},
                       &error))
        survives_its_file(network);
    network_free(network);
}
