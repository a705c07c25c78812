"""What is reported about XNNPACK on a CPU with SME, under emulation."""

import json

import pytest

from arm import arm_build
from builds import Build

LAYERS = {
    "pointwise": "in=1x6x6x16,out=8",
    "dense": "in=1x7x7x4,out=8,k=3,s=2,act=relu6",
    "depthwise": "in=1x6x6x8,out=8,k=3,groups=8",
}
UNUSED = "does not use this CPU's SME"


def verify_layers(*options, cpu="max", uses_sme=False):
    """Returns the context as text, and the (accumulator, isa) of each layer."""
    fake = "tests/bench/backends/fake_sme_xnnpack.so"
    build = arm_build("trixie", "clang", cpu, targets=["convbench", fake])
    if uses_sme:
        preload = ("-E", f"LD_PRELOAD={build.directory / fake}")
        build = Build(build.directory, (*build.launcher, *preload))
    layers = [word for name, spec in LAYERS.items() for word in ("--conv", f"{spec},name={name}")]
    result = build.run("verify", "--backend", "xnnpack", *layers, *options, "-o", "-")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    choices = [(row["accumulator"], row.get("isa") or None) for row in report["benchmarks"]]
    return json.dumps(report["context"]), choices


@pytest.mark.parametrize("dtype", ["f16", "f32"])
def test_gemms_on_the_runtime_are_reported_as_sme_with_f32_sums(dtype):
    context, (pointwise, dense, depthwise) = verify_layers("--dtype", dtype, uses_sme=True)
    assert pointwise == dense
    assert pointwise in [("f32", "sme"), ("f32", "sme2")]
    assert depthwise == (dtype, None)
    assert UNUSED not in context


def test_the_operator_api_of_the_same_library_stays_on_neon():
    _, choices = verify_layers("--dtype", "f16", "--kernel", "operators", uses_sme=True)
    assert choices == [("f16", None)] * 3


@pytest.mark.parametrize(("cpu", "has_sme"), [("max", True), ("cortex-a76", False)])
def test_an_xnnpack_that_leaves_sme_unused_is_named(cpu, has_sme):
    context, choices = verify_layers("--dtype", "f16", cpu=cpu)
    assert choices == [("f16", None)] * 3
    assert (UNUSED in context) == has_sme
