#include <stdlib.h>

#include "bench/cli/client_options.h"
#include "bench/cli/commands.h"
#include "bench/host/counters.h"
#include "bench/memory.h"
#include "bench/report/fields.h"
#include "bench/report/grid.h"
#include "bench/report/output.h"
#include "bench/report/report.h"
#include "bench/report/tables.h"

enum { LABEL_WIDTH = 12 };

/* Takes `text`, and prints nothing if that is nullptr. */
static void print_line(const char *label, char *text)
{
    if (text)
        print_wrapped(stdout, printf("%-*s", LABEL_WIDTH, label), LABEL_WIDTH, text);
    free(text);
}

static char *join_strings(const json_t *array, const char *separator)
{
    char *text = nullptr;
    size_t i;
    const json_t *item;
    json_array_foreach (array, i, item) {
        if (json_is_string(item))
            text_append(&text, separator, "%s", json_string_value(item));
        else
            text_append(&text, separator, "%d", (int)json_integer_value(item));
    }
    return text;
}

static void print_clusters(const struct host *host, const json_t *clusters)
{
    for (size_t i = 0; i < host->cluster_count; i++) {
        const struct cluster *cluster = &host->clusters[i];
        char *cpus = join_strings(json_object_get(json_array_get(clusters, i), "cpus"), ",");
        char *text = text_format("%s: %s, CPU %s", cluster->name, cluster->core, cpus ? cpus : "");
        if (cluster->max_khz)
            text_append(&text, ", ", "up to %ld MHz", cluster->max_khz / 1000);
        for (const struct cache *cache = cluster->caches;
             cache < cluster->caches + cluster->cache_count; cache++)
            if (strcmp(cache->type, "Instruction") != 0)
                text_append(&text, ", ", "L%d %zu KB", cache->level, cache->bytes >> 10);
        print_line("cluster", text);
        free(cpus);
    }
}

static void print_peaks(const json_t *core)
{
    const json_t *peaks = json_object_get(core, "peaks");
    char *rates = nullptr, *reads = nullptr;
    const char *name;
    json_t *value;
    size_t i;
    json_object_foreach (json_object_get(peaks, "gflops"), name, value)
        text_append(&rates, ", ", "%.1f for %s", json_number_value(value), name);
    json_array_foreach (json_object_get(peaks, "bandwidth"), i, value)
        text_append(&reads, ", ", "%.1f for %.0f KB", get_number(value, "gb_per_s"),
                    get_number(value, "bytes") / 1024);
    const char *cluster = get_text(core, "cluster");
    print_line("GFLOP/s", rates ? text_format("%s: %s (type/accumulator, one core)", cluster, rates)
                                : nullptr);
    print_line("GB/s read", reads ? text_format("%s: %s", cluster, reads) : nullptr);
    free(reads);
    free(rates);
}

static void print_info(const struct host *host, const json_t *context)
{
    const json_t *cpu = json_object_get(context, "cpu"), *build = json_object_get(context, "build"),
                 *item;
    print_line("CPU", text_format("%s (%s%s)", get_text(cpu, "name"), get_text(cpu, "architecture"),
                                  has_text(context, "figures", "emulated") ? ", emulated" : ""));
    print_line("features", join_strings(json_object_get(cpu, "features"), " "));
    print_clusters(host, json_object_get(cpu, "clusters"));
    size_t i;
    json_array_foreach (json_object_get(context, "cores"), i, item)
        print_peaks(item);
    print_line("counters", text_format("%s", get_text(context, "counters")));
    print_line("build", text_format("convbench %s (%s), %s, %s", get_text(build, "version"),
                                    get_text(build, "commit"), get_text(build, "compiler"),
                                    get_text(build, "flags")));
    print_line("libraries", format_libraries(json_object_get(context, "libraries"), nullptr));
    json_array_foreach (json_object_get(context, "notes"), i, item)
        print_line("note", text_format("%s", json_string_value(item)));
}

enum status cmd_info(const struct arguments *arguments, struct cb_error *error)
{
    struct machine machine;
    struct worker_client client = {};
    bool ok = machine_open(&machine, get_option_value(arguments, OPTION_CPU),
                           get_option_value(arguments, OPTION_ISA), 1, 0, error) &&
              open_client(arguments, &client, error);
    if (ok) {
        machine_probe(&machine);
        json_t *context = create_context(&machine, client.executable, client.description, nullptr);
        struct cb_error reason;
        json_object_set_new(context, "counters",
                            json_text(counters_have_pmu(&reason) ? "available" : reason.text));
        if (arguments->values[OPTION_JSON])
            ok = output_write("-", context, error);
        else
            print_info(&machine.host, context);
        json_decref(context);
    }
    worker_client_free(&client);
    machine_close(&machine);
    return ok ? STATUS_OK : STATUS_USAGE;
}
