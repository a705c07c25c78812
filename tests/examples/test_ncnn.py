"""examples/ncnn.c under emulation. CONVBENCH_TEST_NCNN is the prefix of a static AArch64 ncnn."""

import json
import os
import subprocess

import pytest

from arm import arm_peers_build
from builds import ROOT
from convbench.cross.sysroot import TRIPLET, sysroot

PREFIX = os.environ.get("CONVBENCH_TEST_NCNN")
NETWORK = {
    "format_version": 2,
    "whole": True,
    "outputs": [{"name": "map", "layer": "joined"}, {"name": "scores", "layer": "softmax"}],
    "layers": [
        {"name": "stem", "in": [1, 12, 12, 3], "out": 16, "k": 3, "s": 2},
        {"name": "act", "op": "hardswish"},
        {"name": "depthwise", "out": 16, "k": 5, "groups": 16, "act": "relu6"},
        {"name": "mean", "op": "pool"},
        {"name": "excite", "out": 16},
        {"name": "gate", "op": "hardsigmoid"},
        {"name": "scale", "op": "multiply", "from": ["depthwise", "gate"]},
        {"name": "dense", "out": 16, "k": 3},
        {"name": "sum", "op": "add", "from": ["dense", "act"], "act": "relu"},
        {"name": "narrow", "out": 4},
        {"name": "leaky", "op": "leaky-relu"},
        {"name": "joined", "op": "concat", "from": ["leaky", "sum"]},
        {"name": "silu", "op": "silu"},
        {"name": "max", "op": "maxpool", "k": 3, "s": 2},
        {"name": "clamp", "op": "clamp", "min": 0.1, "max": 2},
        {"name": "pool", "op": "pool"},
        {"name": "sigmoid", "op": "sigmoid"},
        {"name": "logits", "out": 5},
        {"name": "softmax", "op": "softmax"},
    ],
}


@pytest.mark.skipif(not PREFIX, reason="CONVBENCH_TEST_NCNN is not set")
def test_a_network_and_its_layers_agree_with_the_oracle(tmp_path):
    root, plugin, model = sysroot("trixie"), tmp_path / "ncnn.so", tmp_path / "network.json"
    compiler = ["clang-22", f"--target={TRIPLET}", f"--sysroot={root}", "-fuse-ld=lld-22"]
    flags = ["-std=c23", "-O2", "-shared", "-fPIC", f"-I{ROOT}/include", f"-I{PREFIX}/include"]
    inputs = [ROOT / "examples/ncnn.c", f"{PREFIX}/lib/libncnn.a", "-lstdc++", "-lm"]
    subprocess.run([*compiler, *flags, *inputs, "-o", plugin], check=True)
    model.write_text(json.dumps(NETWORK))

    options = ("--model", model, "--kind", "all", "--dtype", "f16,f32", "-o", "-")
    build = arm_peers_build(tmp_path, "neoverse-n1")
    result = build.run("verify", "--plugin", plugin, "--backend", "ncnn", *options)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["not_measured"] == []
    assert len(report["benchmarks"]) == 2 * (len(NETWORK["layers"]) + 1)
