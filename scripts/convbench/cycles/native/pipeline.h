/* Schedules instructions on a core's ports, with every branch predicted and every access an L1 hit.
 * simulator.py declares the same structures. */
#ifndef CYCLES_PIPELINE_H
#define CYCLES_PIPELINE_H

#include <stdint.h>

enum {
    MAX_SOURCE_COUNT = 8,
    MAX_DESTINATION_COUNT = 4,
    MAX_MICRO_OP_COUNT = 24,
    MAX_PORT_COUNT = 32,
    REGISTER_COUNT = 256, /* register 0 stands for no operand */
    MAX_WINDOW_SIZE = 1024,
    SCHEDULE_CYCLES = 1 << 14, /* exceeds the cycles for which the issue queues can hold work */
};

struct instruction {
    uint32_t port_masks[MAX_MICRO_OP_COUNT]; /* each micro-op takes one of its ports for a cycle */
    uint8_t sources[MAX_SOURCE_COUNT], destinations[MAX_DESTINATION_COUNT];
    uint8_t micro_op_count, source_count, destination_count, dispatch_slot_count, latency;
    uint8_t accumulator, accumulator_delay; /* a source, and the cycles after issue at its read */
    uint8_t updated_base, base_increment;   /* the registers of a pre- or post-indexed address */
    uint8_t vector_result_count;
};

/* pipelines.py describes the fields. */
struct pipeline_config {
    uint32_t dispatch_width, taken_branch_cycles, window_size, vector_rename_count;
    uint32_t vector_rename_width, issue_queue_size, issue_delay, vector_port_mask;
};

/* Zero-initialise it, then set `config`. */
struct pipeline {
    struct pipeline_config config;
    uint64_t dispatch_cycle, retire_cycle, instruction_count, vector_result_count;
    uint32_t used_slot_count, renamed_vector_count; /* in dispatch_cycle */
    uint32_t random_state;
    uint32_t queued_counts[MAX_PORT_COUNT]; /* micro-ops that issue after dispatch_cycle */
    uint64_t ready_cycles[REGISTER_COUNT];
    uint64_t retire_cycles[MAX_WINDOW_SIZE], vector_retire_cycles[MAX_WINDOW_SIZE];
    uint32_t busy_port_masks[SCHEDULE_CYCLES]; /* a ring, from dispatch_cycle on */
};

/* Returns the cycles by which `instruction` advances `retire_cycle`. */
uint64_t pipeline_execute(struct pipeline *pipeline, const struct instruction *instruction);

/* To be called after a branch that is taken. */
void pipeline_take_branch(struct pipeline *pipeline);

#endif
