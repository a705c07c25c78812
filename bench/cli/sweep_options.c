#include "bench/cli/sweep_options.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "bench/cli/model_options.h"
#include "bench/memory.h"
#include "models/names.h"
#include "tensor.h"

enum { MAX_SWEEP_POINTS = 256, MAX_RANGE_DIMENSIONS = 4 };

/* One end of a range: an integer, or several with "x" between them. */
struct range_bound {
    size_t dimension_count;
    long long dimensions[MAX_RANGE_DIMENSIONS];
};

/* Returns `text` in lower case and without white space, for the caller to free. */
static char *normalise_text(const char *text, size_t length)
{
    char *copy = allocate(length + 1, 1), *end = copy;
    for (size_t i = 0; i < length; i++)
        if (!isspace((unsigned char)text[i]))
            *end++ = (char)tolower((unsigned char)text[i]);
    return copy;
}

/* Takes ownership of `value`. A repeated value is swept once. */
static bool append_point(struct sweep *sweep, char *value, struct cb_error *error)
{
    bool is_repeated = false;
    for (size_t i = 0; i < sweep->point_count; i++)
        is_repeated |= strcmp(sweep->points[i].value, value) == 0;
    if (is_repeated || sweep->point_count == MAX_SWEEP_POINTS) {
        free(value);
        return is_repeated || cb_fail(error, "--sweep takes at most %d values", MAX_SWEEP_POINTS);
    }
    sweep->points = reallocate(sweep->points, sweep->point_count + 1, sizeof *sweep->points);
    sweep->points[sweep->point_count++] = (struct sweep_point){value};
    return true;
}

/* Advances `*cursor` past the bound, and past a ':' that follows it. */
static bool parse_bound(const char **cursor, struct range_bound *bound)
{
    char *end;
    *bound = (struct range_bound){};
    do {
        errno = 0;
        long long value = strtoll(*cursor, &end, 10);
        if (end == *cursor || errno || value < INT32_MIN || value > INT32_MAX ||
            bound->dimension_count == MAX_RANGE_DIMENSIONS)
            return false;
        bound->dimensions[bound->dimension_count++] = value;
        *cursor = end + (*end == 'x' || (*end == ':' && end[1]));
    } while (*end == 'x');
    return !*end || *end == ':';
}

/* Each dimension in which FIRST and LAST differ advances by STEP, until one would pass LAST. */
static bool append_range(struct sweep *sweep, const char *range, struct cb_error *error)
{
    struct range_bound first, last, step = {1, {1}};
    const char *cursor = range;
    if (!parse_bound(&cursor, &first) || !parse_bound(&cursor, &last) ||
        (*cursor && !parse_bound(&cursor, &step)) || *cursor ||
        first.dimension_count != last.dimension_count || step.dimension_count != 1 ||
        step.dimensions[0] < 1)
        return cb_fail(error,
                       "--sweep: '%.*s' is not FIRST:LAST:STEP in whole numbers with a positive "
                       "STEP, as in 8:64:8",
                       quoted_length(range), range);
    long long step_count = -1;
    for (size_t i = 0; i < first.dimension_count; i++) {
        long long distance = last.dimensions[i] - first.dimensions[i];
        if (distance < 0)
            return cb_fail(error, "--sweep: in '%.*s', LAST is below FIRST", quoted_length(range),
                           range);
        if (distance > 0 && (step_count < 0 || distance / step.dimensions[0] < step_count))
            step_count = distance / step.dimensions[0];
    }
    for (long long index = 0; index <= MAX(step_count, 0); index++) {
        char *value = nullptr;
        for (size_t i = 0; i < first.dimension_count; i++)
            text_append(&value, "x", "%lld",
                        MIN(first.dimensions[i] + index * step.dimensions[0], last.dimensions[i]));
        if (!append_point(sweep, value, error))
            return false;
    }
    return true;
}

static bool parse_sweep(const char *text, struct sweep *sweep, struct cb_error *error)
{
    char *copy = normalise_text(text, strlen(text)), *rest = copy;
    sweep->field = text_format("%s", strsep(&rest, "="));
    bool ok = true, is_well_formed = *sweep->field && rest && !strchr(rest, '=');
    while (ok && is_well_formed && rest) {
        const char *item = strsep(&rest, ",");
        if (strchr(item, ':'))
            ok = append_range(sweep, item, error);
        else if (*item)
            ok = append_point(sweep, text_format("%s", item), error);
    }
    free(copy);
    return ok && (sweep->point_count ||
                  cb_fail(error,
                          "--sweep takes one FIELD=A,B,C or FIELD=FIRST:LAST:STEP, as in "
                          "out=8:64:8, not '%.*s'",
                          quoted_length(text), text));
}

