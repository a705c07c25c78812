"""XNNPACK and oneDNN through the command line, and the meson options that choose them."""

import json
import os
import platform
import subprocess
from pathlib import Path

import pytest

from arm import arm_build
from builds import CURRENT_XNNPACK, ROOT, library_of, link
from test_lint import run_linter

LAYERS = ("--conv", "in=1x14x14x32,out=64", "--conv", "in=1x14x14x32,out=32,k=3,groups=32")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 host")


def run_verify(build, *options):
    result = build.run("verify", *options, "-o", "-")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_unit_tests_pass_with_the_xnnpack_option(peers):
    result = peers.run(program="tests/bench/backends/test_libraries")
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_onednn_backend_passes_the_linter(peers):
    """No other build has these files."""
    files = sorted(ROOT.glob("bench/backends/onednn/*.c"))
    assert not run_linter("clang-tidy-22", "--quiet", "-p", peers.directory, *files)


def test_every_operator_and_the_network_verify_on_both_libraries(peers):
    report = run_verify(peers, "--backend", "xnnpack,onednn", "--dtype", "f32", "--kind", "all")
    assert len(report["benchmarks"]) == 2 * (113 + 1)


@pytest.mark.parametrize("api", ["runtime", "operators"])
def test_kernel_forces_an_api_for_the_network(native, api):
    network = ("--model", "mobilenet-v3-small", "--kind", "network", "--dtype", "f32")
    report = run_verify(native, "--backend", "xnnpack", "--kernel", api, *network)
    assert [row["kernel"] for row in report["benchmarks"]] == [api]


def test_the_bare_loop_times_the_same_layers(native):
    cpu = max(os.sched_getaffinity(0))
    result = native.run("f32", cpu, program="scripts/benchmarks/xnnpack_bare_loop")
    rows = run_verify(native, "--backend", "xnnpack", "--dtype", "f32", "--kind", "conv")
    layers = [row["name"].split("/")[1] for row in rows["benchmarks"]]
    assert [line.split()[0] for line in result.stdout.splitlines()] == layers


def test_the_version_of_debians_xnnpack_is_reported(native):
    query = ["dpkg-query", "--show", "--showformat=${Version}", "libxnnpack-dev"]
    context = run_verify(native, "--backend", "xnnpack", *LAYERS)["context"]
    assert subprocess.check_output(query, text=True) in json.dumps(context)


def test_a_library_swapped_after_the_build_is_reported_by_its_own_id(native, tmp_path):
    original = library_of("cc").resolve()
    data = bytearray(original.read_bytes())
    start = data.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12
    data[start : start + 8] = bytes.fromhex("0123456789abcdef")
    (tmp_path / original.name).write_bytes(data)
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    result = native.run("verify", "--backend", "xnnpack", *LAYERS, "-o", "-", env=env)
    assert '"build 0123456789abcdef"' in result.stdout


def list_kernels(build, backend, *options):
    report = run_verify(build, "--backend", backend, "--dtype", "f32", *LAYERS, *options)
    return [row["kernel"] for row in report["benchmarks"]]


@on_x86
@pytest.mark.parametrize("backend", ["xnnpack", "onednn"])
def test_isa_limits_a_library_to_the_lower_tier(peers, backend):
    if backend == "xnnpack" and not CURRENT_XNNPACK:
        pytest.skip("Debian's XNNPACK has no symbols to name its kernels by")
    if "avx512vl" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has only one tier")
    assert all("avx512" in kernel for kernel in list_kernels(peers, backend))
    limited = list_kernels(peers, backend, "--isa", "avx2")
    assert len(limited) == 2
    assert all("avx2" in kernel or "fma3" in kernel for kernel in limited)


@on_x86
def test_isa_declines_an_xnnpack_whose_cpuinfo_is_hidden(native, tmp_path):
    library = tmp_path / "private.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library]
    subprocess.run(command, input=b"int xnn_initialize(void *allocator) { return 0; }", check=True)
    options = ("--backend", "xnnpack", "--isa", "avx2", *LAYERS, "-o", "-")
    result = native.run("verify", *options, env={"LD_PRELOAD": str(library)})
    assert "--isa cannot limit this XNNPACK" in result.stdout + result.stderr


def test_debian_13s_xnnpack_verifies_on_arm():
    build = arm_build("trixie", "clang", "cortex-a76")
    result = build.run(program="tests/bench/backends/test_libraries")
    assert result.returncode == 0, result.stdout + result.stderr
    report = run_verify(build, "--backend", "xnnpack", *LAYERS)
    assert [row["accumulator"] for row in report["benchmarks"]] == ["f16"] * 2
    assert "git2024" in json.dumps(report["context"])


def test_xnnpack_declines_f16_on_a_core_without_it():
    build = arm_build("trixie", "clang", "cortex-a53")
    report = run_verify(build, "--backend", "xnnpack", "--dtype", "f16,f32", *LAYERS)
    assert [row["dtype"] for row in report["benchmarks"]] == ["f32"] * 2
    assert len(report["not_measured"]) == 2
    assert all("needs NEON FP16" in case["reason"] for case in report["not_measured"])


def get_setup_error(directory, *options, env=None):
    command = ["meson", "setup", *options, directory / "build", ROOT]
    env = {**os.environ, **(env or {})}
    result = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert result.returncode != 0
    return result.stdout.partition("ERROR")[2]


def test_an_old_compiler_is_refused(tmp_path):
    message = get_setup_error(tmp_path, env={"CC": "gcc -U__GNUC__ -D__GNUC__=15"})
    assert "needs GCC 16 or Clang 22, and this is gcc 15." in message


def test_a_missing_library_is_named_with_its_package(tmp_path):
    assert "libjansson-dev" in get_setup_error(tmp_path, env={"PKG_CONFIG_LIBDIR": str(tmp_path)})


@pytest.mark.parametrize(
    ("option", "message"), [("xnnpack", "has no libXNNPACK"), ("onednn", "install prefix")]
)
def test_a_directory_without_the_library_is_refused(tmp_path, option, message):
    assert message in get_setup_error(tmp_path, f"-D{option}={tmp_path}")


@on_x86
def test_an_xnnpack_for_another_machine_is_refused(tmp_path):
    link(tmp_path / "include/xnnpack.h", "/usr/include/xnnpack.h")
    (tmp_path / "lib").mkdir()
    command = ["aarch64-linux-gnu-gcc", "-shared", "-xc", "-", "-o", tmp_path / "lib/libXNNPACK.so"]
    subprocess.run(command, input=b"int xnn_initialize(void) { return 0; }", check=True)
    assert "built for another target" in get_setup_error(tmp_path, f"-Dxnnpack={tmp_path}")
