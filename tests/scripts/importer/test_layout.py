"""Tensors of any rank and axis order, on NHWC layers."""

import json
import math

import numpy as np
import pytest

from scripts.importer.onnx_model import Model


def add_chain(model, x, dims, order, result_dims):
    return model.Reshape(model.Transpose(model.Reshape(x, dims), perm=order), result_dims)


@pytest.mark.parametrize(
    ("dims", "order", "result_dims", "ops"),
    [
        ([1, 3, 4, 4, 6], [0, 2, 1, 3, 4], [1, 12, 4, 6], ["shuffle"]),
        ([3, 4, 24], [1, 0, 2], [1, 12, 4, 6], ["shuffle"]),
        ([1, 2, 2, 3, 4, 6], [0, 3, 4, 1, 5, 2], [1, 3, 8, 12], ["depth-to-space"]),
        ([1, 12, 2, 2, 3, 2], [0, 3, 5, 1, 2, 4], [1, 48, 2, 3], ["space-to-depth"]),
        ([1, 12, 24], [0, 1, 2], [1, 12, 4, 6], []),
        ([1, 12, 4, 6], [0, 1, 3, 2], [1, 12, 6, 4], ["transpose"]),
    ],
)
def test_a_chain_between_convolutions_costs_one_move(
    check_onnx, path, dims, order, result_dims, ops
):
    model = Model(path, (1, 3, 4, 6))
    x = add_chain(model, model.conv("", "image", 12, 3, 1, 1), dims, order, result_dims)
    model.conv("", x, 2, result_dims[1], 2, 2)
    assert check_onnx(model).ops == ["conv", *ops, "conv"]


def test_a_flatten_permutes_the_weights_of_a_fully_connected_layer(check_onnx, path):
    model = Model(path, (2, 3, 4, 6))
    model.Gemm(model.Flatten(model.conv("", "image", 5, 3, 1, 1)), model.draw(120, 7))
    assert check_onnx(model).ops == ["conv", "reshape", "conv"]


def test_a_detector_head_needs_no_transpose(check_onnx, path):
    model, boxes = Model(path, (1, 3, 4, 6)), []
    for stride in (1, 2):
        x = model.conv("", "image", 8, 3, 1, 1, strides=[stride] * 2)
        boxes.append(model.Reshape(model.Transpose(x, perm=[0, 2, 3, 1]), [1, -1, 4]))
    model.Softmax(model.Concat(*boxes, axis=1), axis=2)
    ops = check_onnx(model, boxes[0]).ops
    assert sorted(ops) == ["concat", "conv", "conv", "reshape", "reshape", "softmax"]


def test_a_concatenation_takes_any_number_of_inputs_and_constants(check_onnx, path):
    model = Model(path, (1, 3, 4, 6))
    parts = [model.Mul("image", float(factor)) for factor in range(2, 12)]
    constant = model.draw(1, 2, 4, 6)
    model.Concat(constant, *parts[:5], constant, *parts[5:], constant, axis=1)
    check_onnx(model)


def test_outputs_may_repeat_each_other_or_the_input(check_onnx, path):
    model = Model(path, (1, 3, 4, 6))
    x = model.conv("", "image", 2, 3, 1, 1)
    copy = model.Identity("image")
    model.Transpose(x, perm=[0, 2, 3, 1])
    assert len(check_onnx(model, x, copy).network["outputs"]) == 3


def add_random_operator(model, x, dims):
    """Returns the output and its shape."""
    random, rank = model.random, len(dims)
    axis = int(random.integers(rank))
    match random.integers(10):
        case 0 | 1:
            order = random.permutation(rank).tolist()
            return model.Transpose(x, perm=order), [dims[index] for index in order]
        case 2 | 3:
            result, rest = [1] * random.integers(1, 7), math.prod(dims)
            for prime in (2, 3, 5, 7):
                while rest % prime == 0:
                    result[random.integers(len(result))] *= prime
                    rest //= prime
            result[0] *= rest
            return model.Reshape(x, result), result
        case 4:
            operand_dims = [size if random.random() < 0.5 else 1 for size in dims[axis:]]
            return model.Sub(model.draw(*operand_dims), x), dims
        case 5:
            return model.Add(model.ReduceMean(x, axes=[axis]), x), dims
        case 6:
            return model.Softmax(x, axis=axis), dims
        case 7:
            x, size = model.Concat(x, model.Tanh(x), axis=axis), 2 * dims[axis]
        case 8:
            x, size = model.Slice(x, [0], [999], [axis], [2]), (dims[axis] + 1) // 2
        case _:
            axis, size = rank - 1, 4
            x = model.MatMul(x, model.draw(dims[-1], size))
    return x, [*dims[:axis], size, *dims[axis + 1 :]]


@pytest.mark.parametrize("seed", range(20))
def test_random_operators_on_random_layouts_keep_their_result(check_onnx, path, seed):
    model = Model(path, (1 + seed % 2, 6, 4, 3))
    model.random, x, dims = np.random.default_rng(seed), "image", list(model.shape)
    for _ in range(12):
        x, dims = add_random_operator(model, x, dims)
    check_onnx(model)


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("decomposed-hardswish", "conv hardswish conv"),
        ("softmax-head", "conv pool conv softmax"),
        ("nhwc-input", "conv conv"),
        ("constant-reshape", "conv shuffle conv"),
    ],
)
def test_a_reported_model_is_whole(run_import, shared_data, name, ops):
    imported = run_import(shared_data / f"field-inputs/{name}.onnx")
    assert (imported.network["whole"], imported.ops) == (True, ops.split())


def test_a_channels_first_tflite_input_takes_a_resolution(native, shared_data):
    model = shared_data / "field-inputs/nchw-input.tflite"
    result = native.run("describe", "--model", model, "--resolution", "32x32")
    assert json.loads(result.stdout)["layers"][0]["in"] == [1, 32, 32, 3]
    assert "221,184 MACs" in result.stderr
