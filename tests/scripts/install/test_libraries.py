"""Python libraries that are too old, or that cannot be loaded."""

import os
import resource
import subprocess
import sys

import pytest

from builds import ROOT
from convbench import libraries
from reporting import case, run_report, save


@pytest.mark.parametrize(("version", "fetched"), [("1.9.0", True), ("1.100.0rc1", False)])
def test_an_install_fetches_a_library_only_if_the_interpreter_s_is_too_old(
    version, fetched, tmp_path, monkeypatch
):
    (tmp_path / "onnx-0.dist-info").mkdir()
    (tmp_path / "onnx-0.dist-info/METADATA").write_text(f"Name: onnx\nVersion: {version}\n")
    asked = []
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("convbench.locations.checkout", lambda: None)
    monkeypatch.setattr("convbench.locations.PACKAGE", ROOT)
    monkeypatch.setattr(
        libraries, "ensure_packages", lambda required: asked.extend(required) or tmp_path
    )
    libraries.require("onnx")
    assert bool(asked) == fetched


def compare_two_runs(directory, **options):
    (report,) = save(directory, run_report(case("layer", 100)))
    return subprocess.run(
        [sys.executable, ROOT / "scripts/convbench/__main__.py", "compare", report, report],
        env=os.environ | {"PYTHONPATH": str(directory), "CONVBENCH_VENV": sys.prefix},
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
        **options,
    )


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("MemoryError", "out of memory"),
        (r"ImportError('Advice.\nfailed to map')", "cannot load a Python library: failed to map"),
    ],
)
def test_a_library_that_cannot_load_is_not_taken_for_a_regression(failure, message, tmp_path):
    (tmp_path / "scipy.py").write_text(f"raise {failure}")
    result = compare_two_runs(tmp_path)
    assert (result.returncode, result.stderr) == (2, f"convbench: {message}\n")


@pytest.mark.parametrize(("megabytes", "status"), [(100, 2), (150, 2), (256, 0)])
def test_a_memory_cap_gives_the_verdict_or_says_why_not(megabytes, status, tmp_path):
    cap = (megabytes << 20,) * 2
    result = compare_two_runs(
        tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap)
    )
    assert result.returncode == status
    assert (f"ulimit allows {megabytes}" in result.stderr) == bool(status)
