"""The onnxruntime backend, on the library of the makers' wheel."""

import json
import os

import pytest

from arm import arm_peers_build
from random_graphs import generate_network

ALL_TYPES = "f16,f32,u8,s8,u8-per-channel,s8-per-channel"


def verify(build, *args):
    """Returns the rows. Every case must run."""
    result = build.run("verify", "--backend", "onnxruntime", *args, "-o", "-")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["not_measured"] == []
    return report["benchmarks"]


def write_random_network(directory, seed):
    path = directory / "network.json"
    path.write_text(json.dumps(generate_network(seed)))
    return path


def get_kernel(build, spec, dtype):
    (row,) = verify(build, "--conv", spec, "--dtype", dtype)
    return row["kernel"]


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_agree_with_the_oracle_whole_and_by_layer(peers, tmp_path, seed):
    model = write_random_network(tmp_path, seed)
    layout = ["nhwc", "nchw"][seed % 2]
    rows = verify(
        peers, "--model", model, "--kind", "all", "--dtype", ALL_TYPES, "--layout", layout
    )
    assert len(rows) == 6 * (len(json.loads(model.read_text())["layers"]) + 1)


def test_a_random_graph_agrees_with_the_oracle_in_a_bundle(tmp_path):
    model = write_random_network(tmp_path, 0)
    options = ("--model", model, "--kind", "network", "--dtype", "f16,f32,s8-per-channel")
    rows = verify(arm_peers_build(tmp_path, "neoverse-n1"), *options)
    assert [row["accumulator"] for row in rows] == ["f16", "f32", "i32"]


def test_the_unit_tests_of_a_peer_pass(peers):
    module = peers.directory / "bench/backends/onnxruntime.so"
    result = peers.run("onnxruntime", module, program="tests/bench/backends/test_libraries")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("dtype", ["u8", "s8", "s8-per-channel"])
@pytest.mark.parametrize("spec", ["in=1x9x9x64,out=32,k=3", "in=1x1x1x64,out=32"])
def test_a_quantised_layer_is_one_integer_node_whose_sums_do_not_saturate(peers, spec, dtype):
    assert get_kernel(peers, spec, dtype) == "QLinearConv"


def test_a_float_layer_needs_no_transpose_node(peers):
    assert get_kernel(peers, "in=1x9x9x32,out=32,act=relu", "f32") == "Reshape+FusedGemm"
    if os.uname().machine == "x86_64":
        dense = get_kernel(peers, "in=1x9x9x32,out=32,k=3,act=relu6", "f32")
        assert dense == "ReorderInput+Conv+ReorderOutput"


def test_a_nearest_resize_rounds_ties_exactly(peers):
    spec = "op=resize-nearest,in=1x{0}x{0}x2,size={1}x{1},coordinates=asymmetric,rounding=down"
    assert "Gather" in get_kernel(peers, spec.format(6, 14), "f32")
    assert get_kernel(peers, spec.format(6, 12), "f32") == "Resize"


def test_isa_is_declined(peers):
    isa = "avx2" if os.uname().machine == "x86_64" else "neon"
    options = ("--conv", "in=4x4x8,out=8", "--dtype", "f32", "--isa", isa, "-o", "-")
    result = peers.run("verify", "--backend", "reference,onnxruntime", *options)
    (row,) = json.loads(result.stdout)["not_measured"]
    assert "cannot be limited" in row["reason"]
