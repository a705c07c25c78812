"""Quantised models keep their own scales and stored weights."""

import numpy as np
import pytest
from tflite import ActivationFunctionType as Activation

from scripts.importer import onnx_model, tflite_model

MICROSOFT = {"domain": "com.microsoft"}


def add_rounding(model, x, scale, zero):
    return model.DequantizeLinear(model.QuantizeLinear(x, scale, zero), scale, zero)


def add_qdq_conv(model, x, input_scale, weight_scale, weight_zero):
    limits = np.iinfo(weight_zero.dtype)
    stored = model.random.integers(limits.min, limits.max, (4, 3, 3, 3), weight_zero.dtype)
    name = model.add_constant(stored, "stem.weight_quantized")
    weights = model.DequantizeLinear(name, weight_scale, weight_zero, axis=0)
    bias = model.DequantizeLinear(np.int32([900, -700, 5, 0]), input_scale * weight_scale, axis=0)
    return model.add("Conv", "conv", x, weights, bias)


PER_CHANNEL = np.float32([1, 2, 3, 4]) / 1000


@pytest.mark.parametrize(
    ("zero", "weight_scale", "weight_zero", "dtype"),
    [
        (np.int8(3), PER_CHANNEL, np.zeros(4, "i1"), "s8-per-channel"),
        (np.uint8(130), PER_CHANNEL, np.zeros(4, "i1"), "u8-per-channel"),
        (np.int8(3), np.float32(0.002), np.int8(0), "s8"),
        (np.uint8(130), np.float32(0.002), np.int8(0), "u8"),
        (np.uint8(130), np.float32(0.002), np.uint8(117), "u8"),
    ],
)
def test_a_qdq_model_runs_in_its_own_type(check_onnx, path, zero, weight_scale, weight_zero, dtype):
    model = onnx_model.Model(path, (1, 3, 6, 6), opset=21)
    x = add_qdq_conv(
        model, add_rounding(model, "image", 0.025, zero), 0.025, weight_scale, weight_zero
    )
    x = add_rounding(model, model.Relu(x), 0.03125, zero)
    x = add_rounding(model, model.MaxPool(x, kernel_shape=[2, 2]), 0.03125, zero)
    addend = model.DequantizeLinear(np.uint8([7, 90, 200]), 0.01, np.uint8(100))
    add_rounding(model, model.Add(x, addend), 0.0625, zero)
    imported = check_onnx(model)
    assert (imported.network["dtype"], imported.ops) == (dtype, ["conv", "maxpool", "add"])
    expected = {"label": "stem", "min": 0, "output_scale": 0.03125, "output_zero": zero}
    assert imported.layers["conv"].items() >= expected.items()


@pytest.mark.parametrize(("zero", "dtype"), [(np.int8(-128), "s8"), (np.uint16(0), None)])
def test_a_relu_that_the_quantiser_dropped_is_restored(run_import, path, zero, dtype):
    model = onnx_model.Model(path, opset=21)
    x = add_rounding(model, "image", 0.025, zero + 100)
    add_rounding(model, add_qdq_conv(model, x, 0.025, np.float32(0.002), np.int8(0)), 0.01, zero)
    imported = run_import(model.save())
    assert (imported.network.get("dtype"), imported.layers["conv"]["min"]) == (dtype, 0)
    assert ("activations of 16 bits" in imported.messages) == (dtype is None)


def test_qlinear_operators_keep_their_scales(run_import, measure_macs, path):
    model, zero = onnx_model.Model(path), np.int8(1)
    x = model.QuantizeLinear("image", 0.5, zero)
    weights = np.ones((3, 3, 1, 1), "i1"), 0.125, np.int8(0)
    y = model.QLinearConv(x, 0.5, zero, *weights, 0.25, zero, np.int32([1, 2, 3]))
    x = model.QLinearAdd(x, 0.5, zero, y, 0.25, zero, 1.0, zero, **MICROSOFT)
    x = model.QLinearConcat(2.0, zero, x, 1.0, zero, y, 0.25, zero, axis=1, **MICROSOFT)
    x = model.Flatten(model.QLinearGlobalAveragePool(x, 2.0, zero, 4.0, zero, **MICROSOFT))
    weights = np.ones((2, 6), "i1"), np.float32([0.5, 0.25]), np.zeros(2, "i1")
    x = model.QGemm(x, 4.0, zero, *weights, np.int32([1, 2]), 8.0, zero, transB=1, **MICROSOFT)
    model.DequantizeLinear(x, 8.0, zero)
    imported = run_import(model.save(), "-o", path.with_name("network.json"))
    layers = imported.network["layers"]
    assert [layer["input_scale"] for layer in layers] == [0.5, [0.5, 0.25], [1, 0.25], 2, 4]
    assert (layers[-1]["weight_scale"], layers[-1]["output_scale"]) == ([0.5, 0.25], 8)
    assert measure_macs(imported) == 256 * 9 + 12


def test_a_dynamically_quantised_onnx_model_runs_in_float(check_outputs, path):
    model = onnx_model.Model(path, (2, 5))
    stored, scale, zero = model.DynamicQuantizeLinear("image", output_count=3)
    weights, image = model.random.integers(256, size=(5, 3), dtype="u1"), model.draw(2, 5)
    product = model.Cast(model.MatMulInteger(stored, weights, zero, np.uint8(120)), to=1)
    model.Mul(product, model.Mul(scale, 0.5))
    expected = image @ (weights.astype("f4") - 120) * 0.5
    assert check_outputs(model.save(), {"image": image}, [expected]).ops == ["conv"]


@pytest.mark.parametrize(
    ("boundary", "body", "weight_scale", "dtype"),
    [
        ("int8", "int8", PER_CHANNEL, "s8-per-channel"),
        ("uint8", "int8", PER_CHANNEL, "s8-per-channel"),
        ("uint8", "uint8", 0.002, "u8"),
    ],
)
def test_a_tflite_model_runs_in_its_own_type(
    check_tflite, tmp_path, boundary, body, weight_scale, dtype
):
    def create_quantization(name, scale):
        return name, scale, 135 + np.iinfo(name).min

    shape = (1, 5, 5, 4)
    model, x = tflite_model.Model(shape, quantization=create_quantization(boundary, 0.02)), 0
    if boundary != body:
        x = model.add("QUANTIZE", "", shape, [x], quantization=create_quantization(body, 0.02))
    stored = model.random.integers(-127, 127, (4, 3, 3, 4)).astype(body)
    weights = model.constant(stored, (body, weight_scale, 0 if body == "int8" else 120))
    bias = model.constant([900, -700, 5, 0], ("int32", np.float32(weight_scale) * 0.02, 0))
    fields = {"FusedActivationFunction": Activation.RELU6}
    y = model.conv(
        "", shape, x, weights, bias, quantization=create_quantization(body, 0.03), **fields
    )
    y = model.add("ADD", "", shape, [x, y], "AddOptions", create_quantization(body, 0.06), **fields)
    if boundary != body:
        model.add("QUANTIZE", "", shape, [y], quantization=create_quantization(boundary, 0.06))
    imported = check_tflite(model.save(tmp_path))
    assert (imported.network["dtype"], imported.ops) == (dtype, ["conv", "add"])
