"""`ci.sh nightly`."""

import json
import shutil

import pytest

from builds import ROOT
from reporting import case, make_samples, make_unmeasured, run_report
from repositories import git


def make_night(samples, *rows, **context):
    return run_report(case("a", samples), *rows, **context)


def run_night(workspace, *reports, options=()):
    return workspace.run_script("nightly", "./program", *options, reports=reports).returncode


def get_baseline_us(workspace):
    return workspace.read_json("build-ci/verdicts.json")["totals"][0]["base_ns"] / 1000


@pytest.fixture
def origin(workspace, tmp_path):
    path = tmp_path / "origin.git"
    git(tmp_path, "init", "-q", "--bare", path)
    git(workspace.directory, "remote", "add", "origin", path)
    return path


def test_the_history_is_kept_on_a_branch_and_each_device_has_its_own_baseline(workspace, origin):
    other_cpu, other_caches = {"cpu": {"name": "Other"}}, {"caches": [{"size": 65536}]}
    nights = (100, {}, 0), (300, other_cpu, 0), (300, other_caches, 0), (200, {}, 1)
    for time, machine, status in nights:
        shutil.rmtree(workspace.directory / "build-ci", ignore_errors=True)  # as on a new runner
        report = make_night(time, **machine)
        assert run_night(workspace, report, options=["--branch", "history"]) == status

    paths = git(origin, "ls-tree", "-r", "--name-only", "history").splitlines()
    devices = ["chip-48k", "chip-48k", "chip-64k", "other-48k"]
    assert [path.split("/")[0] for path in paths] == [f"{device}-measured" for device in devices]
    assert json.loads(git(origin, "show", f"history:{paths[1]}")) == report
    assert "History of 4 reports" in workspace.read_text("build-ci/report.html")
    assert git(workspace.directory, "status", "--porcelain", "--untracked-files=no") == ""


def test_a_push_during_the_measurement_loses_neither_night(workspace, origin):
    other_job = f"{ROOT}/scripts/ci.sh nightly ./program --out other --branch history"
    workspace.write_text("wrapper", f'#!/bin/sh\n{other_job} && exec ./program "$@"\n', 0o755)
    reports = make_night(100), make_night(100)
    result = workspace.run_script("nightly", "./wrapper", "--branch", "history", reports=reports)
    assert result.returncode == 0, result.stderr
    assert len(git(origin, "ls-tree", "-r", "--name-only", "history").splitlines()) == 2


def test_a_rejected_push_is_no_regression_and_hides_none(workspace, origin):
    (origin / "hooks").mkdir(exist_ok=True)
    (origin / "hooks/pre-receive").symlink_to("/bin/false")
    for time, status in ((100, 2), (200, 1)):
        assert run_night(workspace, make_night(time), options=["--branch", "history"]) == status
        assert "could not be pushed" in workspace.read_text("job.md")


@pytest.mark.parametrize(
    "options", [("--out", "program/out"), ("--history", "program/history"), ("--branch", "history")]
)
def test_an_unusable_directory_or_remote_is_no_regression(workspace, options):
    assert run_night(workspace, make_night(100), options=options) == 2


def test_a_wrong_result_fails_every_night(workspace):
    for _ in range(2):
        assert run_night(workspace, make_night(100, make_unmeasured("b", "wrong"))) == 1
        assert "Regression: net/b/native/f16" in workspace.read_text("job.md")


def test_a_slower_night_is_no_baseline_until_it_is_accepted_once(workspace):
    assert [run_night(workspace, make_night(time)) for time in (100, 200, 200)] == [0, 1, 1]
    workspace.write_text("accepted-changes.txt", "*/a/* 110%\n")
    assert [run_night(workspace, make_night(time)) for time in (200, 400)] == [0, 1]
    assert get_baseline_us(workspace) == 200


def test_a_vanished_case_fails_every_night(workspace):
    nights = make_night(100, case("b", 100)), make_night(100), make_night(100)
    assert [run_night(workspace, night) for night in nights] == [0, 1, 1]


def test_unreadable_and_broken_reports_in_the_history_are_no_baseline(workspace):
    reports = make_night(100), make_night(200, make_unmeasured("b", "wrong"))
    texts = [*map(json.dumps, reports), '{"context": {']
    (workspace.directory / "history").mkdir()
    for index, text in enumerate(texts):
        workspace.write_text(f"history/chip/2026010{index}.json", text)
    assert run_night(workspace, make_night(200), options=["--history", "history"]) == 1
    assert get_baseline_us(workspace) == 100


def test_another_selection_has_its_own_baseline(workspace):
    filtered = run_report(case("b", 100), options={"filter": "b"})
    nights = make_night(100), filtered, make_night(200)
    assert [run_night(workspace, night) for night in nights] == [0, 0, 1]


def test_the_samples_of_inconclusive_measurements_add_up(workspace):
    assert run_night(workspace, make_night(100)) == 0
    assert run_night(workspace, make_night([129, 131]), make_night([130, 132])) == 1
    (row,) = workspace.read_json("build-ci/run.json")["benchmarks"]
    assert (row["samples"], row["real_time"]) == ([129, 131, 130, 132], 130.5)


def test_an_inconclusive_night_is_no_baseline_even_if_it_is_allowed(workspace):
    assert run_night(workspace, make_night(100)) == 0
    noisy = [make_night(make_samples(120, 0.5))] * 3
    assert run_night(workspace, *noisy) == 3
    assert run_night(workspace, *noisy, options=["--allow-inconclusive"]) == 0
    assert get_baseline_us(workspace) == 100


def test_a_baseline_that_is_too_noisy_is_replaced(workspace):
    assert run_night(workspace, *[make_night(make_samples(100, 0.7))] * 3) == 0
    assert run_night(workspace, *[make_night(110)] * 3) == 3
    assert run_night(workspace, make_night(110)) == 0
