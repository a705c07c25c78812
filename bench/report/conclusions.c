#include "bench/report/conclusions.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/row_groups.h"

enum { MAX_NAME_WIDTH = 72 };

/* Between two adjacent sweep points, a smaller relative drop in efficiency is not named. */
static constexpr double min_sweep_drop = 0.05;

struct writer {
    const json_t *summary;
    json_t *conclusions;
    bool is_modelled;
};

struct time_text {
    char text[48];
};

/* A modelled time is a count of cycles. */
static struct time_text format_time(const struct writer *writer, double time_ns)
{
    static const char *const time_units[] = {"ns", "µs", "ms", "s"};
    static const char *const cycle_units[] = {"cycles", "k cycles", "M cycles", "G cycles"};
    size_t unit = 0;
    for (; time_ns >= 999.5 && unit < 3; unit++)
        time_ns /= 1e3;
    struct time_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", (time_ns < 99.95) + (time_ns < 9.995),
             time_ns, (writer->is_modelled ? cycle_units : time_units)[unit]);
    return result;
}

/* Frees `text`, and appends nothing if it is nullptr. */
static void append_conclusion(const struct writer *writer, const char *topic, char *text)
{
    if (text)
        json_array_append_new(writer->conclusions,
                              json_pack("{ss so}", "topic", topic, "text", json_text(text)));
    free(text);
}

static char *describe_top_layer(const struct writer *writer)
{
    const json_t *layer = json_array_get(json_object_get(writer->summary, "layers"), 0);
    if (!(get_number(layer, "headroom") > 0))
        return nullptr;
    char *text = elide_text(get_text(layer, "layer"), MAX_NAME_WIDTH);
    char *label = elide_text(get_text(layer, "layer_label"), MAX_NAME_WIDTH);
    if (*label)
        text_append(&text, " ", "(%s)", label);
    free(label);
    text_append(&text, ", ", "at %.0f%% of its limit: %s to recover", 100 * get_efficiency(layer),
                format_time(writer, get_number(layer, "headroom")).text);
    if (get_number(writer->summary, "layer_count") > 1)
        text_append(&text, "", ", of %s in all",
                    format_time(writer, get_number(writer->summary, "headroom")).text);
    text_append(&text, "", ".");
    return text;
}

static char *describe_largest_drop(const json_t *sweep)
{
    const json_t *points = json_object_get(sweep, "points");
    size_t drop_index = 0;
    double lowest_ratio = 1 - min_sweep_drop;
    for (size_t i = 1; i < json_array_size(points); i++) {
        double ratio = get_efficiency(json_array_get(points, i)) /
                       get_efficiency(json_array_get(points, i - 1));
        if (ratio < lowest_ratio) {
            lowest_ratio = ratio;
            drop_index = i;
        }
    }
    if (!drop_index)
        return nullptr;
    const json_t *before = json_array_get(points, drop_index - 1);
    const json_t *after = json_array_get(points, drop_index);
    const char *field = get_text(sweep, "field");
    return text_format("%s=%s runs at %.0f%% of its limit, and %s=%s at %.0f%%.", field,
                       get_text(after, "value"), 100 * get_efficiency(after), field,
                       get_text(before, "value"), 100 * get_efficiency(before));
}

static const json_t *get_scope_list(const struct writer *writer, const char *key, enum scope scope)
{
    return json_object_get(json_object_get(writer->summary, key), scope_names[scope]);
}

/* Says so if `entry` covers only some of the subject's cases. */
static void append_coverage(const struct writer *writer, enum scope scope, const json_t *entry,
                            char **text)
{
    double case_count =
        get_number(json_array_get(get_scope_list(writer, "rankings", scope), 0), "case_count");
    if (get_number(entry, "case_count") < case_count)
        text_append(text, " ", "(on %.0f of %.0f cases)", get_number(entry, "case_count"),
                    case_count);
}

/* `reference` is left out: the table has its sum. */
static char *describe_ranking(const struct writer *writer, enum scope scope)
{
    char *text = nullptr;
    size_t i, listed_count = 0;
    const json_t *entry, *ranking = get_scope_list(writer, "rankings", scope);
    json_array_foreach (json_array_size(ranking) > 1 ? ranking : nullptr, i, entry) {
        if (i > 1 && has_text(entry, "role", "reference"))
            continue;
        text_append(&text, ++listed_count == 2 ? "; then " : ", ", "%s %s in %s",
                    get_text(entry, "backend"), get_text(entry, "dtype"),
                    format_time(writer, get_number(entry, "real_time")).text);
        append_coverage(writer, scope, entry, &text);
    }
    if (text)
        text_append(&text, "",
                    json_object_get(writer->summary, "sweep") ? ", over all points." : ".");
    return text;
}

