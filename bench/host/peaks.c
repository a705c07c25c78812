#include "bench/host/peaks.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/clock.h"
#include "bench/host/evict.h"
#include "bench/host/pool.h"
#include "kernels/isa.h"
#include "tensor.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* A peak is the best of many trials, each short enough to fit between two interruptions. */
#define TRIAL_NS          100e3
#define EMULATED_TRIAL_NS 2e3
#define LARGEST_BYTES     (8 * MIB)
#define EMULATED_BYTES    (256 * KIB)

enum { RATE_TRIALS = 100, READ_TRIALS = 40, MEMORY_TRIALS = 12, REFRESH_SHARE = 3 };

enum { F16_IN_F16, F16_IN_F32, F32_IN_F32, INT8_IN_I32 };

static const struct {
    const char *name;
    enum cb_dtype dtype;
    enum cb_accumulator accumulator;
} rates[PEAKS_MAX_RATES] = {
    [F16_IN_F16] = {"f16/f16", CB_F16, CB_ACCUMULATE_F16},
    [F16_IN_F32] = {"f16/f32", CB_F16, CB_ACCUMULATE_F32},
    [F32_IN_F32] = {"f32/f32", CB_F32, CB_ACCUMULATE_F32},
    [INT8_IN_I32] = {"s8/i32", CB_S8, CB_ACCUMULATE_I32},
};

/* 0 for a clock that did not tick, or a rate that is unknown. */
static double ratio(double amount, double divisor)
{
    return divisor > 0 ? amount / divisor : 0;
}

static double multiply_add_rate(uint32_t features, size_t rate, double trial_ns, int trials)
{
    double best = 0;
    for (uint64_t rounds = 16; trials > 0;) {
        double start_ns = clock_ns();
        uint64_t macs =
            isa_multiply_add_loop(features, rates[rate].dtype, rates[rate].accumulator, rounds);
        double took_ns = clock_ns() - start_ns;
        if (!macs)
            break;
        if (took_ns < trial_ns) {
            rounds += rounds / 2;
            continue;
        }
        best = fmax(best, ratio((double)macs, took_ns));
        trials--;
    }
    return best;
}

static void probe_rates(uint32_t features, int share, struct peaks *peaks)
{
    double *best = peaks->macs_per_ns;
    int trials = RATE_TRIALS / share;
    for (size_t rate = 0; rate < COUNT_OF(rates); rate++)
        best[rate] = fmax(best[rate], multiply_add_rate(features, rate, peaks->trial_ns, trials));
    /* Halves can be widened once and then multiplied as singles; only FHM has another way. */
    best[F16_IN_F32] = fmax(best[F16_IN_F32], best[F32_IN_F32]);
    if (!(features & CB_NEON_FHM))
        best[F32_IN_F32] = best[F16_IN_F32];
}

static double cached_rate(const struct peaks *peaks, const char *data, size_t bytes, int trials)
{
    double best = 0;
    for (size_t passes = 1; trials > 0;) {
        double start_ns = clock_ns();
        for (size_t pass = 0; pass < passes; pass++)
            isa_read_loop(peaks->features, data, bytes);
        double took_ns = clock_ns() - start_ns;
        if (took_ns < peaks->trial_ns) {
            passes += passes / 2 + 1;
            continue;
        }
        best = fmax(best, ratio((double)(passes * bytes), took_ns));
        trials--;
    }
    return best;
}

/* Flushing first makes a small buffer do, where outgrowing a server's cache takes gigabytes. Some
 * prefetchers need several streams to reach their best, and kernels do read several. */
static double memory_rate(const struct peaks *peaks, const char *data, size_t bytes, int trials)
{
    double best = 0;
    for (int trial = 0; trial < trials; trial++) {
        size_t streams = (size_t)1 << trial % 4, length = bytes / streams;
        size_t step = streams == 1 ? length : KIB;
        evict_range(data, bytes);
        double start_ns = clock_ns();
        for (size_t offset = 0; offset < length; offset += step)
            for (size_t stream = 0; stream < streams; stream++)
                isa_read_loop(peaks->features, data + stream * length + offset, step);
        best = fmax(best, ratio((double)bytes, clock_ns() - start_ns));
    }
    return best;
}

/* One working set for each level: well inside it, and well beyond the level before. */
static void choose_sizes(const struct cluster *cluster, size_t largest, struct peaks *peaks)
{
    size_t inner_bytes = 0;
    /* A partial list would attribute the missing level's working sets to a slower one. */
    size_t cache_count = cluster->has_unsized_cache ? 0 : cluster->cache_count;
    for (size_t i = 0; i < cache_count; i++) {
        const struct cache *cache = &cluster->caches[i];
        size_t bytes = MIN(cache->bytes / 2, inner_bytes ? 4 * inner_bytes : largest) / KIB * KIB;
        if (strcmp(cache->type, "Instruction") == 0 || !bytes)
            continue;
        /* Levels may be exclusive, and then their sizes add up. */
        size_t holds_bytes = inner_bytes + cache->bytes;
        if (peaks->size_count && (bytes <= inner_bytes || bytes > largest))
            peaks->bandwidth[peaks->size_count - 1].holds_bytes = holds_bytes;
        else
            peaks->bandwidth[peaks->size_count++] = (struct bandwidth){bytes, holds_bytes};
        inner_bytes = holds_bytes;
    }
    /* With unknown caches, any working set up to the next size may be as fast as this one. */
    for (size_t bytes = 16 * KIB; !inner_bytes && bytes < largest; bytes *= 4)
        peaks->bandwidth[peaks->size_count++] = (struct bandwidth){bytes, 4 * bytes};
    peaks->bandwidth[peaks->size_count++] = (struct bandwidth){largest, SIZE_MAX};
}

