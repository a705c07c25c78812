"""Builds, made on demand and once, and the ways to run them."""

import fcntl
import functools
import os
import platform
import subprocess
from pathlib import Path

import pytest

from builds import CURRENT_XNNPACK, ROOT, Build, library_of, link
from convbench.cross.peers import fetch_onnxruntime
from convbench.locks import lock_file

SANITIZE = ["-Db_sanitize=address,undefined", "-Doptimization=1", "-Db_ndebug=false"]


@functools.cache
def host_build(name, *options):
    directory = ROOT / name
    with lock_file(directory / "tests.lock"):
        subprocess.run([ROOT / "scripts/build.sh", directory, "-Dtests=true", *options], check=True)
    return Build(directory)


@pytest.fixture(scope="session")
def native():
    return host_build("build")


@pytest.fixture(scope="session")
def sanitized():
    return host_build("build-sanitize", *SANITIZE)


@pytest.fixture(scope="session")
def peers():
    """With oneDNN, ONNX Runtime, and the system's XNNPACK laid out as a CMake build directory."""
    directory = ROOT / "build-peers/their xnnpack"
    link(directory / "build/libXNNPACK.so", library_of("cc"))
    link(directory / "source/include/xnnpack.h", "/usr/include/xnnpack.h")
    (directory / "build/CMakeCache.txt").write_text(
        f"XNNPACK_SOURCE_DIR:STATIC={directory}/source\n"
    )
    return host_build(
        "build-peers",
        "-Donednn=system",
        f"-Donnxruntime={fetch_onnxruntime(platform.machine())}",
        f"-Dxnnpack={CURRENT_XNNPACK or directory / 'build'}",
    )


@pytest.fixture(scope="session")
def shared_data():
    location = os.environ.get("CONVBENCH_TEST_DATA")
    if not location:
        pytest.skip("CONVBENCH_TEST_DATA is not set")
    return Path(location)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """A test that is marked `exclusive` runs while every other xdist worker waits."""
    directory = item.config.cache.mkdir("locks")
    mode = fcntl.LOCK_EX if item.get_closest_marker("exclusive") else fcntl.LOCK_SH
    with (directory / "cpus").open("w") as cpus:
        # Without the queue, overlapping shared locks would starve an exclusive one.
        with (directory / "queue").open("w") as queue:
            fcntl.flock(queue, fcntl.LOCK_EX)
            fcntl.flock(cpus, mode)
        return (yield)


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    passed, failed, errors, skipped = (
        len(reporter.stats.get(key, ())) for key in ("passed", "failed", "error", "skipped")
    )
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
