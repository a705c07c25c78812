"""TFLite operators and MediaPipe's models, against LiteRT."""

import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from convbench.cross.cache import exclusive
from convbench.libraries import run_pip
from convbench.locations import cache
from scripts.importer.tflite_model import SAME, VALID, Model

SHAPE = (1, 6, 8, 4)
MEDIAPIPE = "mediapipe==0.10.9"
PADS = [[0, 0], [1, 0], [0, 1], [0, 0]]
VECTOR = np.float32([0.5, -2, 3, 0.25])
STRIDES = {"StrideH": 2, "StrideW": 3}
WINDOW = {"FilterHeight": 3, "FilterWidth": 2, **STRIDES}
FILTERS = np.random.default_rng(0).uniform(-1, 1, (2, 3, 4, 4)).astype("f4")

# The operator, its output shape, its inputs (0 is the image), its options table and fields.
OPERATORS = [
    *((kind, SHAPE, [0], None, {}) for kind in ("ABS", "ELU", "NEG", "SQUARE", "TANH")),
    ("GELU", SHAPE, [0], "GeluOptions", {}),
    ("GELU", SHAPE, [0], "GeluOptions", {"Approximate": True}),
    ("LEAKY_RELU", SHAPE, [0], "LeakyReluOptions", {"Alpha": 0.3}),
    ("SOFTMAX", SHAPE, [0], "SoftmaxOptions", {"Beta": 2.0}),
    ("SUB", SHAPE, [VECTOR, 0], "SubOptions", {"FusedActivationFunction": 2}),
    ("DIV", SHAPE, [0, VECTOR], "DivOptions", {}),
    ("MAXIMUM", SHAPE, [0, VECTOR], None, {}),
    ("AVERAGE_POOL_2D", (1, 3, 3, 4), [0], "Pool2DOptions", {"Padding": SAME, **WINDOW}),
    ("MAX_POOL_2D", (1, 2, 3, 4), [0], "Pool2DOptions", {"Padding": VALID, **WINDOW}),
    ("MEAN", (1, 6, 8, 1), [0, [3]], "ReducerOptions", {"KeepDims": True}),
    ("SUM", (1, 8, 4), [0, [1]], "ReducerOptions", {}),
    ("REDUCE_MAX", (1, 4), [0, [1, 2]], "ReducerOptions", {}),
    ("PADV2", (1, 7, 9, 4), [0, PADS, 1.5], None, {}),
    *(("MIRROR_PAD", (1, 7, 9, 4), [0, PADS], "MirrorPadOptions", {"Mode": m}) for m in (0, 1)),
    *(
        (kind, (1, 13, 5, 4), [0, [13, 5]], options, fields)
        for kind, options in (
            ("RESIZE_BILINEAR", "ResizeBilinearOptions"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions"),
        )
        for fields in ({}, {"AlignCorners": True}, {"HalfPixelCenters": True})
    ),
    *(
        (
            "TRANSPOSE_CONV",
            shape,
            [list(shape), FILTERS, 0, VECTOR[:2]],
            "TransposeConvOptions",
            fields,
        )
        for shape, fields in (
            ((1, 12, 24, 2), {"Padding": SAME, **STRIDES}),
            ((1, 11, 22, 2), {"Padding": SAME, **STRIDES}),
            ((1, 14, 26, 2), {"Padding": VALID, **STRIDES}),
        )
    ),
    ("FULLY_CONNECTED", (8, 4), [0, FILTERS.reshape(4, 24), VECTOR], "FullyConnectedOptions", {}),
    ("BATCH_MATMUL", (1, 6, 8, 3), [0, FILTERS[0, :, 0]], "BatchMatMulOptions", {"AdjY": True}),
    ("SPACE_TO_DEPTH", (1, 3, 4, 16), [0], "SpaceToDepthOptions", {"BlockSize": 2}),
    ("SLICE", (1, 4, 3, 4), [0, [0, 2, 1, 0], [1, -1, 3, 4]], None, {}),
    (
        "STRIDED_SLICE",
        (1, 4, 4),
        [0, [0, -1, 1, 0], [0, 0, 0, 0], [1, 1, 2, -1]],
        "StridedSliceOptions",
        {"BeginMask": 9, "EndMask": 13, "ShrinkAxisMask": 2},
    ),
    (
        "STRIDED_SLICE",
        (1, 6, 8, 1, 2),
        [0, [0, 0, 1], [0, 0, 3], [1, 1, 1]],
        "StridedSliceOptions",
        {"EllipsisMask": 1, "NewAxisMask": 2},
    ),
    ("GATHER", (1, 6, 8, 3), [0, [2, 1, 0]], "GatherOptions", {"Axis": 3}),
    ("REVERSE_V2", SHAPE, [0, [3]], None, {}),
    ("PACK", (1, 6, 2, 8, 4), [0, 0], "PackOptions", {"Axis": 2, "ValuesCount": 2}),
    ("TILE", (1, 12, 8, 4), [0, [1, 2, 1, 1]], None, {}),
]


@pytest.mark.parametrize(
    ("kind", "shape", "inputs", "options", "fields"), OPERATORS, ids=[row[0] for row in OPERATORS]
)
def test_an_operator_agrees_with_litert(
    check_tflite, tmp_path, kind, shape, inputs, options, fields
):
    model = Model(SHAPE)
    model.add(kind, "result", shape, inputs, options, **fields)
    check_tflite(model.save(tmp_path))


def test_space_to_batch_around_a_convolution_is_its_dilation(check_tflite, tmp_path):
    model = Model(SHAPE)
    x = model.add("SPACE_TO_BATCH_ND", "", (6, 5, 5, 4), [0, [2, 3], [[2, 2], [3, 4]]])
    weights = model.weights("f4", 4, 3, 3, 4)
    x = model.conv("conv", (6, 3, 3, 4), x, weights, VECTOR, Padding=VALID)
    x = model.add("BATCH_TO_SPACE_ND", "", SHAPE, [x, [2, 3], [[0, 0], [0, 1]]])
    model.add("ADD", "", SHAPE, [x, VECTOR], "AddOptions", FusedActivationFunction=1)
    (layer,) = check_tflite(model.save(tmp_path)).network["layers"]
    assert layer.items() >= {"name": "conv", "dilation": [2, 3], "pad": [2, 3, 2, 3]}.items()


@pytest.mark.parametrize(
    ("kind", "options", "weights_shape"),
    [
        ("CONV_2D", "Conv2DOptions", (4, 3, 2, 2)),
        ("DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions", (1, 3, 2, 4)),
    ],
)
def test_a_convolution_of_a_constant_is_folded(
    check_tflite, tmp_path, kind, options, weights_shape
):
    model = Model(SHAPE)
    inputs = [model.weights("f4", 1, 12, 23, 2), model.weights("f4", *weights_shape), VECTOR]
    fields = {"DilationHFactor": 2, "DilationWFactor": 3, "Padding": SAME, **STRIDES}
    model.add("MUL", "", SHAPE, [0, model.add(kind, "", SHAPE, inputs, options, **fields)])
    assert check_tflite(model.save(tmp_path)).ops == ["multiply"]


def test_shape_arithmetic_follows_the_resolution(run_import, tmp_path):
    model = Model(SHAPE)
    size = model.add("SLICE", "", (2,), [model.add("SHAPE", "", (4,), [0]), [1], [2]])
    x = model.add("RESIZE_BILINEAR", "", (1, 7, 9, 4), [0, model.add("ADD", "", (2,), [size, [1]])])
    model.conv("conv", (1, 7, 9, 2), x, model.weights("f4", 2, 1, 1, 4))
    imported = run_import(model.save(tmp_path), "--resolution", "10x20")
    assert (imported.network["whole"], imported.layers["conv"]["in"]) == (True, [1, 11, 21, 4])


def test_an_external_buffer_is_a_constant(run_import, tmp_path):
    model = Model(SHAPE)
    model.conv("conv", (1, 6, 8, 2), 0, FILTERS)
    path = model.save(tmp_path)
    run_import(path, "-o", tmp_path / "internal.json")
    edited = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    tensor = edited.subgraphs[0].tensors[1]
    tensor.buffer, tensor.externalBuffer = 0, 7
    edited.externalBufferGroups = [schema.ExternalBufferGroupT("weights.bin")]
    edited.externalBuffers = [schema.ExternalBufferT(7, 0, 16, FILTERS.nbytes)]
    builder = flatbuffers.Builder()
    builder.Finish(edited.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    imported = run_import(path)
    assert (imported.network["whole"], "weights.bin" in imported.messages) == (True, True)

    (tmp_path / "weights.bin").write_bytes(bytes(16) + FILTERS.tobytes())
    run_import(path, "-o", tmp_path / "external.json")
    external, internal = sorted(tmp_path.glob("*.safetensors"))
    assert external.read_bytes() == internal.read_bytes()


@pytest.fixture(scope="module")
def mediapipe_wheel():
    """The wheel is only read, so any platform's will do."""
    directory = cache() / MEDIAPIPE
    with exclusive(directory):
        if not any(directory.glob("*.whl")):
            options = ["--no-deps", "--platform=manylinux2014_x86_64", "--python-version=3.11"]
            arguments = ["download", *options, f"--dest={directory}", MEDIAPIPE]
            run_pip(arguments, f"pip could not download {MEDIAPIPE}")
    with zipfile.ZipFile(next(directory.glob("*.whl"))) as wheel:
        yield wheel


@pytest.mark.parametrize(
    "name",
    [
        "face_detection/face_detection_short_range",
        "face_detection/face_detection_full_range_sparse",
        "face_landmark/face_landmark",
        "hand_landmark/hand_landmark_lite",
        "selfie_segmentation/selfie_segmentation_landscape",
    ],
)
def test_a_mediapipe_model_is_whole_and_agrees_with_litert(
    check_tflite, mediapipe_wheel, tmp_path, name
):
    path = tmp_path / "model.tflite"
    path.write_bytes(mediapipe_wheel.read(f"mediapipe/modules/{name}.tflite"))
    check_tflite(path, "AUTO", tolerance=1e-4)
