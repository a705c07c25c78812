"""Collects program counters and data addresses from a worker that is looping."""

import contextlib
import os
import random
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence

from convbench.annotate import host
from convbench.annotate.process_code import ProcessCode
from convbench.annotate.ptrace import Registers, Tracer, list_running_threads

_MEAN_INTERVAL_S = 0.0005
_MIN_SAMPLE_COUNT = 300
_MAX_EXTRA_S = 10  # on a busy machine, to reach that count
_TRACE_TIMEOUT_S = 2


def _stop_threads_repeatedly(
    tracer: Tracer, pids: Sequence[int], timeout_s: float
) -> Generator[tuple[int, int, Registers], None, None]:
    """Yields the process, the thread and its registers while that thread is stopped. The intervals
    are random, so that they cannot lock to the period of the loop."""
    intervals = random.Random(0)
    previous: dict[int, Registers] = {}
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline and any(os.path.exists(f"/proc/{pid}") for pid in pids):
        time.sleep(intervals.uniform(0, 2 * _MEAN_INTERVAL_S))
        for pid in pids:
            for thread in list_running_threads(pid):
                with contextlib.suppress(ProcessLookupError), tracer.stop_thread(thread):
                    registers = tracer.read_registers()
                    if registers != previous.get(thread):  # else it was waiting for a CPU
                        yield pid, thread, registers
                    previous[thread] = registers


def sample_program_counters(pids: Sequence[int], duration_s: float) -> dict[int, Counter[int]]:
    """Returns the number of samples by process and address."""
    samples: dict[int, Counter[int]] = defaultdict(Counter)
    deadline = time.monotonic() + duration_s
    stops = _stop_threads_repeatedly(Tracer(), pids, duration_s + _MAX_EXTRA_S)
    with contextlib.closing(stops):
        for sample_count, (pid, _, registers) in enumerate(stops, 1):
            samples[pid][registers["pc"]] += 1
            if sample_count >= _MIN_SAMPLE_COUNT and time.monotonic() >= deadline:
                break
    return samples


@contextlib.contextmanager
def _share_cpu_with(thread: int) -> Iterator[None]:
    """A single step is several times faster if it wakes no other CPU."""
    previous = os.sched_getaffinity(0)
    os.sched_setaffinity(0, os.sched_getaffinity(thread))
    try:
        yield
    finally:
        os.sched_setaffinity(0, previous)


def trace_loop(
    pid: int, code: ProcessCode, addresses: Collection[int], step_count: int
) -> list[Registers]:
    """Waits until a thread is at one of `addresses`, and single-steps it. Returns the registers
    before each execution of an instruction at those addresses."""
    tracer = Tracer()
    trace = []
    stops = _stop_threads_repeatedly(tracer, [pid], _TRACE_TIMEOUT_S)
    with contextlib.closing(stops), contextlib.suppress(ProcessLookupError):
        stop = next((stop for stop in stops if stop[2]["pc"] in addresses), None)
        if stop is None:
            return []
        _, thread, registers = stop
        deadline = time.monotonic() + _TRACE_TIMEOUT_S
        with _share_cpu_with(thread):
            for _ in range(step_count):
                if registers["pc"] in addresses:
                    trace.append(registers)
                elif code.read_bytes(registers["pc"], len(host.SYSTEM_CALL)) == host.SYSTEM_CALL:
                    break  # it may block
                if time.monotonic() > deadline or not tracer.step_instruction():
                    break
                registers = tracer.read_registers()
    return trace
