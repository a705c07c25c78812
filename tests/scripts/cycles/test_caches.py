"""Simulated misses, against counts by hand and against cachegrind."""

import re
import subprocess
from pathlib import Path

import pytest

from convbench.cycles.cores import CORES
from convbench.cycles.model import compute_figures
from convbench.cycles.simulator import simulate_trace

CORE = CORES["cortex-a55"]  # 32 KiB in 4 ways, 128 KiB in 8 and 2 MiB in 16
KIB = 1024


def get_figures(trace):
    return compute_figures(CORE, simulate_trace(CORE, trace).stats.values())


def create_sweep(instruction, access_count, stride_bytes):
    loop = f"1: {instruction}; add x1, x1, x3; subs x2, x2, 1; b.ne 1b"
    return f"mov x1, x19; mov x2, {access_count}; mov x3, {stride_bytes}; {loop}"


@pytest.mark.parametrize(
    ("footprint_bytes", "missing_level_count"),
    [(32 * KIB, 0), (128 * KIB, 1), (1024 * KIB, 2), (4096 * KIB, 3)],
)
def test_a_sweep_misses_once_a_line_in_each_cache_that_it_exceeds(
    trace_assembly, footprint_bytes, missing_level_count
):
    figures = get_figures(trace_assembly(create_sweep("ldr q0, [x1]", footprint_bytes // 16, 16)))
    expected = [footprint_bytes * (level < missing_level_count) for level in range(3)]
    assert [64 * count for count in figures.cache_misses.values()] == expected
    assert list(figures.cache_traffic_bytes.values()) == [footprint_bytes, *expected]


def test_stored_lines_are_read_and_written_back(trace_assembly):
    figures = get_figures(trace_assembly(create_sweep("stp q0, q1, [x1]", 64 * KIB // 32, 32)))
    assert figures.cache_traffic_bytes == {"l1": 64 * KIB, "l2": 128 * KIB, "l3": 0, "dram": 0}


@pytest.mark.parametrize(
    ("line_count", "stride_bytes", "miss_count"),
    [(4, 8 * KIB, 0), (5, 8 * KIB, 5), (5, 8 * KIB + 64, 0)],
)
def test_more_lines_than_ways_in_one_set_all_miss(
    trace_assembly, line_count, stride_bytes, miss_count
):
    trace = trace_assembly(create_sweep("ldr x0, [x1]", line_count, stride_bytes))
    assert get_figures(trace).cache_misses["l1"] == miss_count


def test_an_access_across_two_lines_misses_in_both(trace_assembly):
    trace = trace_assembly(create_sweep("ldur q0, [x1, 60]", 1024, 128))
    assert get_figures(trace).cache_misses["l1"] == 2048


def test_cycles_are_the_greater_of_pipeline_and_bandwidth(trace_assembly):
    line_count, dram_cycles = 1 << 16, 64 / CORE.caches[-1].refill_bytes_per_cycle
    streaming = get_figures(trace_assembly(create_sweep("ldr x0, [x1]", line_count, 64)))
    assert streaming.cycles == pytest.approx(line_count * dram_cycles, rel=0.001)
    body = "ldr x0, [x1]" + "; add x4, x4, 1" * 40
    computing = get_figures(trace_assembly(create_sweep(body, line_count, 64)))
    assert computing.cycles == pytest.approx(computing.pipeline_cycles, rel=0.001)


def test_misses_agree_with_cachegrind(trace_assembly, tmp_path):
    source, program = Path(__file__).with_name("access_patterns.c"), tmp_path / "host"
    subprocess.run(["clang-22", "-std=c23", "-O1", "-static", source, "-o", program], check=True)

    def count_misses(call_count):
        command = ["valgrind", "--tool=cachegrind", "--cache-sim=yes", "--D1=32768,4,64"]
        command += ["--LL=131072,8,64", f"--cachegrind-out-file={tmp_path}/out", program]
        arguments = ["again"] * (call_count - 1)
        log = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
        counts = re.findall(r"(?:D1 |LLd) misses: +([\d,]+)", log.stderr)
        return [int(count.replace(",", "")) for count in counts]

    l1, l2 = (two - one for one, two in zip(count_misses(1), count_misses(2), strict=True))
    options = ("-std=c23", "-O1", "-ffreestanding", source)
    misses = get_figures(trace_assembly("mov x0, x19; bl access_memory", *options)).cache_misses
    print(f"cachegrind: {l1} in L1, {l2} in L2; model: {misses}")
    assert misses["l1"] == pytest.approx(l1, rel=0.001)
    # Cachegrind sends no write-backs to L2, where they change the replacement order.
    assert misses["l2"] == pytest.approx(l2, rel=0.02)
