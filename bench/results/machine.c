#include "bench/results/machine.h"

#include <stdlib.h>

#include "bench/host/pool.h"
#include "bench/memory.h"
#include "kernels/isa.h"
#include "models/names.h"
#include "tensor.h"

static bool find_feature_cap(const struct host *host, const char *name, uint32_t *cap,
                             struct cb_error *error)
{
    size_t count = 0;
    while (isa_get_by_index(count))
        count++;
    const char **names = allocate(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = isa_get_by_index(i)->name;
    int index = name_find(names, name, "instruction set", error);
    free(names);
    if (index < 0)
        return false;
    *cap = isa_get_by_index((size_t)index)->features;
    return has_features(host->features, *cap) ||
           cb_fail(error, "this CPU has no %s: --isa can only take features away", name);
}

static const struct cluster *find_default_cluster(const struct host *host)
{
    for (size_t i = 0; i < host->cluster_count; i++) {
        cpu_set_t allowed;
        CPU_AND(&allowed, &host->clusters[i].cpus, &host->allowed);
        if (CPU_COUNT(&allowed))
            return &host->clusters[i];
    }
    return nullptr;
}

bool machine_open(struct machine *machine, const char *cpu, const char *isa, size_t threads,
                  double cooling_s, struct cb_error *error)
{
    *machine = (struct machine){.feature_cap = UINT32_MAX};
    struct host *host = &machine->host;
    host_detect(host);
    if ((isa && !find_feature_cap(host, isa, &machine->feature_cap, error)) ||
        !cpu_selections_create(host, cpu, threads, &machine->cpu_selections, error))
        return false;
    for (size_t i = 0; i < machine->cpu_selections.count; i++) {
        const struct cpu_selection *cpu_selection = &machine->cpu_selections.at[i];
        machine->cpu_targets[i] = (struct cpu_target){
            .cpu_selection = cpu_selection,
            .features = cpu_selection->features & machine->feature_cap,
            .is_default = cpu_selection->cluster == find_default_cluster(host),
            .core_model = probe_core_model(host, cpu_selection),
            .monitor = cpu_monitor_open(cpu_selection, cooling_s),
        };
        if (!machine->cpu_targets[i].monitor)
            return cb_fail(error, "out of memory");
    }
    return true;
}

void machine_close(struct machine *machine)
{
    for (size_t i = 0; i < COUNT_OF(machine->cpu_targets); i++)
        if (machine->cpu_targets[i].monitor)
            cpu_monitor_close(machine->cpu_targets[i].monitor);
}

void machine_probe(struct machine *machine)
{
    machine->probed = true;
    for (size_t i = machine->cpu_selections.count; i-- > 0;) {
        struct cpu_target *cpu_target = &machine->cpu_targets[i];
        machine_move_to(machine, cpu_target);
        peaks_measure(&machine->host, cpu_target->cpu_selection, cpu_target->features,
                      &cpu_target->peaks);
    }
}

double machine_get_cooling_ns(const struct machine *machine)
{
    double total_ns = 0;
    for (size_t i = 0; i < machine->cpu_selections.count; i++)
        total_ns += cpu_monitor_get_cooling_ns(machine->cpu_targets[i].monitor);
    return total_ns;
}

void machine_move_to(struct machine *machine, struct cpu_target *cpu_target)
{
    if (cpu_target == machine->current)
        return;
    machine->current = cpu_target;
    /* If this fails, so does the worker's attempt, and its samples show it. */
    pin_thread(cpu_target->cpu_selection->cpus[0], &(struct cb_error){});
    if (machine->probed)
        cpu_monitor_warm_up(cpu_target->monitor);
}
