"""The verification of models with real weights or in a quantised type, and their accuracy."""

import json

import numpy as np
import pytest

from networks import classify, create_classifier, create_images, run_model

WHOLE = ("--kind", "network")


def run_with_fault(native, model_path, fault, op, *args):
    plugin = native.directory / "tests/bench/verify/injected_faults.so"
    env = {"INJECTED_FAULT": fault, "INJECTED_OP": str(op)}
    args = (*WHOLE, "--plugin", plugin, "--backend", "injected", *args)
    return run_model(native, model_path, *args, env=env)[0]


def test_the_error_is_that_against_the_float64_model(native, tmp_path):
    model, images = create_classifier(), create_images(8)
    args = [*WHOLE, "--backend", "reference", "--dtype", "f32,f16,s8-per-channel"]
    result, report = run_model(
        native, model.write(tmp_path), *args, inputs=[images], expected=[classify(model, images)]
    )
    assert result.returncode == 0, result.stderr
    accuracies = [row["accuracy"] for row in report["benchmarks"]]
    for accuracy, limit in zip(accuracies, (1e-6, 3e-3, 0.1), strict=True):
        (output,) = accuracy["outputs"]
        assert limit / 100 < accuracy["relative_l2"] < limit
        assert accuracy["relative_l2"] == pytest.approx(output["expected_relative_l2"], rel=1e-3)
    assert accuracies[0]["top1_agreement"] == 1
    assert "Accuracy against the model in float64, on 8 samples" in result.stdout


def test_a_layer_that_cancels_its_input_costs_accuracy_and_is_named(native, tmp_path):
    model = create_classifier()
    model.tensors["stem.bias"] += 300
    body = model.tensors["body.weight"]
    body -= body.mean(axis=3, keepdims=True)
    args = [*WHOLE, "--backend", "reference", "--dtype", "s8-per-channel"]
    result, report = run_model(native, model.write(tmp_path), *args, inputs=[create_images(40)])
    assert result.returncode == 0, result.stderr
    accuracy = report["benchmarks"][0]["accuracy"]
    worst = accuracy["worst_layer"]
    assert (worst["layer"], worst["label"]) == ("body", "features.1")
    assert worst["output_relative_l2"] > 10 * worst["input_relative_l2"]
    assert 0.3 < accuracy["top1_agreement"] < 1
    assert "body (features.1)" in result.stdout


@pytest.mark.parametrize("sample", [0, 2])
def test_an_fp16_overflow_names_its_first_layer(native, tmp_path, sample):
    model, images = create_classifier(), create_images(3)
    model.tensors["body.weight"] *= 100
    images[sample] *= 1000
    args = [*WHOLE, "--backend", "reference", "--dtype", "f16,f32"]
    result, report = run_model(native, model.write(tmp_path), *args, inputs=[images])
    assert [row["dtype"] for row in report["benchmarks"]] == ["f32"]
    assert result.returncode == 1
    assert "FP16 overflow, first in layer body" in result.stderr


def test_an_overflow_of_partial_sums_names_its_layer(native, tmp_path):
    result = run_with_fault(native, create_classifier().write(tmp_path), "f16-overflow", 3)
    assert result.returncode == 1
    assert "layer fc is the first to write a NaN or an infinity" in result.stderr


def test_a_saturated_softmax_hides_no_fault(native, tmp_path):
    model = create_classifier()
    model.tensors["body.bias"] += 1
    model.tensors["fc.bias"][0] += 40
    path = model.write(tmp_path)
    assert run_with_fault(native, path, "none", 3).returncode == 0
    result = run_with_fault(native, path, "dropped-tap", 3)
    assert "with the network cut after fc" in result.stderr


def test_a_model_for_pixels_of_0_to_255_hides_no_fault(native, tmp_path):
    model = create_classifier()
    model.tensors["stem.weight"] /= 128
    model.tensors["stem.bias"] += 2
    path = model.write(tmp_path)
    assert run_with_fault(native, path, "none", 0).returncode == 0
    assert run_with_fault(native, path, "dropped-product", 0).returncode == 1


def test_a_prefix_of_a_branching_graph_has_every_live_tensor_checked(native, tmp_path):
    layers = [
        {"name": "right", "in": [4, 1024, 4], "out": 4},
        {"name": "left", "from": ["@input"], "out": 4, "k": 3},
        {"name": "middle", "from": ["right"], "out": 4},
        *({"name": f"right{i}", "out": 4} for i in range(6)),
        {"name": "pooled", "op": "pool"},
        {"name": "left.pooled", "op": "pool", "from": ["left"]},
        {"name": "sum", "op": "add", "from": ["pooled", "left.pooled"]},
    ]
    path = tmp_path / "branches.json"
    path.write_text(json.dumps({"whole": True, "layers": layers}))
    assert run_with_fault(native, path, "none", 1).returncode == 0
    result = run_with_fault(native, path, "wrong-edge", 1)
    assert "with the network cut after" in result.stderr
    assert "layer left: output[" in result.stderr


@pytest.mark.parametrize("op", [1, 6])
def test_a_quantised_layer_inside_a_graph_may_be_off_by_one_step_and_no_more(native, chain, op):
    assert run_with_fault(native, chain, "off-by-one", op, "--dtype", "s8").returncode == 0
    result = run_with_fault(native, chain, "off-by-two", op, "--dtype", "s8")
    assert f"intermediate tensors: layer conv{op}: output[n=0,y=0,x=0,c=0]" in result.stderr


def test_a_plug_in_that_knows_only_one_output_is_not_blamed(native, chain):
    plugin = native.directory / "tests/bench/verify/injected_faults.so"
    args = [*WHOLE, "--plugin", plugin, "--backend", "injected", "--dtype", "f32,s8"]
    image = np.random.default_rng(1).normal(size=(14, 14, 16))
    env = {"INJECTED_ONE_OUTPUT": "1"}
    result, report = run_model(native, chain, *args, inputs=[image], env=env)
    assert result.returncode == 0, result.stderr
    assert ["worst_layer" in row["accuracy"] for row in report["benchmarks"]] == [False, False]


def test_ab_compares_two_types(native, tmp_path):
    args = [*WHOLE, "--backend", "reference", "--base-dtype", "f16", "--new-dtype", "s8"]
    path = create_classifier().write(tmp_path)
    result, report = run_model(
        native, path, *args, "--budget", 0.5, command="ab", inputs=[create_images(2)]
    )
    assert result.returncode == 0, result.stderr
    (row,) = report["benchmarks"]
    assert (row["base"]["name"], row["name"]) == (
        "m/network/reference/f16",
        "m/network/reference/s8",
    )
    assert (row["base"]["accumulator"], row["accumulator"]) == ("f32", "i32")
    assert row["base"]["accuracy"]["relative_l2"] < row["accuracy"]["relative_l2"]
    assert not report["context"]["paired"]["same_code"]
    assert "f16 → s8" in result.stdout
    comparison = native.run("compare", tmp_path / "report.json")
    assert "f16 -> s8" in comparison.stdout, comparison.stderr
