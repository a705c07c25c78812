#include "bench/results/description.h"

#include <string.h>

#include "bench/outcome.h"
#include "models/names.h"

bool description_is_emulated(const json_t *description)
{
    return json_is_true(json_object_get(description, "emulated"));
}

uint32_t description_get_features(const json_t *description)
{
    return (uint32_t)json_integer_value(json_object_get(description, "features"));
}

int description_get_network_version(const json_t *description)
{
    const json_t *version = json_object_get(description, "network_version");
    return version ? (int)json_integer_value(version) : 1;
}

json_t *description_get_backends(const json_t *description)
{
    return json_object_get(description, "backends");
}

const char *description_find_backend(const json_t *description, const char *name)
{
    const char *key, *match = nullptr;
    json_t *entry;
    json_object_foreach (description_get_backends(description), key, entry)
        if (strcmp(key, name) == 0 || (!match && strcasecmp(key, name) == 0))
            match = key;
    return match;
}

static json_t *get_backend_field(const json_t *description, const char *backend, const char *key)
{
    return json_object_get(json_object_get(description_get_backends(description), backend), key);
}

bool description_has_flag(const json_t *description, const char *backend, const char *flag)
{
    return json_is_true(get_backend_field(description, backend, flag));
}

enum cb_role description_get_role(const json_t *description, const char *backend)
{
    const char *name = json_string_value(get_backend_field(description, backend, "role"));
    int role = name ? name_find(role_names, name, "role", &(struct cb_error){}) : -1;
    return role < 0 ? CB_ROLE_OWN : (enum cb_role)role;
}

const char *description_get_default_peer(const json_t *description)
{
    const char *name;
    json_t *entry;
    json_object_foreach (description_get_backends(description), name, entry)
        if (description_has_flag(description, name, "default") &&
            description_get_role(description, name) == CB_ROLE_PEER)
            return name;
    return nullptr;
}

json_t *description_get_kernels(const json_t *description, const char *backend)
{
    return get_backend_field(description, backend, "kernels");
}

bool description_has_kernel(const json_t *description, const char *backend, const char *kernel)
{
    size_t i;
    json_t *entry;
    json_array_foreach (description_get_kernels(description, backend), i, entry) {
        const char *name = json_string_value(json_object_get(entry, "name"));
        if (name && strcmp(name, kernel) == 0)
            return true;
    }
    return false;
}
