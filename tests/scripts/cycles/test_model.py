"""Loops whose cycles follow from the cores' published pipelines."""

import pytest

from convbench.cycles.cores import CORES, find_core
from convbench.cycles.decoder import decode
from convbench.cycles.errors import ModelError
from convbench.cycles.limits import get_peak_macs_per_cycle
from convbench.cycles.model import analyse_loops, compute_figures
from convbench.cycles.simulator import simulate_trace
from convbench.cycles.symbols import Function

ITERATION_COUNT = 500


def create_loop(body, iteration_count=ITERATION_COUNT):
    return f"mov x20, {iteration_count}; 1: {body}; subs x20, x20, 1; b.ne 1b"


def repeat_on_accumulators(instruction, accumulator_count=24):
    return "; ".join(instruction.format(index) for index in range(accumulator_count))


def get_figures(core_name, trace):
    core = CORES[core_name]
    return compute_figures(core, simulate_trace(core, trace).stats.values())


def get_loops(core_name, trace):
    core = CORES[core_name]
    loops = analyse_loops(core, Function("main", 0), simulate_trace(core, trace).stats)
    return sorted(loops, key=lambda loop: -loop.figures.cycles)


@pytest.fixture(scope="module")
def independent_multiply_adds(trace_assembly):
    return trace_assembly(create_loop(repeat_on_accumulators("fmla v{}.4s, v30.4s, v31.4s")))


@pytest.mark.parametrize(
    ("rate", "core_names"),
    [
        (1, "a53 a55 a520"),
        (2, "a510 a76 a77 a78 a710 a715 a720 a725 c1-pro n1 n2"),
        (4, "x1 x2 x3 x4 oryon v1 v2"),
        (6, "x925 c1-ultra"),
    ],
)
def test_independent_multiply_adds_run_near_the_peak_rate(
    independent_multiply_adds, rate, core_names
):
    for name in core_names.split():
        figures = get_figures(find_core(name).name, independent_multiply_adds)
        assert figures.floor_cycles == pytest.approx(24 * ITERATION_COUNT / rate)
        assert figures.floor_cycles * 0.99 <= figures.cycles <= figures.floor_cycles * 1.2, name


@pytest.mark.parametrize(
    ("core_name", "dtype", "accumulator", "expected"),
    [
        ("cortex-a55", "f32", "f32", 4),
        ("cortex-a76", "f16", "f16", 16),
        ("cortex-a76", "f16", "f32", 8),
        ("cortex-a76", "s8", "i32", 32),
        ("neoverse-v2", "u8-per-channel", "i32", 128),
    ],
)
def test_the_peak_follows_the_type_and_the_cores_features(core_name, dtype, accumulator, expected):
    assert get_peak_macs_per_cycle(CORES[core_name], dtype, accumulator) == expected


def test_a_chain_takes_the_forwarding_latency_through_the_accumulator_only(trace_assembly):
    accumulator = trace_assembly(create_loop("fmla v0.4s, v1.4s, v2.4s;" * 10))
    multiplicand = trace_assembly(create_loop("fmla v0.4s, v0.4s, v2.4s;" * 10))
    for core_name, trace, latency in (
        ("neoverse-n1", accumulator, 2),
        ("neoverse-n1", multiplicand, 4),
        ("cortex-a55", accumulator, 4),
    ):
        loop = get_loops(core_name, trace)[0]
        assert loop.figures.cycles / ITERATION_COUNT == pytest.approx(10 * latency, rel=0.01)
        assert (loop.bounds.bottleneck, loop.bounds.dependency_cycles) == (
            "dependency",
            10 * latency,
        )
        assert loop.bounds.dependency_chain == tuple(range(10))


