#include "kernels/core_model.h"

#include <math.h>

#ifdef __x86_64__

static const struct core_model *const generic_core =
    &(const struct core_model){2, 128, false, {32 << 10, 1 << 20, 8 << 20}, {128, 32, 8, 4}};
/* Zen 4 has the family of Zen 3, and executes a 512-bit operation as two halves. */
static const struct core_model zen_3 = {
    2, 64, false, {32 << 10, 512 << 10, 32 << 20}, {64, 28, 16, 5}};

static const struct core_model *find_core_model(uint32_t)
{
    return __builtin_cpu_is("amdfam19h") ? &zen_3 : nullptr;
}

#else

/* User space cannot read the cache sizes of an Arm core, and Android often omits them from sysfs.
 * These are the sizes that phones usually have. */
static const struct core_model cortex_a55 = {
    1, 16, true, {32 << 10, 128 << 10, 2 << 20}, {8, 8, 6, 3}};
static const struct core_model cortex_a510 = {
    2, 32, true, {32 << 10, 128 << 10, 4 << 20}, {32, 16, 8, 3}};
static const struct core_model cortex_a7x = {
    2, 32, false, {64 << 10, 512 << 10, 4 << 20}, {32, 24, 12, 6}};
static const struct core_model cortex_x = {
    4, 64, false, {64 << 10, 1 << 20, 8 << 20}, {48, 32, 16, 8}};

static const struct core_model *const generic_core = &cortex_a7x;

static const struct core_model *find_core_model(uint32_t midr)
{
    enum { ARM = 0x41000, QUALCOMM = 0x51000 };
    switch ((midr >> 24) << 12 | (midr >> 4 & 0xfff)) {
    case ARM | 0xd03:      /* Cortex-A53 */
    case ARM | 0xd05:      /* Cortex-A55 */
    case QUALCOMM | 0x801: /* Kryo Silver cores, which derive from those two */
    case QUALCOMM | 0x803:
    case QUALCOMM | 0x805:
        return &cortex_a55;
    case ARM | 0xd46: /* Cortex-A510 */
    case ARM | 0xd80: /* Cortex-A520 */
    case ARM | 0xd8a: /* C1-Nano */
        return &cortex_a510;
    case ARM | 0xd40:      /* Neoverse V1 */
    case ARM | 0xd44:      /* Cortex-X1 */
    case ARM | 0xd48:      /* Cortex-X2 */
    case ARM | 0xd4c:      /* Cortex-X1C */
    case ARM | 0xd4e:      /* Cortex-X3 */
    case ARM | 0xd4f:      /* Neoverse V2 */
    case ARM | 0xd82:      /* Cortex-X4 */
    case ARM | 0xd84:      /* Neoverse V3 */
    case ARM | 0xd85:      /* Cortex-X925 */
    case ARM | 0xd8c:      /* C1-Ultra */
    case ARM | 0xd90:      /* C1-Premium */
    case QUALCOMM | 0x001: /* Oryon */
    case QUALCOMM | 0x002:
        return &cortex_x;
    case ARM | 0xd0b: /* Cortex-A76 */
    case ARM | 0xd0c: /* Neoverse N1 */
    case ARM | 0xd0d: /* Cortex-A77 */
    case ARM | 0xd41: /* Cortex-A78 */
    case ARM | 0xd47: /* Cortex-A710 */
    case ARM | 0xd49: /* Neoverse N2 */
    case ARM | 0xd4d: /* Cortex-A715 */
    case ARM | 0xd81: /* Cortex-A720 */
    case ARM | 0xd87: /* Cortex-A725 */
        return &cortex_a7x;
    default:
        return nullptr;
    }
}

#endif

const struct core_model *get_tabulated_core_model(uint32_t midr)
{
    const struct core_model *model = find_core_model(midr);
    return model ? model : generic_core;
}

bool is_core_tabulated(uint32_t midr)
{
    return find_core_model(midr);
}

static struct core_model process_model;
static bool has_process_model;

void set_core_model(const struct core_model *model)
{
    has_process_model = model;
    if (model)
        process_model = *model;
}

const struct core_model *get_core_model(uint32_t midr)
{
    return has_process_model ? &process_model : get_tabulated_core_model(midr);
}

/* A cache also holds other data, so it starts to miss at half its size, and always misses at its
 * full size. */
double get_read_cycles(const struct core_model *core, size_t working_set_bytes)
{
    double cycles = 1 / core->read_bytes[LEVEL_L1];
    for (int level = LEVEL_L1; level < LEVEL_DRAM; level++) {
        double occupancy = (double)working_set_bytes / (double)core->cache_bytes[level];
        double miss_ratio = fmin(fmax(2 * occupancy - 1, 0), 1);
        cycles += miss_ratio * (1 / core->read_bytes[level + 1] - 1 / core->read_bytes[level]);
    }
    return cycles;
}

double overlap_cycles(const struct core_model *core, double compute_cycles, double read_cycles)
{
    double exposed_fraction = core->is_in_order ? 0.5 : 0.25;
    return fmax(compute_cycles, read_cycles) + exposed_fraction * fmin(compute_cycles, read_cycles);
}
