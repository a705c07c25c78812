"""scripts/ci.sh around a fake convbench, which returns the reports that each test prepares."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from builds import ROOT
from convbench.errors import call_for_status
from convbench.gate import __main__ as entry_point
from reporting import save
from repositories import git

# Without a prepared report, it exits with FAKE_STATUS.
FAKE_CONVBENCH = """#!/bin/bash
[[ $1 == ab || $1 == run ]] || exit 2
directory=$(dirname "$0")
printf '%s\\n' "$*" >>"$directory/calls"
reports=("$directory"/report\\ *.json)
[ -f "${reports[0]}" ] || exit "${FAKE_STATUS:-2}"
mv "${reports[0]}" "${@: -1}"
! grep -q '"wrong"' "${@: -1}"
"""


@dataclass
class Workspace:
    directory: Path
    monkeypatch: pytest.MonkeyPatch
    capture: pytest.CaptureFixture

    def run_script(self, *args, reports=(), in_subprocess=False, **environment):
        """Runs ci.sh. In this process by default, so that Plotly is imported only once."""
        save(self.directory, *reports)
        for name in ("calls", "job.md"):
            (self.directory / name).write_text("")
        github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(self.directory / "job.md")}
        arguments = list(map(str, args))
        self.capture.readouterr()
        with self.monkeypatch.context() as patch, mock.patch.dict(os.environ, github | environment):
            patch.chdir(self.directory)
            if in_subprocess:
                status = subprocess.run(
                    [ROOT / "scripts/ci.sh", *arguments], check=False
                ).returncode
            else:
                patch.setattr(entry_point, "install_packages", lambda args: None)
                status = call_for_status("ci.sh", lambda: entry_point.run_script(arguments))
        return subprocess.CompletedProcess(args, status, *self.capture.readouterr())

    def commit_files(self, texts, message="Change files"):
        """Returns the hash."""
        for name, text in texts.items():
            self.write_text(name, text)
        git(self.directory, "add", "--", *texts)
        git(self.directory, "commit", "-q", "--allow-empty", "-m", message)
        return git(self.directory, "rev-parse", "HEAD")

    def read_text(self, name):
        return (self.directory / name).read_text()

    def read_json(self, name):
        return json.loads(self.read_text(name))

    def write_text(self, name, text, mode=0o644):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)


@pytest.fixture
def workspace(tmp_path, monkeypatch, capfd):
    directory = tmp_path / "my work"
    directory.mkdir()
    git(directory, "init", "-q", "-b", "main")
    git(directory, "commit", "-q", "--allow-empty", "-m", "Nothing that builds")
    workspace = Workspace(directory, monkeypatch, capfd)
    workspace.write_text("program", FAKE_CONVBENCH, 0o755)
    return workspace