/* Replaces `*spec` with a SPEC in which `field` has `value`. */
static void set_spec_field(char **spec, const char *field, const char *value)
{
    char *edited = nullptr;
    for (char *rest = *spec; rest;) {
        const char *pair = strsep(&rest, ",");
        char *key = normalise_text(pair, strcspn(pair, "="));
        if (strcmp(key, field) != 0)
            text_append(&edited, ",", "%s", pair);
        free(key);
    }
    text_append(&edited, ",", "%s=%s", field, value);
    free(*spec);
    *spec = edited;
}

/* Sets the input channels. A depthwise layer stays depthwise, with the same multiplier. */
static bool set_spec_channels(char **spec, const char *value, struct cb_error *error)
{
    long long channels;
    struct network network;
    if (!parse_integer(OPTION_SWEEP, value, 1, INT32_MAX, &channels, error) ||
        !network_from_specs((const char *const *)spec, 1, &network, error))
        return false;
    const struct cb_op *op = &network.layers[0].op;
    char text[64];
    snprintf(text, sizeof text, "%dx%dx%dx%lld", op->input.n, op->input.h, op->input.w, channels);
    set_spec_field(spec, "in", text);
    if (op->type == CB_CONV && op->conv.groups > 1 && op->conv.groups == op->input.c) {
        set_spec_field(spec, "groups", value);
        snprintf(text, sizeof text, "%lld", channels * (op->output.c / op->input.c));
        set_spec_field(spec, "out", text);
    }
    network_free(&network);
    return true;
}

/* Appends each SPEC of --conv to `specs`, with `field` set to `value`. */
static bool append_edited_specs(const struct arguments *arguments, const char *field,
                                const char *value, json_t *specs, struct cb_error *error)
{
    bool ok = true;
    const char *original;
    for (size_t i = 0; ok && (original = get_option_item(arguments, OPTION_CONV, i)); i++) {
        char *spec = text_format("%s", original);
        if (strcmp(field, "channels") == 0)
            ok = set_spec_channels(&spec, value, error);
        else
            set_spec_field(&spec, field, value);
        json_array_append_new(specs, json_string_nocheck(spec));
        free(spec);
    }
    return ok;
}

/* Returns the option whose value a sweep of `field` replaces. */
static enum option_id get_swept_option(const char *field)
{
    return strcmp(field, "batch") == 0        ? OPTION_BATCH
           : strcmp(field, "resolution") == 0 ? OPTION_RESOLUTION
                                              : OPTION_CONV;
}

static bool load_point(const struct arguments *arguments, const char *field, const char *value,
                       struct network *network, struct cb_error *error)
{
    struct arguments edited = *arguments;
    enum option_id option = get_swept_option(field);
    json_t *values = edited.values[option] = json_array();
    bool ok = true;
    if (option == OPTION_CONV)
        ok = append_edited_specs(arguments, field, value, values, error);
    else
        json_array_append_new(values, json_string_nocheck(value));
    ok = ok && load_model(&edited, network, error);
    json_decref(values);
    if (ok)
        return true;
    struct cb_error cause = *error;
    return cb_fail(error, "--sweep %.*s=%.*s: %s", quoted_length(field), field,
                   quoted_length(value), value, cause.text);
}

static bool check_swept_field(const struct arguments *arguments, const char *field,
                              struct cb_error *error)
{
    enum option_id option = get_swept_option(field);
    if (option != OPTION_CONV)
        return !arguments->values[option] ||
               cb_fail(error, "give either --%s or --sweep %s, not both", field, field);
    return arguments->values[OPTION_CONV] ||
           cb_fail(error,
                   "--sweep: a model has only batch and resolution; '%.*s' needs --conv SPEC",
                   quoted_length(field), field);
}

bool load_swept_model(const struct arguments *arguments, struct network *network,
                      struct sweep *sweep, struct cb_error *error)
{
    const char *text = get_option_value(arguments, OPTION_SWEEP);
    if (!text)
        return load_model(arguments, network, error);
    if (get_option_item(arguments, OPTION_SWEEP, 1))
        return cb_fail(error, "--sweep varies one field, and was given more than once");
    if (arguments->values[OPTION_INPUT] || arguments->values[OPTION_EXPECTED])
        return cb_fail(error, "--input and --expected fit one shape, so they exclude --sweep");
    if (!parse_sweep(text, sweep, error) || !check_swept_field(arguments, sweep->field, error) ||
        !load_point(arguments, sweep->field, sweep->points[0].value, network, error))
        return false;
    for (size_t i = 0; i < sweep->point_count; i++) {
        struct sweep_point *point = &sweep->points[i];
        if (!load_point(arguments, sweep->field, point->value, &point->network, error))
            return false;
        if (point->network.count != network->count)
            return cb_fail(error, "--sweep: the model has %zu layers at %s=%s and %zu at %s",
                           network->count, sweep->field, sweep->points[0].value,
                           point->network.count, point->value);
    }
    return true;
}

void sweep_free(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->point_count; i++) {
        free(sweep->points[i].value);
        network_free(&sweep->points[i].network);
    }
    free(sweep->points);
    free(sweep->field);
    *sweep = (struct sweep){};
}