def test_a_chain_passes_through_a_stack_slot(trace_assembly):
    body = "ldr q0, [sp, 32]; fmla v0.4s, v1.4s, v2.4s; str q0, [sp, {}]"
    spilled, copied = (trace_assembly(create_loop(body.format(offset))) for offset in (32, 48))
    loop = get_loops("neoverse-n1", spilled)[0]
    assert loop.bounds.dependency_chain == (0, 1, 2)
    assert loop.figures.cycles / ITERATION_COUNT == pytest.approx(
        loop.bounds.dependency_cycles, 0.02
    )
    assert get_loops("neoverse-n1", copied)[0].bounds.dependency_cycles == 1


@pytest.mark.parametrize(
    ("instruction", "cycles"),
    [
        ("smmla v{}.4s, v30.16b, v31.16b", 0.5),
        ("sdot v{}.4s, v30.16b, v31.4b[1]", 0.5),
        ("smlal2 v{}.4s, v30.8h, v31.8h", 1),  # on one of the two ports
    ],
)
def test_integer_products_count_as_multiply_adds(trace_assembly, instruction, cycles):
    trace = trace_assembly(create_loop(repeat_on_accumulators(instruction)))
    loop = get_loops("cortex-a720", trace)[0]
    assert loop.figures.multiply_adds == 24 * ITERATION_COUNT
    assert loop.figures.floor_cycles == 24 * ITERATION_COUNT * cycles
    assert (loop.bounds.bottleneck, loop.bounds.port_pressure["V0"]) == ("port", 24 * cycles)


def test_a_mix_that_fills_no_port_is_bound_by_dispatch(trace_assembly):
    body = "add v0.4s, v1.4s, v2.4s; add x1, x2, x3; ldr x4, [x19];" * 10
    loop = get_loops("neoverse-n1", trace_assembly(create_loop(body)))[0]
    assert (loop.bounds.bottleneck, loop.bounds.dispatch_cycles) == ("dispatch", 32 / 4)
    assert loop.figures.cycles / ITERATION_COUNT == pytest.approx(8, rel=0.02)


def test_nested_loops_partition_the_instructions(trace_assembly):
    # The inner loop is entered in its middle, and has a cold block after the outer loop.
    body = """mov x1, 7
        1: mov x2, 10; b 3f
        2: tbz x2, 0, 4f
        3: subs x2, x2, 1; b.ne 2b
        subs x1, x1, 1; b.ne 1b; b 5f
        4: nop; b 3b
        5:"""
    trace = trace_assembly(body)
    loops = sorted(get_loops("cortex-a710", trace), key=lambda loop: loop.depth)
    summary = [(each.iteration_count, len(each.instructions), each.is_innermost) for each in loops]
    assert summary == [(1, 4, False), (7, 4, False), (70, 5, True)]
    assert sum(loop.figures.cycles for loop in loops) == get_figures("cortex-a710", trace).cycles


def test_a_compare_leaves_its_operand_and_a_call_costs_a_branch(trace_assembly):
    trace = trace_assembly(create_loop("cmp x1, 6; mul x2, x1, x1; bl 2f; 2:"))
    assert get_figures("neoverse-n1", trace).cycles == pytest.approx(3 * ITERATION_COUNT, rel=0.02)


@pytest.mark.parametrize("core_name", CORES)
def test_every_core_has_a_timing_for_every_class(core_name):
    assert CORES[core_name].pipeline.timings.keys() == CORES["neoverse-n1"].pipeline.timings.keys()


def test_an_opcode_that_cannot_be_decoded_is_never_dropped():
    with pytest.raises(ModelError, match="0xffffffff"):
        decode(0xFFFFFFFF)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Cortex-X4", "cortex-x4"),
        (" Neoverse N1", "neoverse-n1"),
        ("A725", "cortex-a725"),
        ("Arm® Cortex®\u2011A720", "cortex-a720"),
        ("CortexA76", "cortex-a76"),
        ("Qualcomm Oryon", "oryon"),
        ("Lumex C1 Pro", "c1-pro"),
    ],
)
def test_a_core_is_found_by_its_vendors_spelling(text, name):
    assert find_core(text).name == name
