/* A SPEC is the short form of a network file's layer: key=value pairs, with "x" between a list's
 * numbers. */
#include "models/names.h"
#include "models/networks/network.h"
#include "models/operators/quantisation.h"
#include "tensor.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static char *trim_spaces(char *text)
{
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = strlen(text);
    while (length > 0 && strchr(spaces, text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* nullptr unless `text` is a number. Splitting at "x" came first, so strtod never sees hexadecimal.
 */
static json_t *parse_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end == text || *end ? nullptr : json_real(number);
}

/* A number, a list of numbers, or else a string. */
static json_t *parse_value(const char *text)
{
    char *copy = strdup(text), *rest = copy;
    json_t *list = json_array(), *value = nullptr;
    bool all_numbers = copy != nullptr;
    while (all_numbers && rest)
        all_numbers =
            json_array_append_new(list, parse_number(trim_spaces(strsep(&rest, "xX")))) == 0;
    if (all_numbers)
        value = json_incref(json_array_size(list) == 1 ? json_array_get(list, 0) : list);
    json_decref(list);
    free(copy);
    return value ? value : json_string(text);
}

static bool parse_pair(char *pair, json_t *fields, struct cb_error *error)
{
    char *key = trim_spaces(strsep(&pair, "="));
    if (!pair)
        return cb_fail(error, "'%.*s' is not key=value; a SPEC reads like in=1x56x56x24,out=72,k=3",
                       quoted_length(key), key);
    for (char *letter = key; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (json_object_get(fields, key))
        return cb_fail(error, "%.*s: is given twice", quoted_length(key), key);
    if (strcmp(key, "from") == 0)
        return cb_fail(error, "from: only a network file connects layers");
    const char *text = trim_spaces(pair);
    json_t *value = strcmp(key, "name") == 0 ? json_string(text) : parse_value(text);
    return json_object_set_new(fields, key, value) == 0 || cb_fail(error, "it is not UTF-8 text");
}

static bool parse_pairs(const char *spec, json_t *fields, struct cb_error *error)
{
    char *copy = strdup(spec), *rest = copy;
    bool ok = (copy && fields) || cb_fail(error, "out of memory");
    while (ok && rest) {
        char *pair = trim_spaces(strsep(&rest, ","));
        ok = !pair[0] || parse_pair(pair, fields, error);
    }
    free(copy);
    return ok;
}

/* Named by shape and not by position, so that two reports never pair different convolutions. */
static void format_default_name(const struct cb_op *op, json_t *name_counts, char *name,
                                size_t size)
{
    /* The names of the operators up to CB_ADD have no prefix: stored reports are paired by name. */
    int prefix_length =
        op->type <= CB_ADD ? 0 : snprintf(name, size, "%s-", op_type_get_name(op->type));
    op_format_shape(op, name + prefix_length, size - (size_t)prefix_length);
    for (char *cursor = name; (cursor = strpbrk(cursor, " >"));)
        *cursor = '-';
    size_t length = strlen(name);
    json_t *count = json_object_get(name_counts, name);
    while (json_object_get(name_counts, name)) {
        json_integer_set(count, json_integer_value(count) + 1);
        snprintf(name + length, size - length, ".%" JSON_INTEGER_FORMAT, json_integer_value(count));
    }
}

/* `name_counts` counts the uses of each name so far. */
static bool make_layer(const json_t *fields, json_t *name_counts, struct layer *layer,
                       struct cb_error *error)
{
    if (!json_object_get(fields, "in"))
        return cb_fail(error, "in: is missing; it is the input's shape, as in in=1x56x56x24");
    if (!layer_from_json(fields, layer, error) || !layer_infer_shapes(layer, error) ||
        !quantisation_check_complete(layer, error))
        return false;
    char shape_name[128];
    const char *name = json_string_value(json_object_get(fields, "name"));
    if (!name) {
        format_default_name(&layer->op, name_counts, shape_name, sizeof shape_name);
        name = shape_name;
    }
    if (!layer_check_name(name, error))
        return false;
    if (json_object_get(name_counts, name))
        return cb_fail(error, "name: an earlier layer has the same one");
    layer->name = strdup(name);
    if (!layer->name || json_object_set_new(name_counts, name, json_integer(1)))
        return cb_fail(error, "out of memory");
    return true;
}

bool network_from_specs(const char *const *specs, size_t count, struct network *network,
                        struct cb_error *error)
{
    json_t *name_counts = json_object();
    bool ok = network_init(network, "conv", false, count, error);
    for (size_t i = 0; ok && i < count; i++) {
        json_t *fields = json_object();
        struct layer *layer = &network->layers[network->count++];
        if (!parse_pairs(specs[i], fields, error) || !make_layer(fields, name_counts, layer, error))
            ok = error_add_context(error, "layer", specs[i]);
        json_decref(fields);
    }
    json_decref(name_counts);
    if (!ok)
        network_free(network);
    return ok;
}
