#include "models/names.h"

#include "models/size_limits.h"
#include "tensor.h"

#include <string.h>
#include <strings.h>

enum { QUOTED_BYTES = 120 };

const char *const dtype_names[] = {"f16",  "f32", "u8", "s8", "u8-per-channel", "s8-per-channel",
                                   nullptr};
const char *const layout_names[] = {"nhwc", "nchw", nullptr};
const char *const accumulator_names[] = {"f32", "f16", "i32", nullptr};

void buffer_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

/* The length of the longest prefix of at most `max_bytes` that splits no UTF-8 character. */
static int truncate_utf8(const char *text, size_t max_bytes)
{
    size_t length = strnlen(text, max_bytes);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return (int)length;
}

int quoted_length(const char *text)
{
    return truncate_utf8(text, QUOTED_BYTES);
}

bool error_add_context(struct cb_error *error, const char *what, const char *name)
{
    struct cb_error cause = *error;
    size_t length = strlen(name);
    /* Paths and exported layers' names differ mostly in their suffix, so keep that. */
    if (length > QUOTED_BYTES)
        cb_fail(error, "%s '%.*s...%s': ", what, truncate_utf8(name, QUOTED_BYTES / 3), name,
                name + truncate_utf8(name, length - QUOTED_BYTES / 2));
    else
        cb_fail(error, "%s '%s': ", what, name);
    size_t free_bytes = sizeof error->text - 1 - strlen(error->text);
    buffer_append(error->text, sizeof error->text, "%.*s", truncate_utf8(cause.text, free_bytes),
                  cause.text);
    return false;
}

int name_find_exact(const char *const *names, const char *word, const char *what,
                    struct cb_error *error)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], word) == 0)
            return i;
    cb_fail(error, "unknown %s '%.*s'; choose from ", what, quoted_length(word), word);
    for (int i = 0; names[i]; i++)
        buffer_append(error->text, sizeof error->text, "%s%s", i ? ", " : "", names[i]);
    return -1;
}

/* Other libraries' spellings of the element types, as prefixes: "int8-per-channel" matches too. */
static const struct {
    const char *alias, *canonical;
} type_aliases[] = {
    {"fp16", "f16"},    {"float16", "f16"}, {"half", "f16"}, {"fp32", "f32"},
    {"float32", "f32"}, {"uint8", "u8"},    {"int8", "s8"},  {"int32", "i32"},
};

static bool matches_name(const char *name, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(type_aliases); i++) {
        size_t alias_length = strlen(type_aliases[i].alias);
        size_t canonical_length = strlen(type_aliases[i].canonical);
        if (strncasecmp(word, type_aliases[i].alias, alias_length) == 0 &&
            strncmp(name, type_aliases[i].canonical, canonical_length) == 0)
            return strcasecmp(word + alias_length, name + canonical_length) == 0;
    }
    return strcasecmp(name, word) == 0;
}

int name_find(const char *const *names, const char *word, const char *what, struct cb_error *error)
{
    for (int i = 0; names[i]; i++)
        if (matches_name(names[i], word))
            return i;
    return name_find_exact(names, word, what, error);
}

bool name_check(const char *name, struct cb_error *error)
{
    if (!name || !name[0])
        return cb_fail(error, "name: must be text that is not empty");
    if (strlen(name) > LIMIT_NAME_BYTES)
        return cb_fail(error, "name: is past the limit of %d bytes", LIMIT_NAME_BYTES);
    for (const char *cursor = name; *cursor; cursor++)
        if ((unsigned char)*cursor < ' ' || *cursor == 0x7f)
            return cb_fail(error, "name: has a control character");
    return true;
}
