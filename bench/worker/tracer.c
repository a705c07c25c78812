#include "bench/worker/tracer.h"

#ifdef __aarch64__

#include <link.h>

#include "bench/memory.h"

/* No kernel has these system calls. scripts/convbench/cycles/native/trace_plugin.c acts on them. */
enum marker { SYSCALL_BEGIN_TRACE = 0xCB00, SYSCALL_END_TRACE };

enum { STACK_ALIGNMENT = 1 << 16 };

/* A bare system call, so that libc stays out of the trace. */
static inline void emit_marker(enum marker marker)
{
    register long number __asm__("x8") = marker;
    __asm__ volatile("svc 0" : : "r"(number) : "x0", "memory");
}

static int append_code_segments(struct dl_phdr_info *module, size_t, void *segments)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        json_int_t start = (json_int_t)module->dlpi_addr + (json_int_t)segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            json_array_append_new(segments,
                                  json_pack("{so sI sI sI}", "path", json_text(module->dlpi_name),
                                            "bias", (json_int_t)module->dlpi_addr, "start", start,
                                            "end", start + (json_int_t)segment->p_memsz));
    }
    return 0;
}

[[gnu::noinline]] static bool run_between_markers(bool (*run)(void *), void *state)
{
    /* Aligns the stack, so that the size of the environment does not choose its cache sets. */
    char padding[(uintptr_t)__builtin_frame_address(0) % STACK_ALIGNMENT + 1];
    __asm__ volatile("" : : "r"(padding));
    emit_marker(SYSCALL_BEGIN_TRACE);
    bool ok = run(state);
    emit_marker(SYSCALL_END_TRACE);
    return ok;
}

enum outcome trace_open_case(struct case_session *session, int64_t warmup_count, json_t **details,
                             struct cb_error *error)
{
    struct backend_instance *instance = session->instance;
    /* Warm-ups get another input, so that the traced iteration cannot reuse their results. */
    for (int64_t i = 0; i < warmup_count; i++) {
        backend_instance_load_inputs(instance, INPUT_ALTERNATE);
        enum outcome outcome = backend_instance_run(instance, error);
        if (outcome != OUTCOME_OK)
            return outcome;
    }
    backend_instance_load_inputs(instance, INPUT_PRIMARY);
    backend_instance_poison_output(instance);
    *details = json_array();
    dl_iterate_phdr(append_code_segments, *details);
    bool ok = run_between_markers(instance->backend->run, instance->state) ||
              cb_fail(error, "run returned false");
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

#else

enum outcome trace_open_case(struct case_session *, int64_t, json_t **, struct cb_error *error)
{
    cb_fail(error, "only an AArch64 build can be traced: use `convbench cycles`");
    return OUTCOME_FAILED;
}

#endif
