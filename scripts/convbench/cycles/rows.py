"""The report: the executable's own rows and context, with cycles instead of times."""

from collections.abc import Sequence
from typing import Any

from convbench.cycles.cores import Core
from convbench.cycles.limits import get_peak_macs_per_cycle
from convbench.cycles.trace_runner import Row, TraceJob

_PROFILE_LINES = 5
_MODEL_VERSION = 2  # increment it when a change to the model moves the figures


def make_report(core: Core, context: Row, jobs: Sequence[TraceJob]) -> dict[str, Any]:
    rows: list[Row] = []
    missing = []
    for job in jobs:
        if job.figures:
            rows.append(_create_modelled_row(core, job, len(rows)))
        # `--kernel all` offers every variant to every layer.
        elif (
            job.row["status"] != "skipped" or "variant" not in job.row or "instructions" in job.row
        ):
            missing.append(job.row)
    return {"context": _create_context(core, context), "benchmarks": rows, "not_measured": missing}


def _get_limit_cycles(core: Core, row: Row, floor_cycles: float) -> float:
    """The floor counts unused lanes and scalar code as work, so it is the limit only if lower:
    for a kernel that skips the padding, or saves multiplications as Winograd does."""
    peak_cycles: float = row["macs"] / get_peak_macs_per_cycle(
        core, row["dtype"], row["accumulator"]
    )
    return min(filter(None, (peak_cycles, floor_cycles)), default=0)


def _create_modelled_row(core: Core, job: TraceJob, row_index: int) -> Row:
    figures = job.figures
    assert figures
    return job.row | {
        "family_index": row_index,
        "iterations": 1,
        "real_time": figures.cycles,
        "cpu_time": figures.cycles,
        "time_unit": "ns",
        "interval": None,
        "samples": [figures.cycles],
        "modelled_cycles": figures.cycles,
        "limit_time": _get_limit_cycles(core, job.row, figures.floor_cycles),
        **{key: value for key, value in figures._asdict().items() if not key.startswith("sme_")},
        "traced_function": next(iter(job.profile)),
        "profile": dict(list(job.profile.items())[:_PROFILE_LINES]),
    }


def _create_context(core: Core, context: Row) -> Row:
    """Keeps nothing of the host that would make two reports of one build differ."""
    cluster = context["cpu"]["clusters"][0]
    placement = {"core": core.name, "cpus": [0]}
    sizes = ", ".join(f"{cache.name.upper()} {cache.size_bytes >> 10} KiB" for cache in core.caches)
    notes = [
        f"Modelled, not measured: {core.name}, one thread, warm caches ({sizes}). "
        "Times are cycles at 1 GHz.",
        core.describe_accuracy(),
    ]
    if not context["options"]["verify"]:
        notes.append("The outputs were not verified (--no-verify).")
    notes += (note for note in context["notes"] if "cpuinfo" in note)
    kept = {key: value for key, value in context.items() if key != "load_avg"}
    return kept | {
        "figures": "modelled",
        "cycle_model_version": _MODEL_VERSION,
        "model_error": core.accuracy and core.accuracy._asdict(),
        "executable": "convbench",
        "num_cpus": 1,
        "mhz_per_cpu": 1000,
        "caches": [],
        "cpu_scaling_enabled": False,
        "cpu": context["cpu"]
        | {"name": core.name, "clusters": [cluster | placement | {"caches": []}]},
        "cores": [{"cluster": cluster["name"], **placement}],
        "notes": notes,
    }
