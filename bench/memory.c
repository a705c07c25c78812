#include "bench/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "bench/status.h"

static void *checked(void *memory)
{
    if (!memory) {
        fputs("convbench: out of memory\n", stderr);
        _exit(STATUS_NO_RESULT);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return checked(count > SIZE_MAX / size ? nullptr : realloc(memory, count * size));
}

char *text_vformat(const char *format, va_list args)
{
    char *text;
    return checked(vasprintf(&text, format, args) < 0 ? nullptr : text);
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    return text;
}

void text_append(char **text, const char *separator, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *more = text_vformat(format, args);
    va_end(args);
    char *longer = text_format("%s%s%s", *text ? *text : "", *text ? separator : "", more);
    free(more);
    free(*text);
    *text = longer;
}

static void *allocate_bytes(size_t size)
{
    return checked(malloc(size));
}

void memory_guard_json(void)
{
    json_set_alloc_funcs(allocate_bytes, free);
    /* The seed decides the order in which an object frees its members, and so the heap layout, on
     * which `convbench cycles` simulates cache misses. */
    json_object_seed(1);
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = text_format("%s", text);
    for (char *c = plain; *c; c++)
        if (*c & 0x80)
            *c = '?';
    string = json_string(plain);
    free(plain);
    return string;
}

json_t *json_object_ensure(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}
