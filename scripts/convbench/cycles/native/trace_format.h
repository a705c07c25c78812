/* The file that trace_plugin.c writes, as 64-bit words: the events; then for each block its
 * address, its instruction count and its opcodes; then the number of events. */
#ifndef CYCLES_TRACE_FORMAT_H
#define CYCLES_TRACE_FORMAT_H

#include <stdint.h>

enum { CACHE_LINE_BYTES = 64 };

/* The execution of a block, or one instruction's access to one cache line. A block's accesses
 * follow it. */
struct trace_event {
    uint64_t index : 42;             /* of the block, or of the line in the address space */
    uint64_t instruction_index : 10; /* within the block */
    uint64_t byte_count : 10;
    uint64_t is_store : 1;
    uint64_t is_access : 1;
};

static_assert(sizeof(struct trace_event) == sizeof(uint64_t));

#endif
