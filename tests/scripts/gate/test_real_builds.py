"""`gate` and `bisect` with the real executable, in repositories that are not convbench's."""

import json
import os
import re
import subprocess

import pytest

from builds import ROOT, library_of
from repositories import git

SOURCE = (ROOT / "examples/pointwise.c").read_text()
LAYER = ("--conv", "in=1x8x8x16,out=16")
# The same result with a hot loop that cannot be vectorised.
SLOW_SOURCE = SOURCE.replace("float *sums =", "volatile float *sums =").replace(
    "float x =", "volatile float x ="
)
WRONG_SOURCE = SOURCE.replace("sums[o] += x", "sums[o] -= x")


def run_recipe(native, workspace, command, *options):
    """Runs the line of the manual that starts with `convbench COMMAND` and has a plug-in."""
    page = (ROOT / "docs/ci.md").read_text().replace("\\\n", "")
    block = next(b for b in re.findall(r"```sh\n(.*?)```", page, re.S) if "pointwise.so" in b)
    definition = block.splitlines()[0]
    (line,) = re.findall(rf"^convbench {command} .*", block, re.M)
    environment = {
        "PATH": f"{native.directory}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(workspace.directory.parent / "cache"),
    }
    return subprocess.run(
        ["sh", "-c", f'{definition}\n{line} "$@"', "sh", *options],
        cwd=workspace.directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.exclusive
def test_the_manuals_recipe_passes_an_innocent_commit_and_fails_a_guilty_one(native, workspace):
    workspace.commit_files({"pointwise.c": SOURCE})
    git(workspace.directory, "checkout", "-q", "-b", "topic")
    options = "--", *LAYER, "--threshold", "20", "--budget", "5"
    workspace.commit_files({"pointwise.c": SOURCE + "/* A comment. */\n"})
    result = run_recipe(native, workspace, "gate", *options)
    assert result.returncode == 0, result.stdout + result.stderr

    workspace.commit_files({"pointwise.c": SLOW_SOURCE})
    result = run_recipe(native, workspace, "gate", *options)
    assert result.returncode == 1, result.stdout + result.stderr
    assert "same kernel, hot loop changed" in result.stdout
    assert git(workspace.directory, "status", "--porcelain") == "?? program"


@pytest.mark.parametrize("bad_source", [SLOW_SOURCE, WRONG_SOURCE], ids=["slower", "wrong"])
@pytest.mark.exclusive
def test_the_manuals_recipe_names_the_first_bad_commit(native, workspace, bad_source):
    sources = [SOURCE, SOURCE, "#error", SOURCE + "\n", bad_source, bad_source + "\n"]
    commits = [workspace.commit_files({"pointwise.c": source}) for source in sources]
    git(workspace.directory, "tag", "v1.0", commits[0])
    result = run_recipe(native, workspace, "bisect", "--", *LAYER)
    assert (result.returncode, result.stdout.split()[-1:]) == (0, [commits[4]]), result.stderr


def test_xnnpack_is_taken_from_the_prefix_that_the_command_makes(native, workspace, tmp_path):
    script = (
        "mkdir -p prefix/lib prefix/include\n"
        f"cp {library_of('cc')} prefix/lib && cp /usr/include/xnnpack.h prefix/include\n"
    )
    commits = [workspace.commit_files({"make.sh": script + text}) for text in ("", "# comment")]
    result = native.run(
        *("gate", *commits, "--build", "sh make.sh", "--xnnpack", "prefix", "--out", tmp_path),
        *("--", *LAYER, "--threshold", "50", "--budget", "20"),
        cwd=workspace.directory,
        env={"XDG_CACHE_HOME": str(tmp_path / "cache")},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads((tmp_path / "paired.json").read_text())
    assert [row["backend"] for row in report["benchmarks"]] == ["xnnpack"]
    options = report["context"]["options"]
    assert options["base-xnnpack"] != options["new-xnnpack"]
