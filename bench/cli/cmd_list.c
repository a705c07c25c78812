#include <stdlib.h>

#include "bench/cli/client_options.h"
#include "bench/cli/commands.h"
#include "bench/cli/console.h"
#include "bench/cli/model_options.h"
#include "bench/cli/selection.h"
#include "bench/host/counters.h"
#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "kernels/isa.h"
#include "tensor.h"

typedef bool list_function(const struct arguments *arguments, struct grid *grid,
                           struct cb_error *error);

static bool list_models(const struct arguments *, struct grid *grid, struct cb_error *error)
{
    grid->columns = "lrrrr";
    grid_heading(grid, "model|operators|convolutions|M MACs|M weights");
    for (size_t i = 0; model_get_name(i); i++) {
        struct network network;
        if (!network_load(model_get_name(i), (struct network_resize){}, &network, error))
            return false;
        double convolutions = 0, macs = 0, weights = 0;
        for (const struct layer *layer = network.layers; layer < network.layers + network.count;
             layer++) {
            convolutions += layer->op.type == CB_CONV;
            macs += (double)op_count_macs(&layer->op);
            weights += (double)op_count_weights(&layer->op);
        }
        grid_cell(grid, "%s", network.name);
        grid_cell(grid, "%zu", network.count);
        grid_figure(grid, convolutions, 0, "");
        grid_figure(grid, macs / 1e6, 1, "");
        grid_figure(grid, weights / 1e6, 2, "");
        network_free(&network);
    }
    return true;
}

static bool list_layers(const struct arguments *arguments, struct grid *grid,
                        struct cb_error *error)
{
    struct network network = {};
    struct selection selection = {};
    bool ok = load_model(arguments, &network, error) &&
              selection_parse(arguments, &network, &selection, error);
    /* Names are never cut here: this is where they are copied from. */
    grid->columns = "rllllrr";
    grid_heading(grid, "index|layer|label|class|shape|MACs|weights");
    size_t heading = grid->count;
    for (size_t i = 0; ok && i < network.count; i++) {
        const struct layer *layer = &network.layers[i];
        if (!(selection.kinds >> op_get_kind(&layer->op) & 1) ||
            (selection.layer_filter &&
             regexec(selection.layer_filter, layer->name, 0, nullptr, 0) != 0))
            continue;
        char class[CLASS_SIZE], shape[128];
        op_format_class(&layer->op, class, sizeof class);
        op_format_shape(&layer->op, shape, sizeof shape);
        grid_cell(grid, "%zu", i);
        grid_cell(grid, "%s", layer->name);
        grid_cell(grid, "%s", layer->label ? layer->label : "");
        grid_cell(grid, "%s", class);
        grid_cell(grid, "%s", shape);
        grid_figure(grid, (double)op_count_macs(&layer->op), 0, "");
        grid_figure(grid, (double)op_count_weights(&layer->op), 0, "");
    }
    if (ok && grid->count == heading)
        ok = reject_empty_selection(arguments, &network, &selection, error);
    selection_free(&selection);
    network_free(&network);
    return ok;
}

static bool list_backends(const struct arguments *arguments, struct grid *grid,
                          struct cb_error *error)
{
    struct worker_client client;
    bool ok = open_client(arguments, &client, error);
    grid->columns = "llrt";
    grid_heading(grid, "backend|from|kernels|library");
    const char *name;
    json_t *about;
    json_object_foreach (json_object_get(client.description, "backends"), name, about) {
        grid_cell(grid, "%s", name);
        grid_cell(grid, json_is_true(json_object_get(about, "plugin")) ? "plug-in" : "built in");
        grid_cell(grid, "%zu", json_array_size(json_object_get(about, "kernels")));
        grid_cell(grid, "%s", get_text(json_object_get(client.description, "libraries"), name));
    }
    worker_client_free(&client);
    return ok;
}

static const char *get_smallest_isa_name(uint32_t features)
{
    const struct isa *isa;
    for (size_t i = 0; features && (isa = isa_get_by_index(i)); i++)
        if (has_features(isa->features, features))
            return isa->name;
    return features ? "other" : "-";
}

static bool list_kernels(const struct arguments *arguments, struct grid *grid,
                         struct cb_error *error)
{
    struct worker_client client;
    bool ok = open_client(arguments, &client, error);
    uint32_t own = (uint32_t)json_integer_value(json_object_get(client.description, "features"));
    grid->columns = "llll";
    grid_heading(grid, "backend|kernel|needs|what it is");
    const char *name;
    json_t *about, *kernel;
    size_t i;
    json_object_foreach (json_object_get(client.description, "backends"), name, about) {
        json_array_foreach (json_object_get(about, "kernels"), i, kernel) {
            uint32_t needs = (uint32_t)json_integer_value(json_object_get(kernel, "features"));
            grid_cell(grid, "%s", name);
            grid_cell(grid, "%s", get_text(kernel, "name"));
            grid_cell(grid, "%s%s", get_smallest_isa_name(needs),
                      has_features(own, needs) ? "" : " (absent)");
            grid_cell(grid, "%s", get_text(kernel, "summary"));
        }
    }
    worker_client_free(&client);
    return ok;
}

static void add_counter(void *grid, const char *source, const char *name, const char *summary)
{
    grid_cell(grid, "%s", name);
    grid_cell(grid, "%s", source);
    grid_cell(grid, "%s", summary ? summary : "");
}

static bool list_counters(const struct arguments *arguments, struct grid *grid,
                          struct cb_error *error)
{
    struct machine machine;
    bool ok = machine_open(&machine, get_option_value(arguments, OPTION_CPU), nullptr, 1, 0, error);
    if (ok) {
        machine_move_to(&machine, machine.cpu_targets);
        grid->columns = "llt";
        grid_heading(grid, "counter|source|what it counts");
        counters_list(machine.cpu_targets[0].cpu_selection->cpus[0], add_counter, grid);
        struct cb_error reason;
        if (!counters_have_pmu(&reason))
            console_message("%s", reason.text);
    }
    machine_close(&machine);
    return ok;
}

const char *const list_topics[] = {"models", "layers", "backends", "kernels", "counters", nullptr};
static list_function *const list_functions[] = {list_models, list_layers, list_backends,
                                                list_kernels, list_counters};

enum status cmd_list(const struct arguments *arguments, struct cb_error *error)
{
    const char *word = get_operand(arguments, 0);
    int topic = name_find(list_topics, word ? word : "", "topic", error);
    if (!word) {
        struct cb_error unknown = *error;
        cb_fail(error, "list needs a topic%s", strchr(unknown.text, ';'));
    }
    if (topic < 0)
        return STATUS_USAGE;
    struct grid grid = {};
    bool ok = list_functions[topic](arguments, &grid, error);
    if (ok)
        grid_print(&grid, stdout);
    grid_free(&grid);
    return ok ? STATUS_OK : STATUS_USAGE;
}