static char *describe_leads(const struct writer *writer, enum scope scope)
{
    char *text = nullptr;
    size_t i;
    const json_t *lead, *leads = get_scope_list(writer, "leads", scope);
    json_array_foreach (leads, i, lead) {
        if (i == 0)
            text = text_format("%s is %.2f× as fast as", get_text(writer->summary, "backend"),
                               get_number(lead, "speedup"));
        else
            text_append(&text, i + 1 < json_array_size(leads) ? ", " : " and ", "%.2f×",
                        get_number(lead, "speedup"));
        text_append(&text, " ", "%s %s%s", get_text(lead, "backend"), get_text(lead, "dtype"),
                    i == 0 && json_array_size(leads) > 1 ? " (the fastest peer)" : "");
        append_coverage(writer, scope, lead, &text);
    }
    if (text)
        text_append(&text, "", ".");
    return text;
}

static void append_peer_builds(const struct writer *writer)
{
    json_t *libraries = json_object(), *lead, *library;
    size_t i;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++)
        json_array_foreach (get_scope_list(writer, "leads", scope), i, lead)
            json_object_set(libraries, get_text(lead, "backend"), json_object_get(lead, "library"));
    const char *backend;
    json_object_foreach (libraries, backend, library)
        append_conclusion(writer, "Peer",
                          text_format("%s %s", backend, json_string_value(library)));
    json_decref(libraries);
}

static char *describe_kernel_choice(const json_t *choice)
{
    return text_format(
        "%s's default lost on %.0f of %.0f layers; in all it takes %+.1f%% against the fastest.",
        get_text(choice, "backend"), get_number(choice, "lost_count"),
        get_number(choice, "layer_count"), 100 * get_number(choice, "loss"));
}

static char *describe_deadlines(const struct writer *writer)
{
    const json_t *paced = json_object_get(writer->summary, "paced");
    if (!paced)
        return nullptr;
    return text_format("%s missed %.0f of %.0f at %g Hz; its p99 latency is %s.",
                       get_text(writer->summary, "backend"), get_number(paced, "missed_count"),
                       get_number(paced, "period_count"), get_number(paced, "rate_hz"),
                       format_time(writer, get_number(paced, "p99")).text);
}

static char *format_title(const struct writer *writer, const json_t *context)
{
    const json_t *summary = writer->summary, *sweep = json_object_get(summary, "sweep");
    double layer_count = get_number(summary, "layer_count");
    char *title = text_format("%s %s", get_text(summary, "backend"), get_text(summary, "dtype"));
    if (get_number(summary, "threads") > 1)
        text_append(&title, ", ", "%.0f threads", get_number(summary, "threads"));
    if (json_array_size(json_object_get(context, "cores")) > 1)
        text_append(&title, ", ", "%s cluster", get_text(summary, "cluster"));
    if (sweep)
        text_append(&title, ", ", "by %s", get_text(sweep, "field"));
    else if (layer_count > 0)
        text_append(&title, ", ", "%.0f layer%s in %s", layer_count, layer_count == 1 ? "" : "s",
                    format_time(writer, get_number(summary, "real_time")).text);
    else
        text_append(&title, ", ", "whole network");
    if (!sweep && isfinite(get_efficiency(summary)))
        text_append(&title, ", ", "at %.0f%% of the limit", 100 * get_efficiency(summary));
    if (json_is_false(json_object_get(json_object_get(context, "model"), "complete")))
        text_append(&title, " ", "(partial import)");
    if (!has_text(context, "figures", "measured"))
        text_append(&title, " ", "(%s)", get_text(context, "figures"));
    return title;
}

void add_conclusions(json_t *summary, const json_t *context)
{
    struct writer writer = {summary, json_array(), has_text(context, "figures", "modelled")};
    append_conclusion(&writer, "Deadlines", describe_deadlines(&writer));
    append_conclusion(&writer, "Start with", describe_top_layer(&writer));
    append_conclusion(&writer, "Largest drop",
                      describe_largest_drop(json_object_get(summary, "sweep")));
    size_t i;
    const json_t *choice;
    json_array_foreach (json_object_get(summary, "kernel_choices"), i, choice)
        append_conclusion(&writer, "Kernel choice", describe_kernel_choice(choice));
    bool has_layers = json_object_get(summary, "layer_count");
    append_conclusion(&writer, "Fastest",
                      describe_ranking(&writer, has_layers ? SCOPE_LAYERS : SCOPE_NETWORK));
    append_conclusion(&writer, "Lead", describe_leads(&writer, SCOPE_LAYERS));
    append_conclusion(&writer, has_layers ? "Whole network" : "Lead",
                      describe_leads(&writer, SCOPE_NETWORK));
    append_peer_builds(&writer);

    char *title = format_title(&writer, context);
    json_object_set_new(summary, "title", json_text(title));
    json_object_set_new(summary, "conclusions", writer.conclusions);
    free(title);
}
