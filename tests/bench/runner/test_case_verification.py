"""Verification on the spare cores."""

import contextlib
import fcntl
import os

import pytest

from jobs import SMALL_NETWORK, get_faulty_plugin, run_job, write_script

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
LAYERS = [word for name in "abc" for word in ("--conv", f"in=1x28x28x32,out=64,k=3,name={name}")]


def list_worker_cpus(build, directory, *options):
    """Returns the CPUs of the pinned workers of an `ab`, and the one that it timed on."""
    log = directory / "cpus"
    script = write_script(
        directory / "side",
        f"awk '/^Cpus_allowed_list/ {{print $2}}' /proc/self/status >> {log}\n"
        f'exec {build.executable} "$@"',
    )
    # In this system root each CPU is a core, and no other test holds a lock on it.
    env = {"CONVBENCH_SYSROOT": str(directory)}
    options = [*LAYERS, "--budget", 0.1, *options]
    report, _ = run_job(build, directory, "ab", script, script, *options, env=env)
    (core,) = report["context"]["cores"]
    return {int(line) for line in log.read_text().split() if line.isdigit()}, set(core["cpus"])


def test_only_built_in_backends_are_verified_on_a_spare_core(native, tmp_path):
    plugin = ["--plugin", get_faulty_plugin(native), "--backend", "faulty"]
    used_cpus, timed_cpus = list_worker_cpus(native, tmp_path, *plugin)
    assert used_cpus == timed_cpus
    used_cpus, timed_cpus = list_worker_cpus(native, tmp_path, "--backend", "native")
    assert used_cpus > timed_cpus


def test_a_core_that_another_convbench_has_claimed_is_not_used(native, tmp_path):
    *claimed_cpus, free_cpu = sorted(os.sched_getaffinity(0))
    with contextlib.ExitStack() as stack:
        for cpu in claimed_cpus:
            core = tmp_path / f"sys/devices/system/cpu/cpu{cpu}"
            core.mkdir(parents=True)
            descriptor = os.open(core, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        used_cpus, _ = list_worker_cpus(native, tmp_path, "--backend", "native")
    assert used_cpus == {free_cpu}


def test_no_worker_leaves_the_cpus_of_the_option(native, tmp_path):
    cpu = min(os.sched_getaffinity(0))
    used_cpus, _ = list_worker_cpus(native, tmp_path, "--backend", "native", "--cpu", cpu)
    assert used_cpus == {cpu}


def test_the_results_do_not_depend_on_the_number_of_cores(native, tmp_path):
    options = [*SMALL_NETWORK, "--batch", 8, "--backend", "reference", "--dtype", "f16,s8"]
    errors = [
        {
            row["name"]: row["error"]
            for row in run_job(native, tmp_path, "verify", *options, *cpu_options)[0]["benchmarks"]
        }
        for cpu_options in ([], ["--cpu", min(os.sched_getaffinity(0))])
    ]
    assert len(errors[0]) == 110
    assert errors[0] == errors[1]
