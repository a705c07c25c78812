"""Synthetic reports for the tests of the scripts, and a way to run a script on them."""

import contextlib
import io
import json
import statistics
from dataclasses import dataclass

from convbench.__main__ import main

BUILD = {
    "version": "0.1.0",
    "commit": "c0ffee1",
    "compiler": "gcc 12",
    "flags": "-O3",
    "code_id": "1",
}


def make_context(**changes):
    peaks = {"gflops": {"f16/f32": 200.0}, "bandwidth": [{"bytes": 1 << 20, "gb_per_s": 100.0}]}
    return {
        "date": "2026-01-01T00:00:00+00:00",
        "host_name": "host",
        "executable": "convbench",
        "num_cpus": 2,
        "mhz_per_cpu": 3000,
        "caches": [{"type": "Data", "level": 1, "size": 49152, "num_sharing": 1}],
        "library_build_type": "release",
        "format_version": 1,
        "figures": "measured",
        "build": dict(BUILD),
        "libraries": {"xnnpack": "1"},
        "cpu": {"name": "Chip", "architecture": "x86_64", "features": [], "clusters": []},
        "cores": [{"cluster": "prime", "core": "Core", "cpus": [1], "peaks": peaks}],
        "options": {},
        **changes,
    }


def make_identity(layer, backend="native", kind="pointwise", cluster="prime"):
    return {
        "name": f"net/{layer}/{backend}/f16" + ("" if cluster == "prime" else f"/cpu:{cluster}"),
        "model": "net",
        "layer": layer,
        "op_index": None if kind == "network" else 0,
        "kind": kind,
        "class": kind,
        "backend": backend,
        "dtype": "f16",
        "threads": 1,
        "cluster": cluster,
        "cache": "warm",
    }


def make_samples(time, spread=0.002, count=11):
    return [time * (1 + spread * (2 * (7 * i % count) / (count - 1) - 1)) for i in range(count)]


def make_measurement(samples):
    samples = samples if isinstance(samples, list) else make_samples(samples)
    median = statistics.median(samples)
    return {
        "iterations": 10,
        "real_time": median,
        "cpu_time": median,
        "time_unit": "us",
        "samples": samples,
        "interval": [min(samples), max(samples)] if len(samples) >= 6 else None,
        "verified": True,
        "kernel": "gemm",
        "accumulator": "f32",
    }


def case(layer, samples, backend="native", kind="pointwise", cluster="prime", **changes):
    """`samples` are in microseconds: a list, or the median of evenly spread samples."""
    row = make_identity(layer, backend, kind, cluster)
    defaults = {
        "run_name": row["name"],
        "run_type": "iteration",
        "repetitions": 1,
        "repetition_index": 0,
    }
    work = {"macs": 1_000_000, "bytes": 100_000, "shape": "56x56x24>72 k1 s1"}
    return row | defaults | work | make_measurement(samples) | changes


def make_unmeasured(layer, status, backend="native", **changes):
    return (
        make_identity(layer, backend) | {"status": status, "reason": f"why it {status}"} | changes
    )


def run_report(*rows, **changes):
    return {
        "context": make_context(**changes),
        "benchmarks": [row for row in rows if "status" not in row],
        "not_measured": [row for row in rows if "status" in row],
    }


def make_change(estimate, half_width):
    low, high = (
        (None, None) if half_width is None else (estimate - half_width, estimate + half_width)
    )
    return {"estimate": estimate, "low": low, "high": high, "pairs": 50}


def make_pair(layer, change, half_width=0.002, time=100.0, **options):
    row = case(layer, time * (1 + change), **options)
    base = make_measurement(time) | {"name": row["name"], "backend": row["backend"]}
    return row | {"base": base, "change": make_change(change, half_width)}


def make_paired_report(*rows, total_half_width=0.001, **changes):
    base = {
        "executable": "old",
        "figures": "measured",
        "build": dict(BUILD),
        "libraries": {"xnnpack": "1"},
    }
    paired = {"threshold": 0.015, "total_threshold": 0.01, "confidence": 0.95, "same_code": False}
    report = run_report(*rows, paired=paired | {"base": base}, **changes)
    groups = {}
    for row in report["benchmarks"]:
        if row["kind"] != "network":
            groups.setdefault(row["backend"], []).append(row)
    report["totals"] = []
    for backend, members in groups.items():
        before = sum(row["base"]["real_time"] for row in members)
        after = sum(row["real_time"] for row in members)
        report["totals"].append(
            {
                "name": f"net/total/{backend}/f16",
                "backend": backend,
                "class": None,
                "cases": [row["name"] for row in members],
                "threshold": 0.01,
                "base_time": before,
                "new_time": after,
                "time_unit": "us",
                "change": make_change(after / before - 1, total_half_width),
            }
        )
    return report


def make_gbench_row(name, time, **changes):
    defaults = {"run_name": name, "run_type": "iteration", "iterations": 100, "time_unit": "ns"}
    return {"name": name, **defaults, "real_time": time, "cpu_time": time, **changes}


def make_gbench_report(*rows, **changes):
    return {
        "context": {"date": "2026-01-01 00:00:00", "num_cpus": 4, **changes},
        "benchmarks": list(rows),
    }


def save(directory, *documents):
    """Each is a document, the text of one, or the path of one."""
    paths = []
    for number, document in enumerate(documents):
        path = document
        if isinstance(document, dict | list | str):
            path = directory / f"report {number}.json"
            text = document if isinstance(document, str) else json.dumps(document, indent=1)
            path.write_text(text, encoding="utf-8")
        paths.append(path)
    return paths


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    json: dict | None = None

    @property
    def text(self):
        """The output as if no line had been wrapped."""
        return " ".join(self.stdout.split())

    def get_row(self, part):
        (found,) = (row for row in self.json["cases"] + self.json["totals"] if part in row["name"])
        return found


def run_command(*args):
    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = main([str(arg) for arg in args])
    return Result(status, stdout.getvalue(), stderr.getvalue())


def summarise(build, report):
    """Returns `report` with the executable's summary, and the summary's text."""
    result = json.loads(build.run("summarise", input=json.dumps(report), check=True).stdout)
    return result["report"], result["text"]
