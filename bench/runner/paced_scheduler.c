#include "bench/runner/paced_scheduler.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/memory.h"
#include "bench/results/description.h"
#include "bench/runner/case_timing.h"
#include "tensor.h"

/* Enough for a median: all that an f32 baseline gets, and the least for any case under the default
 * budget. */
enum { BRIEF_PERIOD_COUNT = 20 };
static constexpr double max_brief_duration_ns = 2e9;

struct pacer {
    struct case_runner *runner;
    double rate_hz;
    int64_t period_count; /* of the current case */
    progress_callback *progress;
    size_t case_count, finished_count;
};

/* The arrays have one value for each call. */
struct paced_record {
    json_t *start_s, *mhz, *celsius;
    bool has_cpufreq;
    int64_t period_count, missed_count;
};

static void sleep_until(double time_ns)
{
    struct timespec deadline = {(time_t)(time_ns / 1e9), (long)fmod(time_ns, 1e9)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) == EINTR)
        continue;
}

/* Times a chain of dependent additions, which take one cycle each, for about 30 µs. */
static double measure_clock_mhz(void)
{
    enum { TRIAL_COUNT = 3, ITERATION_COUNT = 1024, CHAIN_LENGTH = 32 };
    double quickest_ns = INFINITY;
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        uint64_t sum = 0, addend = 1;
        double start_ns = clock_ns();
        for (int i = 0; i < ITERATION_COUNT; i++) {
#pragma GCC unroll 32
            for (int step = 0; step < CHAIN_LENGTH; step++) {
                sum += addend;
                __asm__ volatile("" : "+r"(sum), "+r"(addend));
            }
        }
        quickest_ns = fmin(quickest_ns, clock_ns() - start_ns);
    }
    return 1e3 * ITERATION_COUNT * CHAIN_LENGTH / quickest_ns;
}

/* Appends null unless `value` is positive and finite. */
static void append_reading(json_t *array, double value)
{
    json_array_append_new(array, value > 0 && isfinite(value) ? json_real(value) : json_null());
}

/* Call it straight after a call: this process shares the core, which has not idled yet. */
static void record_conditions(const struct case_runner *runner, struct paced_record *record)
{
    struct reading reading = cpu_monitor_read(runner->machine->current->monitor);
    double mhz = (double)reading.khz / 1e3;
    record->has_cpufreq |= reading.khz > 0;
    if (!record->has_cpufreq && !description_is_emulated(runner->results.description))
        mhz = round(measure_clock_mhz());
    append_reading(record->mhz, mhz);
    append_reading(record->celsius, (double)reading.millicelsius / 1e3);
}

/* Returns a new reference to `readings`, or nullptr if all are null. */
static json_t *keep_if_known(json_t *readings)
{
    size_t i;
    const json_t *reading;
    json_array_foreach (readings, i, reading)
        if (!json_is_null(reading))
            return json_incref(readings);
    return nullptr;
}

static json_t *create_percentiles(const struct series *latencies_ns)
{
    static const struct {
        const char *key;
        size_t percent;
    } percentiles[] = {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}};
    size_t count = latencies_ns->count;
    double *sorted_ns = allocate(count, sizeof *sorted_ns);
    memcpy(sorted_ns, latencies_ns->values, count * sizeof *sorted_ns);
    double median_ns = sort_and_get_median(sorted_ns, count);
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
        size_t nearest_rank = (percentiles[i].percent * count + 99) / 100;
        json_object_set_new(object, percentiles[i].key,
                            json_real(i == 0 ? median_ns : sorted_ns[nearest_rank - 1]));
    }
    free(sorted_ns);
    return object;
}

static json_t *create_paced_fields(const struct pacer *pacer, const struct paced_record *record,
                                   const struct series *latencies_ns)
{
    json_t *mhz = keep_if_known(record->mhz);
    const char *clock_source = record->has_cpufreq ? "cpufreq" : "timed";
    return json_pack("{s{sf sI sI so sO so* ss* so*}}", "paced", "rate_hz", pacer->rate_hz,
                     "period_count", (json_int_t)record->period_count, "missed_count",
                     (json_int_t)record->missed_count, "latency", create_percentiles(latencies_ns),
                     "start_s", record->start_s, "mhz", mhz, "clock_source",
                     mhz ? clock_source : nullptr, "celsius", keep_if_known(record->celsius));
}

