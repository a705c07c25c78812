#include "bench/report/summary.h"

#include <stdlib.h>

#include "bench/memory.h"
#include "bench/report/conclusions.h"
#include "bench/report/fields.h"
#include "bench/report/row_groups.h"

enum { TOP_LAYER_COUNT = 5 };

/* A value that is not finite is omitted. */
static void set_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(value));
}

static void add_number(json_t *object, const char *key, double value)
{
    set_number(object, key, json_number_value(json_object_get(object, key)) + value);
}

static void copy_fields(json_t *object, const json_t *row, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(row, *keys))
            json_object_set(object, *keys, json_object_get(row, *keys));
}

/* Adds `row` to a sum. `limit_time` is omitted unless every member has one. */
static void accumulate_row(json_t *sum, const json_t *row)
{
    json_int_t layer_count = json_integer_value(json_object_get(sum, "layer_count"));
    double limit_ns = get_number(row, "limit_time");
    json_object_set_new(sum, "layer_count", json_integer(layer_count + 1));
    add_number(sum, "real_time", get_number(row, "real_time"));
    add_number(sum, "macs", get_number(row, "macs"));
    if (isnan(limit_ns) || (layer_count && !json_object_get(sum, "limit_time")))
        json_object_del(sum, "limit_time");
    else
        add_number(sum, "limit_time", limit_ns);
    if (!isnan(limit_ns))
        add_number(sum, "headroom", get_headroom_ns(row));
}

static const char *get_row_class(const json_t *row)
{
    return get_text(row, "class");
}

/* Returns a new object with a sum of `rows` for each value of `get_key`. */
static json_t *sum_rows_by_key(json_t *rows, const char *(*get_key)(const json_t *row))
{
    json_t *sums = json_object(), *row;
    const char *key;
    json_object_foreach (rows, key, row)
        accumulate_row(json_object_ensure(sums, get_key(row)), row);
    return sums;
}

static void set_shares(const struct row_group *group)
{
    json_t *sums = sum_rows_by_key(group->rows[SCOPE_LAYERS], get_sweep_value), *row;
    const char *key;
    json_object_foreach (group->rows[SCOPE_LAYERS], key, row)
        set_number(row, "share",
                   get_number(row, "real_time") /
                       get_number(json_object_get(sums, get_sweep_value(row)), "real_time"));
    json_decref(sums);
}

typedef bool precedence_test(const json_t *item, const json_t *other_item);

/* Takes ownership of `item`. It follows the items that it does not precede. */
static void insert_in_order(json_t *array, json_t *item, precedence_test *precedes)
{
    size_t index = json_array_size(array);
    while (index > 0 && precedes(item, json_array_get(array, index - 1)))
        index--;
    json_array_insert_new(array, index, item);
}

static bool takes_longer(const json_t *item, const json_t *other_item)
{
    return get_number(item, "real_time") > get_number(other_item, "real_time");
}

static bool has_more_headroom(const json_t *row, const json_t *other_row)
{
    double headroom_ns = get_headroom_ns(row), other_ns = get_headroom_ns(other_row);
    return headroom_ns == other_ns ? takes_longer(row, other_row) : headroom_ns > other_ns;
}

static json_t *create_classes(json_t *rows, double total_ns)
{
    json_t *sums = sum_rows_by_key(rows, get_row_class), *classes = json_array(), *sum;
    const char *class;
    json_object_foreach (sums, class, sum) {
        json_object_set_new(sum, "class", json_string(class));
        set_number(sum, "share", get_number(sum, "real_time") / total_ns);
        insert_in_order(classes, json_incref(sum), takes_longer);
    }
    json_decref(sums);
    return classes;
}

static json_t *create_top_layers(json_t *rows)
{
    static const char *const keys[] = {"name",  "layer",      "layer_label", "shape",  "real_time",
                                       "share", "limit_time", "limited_by",  "kernel", nullptr};
    json_t *layers = json_array(), *row;
    const char *key;
    json_object_foreach (rows, key, row) {
        json_t *layer = json_object();
        copy_fields(layer, row, keys);
        if (json_object_get(row, "limit_time"))
            set_number(layer, "headroom", get_headroom_ns(row));
        insert_in_order(layers, layer, has_more_headroom);
        json_array_remove(layers, TOP_LAYER_COUNT);
    }
    return layers;
}

/* 2 for f32, 1 for f16, and 0 for the quantised types. */
static int get_precision_rank(const json_t *row)
{
    return has_text(row, "dtype", "f32") ? 2 : has_text(row, "dtype", "f16");
}

/* Whether `subject` is ranked against `group`: any backend in the same type, and a peer in any type
 * that is at least as precise. */
