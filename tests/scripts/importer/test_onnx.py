"""ONNX graphs as exporters write them."""

import json

import numpy as np
import pytest
from onnx import helper, numpy_helper

from scripts.importer.onnx_model import Model


def add_mobile_block(model):
    x = model.conv("/stem/Conv", "image", 8, 3, 3, 3, strides=[2, 2], auto_pad="SAME_UPPER")
    x = model.add("BatchNormalization", "norm", x, *[model.ones(8)] * 4)
    stem = model.add("Mul", "hswish", x, model.add("HardSigmoid", "", x, alpha=1 / 6))
    x = model.conv("depthwise", stem, 8, 1, 5, 5, group=8, pads=[2, 2, 2, 2])
    features = model.add(
        "Clip",
        "",
        x,
        model.ones() * 0,
        model.add("Cast", "", np.float64(6), to=model.input.type.tensor_type.elem_type),
    )
    x = model.conv("gate", model.add("GlobalAveragePool", "squeeze", features), 8, 8, 1, 1)
    x = model.add("Mul", "scale", model.add("HardSigmoid", "", x), features)
    x = model.add("ReduceMean", "pool", model.add("Add", "residual", x, stem), axes=[-1, 2])
    x = model.add("Gemm", "classifier", model.add("Flatten", "", x), model.ones(10, 8), transB=1)
    return model.add("Relu", "", x)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
def test_a_mobile_network_is_fused_and_whole(run_import, measure_macs, path, dtype):
    model = Model(path, ("batch", 3, 16, 16), dtype)
    add_mobile_block(model)
    imported = run_import(model.save())
    layers = imported.layers
    assert (imported.network["name"], imported.network["whole"]) == ("my model", True)
    assert (
        " ".join(layers)
        == "/stem/Conv hswish depthwise squeeze gate scale residual pool classifier"
    )
    bounds = {
        name: (layer.get("min"), layer.get("max")) for name, layer in layers.items() if "k" in layer
    }
    assert list(bounds.values()) == [(None, None), (0, 6), (0, 1), (0, None)]
    assert layers["scale"]["from"] == ["depthwise", "gate"]
    assert measure_macs(imported) == 64 * 8 * (27 + 25) + 64 + 80


def test_the_executable_takes_a_model_directly(native, run_import, path):
    model = Model(path, ("batch", 3, "height", "width"))
    model.conv(
        "second", model.add("Sqrt", "", model.conv("first", "image", 4, 3, 3, 3)), 2, 4, 1, 1
    )
    result = native.run("describe", "--model", model.save(), "--resolution", "9x12", "--batch", 2)
    assert result.returncode == 0, result.stderr
    assert [layer["in"] for layer in json.loads(result.stdout)["layers"]] == [
        [2, 9, 12, 3],
        [2, 7, 10, 4],
    ]
    assert "Sqrt" in result.stderr
    assert "open shape ?x3x?x?; give --resolution" in run_import(path).messages
    assert run_import(path, "--shape", "image=3x3x5x7").layers["second"]["in"] == [3, 3, 5, 4]


@pytest.mark.parametrize(
    ("mode", "pad"), [("SAME_UPPER", "same"), ("SAME_LOWER", [1, 1, 0, 2]), ("VALID", [0, 0, 0, 0])]
)
def test_automatic_padding(run_import, measure_macs, path, mode, pad):
    model = Model(path)
    model.conv("conv", "image", 1, 3, 3, 4, strides=[2, 1], auto_pad=mode)
    imported = run_import(model.save())
    assert imported.layers["conv"]["pad"] == pad
    assert f" {measure_macs(imported):,} MACs" in imported.messages


def test_computed_padding_moves_into_the_convolution(run_import, path):
    model = Model(path)
    nothing = model.add(
        "ConstantOfShape", "", np.array([0]), value=numpy_helper.from_array(np.array([0]))
    )
    pads = model.add("Concat", "", nothing, np.array([0, 0, 1, 2]), np.array([0, 0, 3, 4]), axis=0)
    model.conv("conv", model.add("Pad", "", "image", pads), 4, 3, 3, 3, auto_pad="SAME_UPPER")
    imported = run_import(model.save())
    assert (imported.layers["conv"]["in"], imported.layers["conv"]["pad"]) == (
        [1, 16, 16, 3],
        [2, 5, 4, 3],
    )
    assert not imported.left_out


