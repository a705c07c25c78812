"""`ci.sh gate`."""

import shutil
import subprocess

import pytest

from builds import ROOT
from reporting import make_pair, make_paired_report, make_unmeasured
from repositories import git

GATE = ("gate", "./program", "./program")
QUIET, SLOWER = make_paired_report(make_pair("a", 0)), make_paired_report(make_pair("a", 0.1))
NOISY = make_paired_report(make_pair("a", 0, 0.1), total_half_width=0.1)
NO_INTERVAL = make_paired_report(make_pair("a", 0), make_pair("b", 35, None, time=0.001))


def make_report_with_status(status, base_status):
    return make_paired_report(
        make_pair("a", 0), make_unmeasured("b", status, base_status=base_status)
    )


SCENARIOS = {
    "quiet": ([QUIET], 0, "no regression"),
    "slower": ([SLOWER], 1, "Regression: net/a/native/f16"),
    "newly wrong": ([make_report_with_status("wrong", "ok")], 1, "newly wrong"),
    "wrong on both sides": ([make_report_with_status("wrong", "wrong")], 1, "still wrong"),
    "no memory": ([make_report_with_status("no_memory", "ok")], 3, "too little memory"),
    "not comparable": (
        [make_paired_report(make_pair("a", 0, None), figures="emulated")],
        3,
        "emulated",
    ),
    "noisy then quiet": ([NOISY, QUIET], 0, "2 measurements are combined"),
    "no interval then slower": ([NO_INTERVAL, NOISY, SLOWER], 1, "Regression"),
    "always noisy": ([NOISY] * 3, 3, "Inconclusive"),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_an_inconclusive_measurement_is_resumed_at_most_twice(workspace, scenario):
    reports, status, summary = SCENARIOS[scenario]
    result = workspace.run_script(*GATE, "--", "--filter", "a b", reports=reports)
    assert result.returncode == status, result.stderr
    output = workspace.directory / "build-ci"
    first = f"ab ./program ./program --filter a b -o {output}/paired.json"
    resumed = (
        f"ab ./program ./program --resume {output}/paired.json --filter a b "
        f"-o {output}/paired-combined.json"
    )
    assert workspace.read_text("calls").splitlines() == [first] + [resumed] * (len(reports) - 1)
    assert workspace.read_json("build-ci/paired.json") == reports[-1]
    assert summary in workspace.read_text("job.md")
    assert (output / "report.html").is_file()


@pytest.mark.parametrize(("reports", "status"), [([NOISY] * 3, 0), ([SLOWER], 1)])
def test_allow_inconclusive_turns_only_status_3_into_a_warning(workspace, reports, status):
    result = workspace.run_script(*GATE, "--allow-inconclusive", reports=reports)
    assert (result.returncode, "::warning::" in result.stdout) == (status, status == 0)


@pytest.mark.parametrize(("exit_code", "status"), [("2", 3), ("1", 1)])
def test_a_failure_to_resume_keeps_the_first_report(workspace, exit_code, status):
    assert workspace.run_script(*GATE, reports=[NOISY], FAKE_STATUS=exit_code).returncode == status
    assert workspace.read_json("build-ci/paired.json") == NOISY
    assert ("Measurement 2 failed" in workspace.read_text("job.md")) == (status == 3)


def test_an_earlier_report_never_replaces_a_failed_measurement(workspace):
    assert workspace.run_script(*GATE, reports=[QUIET]).returncode == 0
    for exit_code, status in (("2", 2), ("0", 2), ("1", 1), ("3", 3)):
        assert workspace.run_script(*GATE, FAKE_STATUS=exit_code).returncode == status
        assert not (workspace.directory / "build-ci/summary.md").exists()


@pytest.mark.parametrize(("report", "status"), [(QUIET, 0), (SLOWER, 1)])
def test_a_page_that_cannot_be_drawn_does_not_change_the_status(workspace, report, status):
    unusable = str(workspace.directory / "program/venv")
    result = workspace.run_script(
        *GATE, reports=[report], in_subprocess=True, CONVBENCH_VENV=unusable
    )
    assert (result.returncode, "::warning::The page" in result.stdout) == (status, True)


def test_a_base_that_does_not_build_is_inconclusive_and_a_new_side_is_an_error(workspace):
    workspace.write_text("build-ci/paired.json", "from an earlier job")
    result = workspace.run_script("gate", "HEAD", "./program")
    assert not (workspace.directory / "build-ci/paired.json").exists()
    assert (result.returncode, "::warning::The base does not build" in result.stdout) == (3, True)
    assert workspace.run_script("gate", "HEAD", "./program", "--allow-inconclusive").returncode == 0
    assert workspace.run_script("gate", "./program", "HEAD").returncode == 2
    summary = (workspace.directory / "build-ci/summary.md").read_text()
    assert "The new side does not build" in summary


def test_an_unknown_commit_is_named(workspace):
    result = workspace.run_script("gate", "HEAD^1", "HEAD")
    assert (result.returncode, "HEAD^1 is neither a commit" in result.stderr) == (2, True)


def test_an_accepted_line_expires_once_the_base_commit_has_it(workspace):
    workspace.write_text("scripts/build.sh", "#!/bin/sh\n", 0o755)
    git(workspace.directory, "add", "scripts")
    git(workspace.directory, "commit", "-q", "-m", "Add a build")
    workspace.write_text("accepted-changes.txt", "*/a/* 20%\n")
    git(workspace.directory, "add", "accepted-changes.txt")
    git(workspace.directory, "commit", "-q", "-m", "Accept a slowdown")

    def get_status(base, *options):
        return workspace.run_script(
            "gate", base, "./program", *options, reports=[SLOWER]
        ).returncode

    assert (get_status("HEAD"), "Ignored 1 line" in workspace.read_text("job.md")) == (1, True)
    assert get_status("HEAD^") == 0
    assert get_status("HEAD", "--accept", "accepted-changes.txt") == 0


def test_the_workflows_pass_actionlint():
    actionlint = shutil.which("actionlint") or pytest.skip("actionlint is not installed")
    subprocess.run([actionlint, *(ROOT / ".github/workflows").glob("*.yml")], cwd=ROOT, check=True)


def test_each_commit_of_convbench_is_built_and_the_new_one_drives_the_measurement(workspace):
    for name in ("base", "new"):
        wrapper = f'#!/bin/sh\\nexec "{workspace.directory}/program" "$@" # {name}\\n'
        script = f"mkdir -p build; printf '{wrapper}' >build/convbench; chmod +x build/convbench"
        workspace.write_text("scripts/build.sh", f"#!/bin/sh\n{script}\n", 0o755)
        git(workspace.directory, "add", "scripts")
        git(workspace.directory, "commit", "-q", "-m", f"Build {name}")
    result = workspace.run_script("gate", "HEAD^", "HEAD", reports=[SLOWER], in_subprocess=True)
    assert result.returncode == 1, result.stderr
    base, new = (f"build-ci/{side}/source/build/convbench" for side in ("old", "new"))
    assert workspace.read_text(base).endswith("# base\n")
    assert workspace.read_text(new).endswith("# new\n")
    assert f"ab {workspace.directory / base} {workspace.directory / new}" in workspace.read_text(
        "calls"
    )
    (commits,) = workspace.read_json("build-ci/verdicts.json")["differences"]
    assert ("Build base" in commits["base"], "Build new" in commits["new"]) == (True, True)
    assert "build-ci" not in git(workspace.directory, "status", "--porcelain")


def test_a_slower_case_names_its_change_of_kernel(workspace):
    row = make_pair("a", 0.1, kernel="gemm-4x8")
    workspace.run_script(*GATE, reports=[make_paired_report(row)])
    assert "kernel changed from gemm to gemm-4x8" in workspace.read_text("job.md")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--plugin", "/mine.so"], "must be relative"),
        (["--plugin", "mine.so", "-Dtests=true"], "-D applies only"),
        (["--", "-o", "report.json"], "-o does not apply"),
        (["--core", "a55", "--", "--bundle", "a.tar.gz"], "--bundle needs --plugin"),
        (["--build", "true", "--plugin", "mine.so"], "left no mine.so"),
        (["--build", "true", "--xnnpack", "."], "has no libXNNPACK.so"),
        ([], "give --build with --plugin or --xnnpack"),
    ],
)
def test_a_usage_error_is_named(workspace, options, message):
    result = workspace.run_script("gate", "HEAD", "HEAD", *options)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr
