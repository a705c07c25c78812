/* A core's rates per cycle. A chain of dependent integer additions is the clock, so they need no
 * PMU and do not depend on the frequency. */
#ifndef BENCH_HOST_CORE_RATES_H
#define BENCH_HOST_CORE_RATES_H

#include <pthreadpool.h>
#include <stdint.h>

struct core_rates {
    double cycles_per_ns;
    double macs_per_cycle; /* in FP32; 0 if the features have no such instruction */
};

/* Measures the calling thread's core with the widest instructions in `features`. Each rate is the
 * best of `trial_count` trials of about 10 us. */
struct core_rates measure_core_rates(uint32_t features, int trial_count);

/* After about 10 ms without vector arithmetic, AMD Zen 3 executes it at under half of the peak
 * rate, and recovers in steps over 4.5 ms of load. On that family, this runs multiply-adds on every
 * thread of `pool` until they are at the peak rate, or for 5 ms. `pool` may be nullptr. */
void wait_for_vector_peak(pthreadpool_t pool, uint32_t features);

#endif
