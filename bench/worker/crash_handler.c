#include "bench/worker/crash_handler.h"

#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include "bench/host/signal_stack.h"
#include "bench/worker/code_location.h"
#include "tensor.h"

enum { MAX_CALLER_COUNT = 2, MAX_FRAME_COUNT = 32, GUARD_PAGE_BYTES = 4096 };

/* strsignal may allocate. */
static struct fatal_signal {
    int number;
    const char *name;
    struct sigaction previous_action;
} fatal_signals[] = {
    {SIGSEGV, "Segmentation fault"},      {SIGBUS, "Bus error"}, {SIGILL, "Illegal instruction"},
    {SIGFPE, "Floating point exception"}, {SIGABRT, "Aborted"},  {SIGTRAP, "Trace/breakpoint trap"},
    {SIGSYS, "Bad system call"},
};

static crash_reporter *current_reporter;
static pid_t owner_pid;

/* Only the first thread that crashes uses these. */
static _Atomic pid_t reporting_thread;
static sigjmp_buf on_nested_fault;
static struct cb_error description;

[[gnu::format(printf, 1, 2)]] static void append_description(const char *format, ...)
{
    size_t length = strlen(description.text);
    va_list args;
    va_start(args, format);
    vsnprintf(description.text + length, sizeof description.text - length, format, args);
    va_end(args);
}

struct fault_registers {
    uintptr_t pc, sp;
    const uintptr_t *return_address; /* valid on entry to a function */
};

// NOLINTBEGIN(performance-no-int-to-ptr): the context has addresses as integers
static struct fault_registers get_fault_registers(const mcontext_t *context)
{
#ifdef __aarch64__
    return (struct fault_registers){context->pc, context->sp,
                                    (const uintptr_t *)&context->regs[30]};
#else
    uintptr_t sp = (uintptr_t)context->gregs[REG_RSP];
    return (struct fault_registers){(uintptr_t)context->gregs[REG_RIP], sp, (const uintptr_t *)sp};
#endif
}

/* Either the access hit the guard page, or a large frame moved `sp` past it. */
static bool is_stack_overflow(uintptr_t address, uintptr_t sp)
{
    void *page = (void *)(sp & -(uintptr_t)getpagesize());
    return address - (sp - GUARD_PAGE_BYTES) < (uintptr_t)2 * GUARD_PAGE_BYTES ||
           msync(page, 1, MS_ASYNC) != 0;
}
// NOLINTEND(performance-no-int-to-ptr)

struct stack_walk {
    uintptr_t fault_pc;
    bool is_past_fault, has_named_library_function;
    int frame_count, caller_count;
    uintptr_t previous_address;
};

static bool is_named_library_function(const struct code_location *location)
{
    return location->has_symbol && !location->is_in_libc && !location->is_in_executable;
}

/* Frames in libc and frames without a symbol do not help to find the cause. Nor do convbench's own
 * frames, once a function of a plug-in or a library is named. */
static void append_caller(struct stack_walk *walk, uintptr_t return_address)
{
    if (return_address == walk->previous_address) /* recursion */
        return;
    walk->previous_address = return_address;
    struct code_location location = find_code_location(return_address - 1);
    walk->has_named_library_function |= is_named_library_function(&location);
    if (location.has_symbol && !location.is_in_libc &&
        !(location.is_in_executable && walk->has_named_library_function))
        append_description(", %s %s", walk->caller_count++ ? "from" : "called from", location.text);
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct stack_walk *walk = context;
    uintptr_t address = _Unwind_GetIP(frame);
    if (walk->is_past_fault)
        append_caller(walk, address);
    walk->is_past_fault |= address == walk->fault_pc;
    bool is_done = walk->caller_count == MAX_CALLER_COUNT || ++walk->frame_count == MAX_FRAME_COUNT;
    return is_done ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void describe_fault(const siginfo_t *info, struct fault_registers registers)
{
    struct code_location location = find_code_location(registers.pc);
    append_description(" in %s", location.text);
    uintptr_t address = (uintptr_t)info->si_addr;
    /* After a general protection fault, which has SI_KERNEL, the address is unknown. */
    bool has_address = (info->si_signo == SIGSEGV || info->si_signo == SIGBUS) &&
                       info->si_code > 0 && info->si_code != SI_KERNEL;
    struct stack_walk walk = {registers.pc,
                              .has_named_library_function = is_named_library_function(&location)};
    if (has_address && address == registers.pc) { /* a call through a bad pointer */
        append_caller(&walk, *registers.return_address);
        return;
    }
    if (has_address && is_stack_overflow(address, registers.sp))
        append_description(", on a stack overflow");
    else if (has_address)
        append_description(", accessing address 0x%" PRIxPTR, address);
    _Unwind_Backtrace(visit_frame, &walk);
}

static void report_crash(const struct fatal_signal *signal_entry, const siginfo_t *info,
                         const ucontext_t *context)
{
    pid_t first_thread = 0;
    if (!atomic_compare_exchange_strong(&reporting_thread, &first_thread, gettid())) {
        if (first_thread == gettid()) /* the unwinder has read a corrupt stack */
            siglongjmp(on_nested_fault, 1);
        for (;;)
            pause();
    }
    append_description("signal %d (%s)", signal_entry->number, signal_entry->name);
    if (!sigsetjmp(on_nested_fault, true))
        describe_fault(info, get_fault_registers(&context->uc_mcontext));
    for (char *character = description.text; *character; character++)
        if (*character < ' ' || *character > '~' || *character == '"' || *character == '\\')
            *character = '?';
    current_reporter(description.text);
}

static void handle_fatal_signal(int number, siginfo_t *info, void *context)
{
    struct fatal_signal *entry = fatal_signals;
    while (entry->number != number)
        entry++;
    if (getpid() == owner_pid)
        report_crash(entry, info, context);
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &fatal_signals[i].previous_action, nullptr);
    /* Returning repeats a fault at its own instruction. These signals would not recur. */
    if (info->si_code <= 0 || number == SIGTRAP || number == SIGSYS)
        raise(number);
}

void install_crash_handler(crash_reporter *reporter)
{
    bool is_installed = current_reporter != nullptr;
    current_reporter = reporter;
    if (is_installed)
        return;
    owner_pid = getpid();
    install_signal_stack();
    struct sigaction action = {.sa_sigaction = handle_fatal_signal,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &action, &fatal_signals[i].previous_action);
}

void print_crash(const char *text)
{
    char line[sizeof description.text + 32];
    int length = snprintf(line, sizeof line, "convbench: died of %s\n", text);
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, (size_t)length));
}
