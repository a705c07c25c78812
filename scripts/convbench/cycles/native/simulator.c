/* Replays a trace through a pipeline and a cache hierarchy, as one of many consecutive calls.
 * simulator.py declares the same structures. */
#include <stdlib.h>

#include "cache.h"
#include "pipeline.h"
#include "trace_format.h"

enum {
    INSTRUCTION_BYTES = 4,
    WARMUP_INSTRUCTION_COUNT = 2 * MAX_WINDOW_SIZE,
    /* How far transfers may run ahead of the accesses that need them: an ideal prefetcher. */
    PREFETCH_LINE_COUNT = 32,
};

/* Consecutive L1 misses of one instruction, at a constant distance. */
struct miss_run {
    int64_t stride_lines, line_count;
};

struct instruction_stats {
    uint64_t pipeline_cycles, accessed_bytes;
    struct cache_traffic traffic;
    double memory_stall_cycles;
    int64_t last_missed_line;
    struct miss_run current_run, longest_run;
};

struct block {
    uint64_t address;
    uint32_t first_instruction, instruction_count;
    uint32_t execution_count, first_predecessor; /* results */
};

struct simulation {
    const struct trace_event *events;
    uint64_t event_count; /* at least 1; the first event is a block */
    struct block *blocks;
    const struct instruction *instructions;
    struct instruction_stats *stats; /* results, one for each of `instructions` */
    struct pipeline_config pipeline;
    uint32_t cache_count;
    struct cache_config caches[MAX_CACHE_COUNT];
};

/* Returns false if out of memory. The results must start as zeros. */
// NOLINTNEXTLINE(misc-use-internal-linkage): called through ctypes
bool simulate_trace(const struct simulation *simulation);

/* Adds each instruction's cycles to `stats`, unless that is null. */
static void execute_block(const struct simulation *simulation, struct pipeline *pipeline,
                          const struct block *previous, const struct block *block,
                          struct instruction_stats *stats)
{
    if (block->address !=
        previous->address + (uint64_t)previous->instruction_count * INSTRUCTION_BYTES)
        pipeline_take_branch(pipeline);
    uint32_t end = block->first_instruction + block->instruction_count;
    for (uint32_t i = block->first_instruction; i < end; i++) {
        uint64_t cycles = pipeline_execute(pipeline, &simulation->instructions[i]);
        if (stats)
            stats[i].pipeline_cycles += cycles;
    }
}

/* Fills the pipeline with the end of the previous call, or with several calls if they are short.
 * Returns the last block. */
static const struct block *warm_up_pipeline(const struct simulation *simulation,
                                            struct pipeline *pipeline)
{
    uint64_t first = 0, warmup_event_count = 0, event_count = simulation->event_count;
    for (uint64_t count = 0; count < WARMUP_INSTRUCTION_COUNT; warmup_event_count++) {
        first = (first ? first : event_count) - 1;
        if (!simulation->events[first].is_access)
            count += simulation->blocks[simulation->events[first].index].instruction_count;
    }
    const struct block *previous = simulation->blocks;
    for (uint64_t i = 0; i < warmup_event_count; i++) {
        struct trace_event event = simulation->events[(first + i) % event_count];
        if (!event.is_access) {
            execute_block(simulation, pipeline, previous, &simulation->blocks[event.index],
                          nullptr);
            previous = &simulation->blocks[event.index];
        }
    }
    return previous;
}

static void warm_up_caches(const struct simulation *simulation, struct cache_hierarchy *caches)
{
    struct cache_traffic ignored = {};
    for (uint64_t i = 0; i < simulation->event_count; i++) {
        struct trace_event event = simulation->events[i];
        if (event.is_access)
            cache_hierarchy_access(caches, event.index, event.is_store, &ignored);
    }
}

/* Queues `traffic` on the bus behind each cache, which is busy until `bus_cycles`. Returns the
 * cycles after `cycle` at which the last transfer ends. */
static double transfer_lines(const struct simulation *simulation,
                             const struct cache_traffic *traffic, double cycle,
                             double bus_cycles[MAX_CACHE_COUNT])
{
    double end_cycle = cycle;
    for (uint32_t level = 0; level < simulation->cache_count; level++) {
        double line_cycles = simulation->caches[level].transfer_cycles;
        uint64_t line_count = traffic->miss_counts[level] + traffic->writeback_counts[level];
        double start_cycle =
            __builtin_fmax(bus_cycles[level], cycle - PREFETCH_LINE_COUNT * line_cycles);
        bus_cycles[level] = start_cycle + (double)line_count * line_cycles;
        end_cycle = __builtin_fmax(end_cycle, bus_cycles[level]);
    }
    return end_cycle - cycle;
}

static void extend_miss_run(struct instruction_stats *stats, int64_t line)
{
    int64_t stride_lines = line - stats->last_missed_line;
    stats->last_missed_line = line;
    if (stride_lines != stats->current_run.stride_lines)
        stats->current_run = (struct miss_run){stride_lines, 1};
    if (++stats->current_run.line_count > stats->longest_run.line_count)
        stats->longest_run = stats->current_run;
}

static void replay_events(const struct simulation *simulation, struct pipeline *pipeline,
                          struct cache_hierarchy *caches)
{
    double cycle = 0, bus_cycles[MAX_CACHE_COUNT] = {};
    const struct block *block = warm_up_pipeline(simulation, pipeline);
    for (uint64_t i = 0; i < simulation->event_count; i++) {
        struct trace_event event = simulation->events[i];
        if (!event.is_access) {
            struct block *next = &simulation->blocks[event.index];
            if (!next->execution_count++)
                next->first_predecessor = (uint32_t)(block - simulation->blocks);
            uint64_t start_cycle = pipeline->retire_cycle;
            execute_block(simulation, pipeline, block, next, simulation->stats);
            block = next;
            cycle += (double)(pipeline->retire_cycle - start_cycle);
            continue;
        }
        struct instruction_stats *stats =
            &simulation->stats[block->first_instruction + event.instruction_index];
        stats->accessed_bytes += event.byte_count;
        struct cache_traffic traffic = {};
        if (cache_hierarchy_access(caches, event.index, event.is_store, &traffic))
            continue;
        extend_miss_run(stats, (int64_t)event.index);
        for (uint32_t level = 0; level < simulation->cache_count; level++) {
            stats->traffic.miss_counts[level] += traffic.miss_counts[level];
            stats->traffic.writeback_counts[level] += traffic.writeback_counts[level];
        }
        double stall_cycles = transfer_lines(simulation, &traffic, cycle, bus_cycles);
        stats->memory_stall_cycles += stall_cycles;
        cycle += stall_cycles;
    }
}

bool simulate_trace(const struct simulation *simulation)
{
    struct cache_hierarchy caches;
    struct pipeline *pipeline = calloc(1, sizeof *pipeline);
    bool ok =
        cache_hierarchy_create(&caches, simulation->caches, simulation->cache_count) && pipeline;
    if (ok) {
        pipeline->config = simulation->pipeline;
        warm_up_caches(simulation, &caches);
        replay_events(simulation, pipeline, &caches);
    }
    cache_hierarchy_destroy(&caches);
    free(pipeline);
    return ok;
}