static bool is_comparable(const struct row_group *subject, const struct row_group *group)
{
    const json_t *row = group->first_row;
    return !json_object_get(row, "variant") && has_same_cores(row, subject->first_row) &&
           (has_same_text(row, subject->first_row, "dtype") ||
            (has_text(row, "role", "peer") &&
             get_precision_rank(row) >= get_precision_rank(subject->first_row)));
}

/* A time over more of the subject's layers ranks first: times over different layers do not compare.
 */
static bool ranks_higher(const json_t *entry, const json_t *other_entry)
{
    double difference = get_number(entry, "case_count") - get_number(other_entry, "case_count");
    return difference != 0 ? difference > 0
                           : get_number(entry, "speedup") < get_number(other_entry, "speedup");
}

/* Ranks the backends on the cases of `subject`, fastest first. `sweep_value` selects one sweep
 * point, unless it is nullptr. */
static json_t *create_ranking(const struct row_groups *groups, const struct row_group *subject,
                              enum scope scope, const char *sweep_value)
{
    static const char *const keys[] = {"backend", "dtype", "role", nullptr};
    json_t *ranking = json_array();
    for (const struct row_group *group = groups->items; group < groups->items + groups->count;
         group++) {
        double subject_ns = 0, time_ns = 0;
        json_int_t case_count = 0;
        const char *key;
        json_t *row;
        json_object_foreach (is_comparable(subject, group) ? subject->rows[scope] : nullptr, key,
                             row) {
            const json_t *other_row = json_object_get(group->rows[scope], key);
            if (!other_row || (sweep_value && strcmp(sweep_value, get_sweep_value(row)) != 0))
                continue;
            case_count++;
            subject_ns += get_number(row, "real_time");
            time_ns += get_number(other_row, "real_time");
        }
        if (!case_count)
            continue;
        json_t *entry = json_object();
        copy_fields(entry, group->first_row, keys);
        json_object_set_new(entry, "case_count", json_integer(case_count));
        set_number(entry, "real_time", time_ns);
        set_number(entry, "speedup", time_ns / subject_ns);
        insert_in_order(ranking, entry, ranks_higher);
    }
    return ranking;
}

/* The peers of `ranking`: each in its fastest type, and in the type of `subject`. */
static json_t *create_leads(const json_t *ranking, const struct row_group *subject,
                            const json_t *libraries)
{
    json_t *leads = json_array(), *listed_peers = json_object(), *entry;
    size_t i;
    json_array_foreach (has_text(subject->first_row, "role", "own") ? ranking : nullptr, i, entry) {
        const char *backend = get_text(entry, "backend");
        if (!has_text(entry, "role", "peer") ||
            (json_object_get(listed_peers, backend) &&
             !has_same_text(entry, subject->first_row, "dtype")))
            continue;
        json_object_set_new(listed_peers, backend, json_true());
        json_t *lead = json_copy(entry);
        json_object_set(lead, "library", json_object_get(libraries, backend));
        json_array_append_new(leads, lead);
    }
    json_decref(listed_peers);
    return leads;
}

/* A point is the sum of its layers, or its whole network if no layer was selected. */
static json_t *create_sweep(const struct row_groups *groups, const struct row_group *subject)
{
    enum scope scope = json_object_size(subject->rows[SCOPE_LAYERS]) ? SCOPE_LAYERS : SCOPE_NETWORK;
    json_t *sums = sum_rows_by_key(subject->rows[scope], get_sweep_value), *points = json_array();
    json_t *sum;
    const char *value;
    json_object_foreach (sums, value, sum) {
        json_t *ranking = create_ranking(groups, subject, scope, value);
        json_t *leads = create_leads(ranking, subject, nullptr);
        json_object_set_new(sum, "value", json_string(value));
        json_object_set(sum, "lead", json_array_get(leads, 0));
        json_array_append(points, sum);
        json_decref(leads);
        json_decref(ranking);
    }
    json_decref(sums);
    return json_pack("{ss so}", "field",
                     get_text(json_object_get(subject->first_row, "sweep"), "field"), "points",
                     points);
}

/* An entry for each backend in the section of `subject` that ran under --kernel fastest. */
static json_t *create_kernel_choices(const struct row_groups *groups,
                                     const struct row_group *subject)
{
    json_t *choices = json_array();
    for (const struct row_group *group = groups->items; group < groups->items + groups->count;
         group++) {
        if (!has_same_cores(group->first_row, subject->first_row) ||
            !has_same_text(group->first_row, subject->first_row, "dtype"))
            continue;
        double default_ns = 0, fastest_ns = 0;
        json_int_t layer_count = 0, lost_count = 0;
        const char *key;
        json_t *row;
        json_object_foreach (group->rows[SCOPE_LAYERS], key, row) {
            const json_t *fastest = json_object_get(row, "fastest");
            if (!fastest)
                continue;
            layer_count++;
            lost_count += json_is_true(json_object_get(fastest, "confirmed"));
            default_ns += get_number(row, "real_time");
            fastest_ns += get_number(row, "real_time") / (1 + get_number(fastest, "loss"));
        }
        if (layer_count)
            json_array_append_new(choices,
                                  json_pack("{ss sI sI sf}", "backend",
                                            get_text(group->first_row, "backend"), "layer_count",
                                            layer_count, "lost_count", lost_count, "loss",
                                            default_ns / fastest_ns - 1));
    }
    return choices;
}

