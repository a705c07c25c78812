/* The cores that a job uses, with what is known about their limits and their state. */
#ifndef BENCH_RESULTS_MACHINE_H
#define BENCH_RESULTS_MACHINE_H

#include "bench/host/core_probe.h"
#include "bench/host/cpu_monitor.h"

struct cpu_target {
    const struct cpu_selection *cpu_selection;
    uint32_t features; /* the selection's, less what --isa forbids */
    bool is_default;   /* on the cluster that is used without --cpu */
    struct peaks peaks;
    struct core_model core_model;
    struct cpu_monitor *monitor;
};

/* Points into itself, so it stays where it was opened. */
struct machine {
    struct host host;
    struct cpu_selections cpu_selections;
    uint32_t feature_cap; /* all ones without --isa */
    bool probed;
    struct cpu_target cpu_targets[HOST_MAX_CLUSTERS]; /* one for each selection */
    struct cpu_target *current;
};

/* `cpu` and `isa` are the options, or nullptr. `cooling_s` bounds the waiting for each cluster that
 * is throttled. Failure is bad usage. */
bool machine_open(struct machine *machine, const char *cpu, const char *isa, size_t threads,
                  double cooling_s, struct cb_error *error);
void machine_close(struct machine *machine);

/* Measures the peaks of every CPU target. From then on, machine_move_to warms the CPU up. */
void machine_probe(struct machine *machine);

/* Spent so far in waiting for throttled cores. */
double machine_get_cooling_ns(const struct machine *machine);

/* Moves this process to the target's first CPU. It waits there while a worker is timed, so the
 * core never idles between slices, and neither clocks down nor has to be woken. */
void machine_move_to(struct machine *machine, struct cpu_target *cpu_target);

#endif
