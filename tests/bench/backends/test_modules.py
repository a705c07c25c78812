"""Optional peers and other builds of XNNPACK, both of which are loaded as modules."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from builds import CURRENT_XNNPACK, library_of, link

LAYER = ("--conv", "in=1x8x8x8,out=8,k=3", "--dtype", "f32")
UNIT_TESTS = "tests/bench/backends/test_libraries"


def make_prefix(directory, build_id="0123456789abcdef"):
    """Installs Debian's XNNPACK in `directory`, with another build ID."""
    data = bytearray(library_of("cc").read_bytes())
    start = data.index(b"\x14\0\0\0\x03\0\0\0GNU\0") + 12
    data[start : start + 8] = bytes.fromhex(build_id)
    link(directory / "include/xnnpack.h", "/usr/include/xnnpack.h")
    (directory / "lib").mkdir(exist_ok=True)
    (directory / "lib/libXNNPACK.so").write_bytes(data)
    return directory


@pytest.fixture(scope="module")
def cache_environment(tmp_path_factory):
    return {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture
def build_module(native, cache_environment):
    def run_builder(directory, status=0, **environment):
        result = subprocess.run(
            ["python3", "-I", native.directory / "bench/backends/xnnpack.pyz", directory],
            env=os.environ | cache_environment | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run_builder


@pytest.fixture(params=["debian", "current"])
def xnnpack_module(request, build_module, tmp_path):
    if request.param == "debian":
        return build_module(make_prefix(tmp_path / "a $prefix, 'quoted'")).stdout
    if not CURRENT_XNNPACK:
        pytest.skip("CONVBENCH_TEST_XNNPACK is not set")
    return build_module(CURRENT_XNNPACK).stdout


def test_unit_tests_pass_on_another_xnnpack(native, xnnpack_module):
    result = native.run("xnnpack", xnnpack_module, program=UNIT_TESTS)
    assert result.returncode == 0, result.stdout + result.stderr


def test_unit_tests_pass_on_onednn(peers):
    result = peers.run("onednn", peers.directory / "bench/backends/onednn.so", program=UNIT_TESTS)
    assert result.returncode == 0, result.stdout + result.stderr


def list_thread_affinities(build, backend, module, thread_count):
    if len(os.sched_getaffinity(0)) < thread_count:
        pytest.skip("too few CPUs")
    result = build.run(backend, module, thread_count, program="tests/bench/backends/show_threads")
    assert result.returncode == 0, result.stderr
    return [line.split() for line in result.stdout.splitlines()]


def test_another_xnnpack_runs_on_the_cpus_of_the_pool(native, xnnpack_module):
    pool, *later = list_thread_affinities(native, "xnnpack", xnnpack_module, 2)
    assert len(set(pool)) == 2
    assert later == [pool + pool[1:]] * 3


@pytest.mark.parametrize("thread_count", [1, 2])
def test_onednn_runs_on_the_cpus_of_the_pool_and_has_no_thread_when_parked(peers, thread_count):
    module = peers.directory / "bench/backends/onednn.so"
    pool, running, parked, resumed = list_thread_affinities(peers, "onednn", module, thread_count)
    assert len(pool) == thread_count
    assert running == resumed == pool + pool[1:]
    assert parked == pool


@pytest.mark.parametrize("thread_count", [1, 2])
def test_onnxruntime_runs_on_the_cpus_of_the_pool_and_is_idle_when_parked(peers, thread_count):
    module = peers.directory / "bench/backends/onnxruntime.so"
    pool, *later = list_thread_affinities(peers, "onnxruntime", module, thread_count)
    assert len(set(pool)) == thread_count
    assert later == [pool + pool[1:]] * 3


def test_a_module_is_cached_by_content(build_module, tmp_path):
    original = build_module(make_prefix(tmp_path / "a"))
    moved = build_module(make_prefix(tmp_path / "b"))
    assert moved.stdout == original.stdout
    assert not moved.stderr

    library = tmp_path / "b/lib/libXNNPACK.so"
    times = library.stat()
    make_prefix(tmp_path / "b", "fedcba9876543210")
    os.utime(library, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert build_module(tmp_path / "b").stdout != original.stdout
    assert Path(original.stdout).is_file()


def test_a_failed_build_names_its_cause(build_module, tmp_path):
    assert "is not a directory" in build_module(tmp_path / "absent", status=2).stdout
    assert "has no libXNNPACK" in build_module(tmp_path, status=2).stdout
    prefix = make_prefix(tmp_path / "prefix")
    assert "'no-cc' is not installed" in build_module(prefix, status=2, CC="no-cc").stdout

    (prefix / "lib/libXNNPACK.so").write_text("truncated")
    assert "cannot link" in build_module(prefix, status=2).stdout
    (prefix / "include/xnnpack.h").unlink()
    (prefix / "include/xnnpack.h").write_text("")
    assert "has an API in between" in build_module(prefix, status=2).stdout


def test_two_builds_of_xnnpack_are_the_sides_of_ab(native, cache_environment, tmp_path):
    base = make_prefix(tmp_path / "base")
    new = make_prefix(tmp_path / "new", "fedcba9876543210")
    sides = ("--base-xnnpack", base, "--new-xnnpack", new, "--backend", "xnnpack")
    result = native.run("ab", *sides, *LAYER, "--budget", "0.5", "-o", "-", env=cache_environment)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert len(report["benchmarks"]) == 1
    assert "build 0123456789abcdef" in json.dumps(report["context"])
    assert "build fedcba9876543210" in json.dumps(report["context"])


def list_needed_libraries(path):
    return subprocess.check_output(["readelf", "--dynamic", path], text=True)


def test_only_the_module_links_onednn_and_it_uses_onednns_openmp(peers):
    assert "libdnnl" not in list_needed_libraries(peers.executable)
    needed = list_needed_libraries(peers.directory / "bench/backends/onednn.so")
    assert "libdnnl" in needed
    assert "omp" not in needed


def test_a_copy_of_the_executable_runs_without_its_modules(peers, tmp_path):
    copy = shutil.copy(peers.executable, tmp_path)
    assert peers.run("verify", *LAYER, program=copy).returncode == 0
    result = peers.run("verify", "--backend", "onednn", *LAYER, program=copy)
    assert result.returncode == 2
    assert "build directory or installation" in result.stderr