def test_nothing_is_fused_past_a_clamp_or_a_second_reader(run_import, path):
    model = Model(path)
    x = model.add("Relu", "", model.conv("a", "image", 4, 3, 1, 1))
    shared = model.conv("b", model.add("Mul", "", x, model.ones(4, 1, 1)), 4, 4, 1, 1)
    model.add("Relu", "", shared)
    imported = run_import(model.save(shared))
    assert imported.ops == ["conv", "multiply", "conv", "clamp"]
    assert [layer.get("min") for layer in imported.layers.values()] == [0, None, None, 0]


def test_what_is_left_out_is_listed_with_its_share(run_import, measure_macs, path):
    model = Model(path)
    x = model.conv("conv", "image", 4, 3, 1, 1)
    x = model.add("MatMul", "attention", x, x)
    x = model.add("Mystery", "custom", x, domain="org.example")
    model.conv("lost", x, 1, 1, 1, 1)
    imported = run_import(model.save(), "--batch", 2)
    assert imported.left_out == {"MatMul": 2 * 256 * 64, "Mystery": None, "Conv": None}
    assert "84.2% of the model's known MACs" in imported.messages
    assert "shape is not known" in imported.messages
    assert measure_macs(imported) == 2 * 256 * 12


def test_an_unknown_attribute_is_named(run_import, path):
    model = Model(path)
    x = model.conv("conv", "image", 4, 3, 1, 1)
    model.add(
        "QLinearSigmoid", "", x, *[np.float32(1), np.int8(0)] * 2, domain="com.microsoft", k=2
    )
    assert "QLinearSigmoid  attribute k" in run_import(model.save()).messages


def test_a_branch_is_left_out_unless_shapes_decide_it(run_import, path):
    def import_with_condition(create_condition):
        model = Model(path)
        x = model.conv("conv", "image", 4, 3, 1, 1)
        branches = {
            f"{key}_branch": helper.make_graph(
                [helper.make_node(kind, [x], [key])],
                key,
                [],
                [helper.make_empty_tensor_value_info(key)],
            )
            for key, kind in (("then", "Tanh"), ("else", "Sigmoid"))
        }
        model.add("If", "", create_condition(model), **branches)
        return run_import(model.save())

    static = import_with_condition(lambda m: m.add("Equal", "", m.add("Size", "", "image"), 768))
    assert (static.ops, static.left_out) == (["conv", "tanh"], {})
    dynamic = import_with_condition(lambda m: m.add("IsNaN", "", "image"))
    assert (dynamic.ops, dynamic.left_out) == (["conv"], {"If": None, "IsNaN": 0})


def test_any_name_becomes_a_valid_one(run_import, measure_macs, path):
    model, x = Model(path), "image"
    for name in ("same", "same", "same.2", "", "total", "@input", "line\nbreak", "é" * 900):
        x = model.conv(name, x, 3, 3, 1, 1)
    imported = run_import(model.save())
    assert list(imported.layers)[:7] == [
        "same",
        "same.2",
        "same.2.2",
        "out3",
        "_total",
        "_@input",
        "line\\nbreak",
    ]
    assert measure_macs(imported) == 8 * 256 * 9


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"<!DOCTYPE html><html>", "neither an ONNX nor a TFLite model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_a_foreign_file_is_named_and_the_output_is_kept(run_import, path, content, words):
    path.write_bytes(content)
    output = path.with_name("network.json")
    output.write_text("earlier")
    imported = run_import(path, "-o", output)
    assert imported.status == 2
    assert path.name in imported.messages
    assert words in imported.messages
    assert output.read_text() == "earlier"


def test_a_damaged_model_never_gives_a_traceback(run_import, path):
    model = Model(path)
    add_mobile_block(model)
    whole = np.frombuffer(model.save().read_bytes(), "u1")
    random, statuses = np.random.default_rng(1), set()
    for _ in range(200):
        damaged = whole.copy()
        damaged[random.integers(len(whole), size=3)] = random.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        statuses.add(run_import(path).status)
    assert statuses == {0, 2}
