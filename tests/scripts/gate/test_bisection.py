"""`bisect` with a fake measurement: a "plug-in" is JSON with each layer's time or status."""

import json
import re
from pathlib import Path

import pytest

from convbench.gate import judges
from reporting import make_pair, make_paired_report, make_unmeasured
from repositories import git

BUILD = ("--build", "! grep -q broken *.layer && cat *.layer >mine.so", "--plugin", "mine.so")


class FakeAb:
    def __init__(self):
        self.selections = []
        self.misleading_steps = set()  # indices of the calls that see no change

    def __call__(self, command, report_path, is_quiet):
        text = "\0".join(command)
        base, new = (
            dict(map(str.split, Path(path).read_text().splitlines()))
            for path in re.findall(r"-plugin=([^\0]*)", text)
        )
        pattern = command[command.index("--filter") + 1] if "--filter" in command else ""
        layers = [layer for layer in new if re.search(pattern, f"net/{layer}/native/f16")]
        if len(self.selections) in self.misleading_steps:
            new = base
        self.selections.append(layers)
        rows = [self.make_row(layer, base[layer], new[layer]) for layer in layers]
        report_path.write_text(json.dumps(make_paired_report(*rows)))

    def make_row(self, layer, base, new):
        if new.isalpha():
            return make_unmeasured(layer, new, base_status=base if base.isalpha() else "ok")
        return make_pair(layer, float(new) / float(base) - 1)


@pytest.fixture
def fake_ab(monkeypatch):
    monkeypatch.setenv("CONVBENCH_EXECUTABLE", "/bin/false")
    monkeypatch.setattr(judges, "run_measurement", fake := FakeAb())
    return fake


def commit_layers(workspace, **values):
    return workspace.commit_files({f"{name}.layer": f"{name} {v}\n" for name, v in values.items()})


def commit_series(workspace, a_values, b_values=None):
    b_values = b_values or [100] * len(a_values)
    return [commit_layers(workspace, a=a, b=b) for a, b in zip(a_values, b_values, strict=True)]


def run_bisect(workspace, good, bad="HEAD"):
    """Returns the status, the last line, and the output without line breaks."""
    result = workspace.run_script("bisect", good, bad, *BUILD)
    last_line = result.stdout.rstrip().rpartition("\n")[2]
    return result.returncode, last_line, " ".join((result.stdout + result.stderr).split())


def test_commits_that_do_not_build_are_skipped_and_only_the_slower_case_is_measured(
    workspace, fake_ab
):
    commits = commit_series(workspace, [100] * 3 + ["broken"] * 7 + [100] * 2 + [105] * 3)
    assert run_bisect(workspace, commits[0])[:2] == (0, commits[12])
    assert fake_ab.selections[0] == ["a", "b"]
    assert all(layers == ["a"] for layers in fake_ab.selections[1:])
    (difference,) = workspace.read_json("build-ci/verdicts.json")["differences"]
    assert commits[11].startswith(difference["base"].split()[0])
    assert "The first bad commit is" in workspace.read_text("job.md")


@pytest.mark.parametrize(
    ("a_values", "b_values", "status", "index", "message"),
    [
        ([100, 105], None, 0, 1, "+5.0% at BAD"),
        ([100, 100, 110, "wrong", "wrong"], None, 0, 3, "wrong at BAD"),
        ([100, 100, 105, 105], ["wrong"] * 4, 0, 2, "The first bad commit"),
        ([100, 100, "crashed", 100, 105], None, 0, 4, "skipped"),
        ([100, 100, "broken", 105, 105], None, 3, 3, "may also be one of these"),
        ([100, 104, 104, 109, 109], None, 3, 3, "spread over several commits: +4.0%"),
        ([100, 101, 102, 103, 104, 105], None, 3, 3, "spread over several commits"),
        ([100, 100, 120, 120], [100, 100, 100, 110], 0, 2, "Another commit affects net/b/"),
        ([100, 100, 101.4, 101.4], [100, 100, 101.4, 101.4], 0, 2, "net/total"),
    ],
)
def test_the_conclusion_follows_the_history(
    workspace, fake_ab, a_values, b_values, status, index, message
):
    commits = commit_series(workspace, a_values, b_values)
    actual_status, last_line, text = run_bisect(workspace, commits[0])
    assert (actual_status, last_line) == (status, commits[index]), text
    assert message in text


def test_without_a_regression_no_commit_is_named(workspace, fake_ab):
    commits = commit_series(workspace, [100, 110, 100])
    status, last_line, text = run_bisect(workspace, commits[0])
    assert (status, last_line in commits, "nothing to bisect" in text) == (3, False, True)
    assert len(fake_ab.selections) == 1
    assert run_bisect(workspace, commits[2], commits[0])[0] == 2


def test_a_step_that_noise_misled_is_corrected(workspace, fake_ab):
    commits = commit_series(workspace, [100] * 2 + [105] * 7)
    fake_ab.misleading_steps = {1}
    assert run_bisect(workspace, commits[0])[:2] == (0, commits[2])


@pytest.mark.parametrize(
    ("culprit", "fork_time"), [("branch", 200), ("merge", 200), ("branch", "broken")]
)
def test_a_merged_branch_is_judged_against_its_fork_point(workspace, fake_ab, culprit, fork_time):
    """The main line makes `a` faster after the fork, so the whole branch is slower than GOOD."""
    fork = commit_layers(workspace, a=fork_time, b=100)
    good = commit_layers(workspace, a=100)
    git(workspace.directory, "checkout", "-q", "-b", "topic", fork)
    times = [200, 220, 220] if culprit == "branch" else [200] * 3
    branch = [commit_layers(workspace, a=time) for time in times]
    git(workspace.directory, "checkout", "-q", "main")
    git(workspace.directory, "merge", "-q", "--strategy=ours", "--no-commit", "topic")
    merge = commit_layers(workspace, a=110)
    commit_layers(workspace, a=110)
    assert run_bisect(workspace, good)[:2] == (0, branch[1] if culprit == "branch" else merge)
