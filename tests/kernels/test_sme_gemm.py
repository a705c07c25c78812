"""The SME GEMM under emulation. With sme_fa64=off, NEON traps in streaming mode, as on a phone."""

import json

import pytest

from arm import arm_build

VECTOR_BITS = [128, 256, 512]


def get_cpu(vector_bits):
    return f"max,sme-default-vector-length={vector_bits // 8},sme_fa64=off"


@pytest.mark.parametrize("vector_bits", VECTOR_BITS)
def test_the_kernel_is_exact_around_its_tile(vector_bits):
    result = arm_build(cpu=get_cpu(vector_bits)).run("sme", program="tests/kernels/test_kernels")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "[       OK ] gemm_kernels_are_exact_around_their_tiles" in result.stdout


@pytest.mark.parametrize("vector_bits", VECTOR_BITS)
def test_layers_verify_with_f32_sums(vector_bits):
    layers = ["in=1x7x7x21,out=40,act=relu6", "in=1x9x9x6,out=12,k=3,s=2,groups=2"]
    result = arm_build(cpu=get_cpu(vector_bits)).run(
        *("verify", "--backend", "native", "--kernel", "f16-gemm-2vlx2vl-sme", "-o", "-"),
        *(word for layer in layers for word in ("--conv", layer)),
    )
    assert result.returncode == 0, result.stderr
    rows = json.loads(result.stdout)["benchmarks"]
    assert [(row["isa"], row["accumulator"]) for row in rows] == [("sme", "f32")] * len(layers)


@pytest.mark.parametrize(("options", "isa"), [((), "sme"), (("--isa", "neonfp16"), "neonfp16")])
def test_a_pointwise_layer_uses_the_unit_unless_isa_rules_it_out(options, isa):
    result = arm_build(cpu=get_cpu(512)).run(
        "verify", "--backend", "native", "--conv", "in=1x8x8x32,out=32", *options, "-o", "-"
    )
    assert result.returncode == 0, result.stderr
    assert [row["isa"] for row in json.loads(result.stdout)["benchmarks"]] == [isa]
