"""What exporters write as several operators becomes one layer, with the same result."""

import numpy as np
import pytest

from scripts.importer.onnx_model import Model


def add_relu6(m, x):
    return m.Clip(x, 0.0, 6.0)


def add_erf_sum(m, x):
    return m.Add(m.Erf(m.Div(x, 2**0.5)), 1.0)


def add_softmax(m, x):
    x = m.Exp(x)
    return m.Div(x, m.ReduceSum(x, [1]))


def add_normalization(m, x):
    return m.BatchNormalization(x, m.draw(4), m.draw(4), m.draw(4), m.draw(4) + 2)


def add_pad(m, x, *value, **attributes):
    return m.Pad(x, [0, 0, 1, 0, 0, 0, 1, 2], *value, **attributes)


def add_pool(m, kind, x, **attributes):
    return m.add(kind, "", x, kernel_shape=[3, 3], strides=[2, 2], **attributes)


def add_focus(m, x):
    rows = [m.Slice(x, [start], [99], [2], [2]) for start in (0, 1)]
    parts = [m.Slice(row, [start], [99], [3], [2]) for start in (0, 1) for row in rows]
    return m.conv("", m.Concat(*parts, axis=1), 2, 16, 3, 3)


def add_pixel_unshuffle(m, x):
    x = m.Transpose(m.Reshape(x, [1, 4, 4, 2, 3, 2]), perm=[0, 1, 3, 5, 2, 4])
    return m.conv("", m.Reshape(x, [1, 16, 4, 3]), 2, 16, 1, 1)


# Each takes a 1x4x8x6 tensor.
PATTERNS = [
    ("hardswish", lambda m, x: m.Div(m.Mul(x, add_relu6(m, m.Add(x, 3.0))), 6.0)),
    ("hardswish", lambda m, x: m.Mul(m.Mul(1 / 6, add_relu6(m, m.Add(3.0, x))), x)),
    ("hardswish", lambda m, x: m.Mul(m.Div(x, 6.0), m.Min(m.Relu(m.Add(x, 3.0)), 6.0))),
    ("hardswish", lambda m, x: m.Mul(x, m.Clip(m.Add(m.Mul(x, 1 / 6), 0.5), 0.0, 1.0))),
    ("hardswish multiply", lambda m, x: m.Mul(x, add_relu6(m, m.Add(x, 3.0)))),
    ("hardsigmoid multiply", lambda m, x: m.Mul(x, m.HardSigmoid(x, alpha=0.2))),
    ("hardsigmoid", lambda m, x: m.Div(add_relu6(m, m.Add(x, 3.0)), 6.0)),
    ("hardsigmoid", lambda m, x: m.Clip(m.Add(m.Mul(x, 0.2), 0.5), 0.0, 1.0)),
    ("silu", lambda m, x: m.Mul(m.Sigmoid(x), x)),
    ("silu", lambda m, x: m.Div(x, m.Add(1.0, m.Exp(m.Neg(x))))),
    ("silu", lambda m, x: m.Mul(x, m.Reciprocal(m.Add(m.Exp(m.Neg(x)), 1.0)))),
    ("multiply sigmoid multiply", lambda m, x: m.Mul(x, m.Sigmoid(m.Mul(x, 1.702)))),
    ("gelu", lambda m, x: m.Mul(m.Mul(x, add_erf_sum(m, x)), 0.5)),
    ("gelu", lambda m, x: m.Mul(add_erf_sum(m, x), m.Mul(0.5, x))),
    ("gelu", lambda m, x: m.Gelu(x)),
    ("multiply multiply add multiply sigmoid multiply", lambda m, x: m.Gelu(x, approximate="tanh")),
    ("prelu", lambda m, x: m.Add(m.Relu(x), m.Mul(m.draw(4, 1, 1), m.Relu(m.Neg(x))))),
    ("leaky-relu", lambda m, x: m.Max(m.Mul(x, 0.1), x)),
    ("softmax", add_softmax),
    ("softmax", lambda m, x: add_softmax(m, m.Sub(x, m.ReduceMax(x, [1])))),
    ("maxpool subtract softmax", lambda m, x: add_softmax(m, m.Sub(x, m.ReduceMax(x, [2])))),
    ("clamp", lambda m, x: m.Min(m.Max(x, 0.0), 2.0)),
    ("add", lambda m, x: m.Relu(m.Add(x, x))),
    ("multiply add", lambda m, x: m.Relu(add_normalization(m, x))),
    ("conv", lambda m, x: m.Relu(m.Sub(1.0, add_normalization(m, m.conv("", x, 4, 4, 1, 1))))),
    ("conv", lambda m, x: m.HardSigmoid(m.conv("", x, 4, 4, 1, 1))),
    ("transposed-conv", lambda m, x: add_normalization(m, m.ConvTranspose(x, m.draw(4, 4, 2, 3)))),
    ("conv", lambda m, x: m.conv("", add_pad(m, x), 2, 4, 3, 3, pads=[1, 0, 0, 1])),
    ("pad conv", lambda m, x: m.conv("", add_pad(m, x, mode="reflect"), 2, 4, 3, 3)),
    ("pad conv", lambda m, x: m.conv("", add_pad(m, x, 1.0), 2, 4, 3, 3)),
    ("avgpool", lambda m, x: add_pool(m, "AveragePool", add_pad(m, x))),
    ("maxpool", lambda m, x: add_pool(m, "MaxPool", add_pad(m, x, -np.inf))),
    ("clamp maxpool", lambda m, x: add_pool(m, "MaxPool", add_pad(m, m.Relu(x)))),
    ("pad maxpool", lambda m, x: add_pool(m, "MaxPool", add_pad(m, x))),
    ("pool multiply", lambda m, x: m.Mul(x, m.Expand(m.GlobalAveragePool(x), m.Shape(x)))),
    ("space-to-depth conv", add_focus),
    ("space-to-depth conv", add_pixel_unshuffle),
    (
        "conv depth-to-space",
        lambda m, x: m.DepthToSpace(m.conv("", x, 12, 4, 1, 1), blocksize=2, mode="CRD"),
    ),
    (
        "shuffle depth-to-space",
        lambda m, x: m.DepthToSpace(m.Tile(x, [1, 2, 1, 1]), blocksize=2, mode="CRD"),
    ),
]


@pytest.mark.parametrize(("ops", "add_pattern"), PATTERNS)
def test_a_pattern_has_the_fewest_layers(check_onnx, path, ops, add_pattern):
    model = Model(path, (1, 4, 8, 6), opset=20)
    add_pattern(model, "image")
    assert [op for op in check_onnx(model).ops if op != "concat"] == ops.split()


def test_a_part_of_a_pattern_stays_for_its_other_reader(check_onnx, path):
    model = Model(path, (1, 4, 8, 6))
    gate = model.Sigmoid("image")
    model.Mul("image", gate)
    assert check_onnx(model, gate).ops == ["sigmoid", "silu"]


def test_ceil_mode_counts_only_the_explicit_padding(check_outputs, path):
    model = Model(path, (1, 1, 4))
    attributes = {"pads": [1, 1], "ceil_mode": 1, "count_include_pad": 1}
    model.AveragePool("image", kernel_shape=[3], strides=[2], **attributes)
    image, expected = np.float32([[[1, 2, 3, 4]]]), np.float32([[[3 / 3, 9 / 3, 4 / 2]]])
    assert check_outputs(model.save(), {"image": image}, [expected]).ops == ["pad", "avgpool"]
