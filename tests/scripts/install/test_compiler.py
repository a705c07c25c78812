"""The scripts choose a compiler that can build convbench, or change nothing."""

import shutil
import subprocess

import pytest

from builds import ROOT

TOOLS = ("bash", "dirname", "mktemp", "chmod", "mkdir", "cp", "rm", "cat", "head", "id", "env")


@pytest.fixture
def bin_directory(tmp_path):
    """The whole PATH of a system whose default compiler is too old."""
    for name in TOOLS:
        (tmp_path / name).symlink_to(shutil.which(name))
    write_program(tmp_path / "cc", "exit 1")
    return tmp_path


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def run_shell(bin_directory, command, **variables):
    env = {"PATH": str(bin_directory), **variables}
    return subprocess.run(
        ["bash", "-c", command], cwd=ROOT, env=env, capture_output=True, text=True, check=False
    )


def write_fake_apt(bin_directory, simulation_status):
    """Every package is installed already. Returns the log of the real installs."""
    log = bin_directory / "installs.log"
    write_program(bin_directory / "dpkg-query", "echo installed")
    write_program(bin_directory / "apt-config", "")
    write_program(bin_directory / "sudo", 'exec "$@"')
    write_program(
        bin_directory / "apt-get",
        f'''case "$*" in
        *--simulate*) echo "no such package" >&2; exit {simulation_status};;
        *" install "*) echo "$*" >>"{log}";;
        esac''',
    )
    return log


@pytest.mark.parametrize(
    ("variables", "expected"), [({}, "clang-22 clang++-22"), ({"CC": "mine"}, "mine")]
)
def test_clang_replaces_an_old_default_but_not_the_users_choice(bin_directory, variables, expected):
    for name in ("clang-22", "clang++-22"):
        (bin_directory / name).symlink_to(shutil.which(name))
    result = run_shell(
        bin_directory, "source scripts/compiler.sh; select_compiler && echo $CC $CXX", **variables
    )
    assert result.stdout.strip() == expected


def test_clang_is_installed_if_no_compiler_is_recent_enough(bin_directory):
    log = write_fake_apt(bin_directory, 0)
    assert run_shell(bin_directory, "scripts/install-packages.sh build").returncode == 0
    assert "clang-22" in log.read_text()


@pytest.mark.parametrize("has_apt", [True, False])
def test_a_system_without_a_compiler_to_install_is_left_unchanged(bin_directory, has_apt):
    if has_apt:
        write_fake_apt(bin_directory, 100)
    result = run_shell(bin_directory, "scripts/run.sh")
    assert result.returncode == 2
    assert "Nothing was changed" in result.stderr
    assert ("no such package" if has_apt else "GCC 16 or Clang 22") in result.stderr
    assert not (bin_directory / "installs.log").exists()
