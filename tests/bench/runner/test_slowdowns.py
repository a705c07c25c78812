"""Slowdowns that the quickest loop hides, or that leave no time for many pairs.

The injected slowdowns are so large that no noise changes the verdict.
"""

import json
import re

import pytest

from jobs import TINY, get_faulty_plugin, run_job, write_script

pytestmark = pytest.mark.exclusive

LAYER = ("--conv", "in=1x32x32x16,out=16,k=3,name=a", "--dtype", "f32")


def create_sides(native, directory, fault, count):
    """A correct base and a new side with the fault."""
    body = f'export FAULT={fault} FAULT_COUNT={count}\nexec "{native.executable}" "$@"'
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty"]
    return [native.executable, write_script(directory / "new", body), *options]


def compare(native, directory):
    result = native.run("compare", directory / "report.json", "--json", "-")
    cases = json.loads(result.stdout)["cases"]
    return result.returncode, {case["name"].split("/")[1]: case["verdict"] for case in cases}


@pytest.mark.parametrize(
    ("fault", "period"), [("periodic", 10), ("periodic", 50), ("periodic-wait", 20)]
)
def test_an_occasional_slow_call_is_slower_by_the_mean(native, tmp_path, fault, period):
    sides = create_sides(native, tmp_path, fault, period)
    report, result = run_job(
        native, tmp_path, "ab", *sides, *LAYER, "--threshold", "15", "--budget", "120"
    )
    (row,) = report["benchmarks"]
    assert row["change"]["statistic"] == "mean"
    assert row["long_iterations"] >= period
    assert re.search(r"^a +faulty .* mean \+", result.stdout, re.M)
    assert compare(native, tmp_path) == (1, {"a": "slower"})
    assert report["totals"][0]["change"]["low"] > 0.15


def test_run_shows_a_mean_that_departs_from_the_median(native, tmp_path):
    options = ["--plugin", get_faulty_plugin(native), "--backend", "faulty", "--budget", "3"]
    env = {"FAULT": "periodic", "FAULT_COUNT": "10"}
    report, result = run_job(native, tmp_path, "run", *LAYER, *options, env=env)
    (row,) = report["benchmarks"]
    assert row["mean_time"] > 1.1 * row["real_time"]
    assert re.search(r"^ +mean +[\d.]+$", result.stdout, re.M)


def test_a_gross_slowdown_is_decided_even_past_the_budget(native, tmp_path):
    sides = create_sides(native, tmp_path, "slow", 400)
    report, _ = run_job(native, tmp_path, "ab", *sides, *TINY, "--budget", "0.01")
    assert [row["change"]["pairs"] for row in report["benchmarks"]] == [3, 1]
    assert compare(native, tmp_path) == (1, {"a": "slower", "b": "unsure"})


def test_a_slow_case_does_not_take_the_pairs_of_the_others(native, tmp_path):
    sides = create_sides(native, tmp_path, "slow", 20000)
    report, _ = run_job(native, tmp_path, "ab", *sides, *TINY, "--threshold", "30")
    slow, other = (row["change"] for row in report["benchmarks"])
    assert slow["low"] > 100
    assert other["low"] is not None
    assert slow["pairs"] < other["pairs"]


def test_slow_verification_leaves_time_for_sampling(native, tmp_path):
    # The first worker only describes its build, and the second verifies.
    delay = f'echo >>"{tmp_path}/starts"; [ "$(wc -l <"{tmp_path}/starts")" = 2 ] && sleep 1.5'
    new = write_script(tmp_path / "new", f'{delay}\nexec "{native.executable}" "$@"')
    options = ["--backend", "native", "--budget", "1.5"]
    report, _ = run_job(native, tmp_path, "ab", native.executable, new, *LAYER, *options)
    (row,) = report["benchmarks"]
    assert report["context"]["duration_s"] > 1.5
    assert row["change"]["pairs"] > 1


def test_resuming_adds_to_the_earlier_samples(sanitized, tmp_path):
    command = ["ab", *TINY, "--budget", "2", "--threshold", "0.001"]
    first, _ = run_job(sanitized, tmp_path, *command)
    second, _ = run_job(
        sanitized, tmp_path, *command[:-3], "6", *command[-2:], "--resume", tmp_path / "report.json"
    )
    for before, after in zip(first["benchmarks"], second["benchmarks"], strict=True):
        count = len(before["samples"])
        assert after["samples"][:count] == before["samples"]
        assert after["base"]["samples"][:count] == before["base"]["samples"]
        assert len(after["samples"]) == len(after["rounds"]) > count
    assert second["totals"][0]["change"]["pairs"] > first["totals"][0]["change"]["pairs"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda report: report["context"]["build"].update(code_id="0"), "new side's code has"),
        (lambda report: report["context"]["options"].update(seed=2), "--seed has changed"),
        (lambda report: report["context"]["options"].update(cache="cold"), "--cache has changed"),
        (lambda report: report["context"]["options"].update(layout="nchw"), "--layout has changed"),
        (lambda report: report["context"]["options"].update(bias="b.npy"), "--bias has changed"),
        (lambda report: report["context"].pop("paired"), "not a report of `ab`"),
        (lambda report: report["benchmarks"][0]["base"]["samples"].append(1), "missing or invalid"),
        (lambda report: report["not_measured"].append({"status": "wrong"}), "status 'wrong'"),
    ],
)
def test_samples_of_another_measurement_are_not_resumed(native, tmp_path, damage, cause):
    report, _ = run_job(native, tmp_path, "ab", *TINY, "--budget", "0.01")
    damage(report)
    path = tmp_path / "report.json"
    path.write_text(text := json.dumps(report))
    result = native.run("ab", *TINY, "--resume", path, "-o", path)
    assert (result.returncode, path.read_text()) == (2, text)
    assert cause in result.stderr
