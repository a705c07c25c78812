#include "bench/verify/checked_call.h"

#include <errno.h>
#include <inttypes.h>

#include "bench/clock.h"
#include "bench/host/pool.h"
#include "bench/verify/fp_state.h"
#include "tensor.h"

/* Loads the callee-saved registers from `registers`, calls `function` with the five `arguments`,
 * and stores the registers back. The caller's own values are kept on the stack meanwhile. */
[[gnu::visibility("hidden")]] void *
call_with_registers(void (*function)(void), const void *const *arguments, uint64_t *registers);

#define BEGIN_TRAMPOLINE                                                                           \
    ".pushsection .text\n"                                                                         \
    ".p2align 4\n"                                                                                 \
    ".globl call_with_registers\n"                                                                 \
    ".hidden call_with_registers\n"                                                                \
    ".type call_with_registers, %function\n"                                                       \
    "call_with_registers:\n"                                                                       \
    ".cfi_startproc\n"
#define END_TRAMPOLINE                                                                             \
    ".cfi_endproc\n"                                                                               \
    ".size call_with_registers, . - call_with_registers\n"                                         \
    ".popsection\n"

/* clang-format off */
#if defined(__x86_64__)

static const char *const register_names[] = {"rbx", "rbp", "r12", "r13", "r14", "r15"};

/* Assembles `body` once for each register, with \reg as its name and .Lslot as its offset. */
#define FOR_EACH_REGISTER(body)                                                                    \
    ".set .Lslot, 0\n"                                                                             \
    ".irp reg, rbx, rbp, r12, r13, r14, r15\n" body ".set .Lslot, .Lslot + 8\n"                    \
    ".endr\n"

__asm__(BEGIN_TRAMPOLINE
        "sub $56, %rsp\n"
        ".cfi_adjust_cfa_offset 56\n"
        "mov %rdx, 48(%rsp)\n"
        FOR_EACH_REGISTER("mov %\\reg, .Lslot(%rsp)\n"
                          ".cfi_rel_offset %\\reg, .Lslot\n"
                          "mov .Lslot(%rdx), %\\reg\n")
        "mov %rdi, %rax\n"
        "mov (%rsi), %rdi\n"
        "mov 16(%rsi), %rdx\n"
        "mov 24(%rsi), %rcx\n"
        "mov 32(%rsi), %r8\n"
        "mov 8(%rsi), %rsi\n"
        "call *%rax\n"
        "mov 48(%rsp), %rcx\n"
        FOR_EACH_REGISTER("mov %\\reg, .Lslot(%rcx)\n"
                          "mov .Lslot(%rsp), %\\reg\n"
                          ".cfi_restore %\\reg\n")
        "add $56, %rsp\n"
        ".cfi_adjust_cfa_offset -56\n"
        "ret\n"
        END_TRAMPOLINE);

#elif defined(__aarch64__)

static const char *const register_names[] = {
    "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29",
    "d8", "d9", "d10", "d11", "d12", "d13", "d14", "d15"};

#define FOR_EACH_REGISTER(body)                                                                    \
    ".set .Lslot, 0\n"                                                                             \
    ".irp reg, x19, x20, x21, x22, x23, x24, x25, x26, x27, x28, x29, "                            \
    "d8, d9, d10, d11, d12, d13, d14, d15\n" body ".set .Lslot, .Lslot + 8\n"                      \
    ".endr\n"

__asm__(BEGIN_TRAMPOLINE
        "sub sp, sp, #176\n"
        ".cfi_adjust_cfa_offset 176\n"
        "stp x2, x30, [sp, #160]\n"
        ".cfi_rel_offset x30, 168\n"
        FOR_EACH_REGISTER("str \\reg, [sp, #.Lslot]\n"
                          ".cfi_rel_offset \\reg, .Lslot\n"
                          "ldr \\reg, [x2, #.Lslot]\n")
        "mov x9, x0\n"
        "ldr x4, [x1, #32]\n"
        "ldp x2, x3, [x1, #16]\n"
        "ldp x0, x1, [x1]\n"
        "blr x9\n"
        "ldp x9, x30, [sp, #160]\n"
        ".cfi_restore x30\n"
        FOR_EACH_REGISTER("str \\reg, [x9, #.Lslot]\n"
                          "ldr \\reg, [sp, #.Lslot]\n"
                          ".cfi_restore \\reg\n")
        "add sp, sp, #176\n"
        ".cfi_adjust_cfa_offset -176\n"
        "ret\n"
        END_TRAMPOLINE);

#endif
/* clang-format on */

/* Distinct, with no zero byte, and not a valid address. */
static uint64_t get_canary(size_t index)
{
    return UINT64_C(0xc5a1d3b7e9f2864b) + index * UINT64_C(0x0001010100010101);
}

bool make_checked_call(struct checked_call *call, struct cb_error *error)
{
    uint64_t registers[COUNT_OF(register_names)];
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        registers[i] = get_canary(i);

    double start_ns = clock_ns();
    call->result.pointer = call_with_registers(call->function, call->arguments, registers);
    bool ok = check_fp_state(call->name, error);
    int call_errno = errno;
    call->duration_ns = clock_ns() - start_ns;

    ok &= check_pool_fp_state(call->pool, call->name, ok ? error : &(struct cb_error){});
    if (!call->keep_pool_awake)
        pool_park(call->pool);
    for (size_t i = 0; ok && i < COUNT_OF(registers); i++)
        if (registers[i] != get_canary(i))
            ok = cb_fail(error,
                         "%s changed the callee-saved register %s from 0x%016" PRIx64
                         " to 0x%016" PRIx64 " and did not restore it",
                         call->name, register_names[i], get_canary(i), registers[i]);
    errno = call_errno;
    return ok;
}
