"""Annotates a case on the model of an Arm core."""

import argparse
import copy
import re
from collections.abc import Sequence
from pathlib import Path

from convbench.annotate import aarch64
from convbench.annotate.dependencies import ChainBounds, judge_chain
from convbench.annotate.results import Annotation, Finding, HotLoop, ListingLine, LoopModel
from convbench.annotate.spills import find_spills, is_leaf_loop
from convbench.annotate.thrashing import CacheGeometry, find_counted_thrashing
from convbench.arguments import Argument
from convbench.cycles.cores import Core, find_core
from convbench.cycles.results import ExecutedInstruction, Loop
from convbench.cycles.session import open_session
from convbench.errors import CommandError, Status
from convbench.locations import is_source
from convbench.report_io.model import NO_MEMORY

_SIDE_PREFIXES = ("--base-", "--new-")
_MAX_VERIFIED_MACS = 8_000_000  # under the emulator, verification takes 0.17 s for each million
_MIN_CHAIN_RATIO = 1.25  # to the next greatest bound


def _diagnose_loop(loop: Loop, hot_loop: HotLoop, core: Core) -> list[Finding]:
    frequent = [
        each for each in loop.instructions if 4 * each.execution_count >= loop.iteration_count
    ]
    body = {each.offset: aarch64.decode(each.text) for each in frequent}
    misses = {each.offset: each.l1_miss_count / loop.iteration_count for each in frequent}
    runs = {each.offset: each.longest_miss_run for each in frequent}
    cache = CacheGeometry(core.caches[0].size_bytes, core.caches[0].way_count)
    # An outer loop stores one line through several registers, which looks like a sparse access.
    thrashing = find_counted_thrashing(body, misses, runs, cache) if loop.is_innermost else []
    findings = find_spills(hot_loop, body)
    if not is_leaf_loop(hot_loop, body):
        return findings + thrashing
    bounds = loop.bounds
    chain = {loop.instructions[index].offset for index in bounds.dependency_chain}
    other_cycles = max(bounds.port_cycles, bounds.dispatch_cycles, bounds.memory_cycles)
    # A chain through a stack slot is the effect of that spill.
    is_spill = any(each.kind == "spill" and chain.intersection(each.offsets) for each in findings)
    if not is_spill:
        floor_cycles = loop.figures.floor_cycles / loop.iteration_count
        chain_bounds = ChainBounds(bounds.dependency_cycles, other_cycles, floor_cycles)
        findings += judge_chain(body, chain, chain_bounds, _MIN_CHAIN_RATIO)
    return findings + thrashing


def _format_text(instruction: ExecutedInstruction) -> str:
    """Gives a branch's target as an offset in the function, as in a sampled listing."""
    text = instruction.text
    if instruction.category == "branch" and (match := re.search(r"#(-?\d+)$", text)):
        return f"{text[: match.start()]}<{instruction.offset + int(match[1]):+#x}>"
    return text


def _convert_loop(loop: Loop, total_cycles: float, core: Core) -> HotLoop:
    bounds, iteration_count = loop.bounds, loop.iteration_count
    model = LoopModel(
        iteration_count,
        loop.figures.cycles / iteration_count,
        loop.figures.floor_cycles / iteration_count,
        bounds.bottleneck,
        {
            "port": bounds.port_cycles,
            "dependency": bounds.dependency_cycles,
            "dispatch": bounds.dispatch_cycles,
            "memory": bounds.memory_cycles,
        },
        max(bounds.port_pressure, key=bounds.port_pressure.__getitem__, default=""),
        bounds.memory_level,
        loop.figures.cache_misses["l1"] / iteration_count,
    )
    lines = [
        ListingLine(each.offset, _format_text(each), each.category, each.cycles / total_cycles)
        for each in loop.instructions
    ]
    hot_loop = HotLoop(loop.function, loop.depth, loop.is_innermost, lines, model=model)
    hot_loop.findings = _diagnose_loop(loop, hot_loop, core) if loop.depth else []
    return hot_loop


def _model_side(core: Core, args: argparse.Namespace) -> Annotation:
    with open_session(core, args, "annotate") as runner:
        is_verified = runner.plan["cases"][0]["row"]["macs"] <= _MAX_VERIFIED_MACS
        (job,) = runner.run(with_loops=True, verify=is_verified)
    row, figures = job.row, job.figures
    if figures is None:
        status = Status.INCONCLUSIVE if row["status"] in ("skipped", NO_MEMORY) else Status.FAILED
        raise CommandError(f"{row['name']}: {row['status']}: {row['reason']}", status)
    loops = [_convert_loop(loop, figures.cycles, core) for loop in job.loops]
    return Annotation(
        row["name"],
        row["kernel"],
        str(args.bundle or args.source or ""),
        "modelled",
        {"cycles": figures.cycles, "floor_cycles": figures.floor_cycles},
        sorted(loops, key=lambda loop: -loop.share),
        core.name,
        core.describe_accuracy(),
        is_verified,
    )


def _get_side_arguments(
    args: argparse.Namespace, prefix: str, build: Path | None
) -> argparse.Namespace:
    """Turns this side's options into plain ones, and drops the other side's."""
    side = copy.copy(args)
    own = {
        f"--{each.option.removeprefix(prefix)}": each.value
        for each in args.forwarded
        if each.option and each.option.startswith(prefix)
    }
    if directory := own.pop("--xnnpack", None):
        side.xnnpack = Path(directory)
    side.forwarded = [
        each
        for each in args.forwarded
        if each.option and each.option not in own and not each.option.startswith(_SIDE_PREFIXES)
    ]
    options = {each.option for each in args.forwarded}
    if options & {"--base-xnnpack", "--new-xnnpack"} and "--backend" not in {*options, *own}:
        own["--backend"] = "xnnpack"
    side.forwarded += [*(Argument(*item) for item in own.items()), Argument("--single-case", None)]
    if build:
        side.source, side.bundle = (build, None) if is_source(build) else (None, build)
    return side


def model_case(args: argparse.Namespace) -> list[Annotation]:
    """Returns one annotation, or those of the base and the new side."""
    core = find_core(args.core)
    forwarded: Sequence[Argument] = args.forwarded
    builds = [Path(str(each.value)) for each in forwarded if each.option is None]
    if len(builds) not in (0, 2):
        raise CommandError("with --core, annotate takes two bundles or source trees, or none")
    is_paired = builds or any(str(each.option).startswith(_SIDE_PREFIXES) for each in forwarded)
    return [
        _model_side(core, _get_side_arguments(args, prefix, builds[index] if builds else None))
        for index, prefix in enumerate(_SIDE_PREFIXES[: 2 if is_paired else 1])
    ]
