#include "bench/host/core_probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/host/pool.h"
#include "kernels/isa.h"

/* A larger L3 is shared by dozens of cores. */
enum { MAX_L3_BYTES = 32 << 20 };

/* Over 10 ms, which outlasts the vector units' ramp to their peak rate. */
enum { RATE_TRIAL_COUNT = 1000 };

/* Beyond L1, a kernel that also computes and stores reaches this part of the peak bandwidth. */
static constexpr double sustained_bandwidth_share = 0.75;

void apply_cache_sizes(struct core_model *model, const struct cluster *cluster)
{
    size_t *cache_bytes = model->cache_bytes;
    for (size_t i = 0; i < cluster->cache_count; i++) {
        const struct cache *cache = &cluster->caches[i];
        if (cache->bytes && cache->level >= 1 && cache->level <= LEVEL_DRAM &&
            strcmp(cache->type, "Instruction") != 0)
            cache_bytes[cache->level - 1] = MIN(cache->bytes, MAX_L3_BYTES);
    }
    for (int level = LEVEL_L2; level < LEVEL_DRAM; level++)
        cache_bytes[level] = MAX(cache_bytes[level], cache_bytes[level - 1]);
}

/* A private cache has a bus whose width is a power of two. The shared levels get the nearest of 1,
 * 1.5, 2, 3, 4, 6, 8 and so on. */
static double round_bandwidth(double peak_bytes_per_cycle, enum memory_level level)
{
    double share = level == LEVEL_L1 ? 1 : sustained_bandwidth_share;
    if (level <= LEVEL_L2)
        return exp2(round(log2(peak_bytes_per_cycle))) * share;
    double bytes = fmax(peak_bytes_per_cycle * share, 1), power = exp2(floor(log2(bytes)));
    return power * round(2 * bytes / power) / 2;
}

/* Returns the rate of the largest working set that fits well in `level` and not in the level
 * before it, or 0 if none was measured. */
static double find_bytes_per_ns(const struct core_model *model, const struct peaks *peaks,
                                enum memory_level level)
{
    if (level == LEVEL_DRAM)
        return peaks->size_count ? peaks->bandwidth[peaks->size_count - 1].bytes_per_ns : 0;
    size_t inner_bytes = level == LEVEL_L1 ? 0 : model->cache_bytes[level - 1];
    double bytes_per_ns = 0;
    for (size_t i = 0; i + 1 < peaks->size_count; i++) {
        size_t bytes = peaks->bandwidth[i].bytes;
        if (bytes > inner_bytes && bytes <= model->cache_bytes[level] / 2)
            bytes_per_ns = peaks->bandwidth[i].bytes_per_ns;
    }
    return bytes_per_ns;
}

void apply_measured_rates(struct core_model *model, const struct core_measurements *measurements)
{
    double vector_bytes = (double)measurements->narrow_vector_bytes;
    double narrow_vectors = measurements->narrow.macs_per_cycle * sizeof(float) / vector_bytes;
    double wide_vectors = measurements->wide.macs_per_cycle * sizeof(float) / vector_bytes;
    model->fma_instructions = fmax(round(narrow_vectors), 1);
    model->fma_bytes = fmax(round(wide_vectors), model->fma_instructions) * vector_bytes;
    for (enum memory_level level = LEVEL_L1; level < LEVEL_COUNT; level++) {
        double rate = find_bytes_per_ns(model, &measurements->peaks, level) /
                      measurements->narrow.cycles_per_ns;
        double *read_bytes = &model->read_bytes[level];
        if (rate > 0)
            *read_bytes = round_bandwidth(rate, level);
        if (level > LEVEL_L1)
            *read_bytes = fmin(*read_bytes, read_bytes[-1]);
    }
    model->is_measured = true;
}

static void measure_core(const struct host *host, const struct cpu_selection *cpu_selection,
                         struct core_model *model)
{
    const struct isa *narrowest = isa_get_by_index(0);
    cpu_set_t affinity;
    if (!narrowest || !has_features(cpu_selection->features, narrowest->features) ||
        !pin_briefly(cpu_selection->cpus[0], &affinity))
        return;
    struct core_measurements measurements = {narrowest->features & CB_AVX2 ? 32 : 16};
    /* The first probe also raises the clock, so the bandwidths are probed again after the rates. */
    peaks_measure(host, cpu_selection, cpu_selection->features, &measurements.peaks);
    measurements.narrow = measure_core_rates(narrowest->features, RATE_TRIAL_COUNT);
    measurements.wide = measure_core_rates(cpu_selection->features, RATE_TRIAL_COUNT);
    peaks_refresh(cpu_selection, cpu_selection->features, &measurements.peaks);
    pin_restore(&affinity);
    apply_measured_rates(model, &measurements);
}

struct core_model probe_core_model(const struct host *host,
                                   const struct cpu_selection *cpu_selection)
{
    const struct cluster *cluster = cpu_selection->cluster;
    struct core_model model = *get_tabulated_core_model(cluster->midr);
    /* An emulator has the caches and the speed of its host, not those of the core. */
    if (host->emulated)
        return model;
    apply_cache_sizes(&model, cluster);
    if (!is_core_tabulated(cluster->midr) || getenv("CONVBENCH_MEASURE_CORE"))
        measure_core(host, cpu_selection, &model);
    return model;
}

json_t *encode_core_model(const struct core_model *model)
{
    const size_t *sizes = model->cache_bytes;
    const double *rates = model->read_bytes;
    return json_pack("{sb sb sf sf s[III] s[ffff]}", "measured", model->is_measured, "in_order",
                     model->is_in_order, "fma_instructions", model->fma_instructions, "fma_bytes",
                     model->fma_bytes, "cache_bytes", (json_int_t)sizes[0], (json_int_t)sizes[1],
                     (json_int_t)sizes[2], "read_bytes", rates[0], rates[1], rates[2], rates[3]);
}

bool decode_core_model(json_t *object, struct core_model *model, struct cb_error *error)
{
    json_int_t sizes[LEVEL_DRAM];
    double *rates = model->read_bytes;
    int is_measured, is_in_order;
    json_error_t cause;
    if (json_unpack_ex(object, &cause, 0, "{sb sb sF sF s[III] s[FFFF]}", "measured", &is_measured,
                       "in_order", &is_in_order, "fma_instructions", &model->fma_instructions,
                       "fma_bytes", &model->fma_bytes, "cache_bytes", &sizes[0], &sizes[1],
                       &sizes[2], "read_bytes", &rates[0], &rates[1], &rates[2], &rates[3]))
        return cb_fail(error, "core_model is malformed: %s", cause.text);
    model->is_measured = is_measured;
    model->is_in_order = is_in_order;
    bool is_positive = model->fma_instructions > 0 && model->fma_bytes > 0 && rates[LEVEL_DRAM] > 0;
    for (int level = LEVEL_L1; level < LEVEL_DRAM; level++) {
        is_positive &= sizes[level] > 0 && rates[level] > 0;
        model->cache_bytes[level] = (size_t)sizes[level];
    }
    return is_positive || cb_fail(error, "core_model has a rate or a size that is not positive");
}
