#include "bench/report/resume.h"

#include <stdlib.h>

#include "bench/report/fields.h"
#include "bench/report/rows.h"
#include "tensor.h"

enum { MAX_ROUND_INDEX = 1 << 20 };

/* `path` is a list of keys that ends with nullptr. */
static const json_t *get_nested(const json_t *json, const char *const *path)
{
    while (*path)
        json = json_object_get(json, *path++);
    return json;
}

/* Returns the name of the first thing in which the two contexts differ, or nullptr. */
static const char *find_difference(const json_t *earlier, const json_t *current)
{
    static const struct {
        const char *name, *path[5];
    } fields[] = {
        {"the new side's code", {"build", "code_id"}},
        {"the base side's code", {"paired", "base", "build", "code_id"}},
        {"the CPU", {"cpu", "name"}},
        {"--seed", {"options", "seed"}},
        {"--isa", {"options", "isa"}},
        {"--cache", {"options", "cache"}},
        {"--layout", {"options", "layout"}},
        {"--input", {"options", "input"}},
        {"--weights", {"options", "weights"}},
        {"--bias", {"options", "bias"}},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const json_t *a = get_nested(earlier, fields[i].path);
        const json_t *b = get_nested(current, fields[i].path);
        if ((a || b) && !json_equal(a, b))
            return fields[i].name;
    }
    return nullptr;
}

static bool is_series(const json_t *array, size_t length, double min, double max)
{
    size_t i;
    const json_t *value;
    json_array_foreach (array, i, value)
        if (!json_is_number(value) || json_number_value(value) < min ||
            json_number_value(value) > max)
            return false;
    return json_array_size(array) == length;
}

static bool has_valid_samples(const json_t *row)
{
    const json_t *sides[] = {json_object_get(row, "base"), row};
    size_t count = json_array_size(json_object_get(row, "samples"));
    size_t long_count = json_array_size(json_object_get(row, "long_samples"));
    bool ok = is_series(json_object_get(row, "rounds"), count, -1, MAX_ROUND_INDEX);
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        ok = ok && get_number(sides[i], "cpu_time") > 0 &&
             is_series(json_object_get(sides[i], "samples"), count, 1e-9, 1e18) &&
             is_series(json_object_get(sides[i], "long_samples"), long_count, 1e-9, 1e18);
    return ok;
}

static bool check_report(const json_t *report, const json_t *current, struct cb_error *cause)
{
    const json_t *context = json_object_get(report, "context"), *row;
    if (!json_object_get(context, "paired"))
        return cb_fail(cause, "it is not a report of `ab`");
    const char *difference = find_difference(context, current);
    if (difference)
        return cb_fail(cause, "%s has changed", difference);
    size_t i;
    json_array_foreach (json_object_get(report, "benchmarks"), i, row)
        if (!has_valid_samples(row))
            return cb_fail(cause,
                           "the samples or rounds of %s are missing or invalid (release 0.1.0 "
                           "recorded no rounds)",
                           get_text(row, "name"));
    /* A fault that does not recur would otherwise vanish from the report. */
    json_array_foreach (json_object_get(report, "not_measured"), i, row)
        if (is_fault(row, "status"))
            return cb_fail(cause, "%s has the status '%s'", get_text(row, "name"),
                           get_text(row, "status"));
    return true;
}

json_t *load_resumable_report(const char *path, const struct result_set *base,
                              const struct result_set *new, const struct run_metadata *metadata,
                              struct cb_error *error)
{
    json_t *current = create_context(new->machine, new->executable, new->description, nullptr);
    json_object_update_new(
        current, json_pack("{sO s{so}}", "options", metadata->options, "paired", "base",
                           create_executable_context(base->executable, base->description)));
    json_error_t json_error;
    struct cb_error cause;
    json_t *report = json_load_file(path, 0, &json_error);
    bool ok =
        report ? check_report(report, current, &cause) : cb_fail(&cause, "%s", json_error.text);
    json_decref(current);
    if (ok)
        return report;
    cb_fail(error, "cannot resume from %s: %s", path, cause.text);
    json_decref(report);
    return nullptr;
}

static bool is_same_case(const json_t *row, const struct result_set *results, size_t index)
{
    static const char *const keys[] = {"name", "kernel", "shape", "macs"};
    json_t *current = create_measured_row(results, index, 0);
    bool is_same = row;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = json_object_get(row, keys[i]);
        is_same &= !value || json_equal(value, json_object_get(current, keys[i]));
    }
    json_decref(current);
    return is_same;
}

static void append_numbers(struct series *series, const json_t *array)
{
    size_t i;
    const json_t *value;
    json_array_foreach (array, i, value)
        series_add(series, json_number_value(value));
}

static void restore_result(const json_t *row, struct case_result *result)
{
    append_numbers(&result->real_ns, json_object_get(row, "samples"));
    while (result->cpu_ns.count < result->real_ns.count)
        series_add(&result->cpu_ns, get_number(row, "cpu_time"));
    append_numbers(&result->long_sample_ns, json_object_get(row, "long_samples"));
    result->long_iteration_count = json_integer_value(json_object_get(row, "long_iterations"));
}

void restore_samples(const json_t *report, struct paired_comparison *comparison)
{
    json_t *rows_by_name = json_object(), *row;
    size_t i;
    json_array_foreach (json_object_get(report, "benchmarks"), i, row)
        json_object_set(rows_by_name, get_text(row, "name"), row);
    for (i = 0; i < comparison->plan->count; i++) {
        char *name = format_result_name(comparison->sides[SIDE_NEW], i);
        row = json_object_get(rows_by_name, name);
        free(name);
        const json_t *sides[SIDE_COUNT] = {json_object_get(row, "base"), row};
        if (!is_case_paired(comparison, i) ||
            !is_same_case(sides[SIDE_BASE], comparison->sides[SIDE_BASE], i) ||
            !is_same_case(sides[SIDE_NEW], comparison->sides[SIDE_NEW], i))
            continue;
        for (int side = 0; side < SIDE_COUNT; side++)
            restore_result(sides[side], &comparison->sides[side]->cases[i]);
        struct series *rounds = &comparison->cases[i].round_indices;
        append_numbers(rounds, json_object_get(row, "rounds"));
        for (size_t pair = 0; pair < rounds->count; pair++)
            comparison->round_count =
                MAX(comparison->round_count, (size_t)(rounds->values[pair] + 1));
        update_case_change(comparison, i);
    }
    update_total_changes(comparison);
    json_decref(rows_by_name);
}
