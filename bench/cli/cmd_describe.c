#include <stdlib.h>

#include "bench/cli/commands.h"
#include "bench/cli/model_import.h"
#include "bench/cli/model_options.h"
#include "bench/cli/output_path.h"
#include "bench/report/output.h"

enum status cmd_describe(const struct arguments *arguments, struct cb_error *error)
{
    const char *output = get_option_value(arguments, OPTION_OUTPUT);
    struct network network = {};
    bool ready = (!output || check_output_path(arguments, output, error)) &&
                 load_model(arguments, &network, error);
    /* Only `import` writes a model's weights to a lasting file. */
    if (ready && network.weights_path && needs_import(get_option_value(arguments, OPTION_MODEL))) {
        free(network.weights_path);
        network.weights_path = nullptr;
    }
    json_t *file = ready ? network_to_json(&network) : nullptr;
    bool ok = file && output_write(output ? output : "-", file, error);
    json_decref(file);
    network_free(&network);
    return ok ? STATUS_OK : STATUS_USAGE;
}
