#include "bench/cli/client_options.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"

/* The path is made absolute, because a wrapper script may change directory. */
static bool add_plugin(struct worker_client *client, const char *path, struct cb_error *error)
{
    char absolute[PATH_MAX];
    if (!realpath(path, absolute))
        return cb_fail(error, "cannot load the plug-in %s: %s", path, strerror(errno));
    return json_array_append_new(client->plugins, json_string(absolute)) == 0 ||
           cb_fail(error, "the full path of the plug-in %s is not UTF-8", path);
}

/* The option --SIDE-NAME gives a build of the library behind the backend NAME. */
static bool add_module(struct worker_client *client, const struct arguments *arguments,
                       enum option_id id, struct cb_error *error)
{
    const char *directory = get_option_value(arguments, id);
    if (!directory)
        return true;
    const char *backend = strchr(option_table[id].name, '-') + 1;
    char *path = backend_build_module(backend, directory, error);
    client->modules = path ? json_pack("{ss}", backend, path) : nullptr;
    if (path && !client->modules)
        cb_fail(error, "the path of the module for %s is not UTF-8", directory);
    free(path);
    return client->modules;
}

/* `executable` is nullptr for this program. */
static bool init_client(const struct arguments *arguments, const char *executable,
                        struct worker_client *client, struct cb_error *error)
{
    *client = (struct worker_client){.executable = executable ? executable : arguments->program,
                                     .plugins = json_array()};
    for (size_t i = 0; get_option_item(arguments, OPTION_PLUGIN, i); i++)
        if (!add_plugin(client, get_option_item(arguments, OPTION_PLUGIN, i), error))
            return false;
    return parse_number_option(arguments, OPTION_TIMEOUT, MAX_OPTION_SECONDS, &client->timeout_s,
                               error) &&
           (executable ? command_create_for_path(executable, &client->command, error)
                       : command_create_for_self(arguments->argc, &client->command, error));
}

bool open_client(const struct arguments *arguments, struct worker_client *client,
                 struct cb_error *error)
{
    return init_client(arguments, nullptr, client, error) && worker_client_describe(client, error);
}

bool open_side_client(const struct arguments *arguments, enum side side,
                      struct worker_client *client, struct cb_error *error)
{
    const char *plugin = get_option_value(arguments, OPTION_BASE_PLUGIN + (int)side);
    return init_client(arguments, get_operand(arguments, side), client, error) &&
           (!plugin || add_plugin(client, plugin, error)) &&
           add_module(client, arguments, OPTION_BASE_LIBRARY + (int)side, error) &&
           worker_client_describe(client, error);
}
