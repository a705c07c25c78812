"""`convbench profile`."""

import re
import subprocess

import pytest

from jobs import SMALL_NETWORK, TINY
from plugins import compile_plugin

POINTWISE = ("--conv", "in=1x4x4x8,out=8,k=1,name=a")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "mine.so"
    return compile_plugin("examples/pointwise.c", path, "-O1", "-g")


def run_in_gdb(build, commands, *args):
    script = [part for command in commands for part in ("-ex", command)]
    command = ["gdb", "-nx", "-batch", *script, "--args", build.executable, "profile", *args]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False).stdout


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ((*TINY, "--filter", "b"), "/b/native/f16"),
        ((*TINY, "--filter", "b/xnnpack", "--dtype", "f32"), "/b/xnnpack/f32"),
        ((*TINY, "--filter", "a", "--cache", "cold"), "/a/native/f16/cache:cold"),
        ((*SMALL_NETWORK, "--kind", "network"), "/network/native/f16"),
        ((*SMALL_NETWORK, "--filter", "stem.conv", "--cache", "network"), "/cache:network"),
    ],
)
def test_loops_the_selected_case(native, options, name):
    result = native.run("profile", *options, "--iterations", "3")
    assert result.returncode == 0, result.stderr
    assert re.search(f"{name}( on .*)?: 3 iterations", result.stdout), result.stdout


def test_budget_is_the_duration_of_the_loop(native):
    result = native.run("profile", *POINTWISE, "--budget", "0.2")
    assert float(re.search(r"iterations in (\S+) s", result.stdout)[1]) >= 0.2


def test_debugger_sees_every_iteration_of_a_plugin_and_no_child(native, plugin):
    commands = ["catch fork", "catch vfork", "set breakpoint pending on", "break pointwise.c:run"]
    commands += ["ignore 3 100000", "run", "info breakpoints"]
    hit_counts = []
    for iteration_count in ("10", "110"):
        options = (*POINTWISE, "--plugin", plugin, "--iterations", iteration_count)
        output = run_in_gdb(native, commands, *options)
        assert "exited normally" in output, output
        hit_counts.append(int(re.search(r"already hit (\d+) times", output)[1]))
    assert hit_counts[1] - hit_counts[0] == 100


def test_wrong_result_is_not_looped(native, tmp_path):
    source = tmp_path / "wrong.c"
    source.write_text(
        '#include <stdlib.h>\n#define float int\n#include "../examples/pointwise.c"\n'
    )
    plugin = compile_plugin(source, tmp_path / "wrong.so")
    result = native.run("profile", *POINTWISE, "--plugin", plugin)
    assert (result.returncode, result.stdout) == (1, "")
    assert "/a/mine/f16: wrong: " in result.stderr
    assert "now loops" not in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TINY, "has 2 cases, and this command takes one; narrow it with --filter '^a$' or '^b$'"),
        ((), "--kind network is the whole network"),
        ((*POINTWISE, "--dtype", "f16,f32"), "narrow it with --dtype f16 or f32\n"),
        ((*POINTWISE, "--backend", "native,xnnpack"), "with --backend native or xnnpack\n"),
        ((*POINTWISE, "--iterations", "0"), "--iterations"),
        ((*POINTWISE, "--iterations", "1", "--budget", "1"), "not both"),
    ],
)
def test_bad_selection_says_what_to_change(native, options, message):
    result = native.run("profile", *options)
    assert result.returncode == 2
    assert message in result.stderr
