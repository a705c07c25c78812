"""--resolution, --shape and --batch."""

import json

import numpy as np
import onnx
import pytest

from scripts.importer.onnx_model import Model


def add_reshapes(model, *targets):
    tensor = model.conv("first", "image", 8, 3, 1, 1)
    for index, target in enumerate(targets):
        tensor = model.add("Reshape", f"reshape{index}", tensor, np.array(target))
    return tensor


@pytest.mark.parametrize("resolution", ["32x32", "8x32"])
@pytest.mark.parametrize(
    "targets",
    [
        [(1, 8, 16, 16)],
        [(-1, 8, 16, 16)],
        [(1, -1, 16, 16)],
        [(1, 8, -1, 16)],
        [(1, 8, 256), (1, 8, 16, 16)],
        [(1, 2, 4, 16, 16), (1, 8, 16, 16)],
    ],
    ids=str,
)
def test_a_constant_reshape_is_named_at_another_resolution(run_import, path, targets, resolution):
    model = Model(path)
    model.conv("second", add_reshapes(model, *targets), 4, 8, 1, 1)
    assert run_import(model.save()).layers["second"]["in"] == [1, 16, 16, 8]
    imported = run_import(path, "--resolution", resolution)
    assert imported.status == 2
    assert "the shape of 'second' is not known: Reshape 'reshape0'" in imported.messages


def test_a_constant_reshape_is_named_in_a_model_with_an_open_size(run_import, path):
    model = Model(path, (1, 3, "height", "width"))
    model.conv("second", add_reshapes(model, (1, 8, 16, 16)), 4, 8, 1, 1)
    assert run_import(model.save(), "--resolution", 16).layers["second"]["in"] == [1, 16, 16, 8]
    assert "Reshape 'reshape0'" in run_import(path, "--resolution", 32).messages


@pytest.mark.parametrize(
    ("target", "option", "expected"),
    [
        ((1, 8, 0, 0), "--resolution=32x20", [1, 32, 20, 8]),
        ((1, 8, 1, -1), "--resolution=32x20", [1, 1, 640, 8]),
        ((-1, 8, 16, 16), "--shape=image=4x3x16x16", [4, 16, 16, 8]),
    ],
)
def test_a_reshape_that_adapts_takes_the_new_size(run_import, path, target, option, expected):
    model = Model(path)
    model.conv("second", add_reshapes(model, target), 4, 8, 1, 1)
    assert run_import(model.save(), option).layers["second"]["in"] == expected


def test_a_resize_to_constant_sizes_is_named_at_another_resolution(run_import, path):
    model = Model(path)
    resized = model.add("Resize", "upsample", "image", "", "", np.array([1, 3, 32, 32]))
    model.conv("conv", resized, 4, 3, 1, 1)
    assert "Resize 'upsample'" in run_import(model.save(), "--resolution", 32).messages


def add_broadcast(model, kind, *operands):
    return model.add(kind, "fixed", model.add("GlobalAveragePool", "pool", "image"), *operands)


FIXED_SIZE_OPERATORS = {
    "Expand": lambda model: add_broadcast(model, "Expand", np.array([1, 3, 16, 16])),
    "Tile": lambda model: add_broadcast(model, "Tile", np.array([1, 1, 16, 16])),
    "Resize": lambda model: add_broadcast(model, "Resize", "", "", np.array([1, 3, 16, 16])),
    "Slice": lambda model: model.add("Slice", "fixed", "image", [1, 1], [15, 15], [2, 3]),
    "ConvTranspose": lambda model: model.add(
        "ConvTranspose",
        "fixed",
        "image",
        model.ones(3, 3, 2, 2),
        strides=[2, 2],
        output_shape=[32, 32],
    ),
}


@pytest.mark.parametrize("kind", FIXED_SIZE_OPERATORS)
def test_an_operator_with_a_constant_output_size_is_named(run_import, path, kind):
    model = Model(path)
    model.conv("conv", FIXED_SIZE_OPERATORS[kind](model), 4, 3, 1, 1)
    assert run_import(model.save()).status == 0
    assert run_import(path, "--shape=image=1x3x16x16").status == 0
    imported = run_import(path, "--resolution", 32)
    assert (imported.status, f"{kind} 'fixed' does not adapt" in imported.messages) == (2, True)


@pytest.mark.parametrize(("resolution", "size"), [(15, 8), (32, 16)])
def test_a_broadcast_to_a_computed_shape_takes_the_new_size(run_import, path, resolution, size):
    model = Model(path)
    features = model.conv("first", "image", 3, 3, 1, 1, strides=[2, 2])
    expanded = add_broadcast(model, "Expand", model.add("Shape", "shape", features))
    model.conv("second", expanded, 4, 3, 1, 1)
    imported = run_import(model.save(), "--resolution", resolution)
    assert imported.layers["second"]["in"] == [1, size, size, 3]