static void probe_bandwidth(int share, struct peaks *peaks)
{
    struct bandwidth *memory = &peaks->bandwidth[peaks->size_count - 1];
    char *data =
        mmap(nullptr, memory->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return;
    /* Fewer faults and TLB misses, where the kernel agrees. */
    madvise(data, memory->bytes, MADV_HUGEPAGE);
    memset(data, 1, memory->bytes);
    for (struct bandwidth *level = peaks->bandwidth; level <= memory; level++) {
        double rate = level == memory
                          ? memory_rate(peaks, data, level->bytes, MEMORY_TRIALS / share)
                          : cached_rate(peaks, data, level->bytes, READ_TRIALS / share);
        level->bytes_per_ns = fmax(level->bytes_per_ns, rate);
    }
    munmap(data, memory->bytes);
}

/* Takes 1/`share` of the trials. */
static void probe(const struct cpu_selection *cpu_selection, uint32_t features, int share,
                  struct peaks *peaks)
{
    cpu_set_t affinity;
    if (!pin_briefly(cpu_selection->cpus[0], &affinity))
        return;
    /* Before and after, so that the trials are further apart. */
    probe_rates(features, 2 * share, peaks);
    probe_bandwidth(share, peaks);
    probe_rates(features, 2 * share, peaks);
    pin_restore(&affinity);
}

void peaks_measure(const struct host *host, const struct cpu_selection *cpu_selection,
                   uint32_t features, struct peaks *peaks)
{
    /* An emulator's clock may count instructions, each of which is slow. */
    *peaks = (struct peaks){
        .features = features,
        .trial_ns = host->emulated ? EMULATED_TRIAL_NS : TRIAL_NS,
    };
    choose_sizes(cpu_selection->cluster, host->emulated ? EMULATED_BYTES : LARGEST_BYTES, peaks);
    probe(cpu_selection, features, 1, peaks);
}

void peaks_refresh(const struct cpu_selection *cpu_selection, uint32_t features,
                   struct peaks *peaks)
{
    if (peaks->size_count)
        probe(cpu_selection, features, REFRESH_SHARE, peaks);
}

json_t *peaks_json(const struct peaks *peaks)
{
    json_t *gflops = json_object(), *bandwidth = json_array();
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        if (peaks->macs_per_ns[i] > 0)
            json_object_set_new(gflops, rates[i].name, json_real(2 * peaks->macs_per_ns[i]));
    for (size_t i = 0; i < peaks->size_count; i++) {
        const struct bandwidth *level = &peaks->bandwidth[i];
        json_array_append_new(bandwidth, json_pack("{sI sf ss}", "bytes", (json_int_t)level->bytes,
                                                   "gb_per_s", level->bytes_per_ns, "from",
                                                   i + 1 < peaks->size_count ? "cache" : "memory"));
    }
    return json_pack("{so so}", "gflops", gflops, "bandwidth", bandwidth);
}

static double rate_for(const struct peaks *peaks, struct roofline_work work)
{
    if (dtype_is_quantised(work.dtype))
        return peaks->macs_per_ns[INT8_IN_I32];
    if (work.dtype == CB_F32)
        return peaks->macs_per_ns[F32_IN_F32];
    /* Without FP16 arithmetic, a sum that is rounded to halves is still made in singles. */
    bool in_halves =
        work.accumulator == CB_ACCUMULATE_F16 && peaks->features & (CB_NEON_FP16 | CB_AVX512_FP16);
    return peaks->macs_per_ns[in_halves ? F16_IN_F16 : F16_IN_F32];
}

/* At best, each level serves as much of the working set as it can hold. */
static double warm_read_ns(const struct peaks *peaks, double bytes)
{
    double total_ns = 0, served = 0;
    for (size_t i = 0; i < peaks->size_count && served < bytes; i++) {
        const struct bandwidth *level = &peaks->bandwidth[i];
        double reach = fmin(bytes, (double)level->holds_bytes);
        total_ns += ratio(reach - served, level->bytes_per_ns);
        served = reach;
    }
    return total_ns;
}

struct roofline_bound get_roofline_bound(const struct peaks *peaks, struct roofline_work work)
{
    double rate = rate_for(peaks, work), threads = (double)MAX(work.threads, 1);
    if (work.macs && rate <= 0)
        return (struct roofline_bound){};
    double compute_ns = ratio((double)work.macs / threads, rate);
    double memory_ns = warm_read_ns(peaks, (double)work.bytes / threads);
    if (work.cold && peaks->size_count) {
        double fetched = (double)(work.bytes - MIN(work.output_bytes, work.bytes)) / threads;
        memory_ns =
            fmax(memory_ns, ratio(fetched, peaks->bandwidth[peaks->size_count - 1].bytes_per_ns));
    }
    return (struct roofline_bound){fmax(compute_ns, memory_ns), memory_ns > compute_ns};
}
