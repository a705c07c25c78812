/* Reads the fields of a report's objects. */
#ifndef BENCH_REPORT_FIELDS_H
#define BENCH_REPORT_FIELDS_H

#include <jansson.h>
#include <math.h>
#include <string.h>

/* Empty if there is none. */
static inline const char *get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static inline bool has_text(const json_t *object, const char *key, const char *text)
{
    return strcmp(get_text(object, key), text) == 0;
}

static inline bool has_same_text(const json_t *object, const json_t *other_object, const char *key)
{
    return has_text(object, key, get_text(other_object, key));
}

/* NaN if there is none. */
static inline double get_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

/* Whether the status under `key` blames the backend. */
static inline bool is_fault(const json_t *row, const char *key)
{
    return *get_text(row, key) && !has_text(row, key, "ok") && !has_text(row, key, "skipped") &&
           !has_text(row, key, "no_memory");
}

/* Empty without --sweep. */
static inline const char *get_sweep_value(const json_t *row)
{
    return get_text(json_object_get(row, "sweep"), "value");
}

/* The row's limit over its time; NaN if the limit is unknown. */
static inline double get_efficiency(const json_t *row)
{
    return get_number(row, "limit_time") / get_number(row, "real_time");
}

/* The row's time above its limit; 0 if the limit is unknown. */
static inline double get_headroom_ns(const json_t *row)
{
    return fmax(get_number(row, "real_time") - get_number(row, "limit_time"), 0);
}

/* The row's backend, or under --kernel all its kernel. */
static inline const char *get_backend_label(const json_t *row)
{
    return get_text(row, *get_text(row, "variant") ? "variant" : "backend");
}

#endif
