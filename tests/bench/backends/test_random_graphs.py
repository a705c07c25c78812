"""Seeded random graphs over all operators agree with the oracle on every backend."""

import json

import pytest

from arm import arm_build
from builds import CURRENT_XNNPACK
from random_graphs import OPERATORS, generate_network

SEEDS = [*range(12), 16]  # 16 is the first that draws space-to-depth
ALL_TYPES = "f16,f32,u8,s8,s8-per-channel"
NOT_IN_DEBIAN_12_XNNPACK = {"exp", "gelu", "tanh", "space-to-depth", "transpose"}


def verify_network(build, directory, network, backend, dtypes, *args):
    path = directory / "network.json"
    path.write_text(json.dumps(network))
    args = ["--model", path, "--kind", "network", "--backend", backend, "--dtype", dtypes, *args]
    result = build.run("verify", *args, "-o", "-")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["not_measured"] == []
    assert len(report["benchmarks"]) == len(dtypes.split(",")) * len(backend.split(","))


def test_the_seeds_cover_every_operator(native):
    drawn = {layer["op"] for seed in SEEDS for layer in generate_network(seed)["layers"]}
    assert drawn == set(OPERATORS)
    message = native.run("describe", "--conv", "op=unknown,in=1x1x1").stderr
    assert set(message.partition("choose from ")[2].strip().split(", ")) == drawn


@pytest.mark.parametrize("seed", SEEDS)
def test_reference_agrees_in_every_type(sanitized, tmp_path, seed):
    layout = ["nhwc", "nchw"][seed % 2]
    verify_network(
        sanitized, tmp_path, generate_network(seed), "reference", ALL_TYPES, "--layout", layout
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_native_agrees(sanitized, tmp_path, seed):
    verify_network(sanitized, tmp_path, generate_network(seed), "native", ALL_TYPES)


@pytest.mark.parametrize("seed", SEEDS)
def test_native_agrees_on_neon(tmp_path, seed):
    build = arm_build(cpu=["cortex-a76", "max"][seed % 2])
    verify_network(build, tmp_path, generate_network(seed), "native", ALL_TYPES)


@pytest.mark.parametrize("seed", SEEDS)
def test_xnnpack_agrees(peers, tmp_path, seed):
    missing = set() if CURRENT_XNNPACK else NOT_IN_DEBIAN_12_XNNPACK
    network = generate_network(seed, [op for op in OPERATORS if op not in missing])
    verify_network(peers, tmp_path, network, "xnnpack", "f16,f32,u8,s8")
