#include "bench/host/host.h"

#include <cpuinfo.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/host/capabilities.h"
#include "bench/host/clusters.h"
#include "bench/host/cpus.h"
#include "bench/host/emulation.h"
#include "bench/host/isolation.h"
#include "bench/host/midr.h"
#include "bench/host/sysfs.h"
#include "tensor.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define ARCHITECTURE "aarch64"
#else
#define ARCHITECTURE HOST_UNKNOWN
#endif

[[gnu::format(printf, 2, 3)]] static void add_note(struct host *host, const char *format, ...)
{
    if (host->note_count == HOST_MAX_NOTES)
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(host->notes[host->note_count++], sizeof *host->notes, format, args);
    va_end(args);
}

static void find_cpus(cpu_set_t *allowed, cpu_set_t *online)
{
    if (sched_getaffinity(0, sizeof *allowed, allowed) != 0)
        CPU_SET(MAX(sched_getcpu(), 0), allowed);
    if (!sysfs_cpus(online, SYSFS_CPUS "/online"))
        *online = *allowed;
    CPU_AND(allowed, allowed, online);
    isolation_add_idle_cpus(online, allowed);
}

/* The chip's name, or else its kinds of core. */
static void find_name(struct host *host, bool use_cpuinfo)
{
    const struct cpuinfo_package *package = use_cpuinfo ? cpuinfo_get_package(0) : nullptr;
    if (package && package->name[0] && strcasecmp(package->name, HOST_UNKNOWN) != 0) {
        snprintf(host->name, sizeof host->name, "%s", package->name);
        return;
    }
    for (size_t i = 0; i < host->cluster_count; i++) {
        const char *core = host->clusters[i].core;
        size_t used = strlen(host->name);
        if (i == 0 || strcmp(core, host->clusters[i - 1].core) != 0)
            snprintf(host->name + used, sizeof host->name - used, "%s%s", i ? " + " : "", core);
    }
}

/* Peer libraries select a GEMM by the core that cpuinfo names. For most recent cores that is their
 * default GEMM, so an unnamed core matters only if it has a tuned one. */
static void add_untuned_gemm_note(struct host *host)
{
    char cores[sizeof *host->notes] = "";
    for (size_t i = 0; i < host->cluster_count; i++) {
        const struct cluster *cluster = &host->clusters[i];
        const char *dtypes = midr_get_tuned_gemm_dtypes(cluster->midr);
        if (cluster->known_to_cpuinfo || !dtypes || strstr(cores, cluster->core))
            continue;
        size_t length = strlen(cores);
        snprintf(cores + length, sizeof cores - length, "%s%s in %s", length ? "; " : "",
                 cluster->core, dtypes);
    }
    if (*cores)
        add_note(host,
                 "cpuinfo cannot name every core, so a peer library cannot select its GEMM for %s",
                 cores);
}

static void write_notes(struct host *host)
{
    if (host->emulated)
        add_note(host, "emulated: the times say nothing about real hardware");

    if (!cpuinfo_initialize())
        add_note(host, "cpuinfo cannot read this CPU, so its vector extensions are not used");
    add_untuned_gemm_note(host);

    const struct cluster *prime = &host->clusters[0];
    if (strcmp(prime->core, HOST_UNKNOWN) == 0 && !prime->max_khz && !prime->capacity)
        add_note(host,
                 "the kind and speed of the cores are unknown, so they are taken to be equal");

    cpu_set_t is_usable;
    CPU_AND(&is_usable, &prime->cpus, &host->allowed);
    if (!CPU_COUNT(&is_usable))
        add_note(host,
                 "the prime cluster (CPU %s) is offline, isolated or not allowed to this process",
                 cpus_format(&prime->cpus).text);
}

