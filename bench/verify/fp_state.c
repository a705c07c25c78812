#include "bench/verify/fp_state.h"

#include <inttypes.h>
#include <string.h>

#include "bench/host/pool.h"
#include "tensor.h"

struct bit_field {
    uint64_t mask;
    const char *name;
};

struct control_register {
    const char *name;
    struct bit_field fields[6]; /* unused entries have an empty mask */
};

#if defined(__x86_64__)

enum { MXCSR, X87_CONTROL, RFLAGS, REGISTER_COUNT };
enum { MXCSR_CONTROL_MASK = 0xffc0, DIRECTION_FLAG = 0x400 };

static const struct control_register registers[REGISTER_COUNT] = {
    [MXCSR] = {"MXCSR",
               {{0x6000, "rounding mode"},
                {0x8000, "flush-to-zero"},
                {0x0040, "denormals-are-zero"},
                {0x1f80, "exception masks"}}},
    [X87_CONTROL] = {"the x87 control word",
                     {{0x0c00, "rounding mode"}, {0x0300, "precision"}, {0x3f, "exception masks"}}},
    [RFLAGS] = {"RFLAGS", {{DIRECTION_FLAG, "direction flag"}}},
};
static uint64_t baseline[REGISTER_COUNT] = {[MXCSR] = 0x1f80, [X87_CONTROL] = 0x037f};

/* Also clears the direction flag, which compiled code assumes to be clear. */
static void read_registers(uint64_t values[REGISTER_COUNT])
{
    uint64_t flags = __builtin_ia32_readeflags_u64();
    uint32_t mxcsr;
    uint16_t x87_control;
    if (flags & DIRECTION_FLAG)
        __asm__ volatile("cld" ::: "memory");
    __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(mxcsr), "=m"(x87_control));
    values[MXCSR] = mxcsr & MXCSR_CONTROL_MASK;
    values[X87_CONTROL] = x87_control;
    values[RFLAGS] = flags & DIRECTION_FLAG;
}

static void restore_baseline(void)
{
    uint32_t mxcsr = (uint32_t)baseline[MXCSR];
    uint16_t x87_control = (uint16_t)baseline[X87_CONTROL];
    /* fldcw would raise a pending x87 exception that the backend had unmasked. */
    __asm__ volatile("ldmxcsr %0; fnclex; fldcw %1" : : "m"(mxcsr), "m"(x87_control) : "memory");
}

#elif defined(__aarch64__)

enum { REGISTER_COUNT = 1 };

static const struct control_register registers[REGISTER_COUNT] = {
    {"FPCR",
     {{3 << 22, "rounding mode"},
      {1 << 24, "flush-to-zero"},
      {1 << 19, "FP16 flush-to-zero"},
      {1 << 25, "default NaN"},
      {1 << 26, "alternative half precision"},
      {0x9f00, "exception traps"}}},
};
static uint64_t baseline[REGISTER_COUNT];

static void read_registers(uint64_t values[REGISTER_COUNT])
{
    __asm__ volatile("mrs %0, fpcr" : "=r"(values[0]));
}

static void restore_baseline(void)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(baseline[0]) : "memory");
}

#else
#error "convbench runs on x86-64 and AArch64"
#endif

void record_fp_state(void)
{
    read_registers(baseline);
}

static bool report_change(const char *call_name, size_t index, uint64_t value,
                          struct cb_error *error)
{
    const struct control_register *changed = &registers[index];
    uint64_t changed_bits = value ^ baseline[index];
    char names[160] = "";
    for (size_t i = 0; i < COUNT_OF(changed->fields); i++) {
        size_t length = strlen(names);
        if (changed->fields[i].mask & changed_bits)
            snprintf(names + length, sizeof names - length, ", %s", changed->fields[i].name);
    }
    return cb_fail(error,
                   "%s changed %s from 0x%04" PRIx64 " to 0x%04" PRIx64 " (bits 0x%04" PRIx64
                   "%s) and did not restore it",
                   call_name, changed->name, baseline[index], value, changed_bits, names);
}

bool check_fp_state(const char *call_name, struct cb_error *error)
{
    uint64_t values[REGISTER_COUNT];
    read_registers(values);
    for (size_t i = 0; i < REGISTER_COUNT; i++) {
        if (values[i] != baseline[i]) {
            restore_baseline();
            return report_change(call_name, i, values[i], error);
        }
    }
    return true;
}

static bool check_pool_thread(const void *call_name, size_t thread_index, struct cb_error *error)
{
    struct cb_error cause;
    return check_fp_state(call_name, &cause) ||
           cb_fail(error, "on pool thread %zu, %s", thread_index, cause.text);
}

bool check_pool_fp_state(struct pthreadpool *pool, const char *call_name, struct cb_error *error)
{
    return !pool || pool_run_on_each_thread(pool, false, check_pool_thread, call_name, error);
}
