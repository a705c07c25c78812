"""Networks, through the command line."""

import json
import resource
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).with_name("network-v1.json")
MODELS = ["mobilenet-v1", "mobilenet-v2", "mobilenet-v3-small", "mobilenet-v3-large"]


def describe(build, *args, **options):
    result = build.run("describe", *args, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def get_same_padding(size, kernel, stride):
    total = max(0, (-(-size // stride) - 1) * stride + kernel - size)
    return total // 2, total - total // 2


@pytest.mark.parametrize("model", MODELS)
def test_embedded_model_has_the_published_operators(native, shared_data, model):
    expected_ops = json.loads((shared_data / f"networks/{model}.json").read_text())["ops"]
    layers = describe(native, "--model", model)["layers"]
    index = {layer["name"]: i for i, layer in enumerate(layers)}
    assert len(index) == len(expected_ops)
    for i, (layer, op) in enumerate(zip(layers, expected_ops, strict=True)):
        assert layer["op"] == op["op"].removeprefix("global_average_")
        assert layer["in"] == [1, *op["input_hwc"]]
        assert ([index[name] for name in layer.get("from", ())] or [i - 1]) == op["inputs"]
        if op["op"] != "conv":
            continue
        assert (layer["k"], layer["s"], layer["groups"]) == (
            op["kernel"],
            op["stride"],
            op["groups"],
        )
        assert (layer["out"], layer["dilation"], layer["pad"]) == (
            op["output_hwc"][2],
            [1, 1],
            "same",
        )
        before, after = get_same_padding(layer["in"][1], layer["k"][0], layer["s"][0])
        assert [before, after, after, before] == op["pad_top_right_bottom_left"]
        for bound in ("min", "max"):
            assert layer.get(bound) == pytest.approx(op[bound])


def test_layers_have_stable_names(native):
    layers = {layer["name"]: layer for layer in describe(native)["layers"]}
    assert layers["b04.depthwise"]["in"] == [1, 56, 56, 72]
    assert {"stem.conv", "b04.se.gate", "b07.expand.hswish", "b15.add", "head.classifier"} < set(
        layers
    )


def test_a_version_1_file_still_opens_and_verifies(native):
    layers = describe(native, "--model", VERSION_1)["layers"]
    assert [layer["in"][3] for layer in layers] == [3, 8, 8, 16, 16, 16, 16, 8]
    assert layers[2]["pad"] == [2, 3, 2, 1]
    assert (layers[2]["min"], layers[2]["max"]) == (0, 6)
    assert (layers[6]["weight_scale"], layers[6]["output_zero"]) == ([0.25], 5)
    assert layers[7]["from"] == ["project", "stem/hswish"]
    result = native.run("verify", "--model", VERSION_1, "--kind", "all", "--dtype", "f32")
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_file_saved_on_windows_reads_the_same(native, tmp_path):
    saved = tmp_path / "mein Netz für später.json"
    saved.write_text(VERSION_1.read_text(encoding="utf-8"), encoding="utf-8-sig", newline="\r\n")
    assert describe(native, "--model", saved) == describe(native, "--model", VERSION_1)


def test_a_described_model_resizes_as_the_embedded_one(native, tmp_path):
    path = tmp_path / "net.json"
    path.write_text(json.dumps(describe(native)))
    resize = ("--resolution", "161x96", "--batch", 2)
    resized = describe(native, "--model", path, *resize)
    assert resized == describe(native, *resize)
    assert resized["layers"][1]["in"] == [2, 81, 48, 16]


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (300 << 20, 300 << 20))


@pytest.mark.parametrize(
    ("args", "expected_text"),
    [
        (["--conv", "in=1x60000x60000x64,out=64"], "in: 230400000000 input elements are past"),
        (["--conv", "in=1x1x1x100000,out=100000"], "weights are past the limit"),
        (["--resolution", "8000x8000"], "layer 'b02.expand': out:"),
        (["--batch", "334"], "for a whole network"),
        (["--model", "/dev/zero"], "past the limit of 32 MiB"),
        (["--model", "missing.json"], "cannot read 'missing.json': No such file"),
        (["--model", "mobilenet"], "choose from mobilenet-v3-large, "),
    ],
)
def test_impossible_input_is_refused_in_little_memory(native, args, expected_text):
    result = native.run("verify", *args, preexec_fn=limit_address_space)
    assert result.returncode == 2
    assert expected_text in result.stderr
