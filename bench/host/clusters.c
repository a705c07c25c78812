#include "bench/host/clusters.h"

#include <cpuinfo.h>
#include <stdlib.h>
#include <string.h>

#include "bench/host/cpus.h"
#include "bench/host/midr.h"
#include "bench/host/sysfs.h"
#include "tensor.h"

#define SYSFS_CACHE SYSFS_CPU "/cache/index%d"

static const struct cpuinfo_processor *processor_of(int cpu, bool use_cpuinfo)
{
    for (uint32_t i = 0; use_cpuinfo && i < cpuinfo_get_processors_count(); i++)
        if (cpuinfo_get_processor(i)->linux_id == cpu)
            return cpuinfo_get_processor(i);
    return nullptr;
}

/* A cluster of one. */
static struct cluster identify(int cpu, bool emulated, bool use_cpuinfo)
{
    struct cluster core = {
        .midr = midr_of_cpu(cpu),
        .max_khz = sysfs_number(SYSFS_CPU "/cpufreq/cpuinfo_max_freq", cpu),
        .capacity = sysfs_number(SYSFS_CPU "/cpu_capacity", cpu),
    };
    CPU_SET(cpu, &core.cpus);
    /* qemu-user shows the files of the machine below it, and has one kind of core. */
    if (!core.midr && emulated && !sysfs_redirected()) {
        core.midr = midr_of_this_core();
        core.max_khz = core.capacity = 0;
    }
    const struct cpuinfo_processor *processor = processor_of(cpu, use_cpuinfo);
    if (processor) {
        core.known_to_cpuinfo = processor->core->uarch != cpuinfo_uarch_unknown;
#if defined(__aarch64__)
        if (!core.midr)
            core.midr = processor->core->midr;
#endif
    }
    return core;
}

static bool alike(long a, long b, double tolerance)
{
    return !a || !b || (double)labs(a - b) <= tolerance * (double)MAX(a, b);
}

/* What is unknown matches anything. x86 rates its equal cores one by one, a few percent apart. */
static bool belongs(const struct cluster *core, const struct cluster *cluster)
{
    double tolerance = cluster->midr ? 0 : 0.1;
    return alike(core->midr, cluster->midr, 0) &&
           alike(core->max_khz, cluster->max_khz, tolerance) &&
           alike(core->capacity, cluster->capacity, tolerance);
}

static void add_core(struct host *host, const struct cluster *core)
{
    size_t i = 0;
    while (i < host->cluster_count && !belongs(core, &host->clusters[i]))
        i++;
    if (i == host->cluster_count && i < HOST_MAX_CLUSTERS) {
        host->clusters[host->cluster_count++] = *core;
        return;
    }
    struct cluster *cluster = &host->clusters[MIN(i, HOST_MAX_CLUSTERS - 1)];
    CPU_OR(&cluster->cpus, &cluster->cpus, &core->cpus);
    cluster->max_khz = MAX(cluster->max_khz, core->max_khz);
}

static int faster_first(const void *left, const void *right)
{
    const struct cluster *a = left, *b = right;
    if (!alike(a->capacity, b->capacity, 0))
        return a->capacity > b->capacity ? -1 : 1;
    if (midr_is_little(a->midr) != midr_is_little(b->midr))
        return midr_is_little(a->midr) ? 1 : -1;
    if (!alike(a->max_khz, b->max_khz, 0))
        return a->max_khz > b->max_khz ? -1 : 1;
    /* Phones number their cores from the slowest up. */
    return cpus_next(&b->cpus, 0) - cpus_next(&a->cpus, 0);
}

static void caches_from_kernel(struct cluster *cluster, int cpu)
{
    for (int index = 0; index < HOST_MAX_CACHES; index++) {
        struct cache cache = {.level = (int)sysfs_number(SYSFS_CACHE "/level", cpu, index)};
        cache.bytes = (size_t)sysfs_number(SYSFS_CACHE "/size", cpu, index) * 1024;
        if (!cache.level ||
            !sysfs_line(cache.type, sizeof cache.type, SYSFS_CACHE "/type", cpu, index))
            continue;
        if (!cache.bytes) {
            cluster->has_unsized_cache |= strcmp(cache.type, "Instruction") != 0;
            continue;
        }
        cpu_set_t sharing;
        sysfs_cpus(&sharing, SYSFS_CACHE "/shared_cpu_list", cpu, index);
        cache.sharing = MAX(CPU_COUNT(&sharing), 1);
        cluster->caches[cluster->cache_count++] = cache;
    }
}

static void add_cache(struct cluster *cluster, struct cache cache, const struct cpuinfo_cache *from)
{
    if (!from || !from->size)
        return;
    cache.bytes = from->size;
    cache.sharing = (int)from->processor_count;
    cluster->caches[cluster->cache_count++] = cache;
}

static void caches_from_cpuinfo(struct cluster *cluster, const struct cpuinfo_processor *processor)
{
    add_cache(cluster, (struct cache){"Data", 1}, processor->cache.l1d);
    add_cache(cluster, (struct cache){"Instruction", 1}, processor->cache.l1i);
    add_cache(cluster, (struct cache){"Unified", 2}, processor->cache.l2);
    add_cache(cluster, (struct cache){"Unified", 3}, processor->cache.l3);
}

static void describe(struct cluster *cluster, size_t rank, size_t count, bool use_cpuinfo)
{
    if (rank == 0 || rank == count - 1)
        strcpy(cluster->name, rank == 0 ? "prime" : "little");
    else
        snprintf(cluster->name, sizeof cluster->name, rank == 1 ? "mid" : "mid%d", (int)rank);

    int cpu = cpus_next(&cluster->cpus, 0);
    const struct cpuinfo_processor *processor = processor_of(cpu, use_cpuinfo);
    strcpy(cluster->core, HOST_UNKNOWN);
    if (cluster->midr)
        midr_name(cluster->midr, cluster->core, sizeof cluster->core);
    else if (processor && processor->package->name[0])
        snprintf(cluster->core, sizeof cluster->core, "%s", processor->package->name);

    caches_from_kernel(cluster, cpu);
    /* On x86 cpuinfo reads the sizes from CPUID. On Arm it guesses them from the core's name, and
     * gives every unlisted core 32 KB, 256 KB and no L3. */
    if (!cluster->cache_count && processor && !cluster->midr && CPUINFO_ARCH_X86_64) {
        caches_from_cpuinfo(cluster, processor);
        cluster->has_unsized_cache = false;
    }
    /* A device tree often omits the shared L3 altogether. */
    size_t cache_count = cluster->cache_count;
    if (cluster->midr && (!cache_count || cluster->caches[cache_count - 1].level < 3))
        cluster->has_unsized_cache = true;
}

void clusters_find(struct host *host, const cpu_set_t *online, bool use_cpuinfo)
{
    FOR_EACH_CPU (cpu, online) {
        struct cluster core = identify(cpu, host->emulated, use_cpuinfo);
        add_core(host, &core);
    }
    /* A core that is switched off still counts, or the next cluster would take its name. */
    cpu_set_t present;
    sysfs_cpus(&present, SYSFS_CPUS "/present");
    FOR_EACH_CPU (cpu, &present) {
        if (CPU_ISSET(cpu, online))
            continue;
        struct cluster core = identify(cpu, host->emulated, use_cpuinfo);
        if (core.capacity || core.max_khz)
            add_core(host, &core);
    }
    qsort(host->clusters, host->cluster_count, sizeof *host->clusters, faster_first);
    for (size_t i = 0; i < host->cluster_count; i++)
        describe(&host->clusters[i], i, host->cluster_count, use_cpuinfo);
}