static bool time_calls(struct case_runner *runner, size_t index, int64_t warmup_count,
                       struct timing *timing)
{
    struct reply reply;
    struct request request = {REQUEST_TIME, .timing = {warmup_count, 1, 1}};
    bool ok = send_case_request(runner, index, &request, &reply);
    *timing = reply.timing;
    return ok;
}

/* A call's deadline is the end of its period. After an overrun, the periods that have begun
 * meanwhile get no call, as a camera drops frames, and count as missed too. */
static void run_periods(const struct pacer *pacer, size_t index, struct paced_record *record)
{
    double period_ns = 1e9 / pacer->rate_hz, origin_ns = clock_ns() + fmin(period_ns, 1e8);
    int64_t period = 0;
    while (period < pacer->period_count) {
        pacer->progress("pacing", ((double)pacer->finished_count +
                                   (double)period / (double)pacer->period_count) /
                                      (double)pacer->case_count);
        sleep_until(origin_ns + (double)period * period_ns);
        double start_ns = clock_ns() - origin_ns;
        struct timing timing;
        if (!time_calls(pacer->runner, index, 0, &timing))
            return;
        record_conditions(pacer->runner, record);
        add_sample(&pacer->runner->results.cases[index], timing);
        json_array_append_new(record->start_s, json_real(round(start_ns / 1e3) / 1e6));
        int64_t last_period = MAX(period, (int64_t)((start_ns + timing.real_ns) / period_ns));
        int64_t next_period = MIN(last_period + 1, pacer->period_count);
        record->missed_count += last_period > period ? next_period - period : 0;
        period = next_period;
    }
    record->period_count = period;
}

static void pace_case(const struct pacer *pacer, size_t index)
{
    struct case_runner *runner = pacer->runner;
    struct case_result *result = &runner->results.cases[index];
    struct paced_record record = {json_array(), json_array(), json_array()};
    result->iteration_count = 1;
    /* The first calls of an instance touch new pages, which is set-up and not latency. */
    if (open_case(runner, index) && time_calls(runner, index, 1, &(struct timing){}))
        run_periods(pacer, index, &record);
    close_case(runner, index, CHECK_NEW_INPUT);
    worker_client_stop(&runner->client);
    if (is_case_ok(runner, index))
        result->row_fields = create_paced_fields(pacer, &record, &result->real_ns);
    json_decref(record.start_s);
    json_decref(record.mhz);
    json_decref(record.celsius);
}

static bool is_baseline(const struct case_runner *runner, size_t index)
{
    return get_backend_spec(&runner->results, index)->is_f32_baseline;
}

void sample_at_rate(struct case_runner *runner, const struct budget *budget, double rate_hz,
                    progress_callback *progress)
{
    size_t plan_count = runner->results.plan->count, baseline_count = 0;
    struct pacer pacer = {runner, rate_hz, .progress = progress};
    for (size_t i = 0; i < plan_count; i++) {
        pacer.case_count += is_case_ok(runner, i);
        baseline_count += is_case_ok(runner, i) && is_baseline(runner, i);
    }
    double total_ns = budget_get_total_ns(budget);
    double brief_ns = fmin(BRIEF_PERIOD_COUNT * 1e9 / rate_hz, max_brief_duration_ns);
    if (budget->is_explicit)
        brief_ns = fmin(brief_ns, total_ns / (double)MAX(pacer.case_count, 1));
    double duration_ns = fmax(brief_ns, (total_ns - brief_ns * (double)baseline_count) /
                                            (double)MAX(pacer.case_count - baseline_count, 1));
    for (size_t i = 0; i < plan_count; i++) {
        if (!is_case_ok(runner, i))
            continue;
        double case_ns = is_baseline(runner, i) ? brief_ns : duration_ns;
        pacer.period_count = MAX(llround(case_ns * rate_hz / 1e9), 1);
        pace_case(&pacer, i);
        pacer.finished_count++;
    }
}
