#include "bench/cli/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "models/names.h"

static bool reject_unknown_option(const char *word, unsigned groups, const char *command,
                                  struct cb_error *error)
{
    char *names = nullptr;
    for (const struct option_info *option = option_table; option < option_table + OPTION_COUNT;
         option++)
        if (option->group & groups)
            text_append(&names, " ", "--%s", option->name);
    cb_fail(error, "%s has no option '%.*s'; choose from %s", command, quoted_length(word), word,
            names);
    free(names);
    return false;
}

/* Points `value` at what follows the name within the word, if anything does. */
static int find_option(const char *word, unsigned groups, const char **value)
{
    size_t length = strcspn(word + 2, "=");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *option = &option_table[id];
        if (!(option->group & groups))
            continue;
        if (word[1] == option->letter) {
            *value = word[2] ? word + 2 + (word[2] == '=') : nullptr;
            return id;
        }
        if (word[1] == '-' && strlen(option->name) == length &&
            memcmp(option->name, word + 2, length) == 0) {
            *value = word[2 + length] ? word + 3 + length : nullptr;
            return id;
        }
    }
    return -1;
}

static void add_items(json_t *values, const char *list)
{
    for (list += strspn(list, ", "); *list; list += strspn(list, ", ")) {
        size_t length = strcspn(list, ", ");
        json_t *item = json_stringn_nocheck(list, length), *earlier;
        size_t i;
        json_array_foreach (values, i, earlier)
            if (json_equal(item, earlier))
                break;
        if (i == json_array_size(values))
            json_array_append(values, item);
        json_decref(item);
        list += length;
    }
}

static bool add_value(struct arguments *arguments, int id, const char *value,
                      struct cb_error *error)
{
    const struct option_info *option = &option_table[id];
    json_t **values = &arguments->values[id];
    if (!*values)
        *values = json_array();
    if (!option->value)
        return !value || cb_fail(error, "--%s takes no value", option->name);
    if (option->form == FORM_ONE)
        json_array_clear(*values);
    if (value && option->form == FORM_LIST)
        add_items(*values, value);
    else if (value && *value)
        json_array_append_new(*values, json_string_nocheck(value));
    if (!value || !*value || !json_array_size(*values))
        return cb_fail(error, "--%s needs a value: %s", option->name, option->value);

    /* All but the output's path travels in JSON. */
    json_t *checked = json_string(value);
    json_decref(checked);
    return checked || id == OPTION_OUTPUT ||
           cb_fail(error, "the value of --%s is not UTF-8", option->name);
}

bool arguments_parse(char **words, unsigned groups, struct arguments *arguments,
                     struct cb_error *error)
{
    arguments->operands = json_array();
    for (bool only_operands = false; *words; words++) {
        const char *word = *words, *value;
        if (only_operands || word[0] != '-' || !word[1]) {
            json_array_append_new(arguments->operands, json_string_nocheck(word));
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            arguments->help = true;
            return true;
        } else {
            int id = find_option(word, groups, &value);
            if (id < 0)
                return reject_unknown_option(word, groups, arguments->command, error);
            if (!value && option_table[id].value && words[1] && strncmp(words[1], "--", 2) != 0)
                value = *++words;
            if (!add_value(arguments, id, value, error))
                return false;
        }
    }
    return true;
}

void arguments_free(struct arguments *arguments)
{
    json_decref(arguments->operands);
    for (int id = 0; id < OPTION_COUNT; id++)
        json_decref(arguments->values[id]);
}

const char *get_operand(const struct arguments *arguments, size_t index)
{
    return json_string_value(json_array_get(arguments->operands, index));
}

const char *get_option_item(const struct arguments *arguments, enum option_id id, size_t index)
{
    return json_string_value(json_array_get(arguments->values[id], index));
}

const char *get_option_value(const struct arguments *arguments, enum option_id id)
{
    return get_option_item(arguments, id, 0);
}

bool parse_integer(enum option_id id, const char *text, long long minimum, long long maximum,
                   long long *value, struct cb_error *error)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return (end != text && !*end && !errno && *value >= minimum && *value <= maximum) ||
           cb_fail(error, "--%s takes a whole number from %lld to %lld, not '%.*s'",
                   option_table[id].name, minimum, maximum, quoted_length(text), text);
}

bool parse_integer_option(const struct arguments *arguments, enum option_id id, long long minimum,
                          long long maximum, long long *value, struct cb_error *error)
{
    const char *text = get_option_value(arguments, id);
    return !text || parse_integer(id, text, minimum, maximum, value, error);
}

bool parse_number_option(const struct arguments *arguments, enum option_id id, double maximum,
                         double *value, struct cb_error *error)
{
    const char *text = get_option_value(arguments, id);
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    const char *kind = option_table[id].value;
    const char *unit = strcmp(kind, "PCT") == 0 ? "%" : strcmp(kind, "HZ") == 0 ? "Hz" : "s";
    return ((!*end || strcasecmp(end, unit) == 0) && *value > 0 && *value <= maximum) ||
           cb_fail(error, "--%s takes a number above 0 and up to %.0f, as in 2.5, not '%.*s'",
                   option_table[id].name, maximum, quoted_length(text), text);
}

bool parse_choice_option(const struct arguments *arguments, enum option_id id, int *value,
                         struct cb_error *error)
{
    const char *text = get_option_value(arguments, id);
    if (text)
        *value = name_find(option_table[id].choices, text, option_table[id].name, error);
    return *value >= 0;
}

json_t *options_to_json(const struct arguments *arguments)
{
    json_t *options = json_object();
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_info *option = &option_table[id];
        json_t *values = arguments->values[id];
        if (values && option->value && id != OPTION_OUTPUT)
            json_object_set(options, option->name,
                            option->form == FORM_ONE ? json_array_get(values, 0) : values);
    }
    return options;
}
