#include "bench/runner/worker_client.h"

#include <stdlib.h>
#include <string.h>

#include "bench/backends/backends.h"
#include "bench/memory.h"
#include "bench/results/description.h"

static constexpr double start_timeout_s = 60;

static enum outcome call_worker(struct worker_client *client, struct worker_handle *worker,
                                const struct request *request, double timeout_s,
                                struct reply *reply)
{
    char *line = format_message(encode_request(request));
    const char *text;
    size_t length;
    struct cb_error error;
    enum outcome outcome =
        process_call(&worker->process, line, client->timeout_s ? client->timeout_s : timeout_s,
                     &text, &length, &error);
    free(line);
    if (outcome == OUTCOME_OK) {
        json_decref(client->message);
        client->message = parse_message(text, length, &error);
        if (!client->message || !decode_reply(request->type, client->message, reply, &error))
            outcome = OUTCOME_FAILED;
    }
    if (outcome != OUTCOME_OK)
        *reply = (struct reply){.outcome = outcome, .reason = error};
    /* Such threads may spin, and another worker may be timed on their CPUs next. */
    if (reply->has_background_threads)
        process_suspend(&worker->process);
    return reply->outcome;
}

static enum outcome start_worker(struct worker_client *client, struct worker_handle *worker,
                                 const struct worker_config *config, struct reply *reply)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t i = 0; i < config->cpu_count; i++)
        CPU_SET(config->cpus[i], &cpus);
    process_stop(&worker->process);
    worker->network = nullptr;
    if (!process_start(&worker->process, &client->command, config->cpu_count ? &cpus : nullptr,
                       &reply->reason))
        return reply->outcome = OUTCOME_FAILED;
    struct request request = {REQUEST_START, config};
    if (call_worker(client, worker, &request, start_timeout_s, reply) != OUTCOME_OK)
        return reply->outcome;
    if (!worker->code_id)
        worker->code_id = json_incref(reply->details);
    if (!json_equal(worker->code_id, reply->details)) {
        cb_fail(&reply->reason, "%s, or a library or plug-in of it, was rebuilt during the run",
                client->executable);
        reply->outcome = OUTCOME_FAILED;
    }
    return reply->outcome;
}

/* `role` and `default` are optional in a description: this build's table supplies the defaults. */
static void complete_description(json_t *description)
{
    json_t *backends = description_get_backends(description);
    const struct backend_entry *entry;
    for (size_t i = 0; (entry = backend_get_entry(i)); i++)
        json_object_update_missing_new(
            json_object_get(backends, entry->name),
            json_pack("{ss sb}", "role", role_names[entry->role], "default", entry->is_default));
}

static void add_worker(struct worker_client *client, const char *backend, json_t *plugin)
{
    client->workers = reallocate(client->workers, ++client->worker_count, sizeof *client->workers);
    client->workers[client->worker_count - 1] =
        (struct worker_handle){backend, json_pack("[O*]", plugin)};
}

/* A description lists the plug-ins' backends in the order of loading. */
static void create_workers(struct worker_client *client)
{
    add_worker(client, nullptr, nullptr);
    size_t plugin_index = 0;
    const char *name;
    json_t *entry;
    json_object_foreach (description_get_backends(client->description), name, entry) {
        if (description_has_flag(client->description, name, "plugin"))
            add_worker(client, name, json_array_get(client->plugins, plugin_index++));
        else if (description_has_flag(client->description, name, "optional"))
            add_worker(client, name, nullptr);
    }
}

static bool check_modules_are_used(const struct worker_client *client, struct cb_error *error)
{
    const json_t *backends = description_get_backends(client->description);
    const char *name;
    json_t *path;
    json_object_foreach (client->modules, name, path)
        if (!json_equal(path, json_object_get(json_object_get(backends, name), "module")))
            return cb_fail(error, "%s is too old to load another build of %s", client->executable,
                           name);
    return true;
}

