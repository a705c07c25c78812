/* A TCG plug-in for qemu-user 7 and 8. It records the blocks and data accesses of one thread
 * between the two marker system calls of bench/worker/tracer.c, and replaces the file `output=PATH`
 * with each trace. Code outside the markers is not instrumented. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trace_format.h"

/* Debian packages no qemu-plugin.h, so these declare the part of API version 1 that is used. */
struct qemu_plugin_tb;
struct qemu_plugin_insn;
enum { QEMU_PLUGIN_CB_NO_REGS = 0, QEMU_PLUGIN_MEM_RW = 3 };
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *, size_t);
const void *qemu_plugin_insn_data(const struct qemu_plugin_insn *);
unsigned qemu_plugin_mem_size_shift(uint32_t);
bool qemu_plugin_mem_is_store(uint32_t);
void qemu_plugin_reset(uint64_t, void (*)(uint64_t));
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t, void (*)(uint64_t, struct qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *, void (*)(unsigned, void *), int,
                                          void *);
void qemu_plugin_register_vcpu_mem_cb(struct qemu_plugin_insn *,
                                      void (*)(unsigned, uint32_t, uint64_t, void *), int, int,
                                      void *);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t,
                                              void (*)(uint64_t, unsigned, int64_t, int64_t));

// NOLINTNEXTLINE(misc-use-internal-linkage): called by qemu
int qemu_plugin_install(uint64_t id, const void *, int argument_count, char **arguments);

const int qemu_plugin_version = 1;

enum { SYSCALL_BEGIN_TRACE = 0xCB00, SYSCALL_END_TRACE };
enum { EXIT_CANNOT_WRITE = 74, EXIT_TRACE_TOO_LONG }; /* see guest.py */
enum { BUFFER_EVENT_COUNT = 1 << 16 };

static struct {
    char *path;
    FILE *file, *block_table; /* block_table is a memory stream; both are null between traces */
    char *block_table_data;
    size_t block_table_bytes, block_count, buffered_count;
    uint64_t event_count;
    unsigned vcpu_index;
    struct trace_event events[BUFFER_EVENT_COUNT];
} trace;

static void write_or_exit(FILE *file, const void *data, size_t byte_count)
{
    if (!file || fwrite(data, 1, byte_count, file) != byte_count)
        _Exit(EXIT_CANNOT_WRITE);
}

static void write_word(FILE *file, uint64_t word)
{
    write_or_exit(file, &word, sizeof word);
}

static void flush_events(void)
{
    trace.event_count += trace.buffered_count;
    if (trace.event_count > MAX_EVENT_COUNT)
        _Exit(EXIT_TRACE_TOO_LONG);
    write_or_exit(trace.file, trace.events, trace.buffered_count * sizeof *trace.events);
    trace.buffered_count = 0;
}

static void append_event(struct trace_event event)
{
    if (trace.buffered_count == BUFFER_EVENT_COUNT)
        flush_events();
    trace.events[trace.buffered_count++] = event;
}

static void record_block(unsigned vcpu_index, void *block_index)
{
    if (vcpu_index == trace.vcpu_index)
        append_event((struct trace_event){.index = (uintptr_t)block_index});
}

/* qemu reports a vector access in parts of at most 8 bytes, which are merged here. */
static void record_line_access(struct trace_event access)
{
    struct trace_event *last = &trace.events[trace.buffered_count - 1];
    if (last->is_access && last->index == access.index && last->is_store == access.is_store &&
        last->instruction_index == access.instruction_index)
        last->byte_count += access.byte_count;
    else
        append_event(access);
}

static void record_access(unsigned vcpu_index, uint32_t info, uint64_t address,
                          void *instruction_index)
{
    if (vcpu_index != trace.vcpu_index || !trace.buffered_count)
        return;
    uint64_t end = address + (1U << qemu_plugin_mem_size_shift(info));
    while (address < end) {
        uint64_t line = address / CACHE_LINE_BYTES, line_end = (line + 1) * CACHE_LINE_BYTES;
        record_line_access((struct trace_event){
            .index = line,
            .instruction_index = (uintptr_t)instruction_index,
            .byte_count = (end < line_end ? end : line_end) - address,
            .is_store = qemu_plugin_mem_is_store(info),
            .is_access = true,
        });
        address = line_end;
    }
}

// NOLINTBEGIN(performance-no-int-to-ptr): a callback's user data is a pointer
static void instrument_block(uint64_t, struct qemu_plugin_tb *block)
{
    size_t instruction_count = qemu_plugin_tb_n_insns(block);
    write_word(trace.block_table, qemu_plugin_tb_vaddr(block));
    write_word(trace.block_table, instruction_count);
    for (size_t i = 0; i < instruction_count; i++) {
        struct qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(block, i);
        uint32_t opcode;
        memcpy(&opcode, qemu_plugin_insn_data(instruction), sizeof opcode);
        write_word(trace.block_table, opcode);
        if ((opcode & 0x0A000000) == 0x08000000) /* the encoding group of loads and stores */
            qemu_plugin_register_vcpu_mem_cb(instruction, record_access, QEMU_PLUGIN_CB_NO_REGS,
                                             QEMU_PLUGIN_MEM_RW, (void *)i);
    }
    qemu_plugin_register_vcpu_tb_exec_cb(block, record_block, QEMU_PLUGIN_CB_NO_REGS,
                                         (void *)trace.block_count++);
}
// NOLINTEND(performance-no-int-to-ptr)

static void handle_syscall(uint64_t id, unsigned vcpu_index, int64_t number, int64_t);

static void begin_trace(uint64_t id)
{
    trace.file = fopen(trace.path, "wbe");
    trace.block_table = open_memstream(&trace.block_table_data, &trace.block_table_bytes);
    trace.block_count = trace.event_count = 0;
    qemu_plugin_register_vcpu_tb_trans_cb(id, instrument_block);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, handle_syscall);
}

static void end_trace(uint64_t id)
{
    flush_events();
    if (fclose(trace.block_table) != 0)
        _Exit(EXIT_CANNOT_WRITE);
    write_or_exit(trace.file, trace.block_table_data, trace.block_table_bytes);
    write_word(trace.file, trace.event_count);
    if (fclose(trace.file) != 0)
        _Exit(EXIT_CANNOT_WRITE);
    free(trace.block_table_data);
    trace.file = trace.block_table = nullptr;
    qemu_plugin_register_vcpu_syscall_ret_cb(id, handle_syscall);
}

/* Before the guest continues, a reset stops all threads, discards all translated code and
 * callbacks, and calls its argument. */
static void handle_syscall(uint64_t id, unsigned vcpu_index, int64_t number, int64_t)
{
    if (number == SYSCALL_BEGIN_TRACE && !trace.block_table) {
        trace.vcpu_index = vcpu_index;
        qemu_plugin_reset(id, begin_trace);
    } else if (number == SYSCALL_END_TRACE && trace.block_table) {
        qemu_plugin_reset(id, end_trace);
    }
}

int qemu_plugin_install(uint64_t id, const void *, int argument_count, char **arguments)
{
    static const char prefix[] = "output=";
    if (argument_count != 1 || strncmp(arguments[0], prefix, strlen(prefix)) != 0)
        return 1;
    trace.path = strdup(arguments[0] + strlen(prefix));
    qemu_plugin_register_vcpu_syscall_ret_cb(id, handle_syscall);
    return trace.path ? 0 : 1;
}
