"""Reports that the executable wrote."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

THEIR_COMPARE = Path("/usr/share/benchmark/compare.py")  # Debian's libbenchmark-tools
SELECTION = ["--filter", "b0[12]", "--budget", "1"]


@pytest.fixture(scope="module")
def runs(native, tmp_path_factory):
    paths = [tmp_path_factory.mktemp("runs") / "run.json" for _ in range(2)]
    for path in paths:
        result = native.run("run", *SELECTION, "-o", path)
        assert result.returncode == 0, result.stderr
    return paths


def times(path):
    return {row["name"]: row["real_time"] for row in json.loads(path.read_text())["benchmarks"]}


def test_google_benchmark_s_compare_reads_two_reports_and_finds_our_changes(
    compare, runs, tmp_path
):
    command = [
        sys.executable,
        "-B",
        THEIR_COMPARE,
        "-d",
        tmp_path / "theirs.json",
        "benchmarks",
        *runs,
    ]
    subprocess.run(command, check=True, capture_output=True)
    rows = json.loads((tmp_path / "theirs.json").read_text())
    theirs = {row["name"]: row["measurements"][0]["time"] for row in rows}
    del theirs["OVERALL_GEOMEAN"]
    assert theirs.keys() == times(runs[0]).keys()
    ours = compare(*runs).json
    # Theirs always compares medians, and a disturbed case of ours is judged by its mean.
    by_median = [row for row in ours["cases"] if "by the mean" not in (row["note"] or "")]
    changes = {row["name"]: row["change"] for row in by_median}
    assert len(changes) > len(theirs) / 2
    assert changes == pytest.approx({name: theirs[name] for name in changes})
    assert (ours["comparable"], ours["differences"]) == (True, [])


def test_a_paired_report_keeps_its_intervals_and_has_the_totals_of_a_run(
    compare, native, runs, tmp_path
):
    path = tmp_path / "paired.json"
    backends = ["--base-backend", "reference", "--new-backend", "native"]
    assert native.run("ab", *backends, *SELECTION, "-o", path).returncode == 0
    report, judged = json.loads(path.read_text()), compare(path).json
    stored = {row["name"]: row["change"]["low"] for row in report["benchmarks"] + report["totals"]}
    assert {row["name"]: row["low"] for row in judged["cases"] + judged["totals"]} == stored
    separate = {row["name"] for row in compare(*runs).json["totals"] if "/native/" in row["name"]}
    assert {row["name"] for row in judged["totals"]} == separate
    assert [each["base"] for each in judged["differences"]] == ["reference"]
