#include "pipeline.h"

static uint64_t get_later(uint64_t first_cycle, uint64_t second_cycle)
{
    return first_cycle > second_cycle ? first_cycle : second_cycle;
}

static uint32_t *get_busy_ports(struct pipeline *pipeline, uint64_t cycle)
{
    return &pipeline->busy_port_masks[cycle % SCHEDULE_CYCLES];
}

static void stall_dispatch_until(struct pipeline *pipeline, uint64_t cycle)
{
    while (pipeline->dispatch_cycle < cycle) {
        uint32_t *issued = get_busy_ports(pipeline, pipeline->dispatch_cycle++);
        for (; *issued; *issued &= *issued - 1)
            pipeline->queued_counts[__builtin_ctz(*issued)]--;
        pipeline->used_slot_count = pipeline->renamed_vector_count = 0;
    }
}

/* Takes the first cycle from `cycle` on in which a port of `port_mask` is free, and returns it. */
static uint64_t reserve_port(struct pipeline *pipeline, uint32_t port_mask, uint64_t cycle)
{
    while (!(port_mask & ~*get_busy_ports(pipeline, cycle)))
        cycle++;
    int port = __builtin_ctz(port_mask & ~*get_busy_ports(pipeline, cycle));
    *get_busy_ports(pipeline, cycle) |= 1U << port;
    pipeline->queued_counts[port]++;
    return cycle;
}

static uint64_t get_operands_cycle(const struct pipeline *pipeline,
                                   const struct instruction *instruction)
{
    uint64_t cycle = get_later(pipeline->ready_cycles[instruction->accumulator],
                               instruction->accumulator_delay) -
                     instruction->accumulator_delay;
    for (int i = 0; i < instruction->source_count; i++)
        cycle = get_later(cycle, pipeline->ready_cycles[instruction->sources[i]]);
    return cycle;
}

static void reserve_dispatch_slots(struct pipeline *pipeline, uint32_t slot_count)
{
    for (uint32_t i = 0; i < slot_count; i++) {
        if (pipeline->used_slot_count == pipeline->config.dispatch_width)
            stall_dispatch_until(pipeline, pipeline->dispatch_cycle + 1);
        pipeline->used_slot_count++;
    }
}

/* Returns the issue cycle of the last micro-op. The first one blocks all later instructions. */
static uint64_t issue_in_order(struct pipeline *pipeline, const struct instruction *instruction)
{
    stall_dispatch_until(pipeline, get_operands_cycle(pipeline, instruction));
    uint32_t free_slot_count = pipeline->config.dispatch_width - pipeline->used_slot_count;
    if (pipeline->used_slot_count && instruction->dispatch_slot_count > free_slot_count)
        stall_dispatch_until(pipeline, pipeline->dispatch_cycle + 1);
    uint64_t last_cycle = pipeline->dispatch_cycle;
    for (int i = 0; i < instruction->micro_op_count; i++) {
        uint64_t cycle =
            reserve_port(pipeline, instruction->port_masks[i], pipeline->dispatch_cycle);
        if (i == 0)
            stall_dispatch_until(pipeline, cycle);
        last_cycle = get_later(last_cycle, cycle);
    }
    reserve_dispatch_slots(pipeline, instruction->dispatch_slot_count);
    return last_cycle;
}

/* Waits until the issue queue of a port in `port_mask` has room. Returns all such ports. */
static uint32_t wait_for_issue_queue(struct pipeline *pipeline, uint32_t port_mask)
{
    for (;;) {
        uint32_t open_ports = 0;
        for (uint32_t rest = port_mask; rest; rest &= rest - 1)
            if (pipeline->queued_counts[__builtin_ctz(rest)] < pipeline->config.issue_queue_size)
                open_ports |= rest & -rest;
        if (open_ports)
            return open_ports;
        stall_dispatch_until(pipeline, pipeline->dispatch_cycle + 1);
    }
}

/* Dispatch binds a vector micro-op to one port without knowing when its operands will be ready, so
 * independent chains collide. The vendors do not publish their policies; a seeded random choice
 * that prefers short queues matches the hardware's timings best. */
