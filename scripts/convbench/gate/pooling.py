"""Combines the samples of two `run` reports of one build."""

import statistics
from pathlib import Path
from typing import Any

from convbench import files
from convbench.report_io import read_report
from convbench.report_io.median import get_median_interval
from convbench.report_io.model import Case


def get_pooled_fields(earlier: Case, later: Case) -> dict[str, Any]:
    """Returns the keys of `later`'s row that change, in that row's time unit."""
    unit_ns = later.row.get_unit_ns()
    samples = [sample / unit_ns for sample in earlier.samples_ns + later.samples_ns]
    median = statistics.median(samples)
    fields = {"samples": samples, "real_time": median, "interval": get_median_interval(samples)}
    if earlier.mean_ns and later.mean_ns:
        weights = len(earlier.samples_ns), len(later.samples_ns)
        fields["mean_time"] = statistics.fmean((earlier.mean_ns, later.mean_ns), weights) / unit_ns
    if gflops := later.row.get_optional_number("gflops"):
        fields["gflops"] = gflops * later.time_ns / (median * unit_ns)
    return fields


def pool_reports(report_path: Path, later_path: Path) -> None:
    """Replaces `report_path` with the report at `later_path`, with the samples of both."""
    earlier, later = read_report(report_path), read_report(later_path)
    document = files.read_json(later_path)
    for row in document["benchmarks"]:
        if earlier_case := earlier.cases.get(row["name"]):
            row |= get_pooled_fields(earlier_case, later.cases[row["name"]])
    files.write_json(report_path, document)
