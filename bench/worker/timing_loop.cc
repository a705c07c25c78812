#include "bench/worker/timing_loop.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <clocale>

#include "bench/clock.h"

namespace
{

class Collector final : public benchmark::BenchmarkReporter
{
  public:
    double real_s = 0, cpu_s = 0;

    bool ReportContext(const Context &) override
    {
        return true;
    }

    void ReportRuns(const std::vector<Run> &runs) override
    {
        real_s = runs.front().real_accumulated_time;
        cpu_s = runs.front().cpu_accumulated_time;
    }
};

bool run_back_to_back(const timing_loop &loop, benchmark::State &state)
{
    bool (*const body)(void *) = loop.body;
    void *const argument = loop.state;
    probe_state *const probe = loop.probe;
    bool ok = true;
    if (probe)
        for (auto _ : state)
            ok &= run_with_probe(probe, body, argument);
    else
        for (auto _ : state)
            ok &= body(argument);
    return ok;
}

/* Reads the clocks directly: PauseTiming and ResumeTiming cost more than a small layer. The CPU
 * clock is a system call, so it is read outside the real-time interval. */
bool run_with_preparation(const timing_loop &loop, benchmark::State &state, double &cpu_ns)
{
    bool ok = true;
    for (auto _ : state) {
        const uint32_t previous_output = loop.probe ? toggle_probe(loop.probe) : 0;
        ok = ok && loop.prepare_iteration(loop.context);
        const double cpu_start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID), start_ns = clock_ns();
        ok = ok && loop.body(loop.state);
        const double real_ns = clock_ns() - start_ns;
        cpu_ns += std::min(real_ns, read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_start_ns);
        state.SetIterationTime(real_ns * 1e-9);
        if (loop.probe)
            check_probe(loop.probe, previous_output);
    }
    return ok;
}

} // namespace

bool measure_loop(const timing_loop *loop, int64_t iteration_count, loop_time *time)
{
    bool ok = false;
    double cpu_ns = 0;
    auto *registered = benchmark::RegisterBenchmark("case", [&](benchmark::State &state) {
        ok = loop->prepare_iteration ? run_with_preparation(*loop, state, cpu_ns)
                                     : run_back_to_back(*loop, state);
    });
    registered->Iterations(iteration_count)->Repetitions(1);
    if (loop->prepare_iteration)
        registered->UseManualTime();

    Collector collector;
    /* Google Benchmark 1.9 aborts on its own "0.5s" if a plug-in has set a decimal comma. */
    static auto *const c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    auto *const previous_locale = uselocale(c_locale);
    benchmark::RunSpecifiedBenchmarks(&collector, "all");
    uselocale(previous_locale);
    benchmark::ClearRegisteredBenchmarks();

    /* A coarse clock can read 0 for a short loop; a floor of 1 ns keeps ratios finite. */
    const auto count = static_cast<double>(iteration_count);
    time->real_ns = std::max(collector.real_s * 1e9, 1.0) / count;
    time->cpu_ns = std::max(loop->prepare_iteration ? cpu_ns : collector.cpu_s * 1e9, 1.0) / count;
    return ok;
}
