"""An unsupported tail without MACs is cut off, and the layers before it stay one graph."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from scripts.importer.onnx_model import Model


def get_outputs(imported):
    return [(port["name"], port["model_shape"]) for port in imported.network["outputs"]]


def test_the_input_of_an_argmax_becomes_the_output(check_outputs, path):
    model = Model(path, (1, 3, 6, 5))
    logits = model.Relu(model.conv("conv", "image", 4, 3, 1, 1))
    model.ArgMax(logits, axis=1)
    inputs = {"image": model.draw(*model.shape)}
    expected = ReferenceEvaluator(str(model.save())).run([logits], inputs)
    imported = check_outputs(path, inputs, expected)
    assert (get_outputs(imported), imported.left_out) == ([(logits, [1, 4, 6, 5])], {"ArgMax": 0})
    assert f"timed as one graph up to {logits}." in imported.messages
    assert "is whole" not in imported.messages


def test_a_detector_ends_at_its_boxes_and_scores(check_outputs, path):
    model = Model(path, (1, 3, 4, 2))
    sizes = model.Reshape(model.conv("boxes", "image", 4, 3, 1, 1), [1, 4, 8])
    boxes = model.Transpose(model.Exp(sizes), perm=[0, 2, 1])
    scores = model.Reshape(model.conv("scores", "image", 2, 3, 1, 1), [1, 2, 8])
    model.NonMaxSuppression(boxes, scores, np.array([5]))
    inputs = {"image": model.draw(*model.shape)}
    expected = ReferenceEvaluator(str(model.save())).run([boxes, scores], inputs)
    imported = check_outputs(path, inputs, expected)
    assert get_outputs(imported) == [(boxes, [1, 8, 4]), (scores, [1, 2, 8])]


def test_supported_operators_in_the_tail_are_listed(run_import, path):
    model = Model(path)
    features = model.conv("conv", "image", 4, 3, 1, 1)
    other = model.Tanh(features)
    model.Sigmoid(model.Sin(features))
    imported = run_import(model.save(other), "--batch", "3")
    assert (imported.ops, imported.left_out) == (["conv", "tanh"], {"Sin": 0, "Sigmoid": 0})
    assert "because they depend on these: Sigmoid" in imported.messages
    assert get_outputs(imported) == [(other, [3, 4, 16, 16]), (features, [3, 4, 16, 16])]


def test_an_unsupported_operator_before_a_convolution_is_not_cut(run_import, path):
    model = Model(path)
    model.conv("last", model.Sin(model.conv("first", "image", 4, 3, 1, 1)), 2, 4, 1, 1)
    imported = run_import(model.save())
    assert (imported.network["whole"], list(imported.layers)) == (False, ["first", "last"])


def test_a_tail_with_macs_is_not_cut(run_import, path):
    model = Model(path)
    features = model.conv("conv", "image", 4, 3, 1, 1)
    model.MatMul(features, features)
    assert not run_import(model.save()).network["whole"]
