"""Whole networks on their own weights, inputs and scales."""

import json
import struct

import numpy as np
import pytest

from networks import (
    Model,
    classify,
    create_classifier,
    create_images,
    create_weights,
    encode_safetensors,
    run_model,
)

WHOLE = ("--kind", "network", "--backend", "reference")


def get_only_row(result, report):
    assert result.returncode == 0, result.stdout + result.stderr
    (row,) = report["benchmarks"]
    return row


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_samples_are_read_in_the_axis_order_of_the_model(native, tmp_path, layout, order):
    model, images = create_classifier(), create_images(3)
    row = get_only_row(
        *run_model(
            native,
            model.write(tmp_path),
            *(*WHOLE, "--dtype", "f32", "--layout", layout),
            inputs=[np.asarray(images, order=order)],
            expected=[np.asarray(classify(model, images), order=order)],
        )
    )
    assert row["accuracy"]["samples"] == 3
    assert 0 < row["error"]["relative_l2"] < 1e-6


def test_the_axis_order_follows_a_new_batch_and_resolution(native, tmp_path):
    model = create_classifier()
    images = np.random.default_rng(3).normal(size=(6, 3, 5, 4)).astype("f4")
    row = get_only_row(
        *run_model(
            native,
            model.write(tmp_path),
            *(*WHOLE, "--dtype", "f32", "--batch", 2, "--resolution", "5x4"),
            inputs=[images],
            expected=[classify(model, images)],
        )
    )
    assert row["accuracy"]["samples"] == 3


def create_two_headed_model():
    """The first output is the last layer's input, and the second input is read first."""
    random = np.random.default_rng(4)
    tensors = create_weights(random, head=(2, 1, 1, 4))
    tensors["shift.weight"] = random.normal(size=(1, 1, 1, 4)).astype("f4")
    network = {
        "inputs": [{"name": "a", "shape": [1, 5, 5, 4]}, {"name": "b", "shape": [1, 1, 1, 4]}],
        "outputs": [{"name": "product", "layer": "scale"}, {"name": "boxes", "layer": "head"}],
        "layers": [
            {"name": "shift", "op": "add", "from": ["@input2"], "constant": [1, 1, 1, 4]},
            {"name": "scale", "op": "multiply", "from": ["@input", "shift"]},
            {"name": "head", "out": 2},
        ],
    }
    model = Model(network, tensors)
    inputs = [random.normal(size=(2, side, side, 4)).astype("f4") for side in (5, 1)]
    product = inputs[0] * (inputs[1].astype("f8") + tensors["shift.weight"])
    return model, inputs, [product, model.convolve("head", product)]


@pytest.mark.parametrize("cache", ["warm", "network"])
def test_several_inputs_and_outputs_keep_the_order_of_the_model(native, tmp_path, cache):
    model, inputs, outputs = create_two_headed_model()
    args = ["--kind", "all", "--backend", "reference", "--dtype", "f32,u8", "--cache", cache]
    result, report = run_model(
        native, model.write(tmp_path), *args, inputs=inputs, expected=outputs
    )
    assert (result.returncode, len(report["benchmarks"])) == (0, 8), result.stderr
    exact, quantised = (row["accuracy"] for row in report["benchmarks"] if "accuracy" in row)
    assert [output["name"] for output in exact["outputs"]] == ["product", "boxes"]
    assert all(output["expected_relative_l2"] < 1e-6 for output in exact["outputs"])
    assert 1e-3 < quantised["relative_l2"] < 0.05