/* nullptr without --rate. */
static json_t *create_paced_totals(const struct row_group *subject)
{
    double rate_hz = get_number(json_object_get(subject->first_row, "paced"), "rate_hz");
    double worst_p99_ns = 0;
    json_int_t period_count = 0, missed_count = 0;
    const char *key;
    json_t *row;
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        json_object_foreach (subject->rows[scope], key, row) {
            const json_t *paced = json_object_get(row, "paced");
            period_count += json_integer_value(json_object_get(paced, "period_count"));
            missed_count += json_integer_value(json_object_get(paced, "missed_count"));
            worst_p99_ns = fmax(worst_p99_ns, get_number(json_object_get(paced, "latency"), "p99"));
        }
    }
    return isnan(rate_hz)
               ? nullptr
               : json_pack("{sf sI sI sf}", "rate_hz", rate_hz, "period_count", period_count,
                           "missed_count", missed_count, "p99", worst_p99_ns);
}

static json_t *create_section_summary(const json_t *context, const struct row_groups *groups,
                                      const struct row_group *subject)
{
    static const char *const keys[] = {"backend", "dtype", "threads", "cluster", nullptr};
    json_t *summary = json_object(), *layers = subject->rows[SCOPE_LAYERS], *row;
    copy_fields(summary, subject->first_row, keys);
    const char *key;
    json_object_foreach (layers, key, row)
        accumulate_row(summary, row);
    if (json_object_get(subject->first_row, "sweep")) {
        json_object_set_new(summary, "sweep", create_sweep(groups, subject));
    } else {
        json_object_set_new(summary, "classes",
                            create_classes(layers, get_number(summary, "real_time")));
        json_object_set_new(summary, "layers", create_top_layers(layers));
    }
    for (enum scope scope = 0; scope < SCOPE_COUNT; scope++) {
        json_t *ranking = create_ranking(groups, subject, scope, nullptr);
        json_object_set_new(json_object_ensure(summary, "rankings"), scope_names[scope], ranking);
        json_object_set_new(json_object_ensure(summary, "leads"), scope_names[scope],
                            create_leads(ranking, subject, json_object_get(context, "libraries")));
    }
    json_object_set_new(summary, "paced", create_paced_totals(subject));
    json_object_set_new(summary, "kernel_choices", create_kernel_choices(groups, subject));
    add_conclusions(summary, context);
    return summary;
}

/* The user optimises a plug-in if there is one, and else the backend that is nearest to one. */
static int get_subject_priority(const json_t *context, const struct row_group *group)
{
    const json_t *row = group->first_row, *plugin;
    if (group->is_baseline || json_object_get(row, "variant"))
        return 0;
    if (!has_text(row, "role", "own"))
        return has_text(row, "role", "peer") ? 2 : 1;
    size_t i;
    json_array_foreach (json_object_get(context, "plugins"), i, plugin)
        if (json_equal(plugin, json_object_get(row, "backend")))
            return 4;
    return 3;
}

/* Whether `group` is the first with the highest priority in its section. */
static bool is_subject(const json_t *context, const struct row_groups *groups,
                       const struct row_group *group)
{
    int priority = get_subject_priority(context, group);
    for (const struct row_group *other = groups->items; other < groups->items + groups->count;
         other++)
        if (has_same_cores(group->first_row, other->first_row) &&
            has_same_text(group->first_row, other->first_row, "dtype") &&
            get_subject_priority(context, other) + (other < group) > priority)
            return false;
    return priority > 0;
}

void add_summary(json_t *report)
{
    const json_t *context = json_object_get(report, "context");
    struct row_groups groups = row_groups_create(report);
    json_t *summaries = json_array();
    for (size_t i = 0; i < groups.count; i++) {
        /* A variant runs only the layers that it fits, so it has no total to have a share of. */
        if (!json_object_get(groups.items[i].first_row, "variant"))
            set_shares(&groups.items[i]);
        if (is_subject(context, &groups, &groups.items[i]))
            json_array_append_new(summaries,
                                  create_section_summary(context, &groups, &groups.items[i]));
    }
    json_object_set_new(report, "summary", summaries);
    row_groups_free(&groups);
}
