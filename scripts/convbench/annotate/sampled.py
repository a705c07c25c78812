"""Annotates a case on this machine. bench/cli/cmd_loop.c keeps its worker running meanwhile."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from convbench import locations
from convbench.annotate import host
from convbench.annotate.dependencies import find_dependency_chain
from convbench.annotate.process_code import Function, ProcessCode
from convbench.annotate.ptrace import list_group_processes
from convbench.annotate.results import Annotation, Finding, HotLoop, ListingLine
from convbench.annotate.sampler import sample_program_counters, trace_loop
from convbench.annotate.spills import find_spills, is_leaf_loop
from convbench.annotate.thrashing import (
    TracedAccess,
    find_traced_thrashing,
    has_sparse_accesses,
    read_l1_geometry,
)
from convbench.errors import CommandError, Status
from convbench.loop_nest import Region, find_regions

DEFAULT_DURATION_S = 1.0

_MAX_FUNCTION_COUNT = 24
_STEP_COUNT = 2000
_LONG_STEP_COUNT = 24000  # for a loop that has all the time; others get their share


class _SampledLoop(NamedTuple):
    loop: HotLoop
    origin: int  # the address of offset 0


def _create_loop(
    code: ProcessCode, function: Function, region: Region, shares: Mapping[int, float]
) -> _SampledLoop:
    origin = function.start
    lines = []
    for address in sorted(region.addresses):
        text = code.texts[address]
        operation = host.decode(text)
        if operation.target is not None:
            text = text.replace(f"{operation.target:#x}", f"<{operation.target - origin:+#x}>")
        elif operation.flow == "call" and (target := re.search(r" (0x\w+)$", text)):
            callee = code.find_function(int(target[1], 16))
            text = text.replace(target[1], f"<{callee.name}>") if callee else text
        lines.append(
            ListingLine(address - origin, text, operation.category, shares.get(address, 0))
        )
    return _SampledLoop(HotLoop(function.name, region.depth, region.is_innermost, lines), origin)


def _find_sampled_loops(code: ProcessCode, samples: Counter[int]) -> list[_SampledLoop]:
    """Returns the loops that have samples, hottest first."""
    shares_by_function: dict[Function, dict[int, float]] = defaultdict(dict)
    for address, sample_count in samples.items():
        if function := code.find_function(address):
            shares_by_function[function][address] = sample_count / samples.total()
    ranking = sorted(shares_by_function.items(), key=lambda item: -sum(item[1].values()))
    loops = []
    for function, shares in ranking[:_MAX_FUNCTION_COUNT]:
        graph = code.build_graph(function, shares)
        for region in find_regions(graph, function.start if function.has_entry else None):
            if not shares.keys().isdisjoint(region.addresses):
                loops.append(_create_loop(code, function, region, shares))
    return sorted(loops, key=lambda each: -each.loop.share)


def _diagnose_loop(pid: int, code: ProcessCode, sampled: _SampledLoop) -> list[Finding]:
    loop, origin = sampled
    body = {line.offset: host.decode(code.texts[origin + line.offset]) for line in loop.lines}
    cache = read_l1_geometry(min(os.sched_getaffinity(pid)))
    for step_count in (_STEP_COUNT, round(loop.share * _LONG_STEP_COUNT)):
        trace = trace_loop(
            pid, code, {origin + each for each in body}, max(step_count, _STEP_COUNT)
        )
        accesses = [
            TracedAccess(registers["pc"] - origin, address, access.size_bytes)
            for registers in trace
            for access in body[registers["pc"] - origin].accesses
            if (address := access.get_address(registers)) is not None
        ]
        findings = find_traced_thrashing(accesses, cache)
        if findings or not has_sparse_accesses(accesses, cache):
            break
    # Leave out rare paths, if the trace has enough iterations to tell.
    counts = Counter(registers["pc"] - origin for registers in trace)
    if (iteration_count := max(counts.values(), default=0)) >= 4:
        body = {offset: body[offset] for offset in body if 4 * counts[offset] >= iteration_count}
    chains = find_dependency_chain(body) if is_leaf_loop(loop, body) else []
    return [*find_spills(loop, body), *chains, *findings]


def _annotate_target(target: Mapping[str, Any], duration_s: float, diagnose: bool) -> Annotation:
    """`target` is a line of `convbench loop`. Raises OSError if its worker has exited."""
    if target["emulated"]:
        raise CommandError(f"{target['executable']} runs under an emulator: give --core")
    # A wrapper script may have started the worker as its child.
    pids = list_group_processes(target["process_group"])
    samples = sample_program_counters(pids, max(duration_s, 1e-9 * target["time_ns"]))
    if not samples:
        raise ProcessLookupError("the worker gave no sample")
    pid = max(samples, key=lambda pid: samples[pid].total())
    with contextlib.closing(ProcessCode(pid)) as code:
        sampled = _find_sampled_loops(code, samples[pid])
        figures = {"time_ns": target["time_ns"], "sample_count": samples[pid].total()}
        annotation = Annotation(
            target["name"],
            target["kernel"],
            target["executable"],
            "sampled",
            figures,
            [each.loop for each in sampled],
        )
        for each in sampled[: len(annotation.hot_loops) if diagnose else 0]:
            if each.loop.depth:
                each.loop.findings = _diagnose_loop(pid, code, each)
    return annotation


@contextlib.contextmanager
def _run_loop_command(options: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """If the command fails, raises CommandError with its message and status. That replaces the
    OSError that the block gets when a worker crashes."""
    command = [str(locations.executable()), "loop", *options]
    failure = None
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, bufsize=0) as process:
            try:
                yield process
            except OSError as error:
                failure = error
                process.communicate()
            except BaseException:
                process.terminate()
                raise
        log.seek(0)
        earlier_output, _, message = log.read().rpartition("convbench: ")
    if not process.returncode:
        sys.stderr.write(earlier_output and f"{earlier_output}convbench: ")
        sys.stderr.write(message)
        if failure:
            raise failure
        return
    sys.stderr.write(earlier_output)
    message = re.sub(r"^(loop|ab)(?= )|(?<=`convbench )loop", "annotate", message.strip())
    status = Status(process.returncode) if process.returncode in tuple(Status) else Status.FAILED
    raise CommandError(message or f"the executable ended with status {process.returncode}", status)


def sample_case(
    options: Sequence[str], duration_s: float = DEFAULT_DURATION_S, *, diagnose: bool = True
) -> list[Annotation]:
    """`options` select one case, as those of `run` or `ab` do. Returns one annotation, or those of
    the base and the new side."""
    annotations = []
    with _run_loop_command(options) as process:
        assert process.stdin and process.stdout
        for line in process.stdout:
            annotations.append(_annotate_target(json.loads(line), duration_s, diagnose))
            process.stdin.write(b"\n")
    return annotations
