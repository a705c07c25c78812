"""The AArch64 executable as a whole, under qemu-user."""

import json
from collections import Counter

import pytest

from arm import arm_build

DEBIAN_12 = ("bookworm", "gcc")
DEBIAN_13 = ("trixie", "clang")  # as in the bundle


def report_of(toolchain, cpu, *args, status=0):
    result = arm_build(*toolchain, cpu, targets=["convbench"]).run(*args, "-o", "-")
    assert result.returncode == status, result.stderr
    report = json.loads(result.stdout)
    assert report["context"]["figures"] == ("unmeasured" if args[0] == "verify" else "emulated")
    return report


@pytest.mark.parametrize(("toolchain", "cpu"), [(DEBIAN_12, "cortex-a76"), (DEBIAN_13, "max")])
def test_all_layers_verify_on_all_backends(toolchain, cpu):
    report = report_of(toolchain, cpu, "verify", "--kind", "conv", "--resolution", 48)
    assert report["not_measured"] == []
    rows = report["benchmarks"]
    verified = Counter(row["backend"] for row in rows if 0 < row["error"]["relative_l2"] < 0.02)
    assert verified == {"reference": 64, "xnnpack": 64, "native": 64}
    isas = {row["isa"] for row in rows if row["backend"] == "native"}
    assert isas <= ({"neonfp16", "sme"} if cpu == "max" else {"neonfp16"})


@pytest.mark.parametrize("toolchain", [DEBIAN_12, DEBIAN_13])
def test_a_core_without_fp16_skips_with_reasons_and_never_traps(toolchain):
    report = report_of(toolchain, "cortex-a53", "verify", "--resolution", 32, "--dtype", "f16,f32")
    skipped = report["not_measured"]
    assert {(row["status"], row["dtype"]) for row in skipped} == {("skipped", "f16")}
    assert all("fp16" in row["reason"].lower() for row in skipped)
    assert sum(row["backend"] == "xnnpack" for row in skipped) == 65
    assert len(report["benchmarks"]) + len(skipped) == 65 * 3 * 2
    assert {row["accumulator"] for row in report["benchmarks"]} == {"f32"}


def test_nothing_to_measure_without_fp16_is_status_3():
    selection = ("--conv", "in=1x8x8x8,out=8", "--backend", "xnnpack")
    assert report_of(DEBIAN_12, "cortex-a53", "run", *selection, status=3)["benchmarks"] == []


def test_a_timed_run_says_that_it_is_emulated(tmp_path):
    build = arm_build(*DEBIAN_12, "cortex-a76", targets=["convbench"])
    result = build.run("run", "--conv", "in=1x8x8x8,out=8", "--budget", 1, "-o", tmp_path / "r")
    assert result.returncode == 0, result.stderr
    assert "emulated" in result.stdout.lower()
    assert json.loads((tmp_path / "r").read_text())["context"]["figures"] == "emulated"
