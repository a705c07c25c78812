#include "bench/host/midr.h"

#include <sys/auxv.h>

#include "bench/host/sysfs.h"
#include "tensor.h"

#if defined(__aarch64__)
#include <asm/hwcap.h>
#endif

enum {
    ARM = 0x41,
    BROADCOM = 0x42,
    CAVIUM = 0x43,
    HISILICON = 0x48,
    NVIDIA = 0x4e,
    APM = 0x50,
    QUALCOMM = 0x51,
    SAMSUNG = 0x53,
    APPLE = 0x61
};

#define F16_AND_F32 "f16 and f32"

/* cpuinfo has no names to print, and an older one does not know today's cores. A licensee's
 * variant goes by the name of Arm's design. `tuned_gemm` follows the AArch64 branches of
 * init_f16_gemm_config and init_f32_gemm_config in the library
 * that docs/hardware.md names. */
static const struct design {
    unsigned implementer, part;
    const char *name;
    bool little;
    const char *tuned_gemm;
} designs[] = {
    {ARM, 0xd03, "Cortex-A53", .little = true, .tuned_gemm = "f32"},
    {ARM, 0xd04, "Cortex-A35", .little = true, .tuned_gemm = "f32"},
    {ARM, 0xd05, "Cortex-A55", .little = true, .tuned_gemm = F16_AND_F32},
    {ARM, 0xd06, "Cortex-A65", .little = true},
    {ARM, 0xd07, "Cortex-A57", .tuned_gemm = "f32"},
    {ARM, 0xd08, "Cortex-A72", .tuned_gemm = "f32"},
    {ARM, 0xd09, "Cortex-A73", .tuned_gemm = "f32"},
    {ARM, 0xd0a, "Cortex-A75", .tuned_gemm = F16_AND_F32},
    {ARM, 0xd0b, "Cortex-A76", .tuned_gemm = "f32"},
    {ARM, 0xd0c, "Neoverse-N1", .tuned_gemm = "f32"},
    {ARM, 0xd0d, "Cortex-A77", .tuned_gemm = "f32"},
    {ARM, 0xd0e, "Cortex-A76AE", .tuned_gemm = "f32"},
    {ARM, 0xd40, "Neoverse-V1"},
    {ARM, 0xd41, "Cortex-A78"},
    {ARM, 0xd42, "Cortex-A78AE"},
    {ARM, 0xd44, "Cortex-X1"},
    {ARM, 0xd46, "Cortex-A510", .little = true},
    {ARM, 0xd47, "Cortex-A710"},
    {ARM, 0xd48, "Cortex-X2"},
    {ARM, 0xd49, "Neoverse-N2"},
    {ARM, 0xd4a, "Neoverse-E1", .little = true},
    {ARM, 0xd4b, "Cortex-A78C"},
    {ARM, 0xd4c, "Cortex-X1C"},
    {ARM, 0xd4d, "Cortex-A715"},
    {ARM, 0xd4e, "Cortex-X3", .tuned_gemm = "f32"},
    {ARM, 0xd4f, "Neoverse-V2", .tuned_gemm = "f32"},
    {ARM, 0xd80, "Cortex-A520", .little = true},
    {ARM, 0xd81, "Cortex-A720"},
    {ARM, 0xd82, "Cortex-X4", .tuned_gemm = "f32"},
    {ARM, 0xd83, "Neoverse-V3AE"},
    {ARM, 0xd84, "Neoverse-V3"},
    {ARM, 0xd85, "Cortex-X925"},
    {ARM, 0xd87, "Cortex-A725"},
    {ARM, 0xd8a, "C1-Nano", .little = true},
    {ARM, 0xd8b, "C1-Pro"},
    {ARM, 0xd8c, "C1-Ultra"},
    {ARM, 0xd8e, "Neoverse-N3"},
    {ARM, 0xd8f, "Cortex-A320", .little = true},
    {ARM, 0xd90, "C1-Premium"},
    {ARM, 0xd96, "C2-Ultra"},
    {BROADCOM, 0x100, "Brahma-B53"},
    {BROADCOM, 0x516, "ThunderX2"},
    {CAVIUM, 0x0a0, "ThunderX"},
    {CAVIUM, 0x0a1, "ThunderX"},
    {CAVIUM, 0x0a2, "ThunderX"},
    {CAVIUM, 0x0a3, "ThunderX"},
    {CAVIUM, 0x0af, "ThunderX2"},
    {HISILICON, 0xd01, "TaiShan-v110"},
    {HISILICON, 0xd40, "Cortex-A76", .tuned_gemm = "f32"},
    {HISILICON, 0xd41, "Cortex-A77"},
    {NVIDIA, 0x000, "Denver"},
    {NVIDIA, 0x003, "Denver-2"},
    {NVIDIA, 0x004, "Carmel"},
    {APM, 0x000, "X-Gene"},
    {QUALCOMM, 0x001, "Oryon", .tuned_gemm = "f32"},
    {QUALCOMM, 0x002, "Oryon"},
    {QUALCOMM, 0x003, "Oryon-V4"},
    {QUALCOMM, 0x201, "Kryo", .little = true, .tuned_gemm = "f32"},
    {QUALCOMM, 0x205, "Kryo", .tuned_gemm = "f32"},
    {QUALCOMM, 0x211, "Kryo", .little = true, .tuned_gemm = "f32"},
    {QUALCOMM, 0x800, "Cortex-A73", .tuned_gemm = "f32"},
    {QUALCOMM, 0x801, "Cortex-A53", .little = true, .tuned_gemm = "f32"},
    {QUALCOMM, 0x802, "Cortex-A75", .tuned_gemm = F16_AND_F32},
    {QUALCOMM, 0x803, "Cortex-A55", .little = true, .tuned_gemm = F16_AND_F32},
    {QUALCOMM, 0x804, "Cortex-A76", .tuned_gemm = "f32"},
    {QUALCOMM, 0x805, "Cortex-A55", .little = true, .tuned_gemm = F16_AND_F32},
    {QUALCOMM, 0xc00, "Falkor"},
    {QUALCOMM, 0xc01, "Saphira"},
    {SAMSUNG, 0x001, "Exynos-M1/M2", .tuned_gemm = "f32"},
    {SAMSUNG, 0x002, "Exynos-M3", .tuned_gemm = "f32"},
    {SAMSUNG, 0x003, "Exynos-M4", .tuned_gemm = F16_AND_F32},
    {SAMSUNG, 0x004, "Exynos-M5", .tuned_gemm = F16_AND_F32},
    {APPLE, 0x022, "Icestorm", .little = true},
    {APPLE, 0x023, "Firestorm"},
    {APPLE, 0x024, "Icestorm", .little = true},
    {APPLE, 0x025, "Firestorm"},
    {APPLE, 0x028, "Icestorm", .little = true},
    {APPLE, 0x029, "Firestorm"},
    {APPLE, 0x032, "Blizzard", .little = true},
    {APPLE, 0x033, "Avalanche"},
    {APPLE, 0x034, "Blizzard", .little = true},
    {APPLE, 0x035, "Avalanche"},
    {APPLE, 0x038, "Blizzard", .little = true},
    {APPLE, 0x039, "Avalanche"},
    {APPLE, 0x042, "Sawtooth", .little = true},
    {APPLE, 0x043, "Everest"},
    {APPLE, 0x044, "Sawtooth", .little = true},
    {APPLE, 0x045, "Everest"},
    {APPLE, 0x048, "Sawtooth", .little = true},
    {APPLE, 0x049, "Everest"},
    {APPLE, 0x052, "Sawtooth", .little = true},
    {APPLE, 0x053, "Everest"},
};

