"""Traces, verifies and models every case of a plan, on all available CPUs."""

import json
import os
import queue
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from convbench.cycles.cores import Core
from convbench.cycles.errors import ModelError
from convbench.cycles.guest import OLD_BUNDLE_MESSAGE, GuestConfig, GuestWorker, Message
from convbench.cycles.model import analyse_loops, compute_figures
from convbench.cycles.results import Figures, Loop
from convbench.cycles.simulator import simulate_trace
from convbench.cycles.symbols import group_by_function
from convbench.cycles.trace import Trace, read_trace
from convbench.errors import CommandError

Row = dict[str, Any]

_MAX_WORKERS = 8
_LAYERS_PER_BATCH = 16
_CHOICE_KEYS = ("kernel", "isa", "accumulator", "algorithm")
_ERROR_KEYS = ("max_abs", "relative_l2", "bound_share")
_SME_COUNT_KEYS = ("instructions", "sme_instructions", "sme_outer_products")


@dataclass
class TraceJob:
    """One case of the plan, on one kernel."""

    case_index: int
    case: Message
    kernel: str | None  # None for the one that the case requests
    row: Row
    figures: Figures | None = None
    profile: dict[str, int] = field(default_factory=dict)  # instructions by function, descending
    loops: list[Loop] = field(default_factory=list)  # by descending cycles, if requested

    def create_request(self, name: str, **fields: Any) -> Message:
        return {"version": self.case["open"]["version"], "request": name, **fields}


@dataclass(frozen=True)
class TraceRunner:
    core: Core
    config: GuestConfig
    plan: Message
    executable: Path
    trace_directory: Path

    def run(self, *, with_loops: bool = False, verify: bool = True) -> list[TraceJob]:
        """Returns, for each case, the job that represents it."""
        # A backend cannot time its kernels under an emulator, so each one is modelled.
        jobs = [
            TraceJob(index, case, kernel, case["row"])
            for index, case in enumerate(self.plan["cases"])
            for kernel in case["kernels"] or [None]
        ]

        def run_job(worker: GuestWorker, job: TraceJob) -> None:
            try:
                self._model_case(job, *self._trace_case(worker, job, verify), with_loops)
            except ModelError as error:
                _mark_unmeasured(job, error.outcome, str(error))

        self._run_batches(jobs, run_job)
        by_case = groupby(jobs, lambda job: job.case_index)
        return [min(group, key=_get_precedence) for _, group in by_case]

    def _trace_case(
        self, worker: GuestWorker, job: TraceJob, verify: bool
    ) -> tuple[Trace, list[Message]]:
        """Traces one iteration, and may verify the case. Returns the trace and code segments."""
        case = job.case
        request = case["open"] | ({"kernel": job.kernel} if job.kernel else {})
        choice = worker.open_case(case["start"], request, self.plan["networks"][case["network"]])
        job.row = job.row | {key: choice[key] for key in _CHOICE_KEYS}
        # A timed iteration is never the first, and a plug-in may initialise itself in its first.
        params = {"warmups": int(case["plugin"]), "iterations": 1, "slices": 1, "quickest": False}
        segments = worker.send_request(job.create_request("trace", **params))["details"]
        if not worker.trace_path.exists():  # the executable emitted no markers
            raise CommandError(OLD_BUNDLE_MESSAGE)
        trace = read_trace(worker.trace_path)
        worker.trace_path.unlink()
        if not verify:  # the next `open` closes the case
            job.row["verified"] = False
            del job.row["error"]
        else:
            reply = worker.send_request(job.create_request("verify", traced=True))
            job.row["error"] = {key: reply[key] for key in _ERROR_KEYS}
            worker.send_request(job.create_request("close", hash=reply["hash"]))
        return trace, [each | {"path": each["path"] or str(self.executable)} for each in segments]

    def _model_case(
        self, job: TraceJob, trace: Trace, segments: list[Message], with_loops: bool
    ) -> None:
        simulation = simulate_trace(self.core, trace)
        figures = compute_figures(self.core, simulation.stats.values())
        if figures.sme_instructions:
            reason = (
                f"SME has no timing model; it executed {figures.instructions:,} instructions, of "
                f"which {figures.sme_instructions:,} are SME and {figures.sme_outer_products:,} "
                "outer products"
            )
            _mark_unmeasured(job, "skipped", reason)
            job.row |= {key: getattr(figures, key) for key in _SME_COUNT_KEYS}
            return
        job.figures = figures
        profile: Counter[str] = Counter()
        for function, stats in group_by_function(simulation, segments).items():
            profile[function.name] += sum(each.execution_count for each in stats.values())
            if with_loops:
                job.loops += analyse_loops(self.core, function, stats)
        job.profile = dict(profile.most_common())
        job.loops.sort(key=lambda loop: -loop.figures.cycles)

    def _run_batches(
        self, jobs: Sequence[TraceJob], run_job: Callable[[GuestWorker, TraceJob], None]
    ) -> None:
        batches: queue.SimpleQueue[list[TraceJob]] = queue.SimpleQueue()
        for _, batch in groupby(sorted(jobs, key=_get_batch_key), _get_batch_key):
            batches.put(list(batch))
        cpus = sorted(os.sched_getaffinity(0))[: min(_MAX_WORKERS, batches.qsize())]
        workers = [
            GuestWorker(self.config, cpu, self.trace_directory / f"{cpu}.trace") for cpu in cpus
        ]
        for _ in workers:
            batches.put([])
        finished: list[TraceJob] = []

        def run_worker(worker: GuestWorker) -> None:
            for batch in iter(batches.get, []):
                for job in batch:
                    run_job(worker, job)
                    finished.append(job)
                    _show_progress(f"modelling {len(finished)} of {len(jobs)}")
                # Otherwise the heap, and so the cache misses, would depend on the earlier batches.
                worker.stop()

        pool = ThreadPoolExecutor(len(workers) or 1)
        try:
            for future in as_completed(pool.submit(run_worker, worker) for worker in workers):
                future.result()
        finally:
            for worker in workers:
                worker.cancel()
            pool.shutdown()
            for worker in workers:
                worker.stop()
            _show_progress("")


def _mark_unmeasured(job: TraceJob, status: str, reason: str) -> None:
    job.row = job.case["unmeasured_row"] | {"status": status, "reason": reason}


def _get_batch_key(job: TraceJob) -> tuple[int, int, str]:
    """A batch runs in one process, where the cases of a layer share its data and the oracle's
    results. Each job of a whole network takes long, so it is a batch by itself, and sorts first."""
    layer = job.row["op_index"]
    if layer is None:
        return -1, job.case_index, job.kernel or ""
    return layer // _LAYERS_PER_BATCH, 0, json.dumps(job.case["start"])


def _get_precedence(job: TraceJob) -> tuple[int, float]:
    """A fault on any kernel is the case's result. Otherwise the fastest kernel is."""
    if job.figures:
        return 1, job.figures.cycles
    return 2 if job.row["status"] == "skipped" else 0, 0


def _show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)