static uint32_t select_vector_port(struct pipeline *pipeline, uint32_t port_mask)
{
    uint32_t best_port = 0, best_score = UINT32_MAX;
    for (uint32_t rest = port_mask; rest; rest &= rest - 1) {
        pipeline->random_state = pipeline->random_state * 1664525 + 1013904223;
        uint32_t score =
            4 * pipeline->queued_counts[__builtin_ctz(rest)] + (pipeline->random_state >> 26);
        if (score < best_score) {
            best_score = score;
            best_port = rest & -rest;
        }
    }
    return best_port;
}

static void rename_vector_results(struct pipeline *pipeline, uint32_t result_count)
{
    const struct pipeline_config *config = &pipeline->config;
    for (uint32_t i = 0; i < result_count; i++) {
        uint64_t oldest = pipeline->vector_result_count + i - config->vector_rename_count;
        stall_dispatch_until(pipeline, pipeline->vector_retire_cycles[oldest % MAX_WINDOW_SIZE]);
        if (pipeline->renamed_vector_count == config->vector_rename_width)
            stall_dispatch_until(pipeline, pipeline->dispatch_cycle + 1);
        pipeline->renamed_vector_count++;
    }
}

/* Returns the issue cycle of the last micro-op. Older micro-ops have priority on a port. */
static uint64_t issue_out_of_order(struct pipeline *pipeline, const struct instruction *instruction)
{
    const struct pipeline_config *config = &pipeline->config;
    uint64_t oldest = pipeline->instruction_count - config->window_size;
    stall_dispatch_until(pipeline, pipeline->retire_cycles[oldest % MAX_WINDOW_SIZE]);
    rename_vector_results(pipeline, instruction->vector_result_count);
    reserve_dispatch_slots(pipeline, instruction->dispatch_slot_count);
    uint64_t operands_cycle = get_operands_cycle(pipeline, instruction);
    uint64_t last_cycle = get_later(operands_cycle, pipeline->dispatch_cycle);
    for (int i = 0; i < instruction->micro_op_count; i++) {
        uint32_t port_mask = wait_for_issue_queue(pipeline, instruction->port_masks[i]);
        if (port_mask & config->vector_port_mask)
            port_mask = select_vector_port(pipeline, port_mask);
        uint64_t cycle = get_later(operands_cycle, pipeline->dispatch_cycle + config->issue_delay);
        last_cycle = get_later(last_cycle, reserve_port(pipeline, port_mask, cycle));
    }
    return last_cycle;
}

uint64_t pipeline_execute(struct pipeline *pipeline, const struct instruction *instruction)
{
    uint64_t *ready_cycles = pipeline->ready_cycles;
    uint64_t issue_cycle = pipeline->config.window_size ? issue_out_of_order(pipeline, instruction)
                                                        : issue_in_order(pipeline, instruction);
    if (instruction->updated_base) {
        uint64_t cycle = get_later(ready_cycles[instruction->updated_base],
                                   ready_cycles[instruction->base_increment]);
        ready_cycles[instruction->updated_base] = get_later(cycle, pipeline->dispatch_cycle) + 1;
    }
    uint64_t result_cycle = issue_cycle + instruction->latency;
    for (int i = 0; i < instruction->destination_count; i++)
        ready_cycles[instruction->destinations[i]] = result_cycle;

    uint64_t previous_cycle = pipeline->retire_cycle;
    uint64_t retire_cycle = pipeline->retire_cycle = get_later(previous_cycle, result_cycle);
    pipeline->retire_cycles[pipeline->instruction_count++ % MAX_WINDOW_SIZE] = retire_cycle;
    for (int i = 0; i < instruction->vector_result_count; i++)
        pipeline->vector_retire_cycles[pipeline->vector_result_count++ % MAX_WINDOW_SIZE] =
            retire_cycle;
    return retire_cycle - previous_cycle;
}

void pipeline_take_branch(struct pipeline *pipeline)
{
    stall_dispatch_until(pipeline, pipeline->dispatch_cycle + pipeline->config.taken_branch_cycles);
}