@pytest.mark.parametrize(
    ("kind", "operands"),
    [("Slice", ([1, 1], [99, 99], [2, 3], [2, 2])), ("Resize", ("", np.float32([1, 1, 0.5, 0.5])))],
)
def test_subsampling_may_keep_its_output_size(run_import, path, kind, operands):
    model = Model(path)
    model.conv("conv", model.add(kind, "halve", "image", *operands), 4, 3, 1, 1)
    assert run_import(model.save(), "--resolution", 17).layers["conv"]["in"] == [1, 8, 8, 3]


@pytest.mark.parametrize("kind", ["AveragePool", "MaxPool"])
def test_a_window_that_covers_the_image_stays_global(run_import, path, kind):
    model = Model(path)
    model.conv("conv", model.add(kind, "pool", "image", kernel_shape=[16, 16]), 4, 3, 1, 1)
    assert run_import(model.save(), "--resolution", 32).layers["conv"]["in"] == [1, 1, 1, 3]


def test_shapes_that_were_declared_for_another_size_are_not_used(run_import, path):
    model = Model(path)
    shifted = model.add(
        "Add", "shift", model.conv("first", "image", 8, 3, 1, 1), model.ones(16, 16)
    )
    model.conv("second", shifted, 4, 8, 1, 1)
    edited = onnx.shape_inference.infer_shapes(onnx.load(model.save()))
    for dim in edited.graph.input[0].type.tensor_type.shape.dim[2:]:
        dim.dim_param = "size"
    onnx.save(edited, path)
    assert run_import(path, "--resolution", 16).layers["second"]["in"] == [1, 16, 16, 8]
    assert "Add 'shift' does not adapt" in run_import(path, "--resolution", 32).messages


def test_a_classifier_after_a_constant_reshape_is_left_out_with_the_cause(run_import, path):
    model = Model(path)
    model.add("MatMul", "classifier", add_reshapes(model, (-1, 2048)), model.ones(2048, 10))
    imported = run_import(model.save(), "--resolution", 32)
    assert list(imported.layers) == ["first"]
    assert "Reshape 'reshape0' does not adapt" in imported.messages


def test_a_constant_reshape_takes_another_batch_size(run_import, measure_macs, path):
    model = Model(path)
    split = add_reshapes(model, (1, 2, 4, 16, 16))
    shuffled = model.add("Transpose", "", split, perm=[0, 2, 1, 3, 4])
    x = model.conv("second", model.add("Reshape", "", shuffled, [1, 8, 16, 16]), 4, 8, 1, 1)
    model.add("MatMul", "", model.add("Reshape", "", x, [1, 1024]), model.ones(1024, 2))
    imported = run_import(model.save(), "--batch", 3)
    assert imported.network["inputs"][0]["model_shape"] == [3, 3, 16, 16]
    assert imported.network["outputs"][0]["model_shape"] == [3, 2]
    assert measure_macs(imported) == 3 * (256 * (24 + 32) + 2048)


def test_an_operator_on_the_batch_axis_is_named_at_another_batch_size(run_import, path):
    model = Model(path)
    model.conv("conv", model.add("Concat", "pair", "image", "image", axis=0), 4, 3, 1, 1)
    assert run_import(model.save()).network["whole"]
    assert "Concat  it does not adapt to --batch" in run_import(path, "--batch", 2).messages


def test_a_network_file_with_a_detector_head_takes_another_size(native, run_import, path):
    model = Model(path)
    x = model.add("Transpose", "", model.conv("conv", "image", 8, 3, 1, 1), perm=[0, 2, 3, 1])
    model.add("Softmax", "scores", model.add("Reshape", "", x, [1, -1, 4]))
    network = path.with_suffix(".json")
    assert run_import(model.save(), "-o", network).status == 0
    result = native.run("describe", "--model", network, "--resolution", "5x7", "--batch", 2)
    assert json.loads(result.stdout)["layers"][-1]["in"] == [2, 1, 70, 4]


def test_a_network_file_with_a_size_dependent_constant_says_to_import_again(
    native, run_import, path, tmp_path
):
    model = Model(path)
    model.Add(model.conv("conv", "image", 4, 3, 1, 1), model.draw(1, 4, 16, 16))
    network = tmp_path / "network.json"
    run_import(model.save(), "-o", network)
    result = native.run("describe", "--model", network, "--resolution", "8x8")
    assert result.returncode == 2
    assert "1x8x8x4; import the model again with this --batch or --resolution" in result.stderr
