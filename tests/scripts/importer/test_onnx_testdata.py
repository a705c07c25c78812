"""Models that others wrote: Debian's libonnx-testdata, and those inside the onnx package."""

import re
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper

from convbench.importer.onnx_lowering import LOWERINGS

DATA = Path("/usr/share/libonnx-testdata/data")
FULL_SIZE = Path(onnx.__file__).parent / "backend/test/data/light"
# These only have a meaning inside a model, and are tested there.
CONTEXTUAL_OPERATORS = {"Cast", "DynamicQuantizeLinear", "Erf", "Reciprocal"}
UNUSABLE_CASES = {
    r"allowzero|zero_size|empty_set": "an input is empty",
    r"identity_(opt|sequence)|bool_inputs": "an input is no tensor of numbers",
    r"operator_add_?(broadcast|constant|size1)": "an input exceeds float32's range",
    r"operator_conv$": "it is slow",
    r"quantizelinear_u?int16": "its tensors are stored values, but 16-bit models run in float",
    r"qlinearmatmul_2D_int8": "the expected output wraps -236 to 20, and the operator saturates",
}
# Every other case must pass. These must be declined, for the given reason.
DECLINED_CASES = {
    r"(add|sub|mul|div|max|min)_u?int|pow_types_(int[36]|float$)|non_float": "it computes in",
    r"(averagepool|maxpool|convtranspose)_3d|(Pool|Conv)3d": "it has 3 spatial axes",
    r"batchnorm.*training": "attribute training_mode = 1",
    r"training_dropout": "'training_mode' is true",
    r"dropout.*mask|with_argmax": "only its first output",
    r"quantizelinear_axis|_quantizelinear_u?int4": "one scale per channel",
    r"quantizelinear_(e[45]m|u?int4)": "an activation has the type",
    r"quantizelinear_blocked": "attribute block_size",
    r"matmul_[34]d|matmul_3D": "a batch of matrices",
    r"(?i:pool).*dilation": "attribute dilations",
    r"pow(?!_bcast_scalar)": "its exponent",
    r"resize.*cubic": "attribute mode = cubic",
    r"resize.*antialias": "attribute antialias",
    r"resize.*not_(larger|smaller)": "attribute keep_aspect_ratio_policy",
    r"downsample_scales_linear|pytorch_half_pixel|tf_crop": "coordinate_transformation_mode",
    r"linear_half_pixel_symmetric": "coordinate_transformation_mode",
    r"wrap_pad": "attribute mode = wrap",
    r"slice_start_out_of_bounds": "its output is empty",
    r"Embedding": "its indices are not known",
    r"gathernd_example_(float32|int32$)": "more than one axis",
    r"batch_dim1": "attribute batch_dims = 1",
    r"Softsign": "only Div",
}
# All inputs of these vary. Of other operators only the first does, and the rest are constants.
ELEMENTWISE_OPERATORS = {"Add", "Concat", "Max", "Mean", "Min", "Mul", "Neg", "Sub", "Sum"}


def is_claimed(case):
    kinds = {node.op_type for node in onnx.load(case / "model.onnx").graph.node} - {"Constant"}
    is_supported = kinds and kinds <= LOWERINGS.keys() - CONTEXTUAL_OPERATORS
    return is_supported and not re.search("|".join(UNUSABLE_CASES), case.name)


CASES = sorted(filter(is_claimed, (path.parent for path in DATA.glob("*/test_*/model.onnx"))))


def test_the_package_is_installed():
    assert len(CASES) > 400


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
def test_a_node_test_passes_or_is_declined_by_name(check_outputs, run_import, path, case):
    model, data = onnx.load(case / "model.onnx"), case / "test_data_set_0"
    graph, inputs = model.graph, {}
    stored = {tensor.name for tensor in graph.initializer}
    for index, name in enumerate(item.name for item in graph.input if item.name not in stored):
        tensor = onnx.load_tensor(data / f"input_{index}.pb")
        if index == 0 or all(node.op_type in ELEMENTWISE_OPERATORS for node in graph.node):
            inputs[name] = numpy_helper.to_array(tensor)
        else:
            tensor.name = name
            graph.initializer.append(tensor)
    onnx.save(model, path)
    reason = next((DECLINED_CASES[key] for key in DECLINED_CASES if re.search(key, case.name)), "")
    if reason:
        imported = run_import(path)
        assert (imported.status, reason in imported.messages) == (2, True), imported.messages
        return
    outputs = [onnx.load_tensor(data / f"output_{i}.pb") for i in range(len(graph.output))]
    check_outputs(path, inputs, list(map(numpy_helper.to_array, outputs)))


@pytest.mark.parametrize(
    ("name", "convolution_count", "macs"),
    [("resnet50", 54, 4_089_184_256), ("vgg19", 19, 19_632_062_464)],
)
def test_a_full_size_model_is_whole_with_its_published_macs(
    run_import, name, convolution_count, macs
):
    imported = run_import(FULL_SIZE / f"light_{name}.onnx")
    assert imported.ops.count("conv") == convolution_count
    assert f"{macs:,} MACs" in imported.messages
    assert imported.network["whole"]


@pytest.mark.parametrize("case", ["test_qlinearconv", "test_convinteger_with_padding"])
def test_weights_that_are_inputs_of_the_model_are_seeded(run_import, measure_macs, case):
    imported = run_import(DATA / "node" / case / "model.onnx")
    assert "is an input of the model" in imported.messages
    assert f" {measure_macs(imported)} MACs" in imported.messages
