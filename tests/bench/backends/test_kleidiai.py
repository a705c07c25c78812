"""The kleidiai backend under emulation, on Debian's package."""

import json
import os

import pytest

from arm import arm_peers_build

POINTWISE = "in=1x11x10x24,out=64,act=relu6"
LAYERS = (
    POINTWISE,
    "in=1x1x1x600,out=70",
    "in=2x7x6x3,out=17,k=2x3,s=1x2,dilation=2x1,pad=1x0x2x3",
)
SME_CPU = "max,sme-default-vector-length=64,sme_fa64=off"


def verify(build, specs, *args):
    layers = [word for spec in specs for word in ("--conv", spec)]
    result = build.run("verify", "--backend", "kleidiai", *layers, *args, "-o", "-")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def get_kernels(report):
    return [row["kernel"] for row in report["benchmarks"]]


def test_each_f16_kernel_agrees_with_the_oracle(tmp_path):
    report = verify(arm_peers_build(tmp_path, "neoverse-n1", SME_CPU), LAYERS, "--kernel", "all")
    neon = {"f16_6x16_neon", "f16_6x32_neon", "f16_6x32_a55"}
    assert set(get_kernels(report)) == {*neon, "f16_gemv_sme", "f16_gemm_sme", "f16_igemm_sme"}


@pytest.mark.parametrize(
    ("core", "expected"),
    [
        ("cortex-a55", ["f16_6x32_a55", "f32_6x16_a55"]),
        ("neoverse-n1", ["f16_6x32_neon", "f32_6x16_neon"]),
    ],
)
def test_the_kernel_depends_on_the_core(tmp_path, core, expected):
    report = verify(arm_peers_build(tmp_path, core), [POINTWISE], "--dtype", "f16,f32")
    assert get_kernels(report) == expected


def test_threads_split_rows_or_columns(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("too few CPUs")
    specs = ["in=1x6x5x8,out=8,k=3", "in=1x1x1x8,out=70"]
    report = verify(arm_peers_build(tmp_path, "neoverse-n1"), specs, "--threads", "2")
    assert len(get_kernels(report)) == 2


def test_a_depthwise_layer_is_declined(tmp_path):
    specs = ["in=1x2x2x8,out=8", "in=1x6x6x8,out=8,k=3,groups=8"]
    (row,) = verify(arm_peers_build(tmp_path, "neoverse-n1"), specs)["not_measured"]
    assert "one group" in row["reason"]
