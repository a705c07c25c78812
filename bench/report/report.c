#include "bench/report/report.h"

#include <time.h>

#include "bench/memory.h"
#include "bench/report/rows.h"
#include "bench/report/summary.h"
#include "bench/results/description.h"

static json_t *create_date(void)
{
    char text[32];
    struct tm fields;
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S+00:00",
             gmtime_r(&(time_t){time(nullptr)}, &fields));
    return json_string(text);
}

static json_t *create_cores(const struct machine *machine, json_t *notes)
{
    json_t *cores = json_array();
    for (size_t i = 0; i < machine->cpu_selections.count; i++) {
        const struct cpu_target *cpu_target = &machine->cpu_targets[i];
        json_t *entry = cpu_selection_to_json(cpu_target->cpu_selection);
        if (machine->probed)
            json_object_set_new(entry, "peaks", peaks_json(&cpu_target->peaks));
        json_object_set_new(entry, "core_model", encode_core_model(&cpu_target->core_model));
        json_object_set_new(entry, "conditions", cpu_monitor_to_json(cpu_target->monitor));
        json_array_append_new(cores, entry);
        char line[256];
        if (cpu_monitor_format_note(cpu_target->monitor, line, sizeof line))
            json_array_append_new(notes, json_text(line));
    }
    return cores;
}

json_t *create_executable_context(const char *executable, const json_t *description)
{
    return json_pack("{so ss sO sO}", "executable", json_text(executable), "figures",
                     description_is_emulated(description) ? "emulated" : "measured", "build",
                     json_object_get(description, "build"), "libraries",
                     json_object_get(description, "libraries"));
}

json_t *create_context(const struct machine *machine, const char *executable,
                       const json_t *description, json_t *notes)
{
    json_t *all_notes = json_array();
    for (size_t i = 0; i < machine->host.note_count; i++)
        json_array_append_new(all_notes, json_text(machine->host.notes[i]));
    json_t *context =
        json_pack("{so si}", "date", create_date(), "format_version", REPORT_FORMAT_VERSION);
    json_object_update_new(context, create_executable_context(executable, description));
    json_object_update_new(context, host_json(&machine->host));
    json_object_set_new(context, "cores", create_cores(machine, all_notes));
    json_array_extend(all_notes, notes);
    json_object_set_new(context, "notes", all_notes);
    return context;
}

static void append_preemption_note(const struct result_set *results, json_t *notes)
{
    size_t count = 0;
    for (size_t i = 0; i < results->plan->count; i++) {
        const struct case_result *result = &results->cases[i];
        count += result->outcome == OUTCOME_OK &&
                 is_preempted(&results->plan->cases[i], get_median(&result->real_ns),
                              get_median(&result->cpu_ns));
    }
    if (count)
        json_array_append_new(
            notes, json_sprintf("In %zu of the cases the time is well above the CPU time: other "
                                "work shared the core, or the backend waits.",
                                count));
}

static json_t *list_plugins(const json_t *description)
{
    json_t *names = json_array(), *entry;
    const char *name;
    json_object_foreach (description_get_backends(description), name, entry)
        if (description_has_flag(description, name, "plugin"))
            json_array_append_new(names, json_string(name));
    return names;
}

json_t *create_empty_report(const struct result_set *results, const struct run_metadata *metadata)
{
    const struct network *network = results->plan->network;
    json_t *context = create_context(results->machine, results->executable, results->description,
                                     metadata->notes);
    append_preemption_note(results, json_object_get(context, "notes"));
    json_t *build_type = json_object_get(json_object_get(context, "build"), "type");
    json_object_update_new(context, json_pack("{sO* ss* sf sO s{ss sb} ss*}", "library_build_type",
                                              build_type, "label", metadata->label, "duration_s",
                                              metadata->duration_s, "options", metadata->options,
                                              "model", "name", network->name, "complete",
                                              !network_is_partial_import(network), "peer",
                                              description_get_default_peer(results->description)));
    json_object_set_new(context, "plugins", list_plugins(results->description));
    return json_pack("{so s[] s[]}", "context", context, "benchmarks", "not_measured");
}

json_t *append_measured_row(json_t *report, const struct result_set *results, size_t index)
{
    const char *key =
        get_backend_spec(results, index)->is_f32_baseline ? "baselines" : "benchmarks";
    if (!json_object_get(report, key))
        json_object_set_new(report, key, json_array());
    json_t *rows = json_object_get(report, key);
    json_t *row = create_measured_row(results, index, json_array_size(rows));
    json_object_update(row, results->cases[index].row_fields);
    json_array_append_new(rows, row);
    return row;
}

json_t *append_unmeasured_row(json_t *report, const struct result_set *results, size_t index,
                              const char *reason)
{
    json_t *row = create_unmeasured_row(results, index, reason);
    json_array_append_new(json_object_get(report, "not_measured"), row);
    return row;
}

bool is_omitted(const struct result_set *results, size_t index)
{
    const struct backend_spec *backend = get_backend_spec(results, index);
    return (backend->is_from_kernel_all || backend->is_f32_baseline) &&
           results->cases[index].outcome == OUTCOME_SKIPPED;
}

static json_t *create_totals(const struct result_set *results)
{
    struct totals totals = totals_create(&results, 1);
    json_t *rows = json_array();
    for (size_t i = 0; i < totals.count; i++) {
        json_t *row = create_total_row(results, &totals.items[i]);
        json_object_set_new(row, "real_time", json_real(get_total_ns(&totals.items[i], results)));
        json_array_append_new(rows, row);
    }
    totals_free(&totals);
    return rows;
}

json_t *create_report(const struct result_set *results, const struct run_metadata *metadata,
                      bool is_timed)
{
    json_t *report = create_empty_report(results, metadata);
    for (size_t i = 0; i < results->plan->count; i++) {
        if (results->cases[i].outcome == OUTCOME_OK)
            append_measured_row(report, results, i);
        else if (!is_omitted(results, i))
            append_unmeasured_row(report, results, i, results->cases[i].reason);
    }
    if (is_timed) {
        json_object_set_new(report, "totals", create_totals(results));
        add_summary(report);
    } else {
        json_object_set_new(json_object_get(report, "context"), "figures",
                            json_string("unmeasured"));
    }
    return report;
}
