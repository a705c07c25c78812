"""The linters, on all code."""

import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from arm import arm_build
from builds import ROOT

DIRECTORIES = ["bench", "examples", "include", "kernels", "models", "scripts", "tests"]


def find_sources(*patterns):
    found = [path for name in DIRECTORIES for p in patterns for path in (ROOT / name).rglob(p)]
    assert found
    return sorted(found)


def run_linter(*command):
    """Returns the findings, or an empty string."""
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return f"{result.stdout}{result.stderr}status {result.returncode}" if result.returncode else ""


@pytest.mark.parametrize("tool", ["ruff check", "ruff format --check", "mypy"])
def test_python(tool):
    assert not run_linter(sys.executable, "-m", *tool.split())


def test_shell():
    assert not run_linter("shellcheck", ROOT / ".ci/run", *find_sources("*.sh"))


def test_c_format():
    assert not run_linter(
        "clang-format-22", "--dry-run", "-Werror", *find_sources("*.[ch]", "*.cc")
    )


def read_compile_commands(build):
    """Maps each source file to its entries: one for each set of flags that it is built with."""
    entries = defaultdict(list)
    for entry in json.loads((build.directory / "compile_commands.json").read_text()):
        entries[(build.directory / entry["file"]).resolve()].append(entry)
    return entries


def run_clang_tidy(entries, directory):
    (directory / "compile_commands.json").write_text(json.dumps(entries))
    paths = sorted({Path(entry["directory"], entry["file"]).resolve() for entry in entries})

    def analyse_file(path):
        return run_linter("clang-tidy-22", "--quiet", "-p", directory, path)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "\n".join(filter(None, pool.map(analyse_file, paths)))


def test_c_analysis(native, tmp_path):
    entries = [variants[-1] for variants in read_compile_commands(native).values()]
    assert not run_clang_tidy(entries, tmp_path)


def test_c_analysis_of_aarch64_code(native, tmp_path):
    host_files = read_compile_commands(native)
    arm_files = read_compile_commands(arm_build("trixie", "clang", targets=["convbench"]))

    def has_aarch64_code(path):
        is_kernel = path.is_relative_to(ROOT / "kernels")
        is_arm = is_kernel or path not in host_files or "__aarch64__" in path.read_text()
        return is_arm and path.suffix != ".S"

    # Every variant, because each instruction set includes its own header.
    entries = [entry for path in filter(has_aarch64_code, arm_files) for entry in arm_files[path]]
    assert set((ROOT / "kernels/arm").rglob("*.c")) <= arm_files.keys()
    assert not run_clang_tidy(entries, tmp_path)
