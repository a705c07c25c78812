#include "bench/worker/description.h"

#include "bench/backends/backends.h"
#include "bench/backends/build_id.h"
#include "bench/build.h"
#include "bench/commit.h"
#include "bench/host/host.h"
#include "bench/memory.h"
#include "bench/outcome.h"

static json_t *describe_kernels(const struct cb_backend *backend)
{
    json_t *kernels = json_array();
    const struct cb_kernel *kernel;
    for (size_t i = 0; backend->kernel && (kernel = backend->kernel(i)); i++)
        json_array_append_new(kernels,
                              json_pack("{so so sI}", "name", json_text(kernel->name), "summary",
                                        json_text(kernel->summary ? kernel->summary : ""),
                                        "features", (json_int_t)kernel->features));
    return kernels;
}

json_t *create_description(const json_t *modules)
{
    json_t *backends = json_object(), *libraries = json_object();
    const struct backend_entry *entry;
    for (size_t i = 0; (entry = backend_get_entry(i)); i++) {
        struct cb_error error;
        const struct cb_backend *backend = backend_load(entry->name, &error);
        json_object_set_new(backends, entry->name,
                            json_pack("{sb ss sb sb sO* so so*}", "plugin", entry->is_plugin,
                                      "role", role_names[entry->role], "default", entry->is_default,
                                      "optional", entry->is_optional, "module",
                                      json_object_get(modules, entry->name), "kernels",
                                      backend ? describe_kernels(backend) : json_array(),
                                      "load_error", backend ? nullptr : json_text(error.text)));
        const char *version =
            backend && backend->library_version ? backend->library_version() : nullptr;
        if (version)
            json_object_set_new(libraries, entry->name, json_text(version));
    }
    json_object_set_new(libraries, "benchmark", json_string(BUILD_BENCHMARK_VERSION));
    json_object_set_new(libraries, "jansson", json_string(jansson_version_str()));

    char code_id[17];
    loaded_code_id(code_id);
    struct host host;
    host_detect(&host);
    return json_pack("{s{ss ss ss ss ss ss} so ss sI sb si so}", "build", "version", BUILD_VERSION,
                     "commit", BUILD_COMMIT, "compiler", BUILD_COMPILER, "flags", BUILD_FLAGS,
                     "type", BUILD_TYPE, "code_id", code_id, "libraries", libraries, "architecture",
                     host.architecture, "features", (json_int_t)host.features, "emulated",
                     host.emulated, "network_version", NETWORK_FORMAT_VERSION, "backends",
                     backends);
}
