"""The script commands on a host without Unix-only modules. test_scripted.py has `device`."""

import os
import subprocess
import sys

import pytest

from builds import ROOT
from convbench.libraries import get_venv_directory
from convbench.locks import lock_file
from reporting import case, run_report, save

MODEL = "/usr/share/libonnx-testdata/data/pytorch-converted/test_Conv2d/model.onnx"


def run_without_unix(*args, **options):
    return subprocess.run(
        [sys.executable, ROOT / "tests/scripts/without_unix.py", *args],
        env=os.environ | {"CONVBENCH_VENV": str(get_venv_directory())},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
    )


@pytest.mark.parametrize("command", ["device", "compare", "report", "import"])
def test_help_is_shown(command):
    result = run_without_unix(command, "--help")
    assert result.returncode == 0, result.stderr
    assert f"usage: convbench {command}" in result.stdout


def test_reports_are_compared_and_drawn_and_a_model_is_imported(tmp_path):
    (report,) = save(tmp_path, run_report(case("layer", 100)))
    for *args, output in (
        ("compare", report, report, "--markdown", tmp_path / "summary.md"),
        ("report", report, "-o", tmp_path / "page.html"),
        ("import", MODEL, "-o", tmp_path / "network.json"),
    ):
        result = run_without_unix(*args, output)
        assert result.returncode == 0, result.stderr
        assert output.stat().st_size > 0


def test_a_closed_pipe_gives_no_traceback():
    reader, writer = os.pipe()
    os.close(reader)
    result = run_without_unix("--help", stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, "")


def test_the_portable_lock_excludes_another_process_until_it_is_released(tmp_path):
    script = (
        "from pathlib import Path; from convbench.locks import lock_file; print(flush=True)\n"
        "with lock_file(Path('lock')): print('locked')"
    )
    with lock_file(tmp_path / "lock"):
        process = subprocess.Popen(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONPATH": str(ROOT / "scripts")},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        )
        process.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(timeout=1.5)
    assert process.communicate(timeout=120)[0] == "locked\n"