void host_detect(struct host *host)
{
    *host = (struct host){
        .architecture = ARCHITECTURE,
        .features = features_detect(),
        .emulated = emulation_detect(),
    };
    /* cpuinfo always describes the real machine. */
    bool use_cpuinfo = !sysfs_redirected() && cpuinfo_initialize();
    cpu_set_t online;
    find_cpus(&host->allowed, &online);
    clusters_find(host, &online, use_cpuinfo);
    find_name(host, use_cpuinfo);
    write_notes(host);
}

json_t *host_features_json(uint32_t features)
{
    static const struct {
        enum cb_feature bit;
        const char *name;
    } names[] = {
        {CB_AVX2, "avx2"},
        {CB_AVX512, "avx512"},
        {CB_AVX512_FP16, "avx512fp16"},
        {CB_NEON, "neon"},
        {CB_NEON_FP16, "neonfp16"},
        {CB_NEON_FHM, "neonfhm"},
        {CB_NEON_DOT, "neondot"},
        {CB_NEON_I8MM, "neoni8mm"},
        {CB_SVE, "sve"},
        {CB_SVE2, "sve2"},
        {CB_SME, "sme"},
        {CB_SME2, "sme2"},
    };
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (features & names[i].bit)
            json_array_append_new(list, json_string(names[i].name));
    return list;
}

static json_t *caches_json(const struct cluster *cluster)
{
    json_t *list = json_array();
    for (size_t i = 0; i < cluster->cache_count; i++) {
        const struct cache *cache = &cluster->caches[i];
        json_array_append_new(list, json_pack("{ss si sI si}", "type", cache->type, "level",
                                              cache->level, "size", (json_int_t)cache->bytes,
                                              "num_sharing", cache->sharing));
    }
    return list;
}

static json_t *cluster_json(const struct cluster *cluster)
{
    json_t *cpus = json_array();
    FOR_EACH_CPU (cpu, &cluster->cpus)
        json_array_append_new(cpus, json_integer(cpu));
    return json_pack("{ss ss so so* so* so* so}", "name", cluster->name, "core", cluster->core,
                     "cpus", cpus, "midr",
                     cluster->midr ? json_sprintf("0x%08x", cluster->midr) : nullptr, "max_mhz",
                     cluster->max_khz ? json_integer(cluster->max_khz / 1000) : nullptr, "capacity",
                     cluster->capacity ? json_integer(cluster->capacity) : nullptr, "caches",
                     caches_json(cluster));
}

/* Android's libc has had getloadavg only since API level 29. */
static json_t *load_json(void)
{
    char line[128], *next = line;
    json_t *list = json_array();
    if (sysfs_line(line, sizeof line, "/proc/loadavg"))
        for (int i = 0; i < 3; i++)
            json_array_append_new(list, json_real(strtod(next, &next)));
    return list;
}

static bool scaling_enabled(const struct host *host)
{
    char governor[32];
    FOR_EACH_CPU (cpu, &host->allowed)
        if (sysfs_line(governor, sizeof governor, SYSFS_CPU "/cpufreq/scaling_governor", cpu) &&
            strcmp(governor, "performance") != 0)
            return true;
    return false;
}

json_t *host_json(const struct host *host)
{
    json_t *clusters = json_array();
    int cpu_count = 0;
    for (size_t i = 0; i < host->cluster_count; i++) {
        json_array_append_new(clusters, cluster_json(&host->clusters[i]));
        cpu_count += CPU_COUNT(&host->clusters[i].cpus);
    }
    json_t *cpu = json_pack("{ss ss so so}", "name", host->name, "architecture", host->architecture,
                            "features", host_features_json(host->features), "clusters", clusters);
    char host_name[256] = "";
    gethostname(host_name, sizeof host_name - 1);
    const struct cluster *prime = &host->clusters[0];
    return json_pack("{ss si si sb so so so}", "host_name", host_name, "num_cpus", cpu_count,
                     "mhz_per_cpu", (int)(prime->max_khz / 1000), "cpu_scaling_enabled",
                     scaling_enabled(host), "caches", caches_json(prime), "load_avg", load_json(),
                     "cpu", cpu);
}
