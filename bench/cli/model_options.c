#include "bench/cli/model_options.h"

#include <stdlib.h>
#include <string.h>

#include "bench/cli/model_import.h"
#include "bench/cli/output_path.h"
#include "bench/memory.h"
#include "models/data/weights_file.h"

static bool parse_resize(const struct arguments *arguments, struct network_resize *resize,
                         struct cb_error *error)
{
    long long batch = 0, height = 0, width = 0;
    bool ok = parse_integer_option(arguments, OPTION_BATCH, 1, INT32_MAX, &batch, error);
    const char *resolution = get_option_value(arguments, OPTION_RESOLUTION);
    if (ok && resolution) {
        char *first = text_format("%s", resolution), *cross = strpbrk(first, "xX");
        if (cross)
            *cross = '\0';
        ok = parse_integer(OPTION_RESOLUTION, first, 1, INT32_MAX, &height, error) &&
             parse_integer(OPTION_RESOLUTION, cross ? cross + 1 : first, 1, INT32_MAX, &width,
                           error);
        free(first);
    }
    *resize = (struct network_resize){(int32_t)batch, (int32_t)height, (int32_t)width};
    return ok;
}

static bool from_specs(const struct arguments *arguments, struct network *network,
                       struct cb_error *error)
{
    size_t count = json_array_size(arguments->values[OPTION_CONV]);
    const char **specs = allocate(count, sizeof *specs);
    for (size_t i = 0; i < count; i++)
        specs[i] = get_option_item(arguments, OPTION_CONV, i);
    bool ok = network_from_specs(specs, count, network, error);
    free(specs);
    return ok;
}

static bool check_output_spares_weights(const struct arguments *arguments,
                                        const struct network *network, struct cb_error *error)
{
    const char *output = get_option_value(arguments, OPTION_OUTPUT);
    return !output || !is_same_path(output, network->weights_path) ||
           cb_fail(error, "-o would overwrite %s, which holds the model's weights", output);
}

/* With --weights, a model of one convolution is that layer alone, and takes its tensor files. */
static bool detach_single_conv(const struct arguments *arguments, struct network *network,
                               struct cb_error *error)
{
    if (!arguments->values[OPTION_WEIGHTS] || !network_is_model(network) || network->count != 1 ||
        network->layers[0].op.type != CB_CONV)
        return true;
    struct network model = *network;
    bool ok = network_slice(&model, 0, network, error);
    network_free(&model);
    return ok;
}

bool load_model(const struct arguments *arguments, struct network *network, struct cb_error *error)
{
    struct network_resize resize;
    if (!parse_resize(arguments, &resize, error))
        return false;
    const char *model = get_option_value(arguments, OPTION_MODEL);
    if (model && arguments->values[OPTION_CONV])
        return cb_fail(error, "give either --model or --conv, not both");
    if (arguments->values[OPTION_CONV])
        return from_specs(arguments, network, error) && network_resize(network, resize, error);
    bool ok = model && needs_import(model)
                  ? import_model(model, resize, network, error)
                  : network_load(model ? model : DEFAULT_MODEL, resize, network, error);
    return ok && check_output_spares_weights(arguments, network, error) &&
           weights_file_check(network, error) && detach_single_conv(arguments, network, error);
}