static unsigned get_part_number(uint32_t midr)
{
    return midr >> 4 & 0xfff;
}

static const struct design *find_design(uint32_t midr)
{
    for (size_t i = 0; i < COUNT_OF(designs); i++)
        if (designs[i].implementer == midr_implementer(midr) &&
            designs[i].part == get_part_number(midr))
            return &designs[i];
    return nullptr;
}

uint32_t midr_of_cpu(int cpu)
{
    return (uint32_t)sysfs_number(SYSFS_CPU "/regs/identification/midr_el1", cpu);
}

uint32_t midr_of_this_core(void)
{
    uint64_t midr = 0;
#if defined(__aarch64__)
    if (getauxval(AT_HWCAP) & HWCAP_CPUID)
        __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
#endif
    return (uint32_t)midr;
}

void midr_name(uint32_t midr, char *name, size_t size)
{
    const struct design *design = find_design(midr);
    if (design)
        snprintf(name, size, "%s", design->name);
    else
        snprintf(name, size, "implementer 0x%02x part 0x%03x", midr_implementer(midr),
                 get_part_number(midr));
}

bool midr_is_little(uint32_t midr)
{
    const struct design *design = find_design(midr);
    return design && design->little;
}

const char *midr_get_tuned_gemm_dtypes(uint32_t midr)
{
    const struct design *design = find_design(midr);
    return design ? design->tuned_gemm : nullptr;
}