def test_a_wrong_sample_in_the_second_expected_file_is_caught(native, tmp_path):
    model, inputs, outputs = create_two_headed_model()
    outputs[1][1] *= 1.01
    result, _ = run_model(
        native, model.write(tmp_path), *WHOLE, "--dtype", "f32", inputs=inputs, expected=outputs
    )
    assert result.returncode == 1
    assert "not with the expected tensor: output 'boxes'" in result.stderr


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        (lambda x, y: (x[:1], y), "once for each input of the model: a, b"),
        (
            lambda x, y: (x[::-1], y),
            "input0.npy': its shape is (2, 1, 1, 4), but the model's input",
        ),
        (lambda x, y: (x, [y[0][:1]]), "expected0.npy': its number of samples is 1"),
        (lambda x, y: (x, [*y, y[0]]), "--expected is given 3 times, but the model has 2 outputs"),
        (lambda x, y: ([x[0], x[1] * [[[[1]]], [[[np.nan]]]]], y), "element 4 is nan"),
    ],
    ids=["too few", "swapped", "sample count", "too many", "nan"],
)
def test_bad_sample_files_are_bad_input(native, tmp_path, edit, expected_text):
    model, inputs, outputs = create_two_headed_model()
    inputs, outputs = edit(inputs, outputs)
    result, _ = run_model(native, model.write(tmp_path), *WHOLE, inputs=inputs, expected=outputs)
    assert result.returncode == 2
    assert expected_text in result.stderr


def test_expected_files_are_never_ignored(native, tmp_path):
    model, inputs, outputs = create_two_headed_model()
    path = model.write(tmp_path)
    result, _ = run_model(native, path, "--kind", "conv", inputs=inputs, expected=outputs)
    assert result.returncode == 2
    assert "which --kind does not select" in result.stderr


def test_describe_keeps_the_ports_and_the_weights(native, tmp_path):
    model, inputs, outputs = create_two_headed_model()
    (tmp_path / "copy").mkdir()
    copy = tmp_path / "copy/model.json"
    assert native.run("describe", "--model", model.write(tmp_path), "-o", copy).returncode == 0
    assert json.loads(copy.read_text())["format_version"] == 2
    get_only_row(*run_model(native, copy, *WHOLE, inputs=inputs, expected=outputs))


def test_a_report_never_replaces_the_weights(native, tmp_path):
    path = create_classifier().write(tmp_path)
    result = native.run("verify", "--model", path, "-o", tmp_path / "model.convbench.safetensors")
    assert result.returncode == 2
    assert "holds the model's weights" in result.stderr


def replace_tensor(name, array):
    return lambda tensors: encode_safetensors(tensors | {name: array})


def edit_entry(name, **fields):
    return lambda tensors: encode_safetensors(tensors, lambda header: header[name].update(fields))