bool worker_client_describe(struct worker_client *client, struct cb_error *error)
{
    struct worker_handle worker = {};
    struct worker_config config = {.plugins = client->plugins, .modules = client->modules};
    struct reply reply;
    bool ok = start_worker(client, &worker, &config, &reply) == OUTCOME_OK &&
              call_worker(client, &worker, &(struct request){REQUEST_DESCRIBE}, start_timeout_s,
                          &reply) == OUTCOME_OK;
    process_stop(&worker.process);
    json_decref(worker.code_id);
    bool has_plugins = json_array_size(client->plugins);
    if (!ok && reply.outcome == OUTCOME_FAILED && has_plugins)
        return cb_fail(error, "%s", reply.reason.text);
    if (!ok)
        return cb_fail(error, "cannot use %s%s: %s", client->executable,
                       has_plugins ? " with these plug-ins" : "", reply.reason.text);
    if (json_unpack(reply.details, "{s{} s{} s{} ss}", "build", "libraries", "backends",
                    "architecture", &(const char *){nullptr}) != 0)
        return cb_fail(error, "cannot use %s: it does not describe itself", client->executable);
    client->description = json_incref(reply.details);
    complete_description(client->description);
    create_workers(client);
    return check_modules_are_used(client, error);
}

struct worker_client worker_client_clone(const struct worker_client *client, const int *spare_cpu)
{
    struct worker_client clone = {
        client->executable, client->command,     client->plugins,        client->modules,
        client->timeout_s,  client->description, .spare_cpu = spare_cpu,
    };
    create_workers(&clone);
    return clone;
}

static struct worker_handle *find_worker(const struct worker_client *client, const char *backend)
{
    for (size_t i = 1; i < client->worker_count; i++)
        if (strcmp(client->workers[i].backend, backend) == 0)
            return &client->workers[i];
    return client->workers;
}

/* Behind a wrapper script the worker may see another CPU than the parent, or another ISA. */
static uint32_t get_usable_features(const json_t *description, const struct machine *machine,
                                    const struct cpu_target *cpu_target)
{
    const char *architecture = json_string_value(json_object_get(description, "architecture"));
    uint32_t features = description_get_features(description);
    return strcmp(architecture, machine->host.architecture) == 0 ? features & cpu_target->features
                                                                 : features;
}

struct worker_config worker_client_get_config(const struct worker_client *client,
                                              const char *backend, const struct machine *machine,
                                              const struct cpu_target *cpu_target)
{
    const struct worker_handle *worker = find_worker(client, backend);
    const struct cpu_selection *cpu_selection = cpu_target->cpu_selection;
    struct worker_config config = {
        .cpu_count = cpu_selection->cpu_count,
        .features = get_usable_features(client->description, machine, cpu_target),
        .features_capped = machine->feature_cap != UINT32_MAX,
        .midr = cpu_selection->cluster->midr,
        .has_core_model = !description_is_emulated(client->description),
        .core_model = cpu_target->core_model,
        .remap_text = !description_is_emulated(client->description),
        .plugins = worker->plugins,
        .modules = client->modules,
        .backend = json_array_size(worker->plugins) ? nullptr : worker->backend,
    };
    memcpy(config.cpus, cpu_selection->cpus, sizeof config.cpus);
    if (client->spare_cpu)
        config.cpus[0] = *client->spare_cpu;
    return config;
}

enum outcome worker_client_open_case(struct worker_client *client, const struct machine *machine,
                                     const struct cpu_target *cpu_target, struct request request,
                                     double timeout_s, struct reply *reply)
{
    struct worker_handle *worker = client->current = find_worker(client, request.open.backend);
    if (!worker->process.pid || worker->cpu_target != cpu_target) {
        struct worker_config config =
            worker_client_get_config(client, request.open.backend, machine, cpu_target);
        worker->cpu_target = cpu_target;
        if (start_worker(client, worker, &config, reply) != OUTCOME_OK)
            return reply->outcome;
    }
    if (request.open.network == worker->network)
        request.open.network = nullptr;
    else
        worker->network = request.open.network;
    return call_worker(client, worker, &request, timeout_s, reply);
}

enum outcome worker_client_send_request(struct worker_client *client, const struct request *request,
                                        double timeout_s, struct reply *reply)
{
    return call_worker(client, client->current, request, timeout_s, reply);
}

void worker_client_stop(struct worker_client *client)
{
    for (size_t i = 0; i < client->worker_count; i++)
        process_stop(&client->workers[i].process);
}

void worker_client_free_workers(struct worker_client *client)
{
    worker_client_stop(client);
    for (size_t i = 0; i < client->worker_count; i++) {
        json_decref(client->workers[i].plugins);
        json_decref(client->workers[i].code_id);
    }
    free(client->workers);
    json_decref(client->message);
}

void worker_client_free(struct worker_client *client)
{
    worker_client_free_workers(client);
    json_decref(client->description);
    json_decref(client->modules);
    json_decref(client->plugins);
    command_free(&client->command);
    *client = (struct worker_client){};
}
