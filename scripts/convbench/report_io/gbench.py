"""Google Benchmark's files, of any version."""

import itertools
import re
import statistics
from dataclasses import dataclass, field
from typing import Any

from convbench.report_io.fields import Fields, is_number, is_time
from convbench.report_io.median import get_median_interval
from convbench.report_io.model import Aggregate, Case, Report, Unmeasured

NON_TIME_AGGREGATES = {"stddev", "cv", "BigO", "RMS"}


@dataclass
class Benchmark:
    """The rows of one registered benchmark. Several benchmarks may have the same name."""

    name: str
    registration_index: tuple[float, float]
    repetitions: list[Fields] = field(default_factory=list)
    repetition_indices: set[float | None] = field(default_factory=set)
    aggregates: dict[str, Fields] = field(default_factory=dict)

    def owns_row(self, row: Fields, statistic: str | None) -> bool:
        """Whether `row`, which has this name and registration index, continues this benchmark."""
        if statistic:
            return statistic not in self.aggregates
        if (index := row.get_optional_number("repetition_index")) is not None:
            return index not in self.repetition_indices
        # Versions without an index write the aggregates last, and keep the iteration count.
        iterations = [each.values.get("iterations") for each in (row, *self.repetitions[:1])]
        return not self.aggregates and iterations[0] == iterations[-1]


def read_rows(document: Fields, report: Report) -> None:
    benchmarks = [
        benchmark
        for benchmark in group_rows(document.get_rows("benchmarks"))
        if benchmark.repetitions or benchmark.aggregates.keys() & {"mean", "median"}
    ]
    rename_duplicates(benchmarks)
    for benchmark in benchmarks:
        if benchmark.repetitions:
            result = read_repetitions(benchmark.name, benchmark.repetitions)
        else:
            result = read_aggregates(benchmark.name, benchmark.aggregates)
        if isinstance(result, Case):
            report.cases[result.name] = result
        else:
            report.unmeasured[result.name] = result


def group_rows(rows: list[Fields]) -> list[Benchmark]:
    names = {row.get_text("name") for row in rows}
    benchmarks = []
    latest: dict[tuple[str, tuple[float, float]], Benchmark] = {}
    for row in rows:
        name, statistic = parse_name(row, names)
        index = (
            row.get_optional_number("family_index") or 0,
            row.get_optional_number("per_family_instance_index") or 0,
        )
        benchmark = latest.get((name, index))
        if not benchmark or not benchmark.owns_row(row, statistic):
            benchmark = latest[name, index] = Benchmark(name, index)
            benchmarks.append(benchmark)
        if statistic:
            benchmark.aggregates[statistic] = row
        else:
            benchmark.repetitions.append(row)
            benchmark.repetition_indices.add(row.get_optional_number("repetition_index"))
    return benchmarks


def rename_duplicates(benchmarks: list[Benchmark]) -> None:
    """Appends (2), (3) and so on in order of registration, which interleaving does not change."""
    groups: dict[str, list[Benchmark]] = {}
    for benchmark in sorted(benchmarks, key=lambda each: each.registration_index):
        groups.setdefault(benchmark.name, []).append(benchmark)
    for name, group in groups.items():
        candidates = (f"{name} ({number})" for number in itertools.count(2))
        for benchmark in group[1:]:
            benchmark.name = next(each for each in candidates if each not in groups)


def parse_name(row: Fields, names: set[str]) -> tuple[str, str | None]:
    """Returns the benchmark's name, and the statistic if `row` is an aggregate."""
    name = row.get_text("name")
    stem, _, suffix = name.rpartition("_")
    if "run_type" in row.values:
        if row.get_text("run_type") != "aggregate":
            return name, None
        return row.get_text("run_name", stem), row.get_text("aggregate_name", suffix) or "unnamed"
    # Old files have only the suffix, and a benchmark may be called BM_mean.
    has_siblings = stem in names or f"{stem}_stddev" in names
    if suffix in NON_TIME_AGGREGATES or (suffix in ("mean", "median") and has_siblings):
        return stem, suffix
    return name, None


def read_failure(name: str, row: Fields) -> Unmeasured | None:
    if row.values.get("error_occurred"):
        return Unmeasured(name, "failed", row.get_text("error_message", "an error occurred"))
    if row.values.get("skipped"):
        return Unmeasured(name, "skipped", row.get_text("skip_message", "no reason given"))
    time = row.values.get("real_time")
    if type(time) not in (int, float):
        row.raise_invalid("real_time", "a number")
    return None if is_time(time) else Unmeasured(name, "failed", f"its time is {time}")


def read_repetitions(name: str, rows: list[Fields]) -> Case | Unmeasured:
    for row in rows:
        if failure := read_failure(name, row):
            return failure
    samples_ns = [row.get_time("real_time") * row.get_unit_ns() for row in rows]
    median_ns, interval_ns = statistics.median(samples_ns), get_median_interval(samples_ns)
    return Case(name, median_ns, samples_ns, rows[0], interval_ns, layer=name)


def read_aggregates(name: str, rows: dict[str, Fields]) -> Case | Unmeasured:
    row = rows.get("mean") or rows["median"]  # the standard deviation is about the mean
    case = read_repetitions(name, [row])
    if isinstance(case, Case) and "stddev" in rows:
        stddev: Any = rows["stddev"].values.get("real_time")
        if is_number(stddev) and stddev >= 0:
            relative_stddev = stddev * rows["stddev"].get_unit_ns() / case.time_ns
            case.aggregate = Aggregate(get_repetition_count(name, row), relative_stddev)
    return case


def get_repetition_count(name: str, row: Fields) -> int:
    if count := row.get_optional_number("repetitions"):
        return int(count)
    match = re.search(r"/repeats:(\d{1,9})", name)
    return int(match[1]) if match else 1
