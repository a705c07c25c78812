"""TFLite graphs as the converter writes them."""

import numpy as np
import pytest
from tflite import ActivationFunctionType as Activation

from scripts.importer.tflite_model import SAME, VALID, Model


def mobile_block(dtype="f4"):
    model = Model((1, 16, 12, 3), (-1, 16, 12, 3))
    x = model.add(
        "PAD",
        "",
        (1, 17, 14, 3),
        [0, model.constant(np.array([[0, 0], [0, 1], [2, 0], [0, 0]], "i4"))],
    )
    x = model.conv(
        "stem/Relu6;stem/BiasAdd",
        (1, 8, 12, 4),
        x,
        model.weights(dtype, 4, 3, 3, 3),
        Padding=VALID,
        StrideH=2,
        FusedActivationFunction=Activation.RELU6,
    )
    shape = (1, 8, 12, 8)
    x = model.add(
        "DEPTHWISE_CONV_2D",
        "depthwise",
        shape,
        [x, model.weights(dtype, 1, 3, 5, 8)],
        "DepthwiseConv2DOptions",
        Padding=SAME,
        StrideH=1,
        StrideW=1,
        DilationHFactor=2,
        DepthMultiplier=2,
    )
    features = model.add("HARD_SWISH", "hswish", shape, [x])
    x = model.add("MEAN", "squeeze", (1, 8), [features, model.constant(np.array([1, 2], "i4"))])
    x = model.conv(
        "gate",
        (1, 1, 1, 8),
        model.add("RESHAPE", "", (1, 1, 1, 8), [x]),
        model.weights(dtype, 8, 1, 1, 4),
    )
    x = model.add(
        "MUL",
        "scale",
        shape,
        [model.add("RELU_0_TO_1", "", (1, 1, 1, 8), [x]), features],
        "MulOptions",
    )
    x = model.add("ADD", "residual", shape, [x, features], "AddOptions")
    x = model.add(
        "AVERAGE_POOL_2D",
        "pool",
        (1, 1, 1, 8),
        [x],
        "Pool2DOptions",
        Padding=VALID,
        StrideH=1,
        StrideW=1,
        FilterHeight=8,
        FilterWidth=12,
    )
    return model, model.add(
        "FULLY_CONNECTED",
        "classifier",
        (1, 10),
        [x, model.weights(dtype, 10, 8)],
        "FullyConnectedOptions",
    )


def count_block_macs(pixels):
    return pixels * (4 * 27 + 8 * 15) + 32 + 80


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
def test_a_mobile_network_is_fused_and_whole(run_import, measure_macs, tmp_path, dtype):
    imported = run_import(mobile_block(dtype)[0].save(tmp_path))
    layers = imported.layers
    assert imported.network["whole"]
    assert (
        " ".join(layers)
        == "stem/Relu6 depthwise hswish squeeze gate scale residual pool classifier"
    )
    assert layers["stem/Relu6"].items() >= {"pad": [0, 0, 1, 2], "s": [2, 1], "max": 6}.items()
    assert (
        layers["depthwise"].items()
        >= {"out": 8, "groups": 4, "k": [3, 5], "dilation": [2, 1], "pad": "same"}.items()
    )
    assert layers["gate"].items() >= {"groups": 2, "min": 0, "max": 1}.items()
    assert measure_macs(imported) == count_block_macs(8 * 12)


def test_a_partial_network_takes_a_new_size(run_import, measure_macs, tmp_path):
    model, logits = mobile_block()
    model.add("LOG_SOFTMAX", "", (1, 10), [logits])
    imported = run_import(model.save(tmp_path), "--resolution", "33x20", "--batch", 3)
    assert imported.left_out == {"LOG_SOFTMAX": 0}
    assert imported.layers["residual"]["in"] == [3, 16, 20, 8]
    assert measure_macs(imported) == 3 * count_block_macs(16 * 20)
    assert f"{3 * count_block_macs(16 * 20):,} MACs" in imported.messages


def test_an_unsupported_option_is_named(run_import, tmp_path):
    shape = (1, 4, 4, 2)
    model = Model(shape)
    x = model.conv("conv", shape, 0, model.weights("f4", 2, 1, 1, 2))
    model.add("ADD", "", shape, [x, 0], "AddOptions", FusedActivationFunction=Activation.SIGN_BIT)
    imported = run_import(model.save(tmp_path))
    assert "ADD  option fused_activation_function = SIGN_BIT" in imported.messages
    assert (imported.ops, imported.left_out) == (["conv"], {"ADD": 0})


def test_a_shape_is_never_guessed(run_import, tmp_path):
    model = Model((1, 4, 4, 2))
    x = model.add("L2_POOL_2D", "", (1, 2, 2, 2), [0])
    model.conv("conv", (1, 2, 2, 1), x, model.weights("f4", 1, 1, 1, 2))
    path = model.save(tmp_path)
    assert run_import(path).layers["conv"]["in"] == [1, 2, 2, 2]
    assert "the shape of 'conv' is not known" in run_import(path, "--resolution", 8).messages


def test_a_damaged_model_never_gives_a_traceback(run_import, tmp_path):
    path = mobile_block()[0].save(tmp_path)
    whole = np.frombuffer(path.read_bytes(), "u1")
    path.write_bytes(whole[: len(whole) // 2].tobytes())
    assert "damaged or cut short" in run_import(path).messages
    random, statuses = np.random.default_rng(1), set()
    for _ in range(200):
        damaged = whole.copy()
        damaged[random.integers(len(whole), size=3)] = random.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        statuses.add(run_import(path).status)
    assert statuses == {0, 2}


@pytest.mark.parametrize("resolution", ["8x8", "2x8"])
def test_a_constant_reshape_is_named_at_another_resolution(run_import, tmp_path, resolution):
    shape = (1, 4, 4, 8)
    model = Model(shape)
    flattened = model.add("RESHAPE", "flatten", (1, 16, 8), [0])
    restored = model.add("RESHAPE", "restore", shape, [flattened])
    model.conv("conv", shape, restored, model.weights("f4", 8, 1, 1, 8))
    imported = run_import(model.save(tmp_path), "--resolution", resolution)
    assert imported.status == 2
    assert "the shape of 'conv' is not known: RESHAPE 'flatten'" in imported.messages


@pytest.mark.parametrize(
    ("kind", "channel_count", "options"),
    [
        ("ADD", 8, {"options": "AddOptions"}),
        ("CONCATENATION", 16, {"options": "ConcatenationOptions", "Axis": 3}),
    ],
)
def test_an_operand_of_the_old_size_is_named(run_import, tmp_path, kind, channel_count, options):
    model = Model((1, 4, 4, 8))
    operands = [0, model.weights("f4", 1, 4, 4, 8)]
    joined = model.add(kind, "join", (1, 4, 4, channel_count), operands, **options)
    model.conv("conv", (1, 4, 4, 2), joined, model.weights("f4", 2, 1, 1, channel_count))
    assert f"{kind} 'join'" in run_import(model.save(tmp_path), "--resolution", 8).messages
