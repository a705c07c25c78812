"""Correct kernels pass with a margin, and ours are as accurate as XNNPACK's."""

import math
import os

import pytest

from arm import arm_build

# The shallowest and deepest sums of each class in MobileNetV3-Large, on few pixels.
LAYERS = [
    "in=1x15x15x3,out=16,k=3,s=2",
    "in=1x8x8x16,out=64,act=relu",
    "in=1x3x3x960,out=24",
    "in=1x9x9x72,out=72,groups=72,k=3,act=relu6",
    "in=1x9x9x40,out=40,groups=40,k=5,s=2",
    "in=1x1x1x1280,out=40",
]
QUANTISED = "u8,s8,u8-per-channel,s8-per-channel"


def test_correct_kernels_pass_on_200_seeds(verify):
    args = ["--backend", "reference,xnnpack,native,injected", "--dtype", "f16"]
    errors = set()
    for seed in range(200):
        verdict = verify(*args, "--seed", seed, convs=LAYERS, fault="none", sums="f16")
        rows = verdict.require_all_passed(4 * len(LAYERS))
        errors.add(rows[0]["error"]["relative_l2"])
    assert len(errors) == 200


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("model", ["v1", "v2", "v3-small", "v3-large"])
def test_whole_networks_pass_with_a_margin(verify, model, dtype):
    args = ["--model", f"mobilenet-{model}", "--kind", "network", "--dtype", dtype]
    for row in verify(*args, "--resolution", "64x96", "--batch", 2).require_all_passed(3):
        assert 0 < row["error"]["bound_share"] < 0.5


def test_a_whole_network_runs_in_nchw(verify):
    args = ["--kind", "all", "--layout", "nchw", "--backend", "reference", "--batch", 2]
    verify(*args, "--model", "mobilenet-v3-small", "--resolution", "32x48").require_all_passed(100)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_reference_gives_the_same_result_on_two_threads(verify):
    args = ["--backend", "reference", "--dtype", "f16,s8", "--threads", "1,2"]
    rows = verify(*args, convs=LAYERS).require_all_passed(4 * len(LAYERS))
    errors = {(row["layer"], row["dtype"], row["error"]["relative_l2"]) for row in rows}
    assert len(errors) == 2 * len(LAYERS)


def test_the_other_operators_pass_alone(verify):
    convs = [f"op={op},in=2x13x7x37" for op in ("hardswish", "pool", "multiply", "add")]
    verify("--kind", "all", "--dtype", "f16,f32", convs=convs).require_all_passed(24)


@pytest.mark.parametrize("size", ["7x7", "56x56", "112x112"])
def test_correct_pools_with_fp16_sums_pass_on_inputs_of_one_sign(verify, size):
    args = ["--kind", "all", "--backend", "reference,xnnpack,native,injected"]
    for seed in range(5):
        convs = [f"op=pool,in=1x{size}x8"]
        verify(*args, "--seed", seed, convs=convs, fault="none", sums="f16").require_all_passed(4)


def test_quantised_layers_are_exact_on_reference_and_within_a_step_on_xnnpack(verify):
    args = ["--backend", "reference,xnnpack", "--dtype", QUANTISED, "--resolution", "64x64"]
    args += ["--kind", "conv"]
    for row in verify(*args).require_all_passed(64 * 2 * 4):
        assert row["error"]["max_abs"] <= (row["backend"] == "xnnpack")


@pytest.mark.parametrize("architecture", ["host", "arm"])
def test_our_error_is_no_worse_than_xnnpacks_with_the_same_accumulator(
    verify, native, architecture
):
    build = native if architecture == "host" else arm_build(cpu="cortex-a76")
    args = ["--backend", "xnnpack,native", "--dtype", "f16,f32", "--resolution", "32x32"]
    rows = verify(*args, "--model", "mobilenet-v3-small", build=build).require_all_passed(55 * 4)
    theirs = {(row["layer"], row["dtype"]): row for row in rows if row["backend"] == "xnnpack"}
    ratios = {}
    for ours in (row for row in rows if row["backend"] == "native"):
        peer = theirs[ours["layer"], ours["dtype"]]
        if peer["accumulator"] == ours["accumulator"]:
            ratio = ours["error"]["relative_l2"] / peer["error"]["relative_l2"]
            ratios.setdefault(ours["dtype"], []).append(math.log(ratio))
    assert "f32" in ratios
    assert "f16" in ratios or architecture == "host"
    # Two orders of summation differ by chance in one small layer, and hardly over all of them.
    for logs in ratios.values():
        assert math.exp(sum(logs) / len(logs)) < 1.03
