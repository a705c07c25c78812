#include "bench/host/capabilities.h"

#include <cpuinfo.h>
#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/host/pool.h"

struct feature_probe {
    uint32_t feature;
    uint32_t prerequisites; /* features earlier in the table */
    void (*execute)(void);
};

#if defined(__x86_64__)
#include <cpuid.h>

/* CPUID holds for every core of a system. */
static const struct feature_probe probes[] = {{}};

/* Debian 12's cpuinfo does not know this feature. */
static bool has_avx512_fp16(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && edx & bit_AVX512FP16;
}

uint32_t features_detect(void)
{
    if (!cpuinfo_initialize() || !cpuinfo_has_x86_avx2() || !cpuinfo_has_x86_fma3() ||
        !cpuinfo_has_x86_f16c())
        return 0;
    if (!cpuinfo_has_x86_avx512f() || !cpuinfo_has_x86_avx512bw() || !cpuinfo_has_x86_avx512dq() ||
        !cpuinfo_has_x86_avx512vl())
        return CB_AVX2;
    return CB_AVX2 | CB_AVX512 | (has_avx512_fp16() ? CB_AVX512_FP16 : 0);
}

#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>

#ifndef HWCAP2_SME2 /* since Linux 6.3 */
#define HWCAP2_SME2 (1UL << 37)
#endif

/* Opcodes, because this file is compiled for the base architecture. */
#define DEFINE_PROBE(name, instructions)                                                           \
    static void name(void)                                                                         \
    {                                                                                              \
        __asm__ volatile(instructions ::: "x0", "v0");                                             \
    }

DEFINE_PROBE(execute_fp16, ".inst 0x1ee02800 // fadd h0, h0, h0\n"
                           ".inst 0x4e400c00 // fmla v0.8h, v0.8h, v0.8h")
DEFINE_PROBE(execute_fhm, ".inst 0x4e20ec00 // fmlal v0.4s, v0.4h, v0.4h")
DEFINE_PROBE(execute_dot, ".inst 0x4e809400 // sdot v0.4s, v0.16b, v0.16b")
DEFINE_PROBE(execute_i8mm, ".inst 0x4e80a400 // smmla v0.4s, v0.16b, v0.16b")
DEFINE_PROBE(execute_sve, ".inst 0x04bf5020 // rdvl x0, #1")
DEFINE_PROBE(execute_sve2, ".inst 0x04203c00 // bsl z0.d, z0.d, z0.d, z0.d")
DEFINE_PROBE(execute_sme, ".inst 0x04bf5820 // rdsvl x0, #1")
DEFINE_PROBE(execute_sme2, ".inst 0xd503457f // smstart za\n"
                           ".inst 0xc0480001 // zero { zt0 }\n"
                           ".inst 0xd503447f // smstop za")

static const struct feature_probe probes[] = {
    {CB_NEON_FP16, CB_NEON, execute_fp16},
    {CB_NEON_FHM, CB_NEON_FP16, execute_fhm},
    {CB_NEON_DOT, CB_NEON, execute_dot},
    {CB_NEON_I8MM, CB_NEON, execute_i8mm},
    {CB_SVE, CB_NEON, execute_sve},
    {CB_SVE2, CB_SVE, execute_sve2},
    {CB_SME, CB_NEON, execute_sme},
    {CB_SME2, CB_SME, execute_sme2},
    {},
};

uint32_t features_detect(void)
{
    uint32_t features = CB_NEON;
    if (cpuinfo_initialize()) {
        features |= cpuinfo_has_arm_neon_fp16_arith() ? CB_NEON_FP16 : 0;
        features |= cpuinfo_has_arm_neon_dot() ? CB_NEON_DOT : 0;
        features |= cpuinfo_has_arm_sve() ? CB_SVE : 0;
        features |= cpuinfo_has_arm_sve2() ? CB_SVE2 : 0;
    }
    /* Debian 12's cpuinfo does not know these. */
    unsigned long hwcap = getauxval(AT_HWCAP), hwcap2 = getauxval(AT_HWCAP2);
    features |= features & CB_NEON_FP16 && hwcap & HWCAP_ASIMDFHM ? CB_NEON_FHM : 0;
    features |= hwcap2 & HWCAP2_I8MM ? CB_NEON_I8MM : 0;
    features |= hwcap2 & HWCAP2_SME ? CB_SME : 0;
    features |= hwcap2 & HWCAP2_SME2 ? CB_SME2 : 0;
    return features;
}

#else
static const struct feature_probe probes[] = {{}};

uint32_t features_detect(void)
{
    return 0;
}
#endif

/* In memory that is shared with the child. */
struct probe_result {
    volatile uint32_t confirmed;
    struct cb_error error;
};

static sigjmp_buf on_illegal_instruction;

/* Dying of the signal would leave a core dump, or a tombstone on Android. */
static void handle_sigill(int)
{
    siglongjmp(on_illegal_instruction, 1);
}

static bool run_probe(const struct feature_probe *probe, const int *cpus, size_t cpu_count,
                      struct cb_error *error)
{
    if (sigsetjmp(on_illegal_instruction, 1))
        return false;
    for (size_t i = 0; i < cpu_count; i++) {
        if (!pin_thread(cpus[i], error))
            _exit(0);
        probe->execute();
    }
    return true;
}

[[noreturn]] static void run_probes(uint32_t reported, const int *cpus, size_t cpu_count,
                                    struct probe_result *result)
{
    signal(SIGILL, handle_sigill);
    for (const struct feature_probe *probe = probes; probe->feature; probe++)
        if (reported & probe->feature && !(probe->prerequisites & ~result->confirmed) &&
            run_probe(probe, cpus, cpu_count, &result->error))
            result->confirmed |= probe->feature;
    _exit(0);
}

bool features_probe(uint32_t reported, const int *cpus, size_t cpu_count, uint32_t *confirmed,
                    struct cb_error *error)
{
    *confirmed = reported;
    for (const struct feature_probe *probe = probes; probe->feature; probe++)
        *confirmed &= ~probe->feature;
    if (*confirmed == reported)
        return true;

    struct probe_result *result =
        mmap(nullptr, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (result == MAP_FAILED)
        return cb_fail(error, "cannot probe the CPU features: mmap: %s", strerror(errno));
    result->confirmed = *confirmed;
    pid_t child = fork();
    if (child == 0)
        run_probes(reported, cpus, cpu_count, result);
    if (child < 0)
        cb_fail(&result->error, "cannot probe the CPU features: fork: %s", strerror(errno));
    while (child > 0 && waitpid(child, nullptr, 0) < 0 && errno == EINTR)
        continue;

    *confirmed = result->confirmed;
    bool ok = !result->error.text[0];
    if (!ok)
        *error = result->error;
    munmap(result, sizeof *result);
    return ok;
}
