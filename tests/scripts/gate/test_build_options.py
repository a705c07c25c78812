"""A cached build directory follows the command, on a meson project without sources."""

import shutil
import subprocess

import pytest

from builds import ROOT
from reporting import make_pair, make_paired_report
from repositories import git

MESON_BUILD = """project('fake', default_options: ['optimization={}'])
configure_file(output: 'level', configuration: {{'LEVEL': get_option('optimization')}})
"""


def commit_project(workspace, default_level):
    workspace.write_text("meson.build", MESON_BUILD.format(default_level))
    (workspace.directory / "scripts").mkdir(exist_ok=True)
    for name in ("build.sh", "compiler.sh"):
        shutil.copy(ROOT / "scripts" / name, workspace.directory / "scripts")
    git(workspace.directory, "add", "meson.build", "scripts")
    git(workspace.directory, "commit", "-q", "-m", "Set the default")


def read_level(workspace, build_directory):
    return workspace.read_text(f"{build_directory}/level").split()[-1]


def test_the_gate_drops_an_option_and_follows_a_new_default(workspace):
    def build_level(*options):
        reports = [make_paired_report(make_pair("a", 0))]
        result = workspace.run_script("gate", "HEAD", "./program", *options, reports=reports)
        assert result.returncode == 0, result.stderr
        return read_level(workspace, "build-ci/old/source/build")

    commit_project(workspace, 3)
    assert [build_level("-Doptimization=0"), build_level()] == ["0", "3"]
    commit_project(workspace, 2)
    assert build_level() == "2"


@pytest.mark.parametrize(("options", "level"), [(["-Dwerror=true"], "3"), ([], "0")])
def test_build_sh_uses_exactly_the_given_options_or_else_the_last(workspace, options, level):
    commit_project(workspace, 3)
    for each in (["-Doptimization=0"], options):
        subprocess.run(["scripts/build.sh", "build", *each], cwd=workspace.directory, check=True)
    assert read_level(workspace, "build") == level