@pytest.mark.parametrize(
    ("damage", "expected_text"),
    [
        (lambda t: encode_safetensors(t)[:-50], "tensor 'fc.weight': the file is cut short"),
        (lambda t: encode_safetensors(t)[:20], "cut short within its header"),
        (lambda t: encode_safetensors(t) + bytes(9), "tensor 'fc.bias': the file is too long"),
        (lambda t: struct.pack("<Q", 1 << 40) + b"{}", "is past the limit of 32 MiB"),
        (lambda t: b"PK\x03\x04" + bytes(99), "not a safetensors file"),
        (lambda t: encode_safetensors(dict(list(t.items())[1:])), "'stem.weight': is missing"),
        (
            replace_tensor("body.weight", np.ones((8, 8, 3, 3), "f4")),
            "'body.weight': its shape is (8, 8, 3, 3), but the layer needs (8, 3, 3, 8)",
        ),
        (replace_tensor("fc.bias", np.full(10, np.inf, "f4")), "'fc.bias': it holds a NaN or"),
        (replace_tensor("fc.weight", np.ones((10, 1, 1, 8), "i1")), "layer has no weight_scale"),
        (edit_entry("fc.bias", shape=[1 << 40]), "'fc.bias': its shape and dtype need"),
        (edit_entry("fc.bias", dtype="F64"), "'fc.bias': unknown dtype 'F64'"),
        (edit_entry("body.bias", data_offsets=[0, 64]), "overlap or leave gaps"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_weights_file_is_named_with_its_tensor(native, tmp_path, damage, expected_text):
    model = create_classifier()
    path = model.write(tmp_path)
    (tmp_path / "model.convbench.safetensors").write_bytes(damage(model.tensors))
    result, _ = run_model(native, path)
    assert result.returncode == 2
    assert "model.convbench.safetensors" in result.stderr
    assert expected_text in result.stderr


def create_quantised_model():
    """The output's zero point is the lowest value, which stands for a ReLU. Returns the model, a
    stored input, and the real output."""
    random = np.random.default_rng(5)
    weight_scales = np.array([1 / 256, 1 / 512, 1 / 1024])
    model = Model(
        {
            "dtype": "s8-per-channel",
            "layers": [
                {"name": "conv", "in": [1, 6, 6, 4], "out": 3, "k": 3}
                | {"input_scale": 1 / 64, "input_zero": 5, "weight_scale": list(weight_scales)}
                | {"output_scale": 1 / 32, "output_zero": -128},
                {"name": "pool", "op": "maxpool", "k": 2, "s": 2},
            ],
        },
        {
            "conv.weight": random.integers(-127, 128, (3, 3, 3, 4), "i1"),
            "conv.bias": random.integers(-3000, 3000, 3, "i4"),
        },
    )
    stored = random.integers(-128, 128, (1, 6, 6, 4), "i1")
    sums = model.convolve("conv", stored.astype("f8") - 5) * weight_scales / 64
    return model, stored, np.clip(sums, 0, 255 / 32).reshape(1, 3, 2, 3, 2, 3).max(axis=(2, 4))


@pytest.mark.parametrize("is_stored", [True, False])
def test_a_quantised_model_runs_on_its_own_type_and_scales(native, tmp_path, is_stored):
    model, stored, real_output = create_quantised_model()
    steps = np.floor(real_output * 32 + 0.5)
    image, output = (
        (stored, (steps - 128).astype("i1")) if is_stored else ((stored - 5.0) / 64, steps / 32)
    )
    row = get_only_row(
        *run_model(native, model.write(tmp_path), *WHOLE, inputs=[image], expected=[output])
    )
    assert (row["dtype"], row["error"]["max_abs"]) == ("s8-per-channel", 0)


def test_a_quantised_model_keeps_its_values_in_other_types(native, tmp_path):
    model, stored, real_output = create_quantised_model()
    dtypes = "f32,s8-per-channel,u8-per-channel,u8"
    args = ["--backend", "reference", "--kind", "all", "--dtype", dtypes]
    result, report = run_model(
        native, model.write(tmp_path), *args, inputs=[stored], expected=[real_output]
    )
    assert (result.returncode, len(report["benchmarks"])) == (0, 12), result.stderr
    errors = {row["dtype"]: row["error"] for row in report["benchmarks"] if "accuracy" in row}
    assert errors["f32"]["relative_l2"] < 1e-6
    assert errors["u8-per-channel"]["relative_l2"] == errors["s8-per-channel"]["relative_l2"]
    assert errors["s8-per-channel"]["max_abs"] <= 0.51
    assert errors["u8"]["relative_l2"] < 0.03


def test_two_scales_for_one_tensor_are_refused(native, tmp_path):
    model, _, _ = create_quantised_model()
    model.network["layers"][1]["input_scale"] = 0.5
    result, _ = run_model(native, model.write(tmp_path), *WHOLE)
    assert result.returncode != 0
    assert "layer 'pool': input_scale and input_zero: are 0.5 and 0" in result.stderr


def test_calibration_covers_every_sample(native, tmp_path):
    model, inputs, _ = create_two_headed_model()
    inputs[0][1] *= 20
    row = get_only_row(
        *run_model(native, model.write(tmp_path), *WHOLE, "--dtype", "s8", inputs=inputs)
    )
    assert row["accuracy"]["relative_l2"] < 0.05
