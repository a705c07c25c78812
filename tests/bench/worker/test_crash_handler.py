"""A crash names the faulting function."""

import os
import re
import signal
import subprocess

import pytest

from arm import SCRIPTS, arm_bundle
from jobs import run_job
from plugins import compile_plugin

SOURCE = "tests/bench/worker/crashing_backend.c"
CASE = ("--conv", "in=1x4x4x8,out=8,k=1", "--backend", "crashing")
LOCATION = r"\+0x[0-9a-f]+ \(crashing\.so\)"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    path = tmp_path_factory.mktemp("plugin") / "crashing.so"
    return compile_plugin(SOURCE, path, "-O0", "-lpthreadpool")


def get_crash_reason(build, directory, plugin, function, *options):
    args = ("verify", *CASE, "--plugin", plugin, *options)
    report, result = run_job(build, directory, *args, status=1, env={"CRASH_MODE": function})
    (row,) = report["not_measured"]
    assert row["status"] == "crashed"
    assert row["reason"] in result.stderr
    return row["reason"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("store_through_null", r"signal 11 .* in {}, accessing address 0x0, called from crash\+"),
        ("execute_illegal_instruction", r"signal 4 \(Illegal instruction\) in {}"),
        ("recurse_forever", r" in {}, on a stack overflow"),
        ("call_abort", r"signal 6 .* in .*libc.*, called from {}"),
        ("call_memset_on_null", r" in .*libc.*, called from {}"),
        ("call_null_function", r" in 0x0 \(in no file\), called from {}"),
        ("corrupt_stack_and_crash", r" in {}, accessing address 0x0"),
    ],
)
def test_reason_names_the_static_function(native, tmp_path, plugin, function, expected):
    reason = get_crash_reason(native, tmp_path, plugin, function)
    assert re.search(expected.format(function + LOCATION), reason), reason


def test_callers_in_convbench_are_omitted_after_a_plugin_function(native, tmp_path):
    flags = ("-O2", "-fno-optimize-sibling-calls", "-lpthreadpool")
    inlined = compile_plugin(SOURCE, tmp_path / "crashing.so", *flags)
    reason = get_crash_reason(native, tmp_path, inlined, "store_through_null")
    assert "(crashing.so)" in reason
    assert "(convbench)" not in reason


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_stack_overflow_on_a_pool_thread_is_named(native, tmp_path, plugin):
    reason = get_crash_reason(native, tmp_path, plugin, "recurse_forever", "--threads", "2")
    assert re.search(f" in recurse_forever{LOCATION}, on a stack overflow", reason), reason


def test_stripped_plugin_gives_an_offset_and_no_wrong_name(native, tmp_path):
    stripped = compile_plugin(SOURCE, tmp_path / 'a "b".so', "-O0", "-s", "-lpthreadpool")
    reason = get_crash_reason(native, tmp_path, stripped, "store_through_null")
    assert re.search(r" in a \?b\?\.so\+0x[0-9a-f]+ \(no symbol\)", reason), reason


def test_profile_names_the_function_and_dies_of_the_signal(native, plugin):
    result = native.run("profile", *CASE, "--plugin", plugin, env={"CRASH_MODE": "recurse_forever"})
    assert result.returncode == -signal.SIGSEGV
    assert re.search(f"died of signal 11 .* in recurse_forever{LOCATION}", result.stderr)


@pytest.mark.parametrize("function", ["store_through_null", "recurse_forever"])
def test_crash_on_aarch64_is_named(tmp_path, function):
    flags = ("-O0", "-idirafter", "/usr/include")  # for pthreadpool.h
    plugin = compile_plugin(
        SOURCE, tmp_path / "crashing.so", *flags, compiler="aarch64-linux-gnu-gcc"
    )
    options = ("--core", "cortex-a55", "--bundle", arm_bundle(), "--plugin", plugin, *CASE)
    env = os.environ | {"CRASH_MODE": function}
    command = [*SCRIPTS, "annotate", *options]
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert re.search(f" in {function}{LOCATION}, .*called from ", result.stderr), result.stderr
