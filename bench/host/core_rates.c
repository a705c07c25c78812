#include "bench/host/core_rates.h"

#include <math.h>

#include "bench/clock.h"
#include "bench/host/pool.h"
#include "kernels/common/macros.h"
#include "kernels/isa.h"

enum { CHAIN_LENGTH = 64, CHAIN_ITERATIONS = 192, MULTIPLY_ADD_ITERATIONS = 4096 };

/* Returns the number of cycles. The addend is a register, because some cores fold constants. */
static uint64_t run_addition_chain(void)
{
    uint64_t sum = 0, addend = 1;
    OPAQUE(addend);
    for (int iteration = 0; iteration < CHAIN_ITERATIONS; iteration++) {
        UNROLL_FOR (i, CHAIN_LENGTH) {
            sum += addend;
            OPAQUE(sum);
        }
    }
    return sum;
}

/* `run_loop` returns its number of multiply-adds. */
static struct core_rates measure_loop(uint64_t (*run_loop)(uint32_t features), uint32_t features,
                                      int trial_count)
{
    double cycles_per_ns = 0, macs_per_ns = 0;
    for (int trial = 0; trial < trial_count; trial++) {
        double start_ns = clock_ns();
        uint64_t macs = run_loop(features);
        double middle_ns = clock_ns();
        uint64_t cycles = run_addition_chain();
        cycles_per_ns = fmax(cycles_per_ns, (double)cycles / fmax(clock_ns() - middle_ns, 1));
        macs_per_ns = fmax(macs_per_ns, (double)macs / fmax(middle_ns - start_ns, 1));
    }
    return (struct core_rates){cycles_per_ns, cycles_per_ns > 0 ? macs_per_ns / cycles_per_ns : 0};
}

static uint64_t run_multiply_adds(uint32_t features)
{
    return isa_multiply_add_loop(features, CB_F32, CB_ACCUMULATE_F32, MULTIPLY_ADD_ITERATIONS);
}

struct core_rates measure_core_rates(uint32_t features, int trial_count)
{
    return measure_loop(run_multiply_adds, features, trial_count);
}

#ifdef __x86_64__

/* The limit rises only to the load that is applied, and counts loads and additions too. So this
 * has one of each per multiply-add, which is more than any kernel. */
static uint64_t run_dense_load(uint32_t)
{
    enum { MACS_PER_ITERATION = 12 * 8 };
    alignas(32) static const float zeros[8];
    uint64_t remaining = MULTIPLY_ADD_ITERATIONS;
    __asm__ volatile("vzeroall\n"
                     "1: .irp acc, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n"
                     "vfmadd231ps %%ymm15, %%ymm15, %%ymm\\acc\n"
                     "vaddps (%1), %%ymm15, %%ymm14\n"
                     ".endr\n"
                     "dec %0\n"
                     "jnz 1b\n"
                     "vzeroupper"
                     : "+&r"(remaining)
                     : "r"(zeros)
                     : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",
                       "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "cc");
    return (uint64_t)MULTIPLY_ADD_ITERATIONS * MACS_PER_ITERATION;
}

/* Beside a busy sibling thread the peak is out of reach, so a timeout is followed by a pause, which
 * doubles with each consecutive one. */
static bool spin_until_peak(const void *, size_t, struct cb_error *)
{
    enum { TIMEOUT_NS = 5'000'000, MIN_PAUSE_NS = 4 * TIMEOUT_NS, MAX_PAUSE_NS = 32 * TIMEOUT_NS };
    enum { LOOPS_PER_CHECK = 8 };
    static constexpr double min_macs_per_cycle = 0.94 * 16;
    static thread_local double next_attempt_ns, pause_ns = MIN_PAUSE_NS;
    double start_ns = clock_ns();
    if (start_ns < next_attempt_ns)
        return true;
    while (measure_loop(run_dense_load, CB_AVX2, 2).macs_per_cycle < min_macs_per_cycle) {
        for (int i = 0; i < LOOPS_PER_CHECK; i++)
            run_dense_load(CB_AVX2);
        if (clock_ns() > start_ns + TIMEOUT_NS) {
            next_attempt_ns = clock_ns() + pause_ns;
            pause_ns = fmin(2 * pause_ns, MAX_PAUSE_NS);
            return true;
        }
    }
    pause_ns = MIN_PAUSE_NS;
    return true;
}

void wait_for_vector_peak(pthreadpool_t pool, uint32_t features)
{
    if (__builtin_cpu_is("amdfam19h") && has_features(features, CB_AVX2))
        pool_run_on_each_thread(pool, false, spin_until_peak, nullptr, &(struct cb_error){});
}

#else

void wait_for_vector_peak(pthreadpool_t, uint32_t)
{
}

#endif
