"""The table of TFLite operators, and the lowering of the element-wise and copying ones."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import tflite

from convbench.importer import elementwise, movement, tflite_file, tflite_spatial
from convbench.importer.builder import Value, normalize_axis
from convbench.importer.graph import Array, Constant, Quantization, UnsupportedError
from convbench.importer.layout import View
from convbench.importer.sizes import does_reshape_adapt
from convbench.importer.softmax_pattern import apply_arithmetic
from convbench.importer.tflite_operator import Operator

Lowering = Callable[[Operator], Value | list[Value]]

CLAMPS = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}
ACTIVATION_NAMES = {
    number: name for name, number in vars(tflite.ActivationFunctionType).items() if name.isupper()
}
UNARY_OPERATORS: dict[str, tuple[str, dict[str, float]]] = {
    "ABS": ("leaky-relu", {"alpha": -1.0}),
    "ELU": ("elu", {"alpha": 1.0}),
    "EXP": ("exp", {}),
    "HARD_SWISH": ("hardswish", {}),
    "LOGISTIC": ("sigmoid", {}),
    "TANH": ("tanh", {}),
}
BINARY_OPERATORS = {
    "ADD": "add",
    "ADD_N": "add",
    "SUB": "subtract",
    "MUL": "multiply",
    "DIV": "divide",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    "PRELU": "prelu",
}
# Operators that are only evaluated on constants, as in shape arithmetic.
CONSTANT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "FILL": lambda dims, value: np.broadcast_to(value, tuple(dims)),
    "FLOOR": np.floor,
    "FLOOR_DIV": np.floor_divide,
    "FLOOR_MOD": np.mod,
    "REDUCE_PROD": lambda array, axes: array.prod(tuple(axes.ravel())),
    "RSQRT": lambda array: 1 / np.sqrt(array),
    "SQRT": np.sqrt,
}


def apply_activation(operator: Operator, kind: str, value: Value) -> Value:
    if kind in CLAMPS:
        return elementwise.apply_clamp(operator.builder, value, CLAMPS[kind])
    if kind not in UNARY_OPERATORS:
        raise UnsupportedError(f"option fused_activation_function = {kind}")
    op, fields = UNARY_OPERATORS[kind]
    return elementwise.apply_unary(operator.builder, op, value, **fields)


def lower_activation(operator: Operator) -> Value:
    return apply_activation(operator, operator.source.kind, operator.get_input())


def lower_leaky_relu(operator: Operator) -> Value:
    alpha = float(operator.get_option("Alpha"))
    return elementwise.apply_unary(
        operator.builder, "leaky-relu", operator.get_input(), alpha=alpha
    )


def lower_gelu(operator: Operator) -> Value:
    is_approximate = operator.get_option("Approximate")
    return elementwise.apply_gelu(
        operator.builder, operator.get_input(), is_approximate=is_approximate
    )


def lower_binary(operator: Operator) -> Value:
    op = BINARY_OPERATORS[operator.source.kind]
    return reduce(partial(apply_arithmetic, operator.builder, op), operator.get_inputs())


def lower_neg(operator: Operator) -> Value:
    return elementwise.apply_scale(operator.builder, operator.get_input(), -1)


def lower_power(operator: Operator) -> Value:
    exponents = operator.get_numbers(1, "exponent") if operator.has_input(1) else [2]
    return elementwise.apply_power(operator.builder, operator.get_input(), exponents)


def lower_constant_function(operator: Operator) -> Value:
    inputs = operator.get_inputs()
    constants = [value for value in inputs if isinstance(value, Constant)]
    if len(constants) < len(inputs) or any(item.is_missing for item in constants):
        raise UnsupportedError("")
    arrays = (item.values if item.scale is None else item.to_real() for item in constants)
    result = np.asarray(CONSTANT_FUNCTIONS[operator.source.kind](*arrays))
    return Constant(result.reshape(-1) if operator.get_option("KeepDims") else result)


def lower_shape(operator: Operator) -> Value:
    return Constant(np.array(operator.get_input().dims, np.int32))


def lower_identity(operator: Operator) -> Value:
    """A sparse constant is already dense, and `apply_output_type` does the quantising."""
    return operator.get_input()


def lower_cast(operator: Operator) -> Value:
    value = operator.get_input()
    type_name = operator.model.tensors[operator.source.outputs[0]].type_name
    if isinstance(value, Constant):
        return replace(value, values=value.values.astype(type_name), scale=None, zero=None)
    source = operator.model.tensors[operator.source.inputs[0]]
    if "float" not in type_name or source.scale is not None:
        raise UnsupportedError(f"it converts {source.type_name} to {type_name}")
    return value


def lower_reshape(operator: Operator) -> Value:
    value = operator.get_input()
    if operator.has_input(1) and len(operator.get_input(1).dims) == 1:
        target = operator.get_numbers(1, "shape")
    elif operator.get_option("NewShapeLength"):
        target = tflite_file.read_integers(operator.options, "NewShape")
    else:
        target = list(operator.get_declared_output())
    known_size = abs(math.prod(target))
    dims = tuple(math.prod(value.dims) // known_size if size == -1 else size for size in target)
    if operator.has_stale_constant(0, 1):
        old = operator.get_declared_input(), operator.get_declared_output()
        if value.dims[1:] == old[0][1:] and old[0][:1] == old[1][:1]:
            dims = (value.dims[0], *old[1][1:])
        if not does_reshape_adapt(old, (value.dims, dims), tuple(target[1:3])):
            operator.raise_fixed_shape()
    return operator.builder.reshape(value, dims)


def lower_squeeze(operator: Operator) -> Value:
    value = operator.get_input()
    axes = [axis for axis, size in enumerate(value.dims) if size == 1]
    if operator.get_option("SqueezeDimsLength"):
        listed = tflite_file.read_integers(operator.options, "SqueezeDims")
        axes = [normalize_axis(axis, len(value.dims)) for axis in listed]
    return movement.remove_axes(operator.builder, value, axes)


def lower_expand_dims(operator: Operator) -> Value:
    (axis,) = operator.get_numbers(1, "axis")
    return movement.insert_axis(operator.builder, operator.get_input(), axis)


def lower_transpose(operator: Operator) -> Value:
    return operator.builder.transpose(operator.get_input(), operator.get_numbers(1, "perm"))


def lower_concat(operator: Operator) -> Value:
    axis = operator.get_option("Axis")
    return movement.apply_concat(operator.builder, operator.get_inputs(), axis)


def lower_pack(operator: Operator) -> Value:
    builder, axis = operator.builder, operator.get_option("Axis")
    parts = [movement.insert_axis(builder, value, axis) for value in operator.get_inputs()]
    return movement.apply_concat(builder, parts, axis)


def lower_unpack(operator: Operator) -> list[Value]:
    builder, value = operator.builder, operator.get_input()
    axis = normalize_axis(operator.get_option("Axis"), len(value.dims))
    parts = movement.apply_split(builder, value, axis, [1] * len(operator.source.outputs))
    return [movement.remove_axes(builder, part, [axis]) for part in parts]


def lower_split(operator: Operator) -> list[Value]:
    (axis,), value = operator.get_numbers(0, "axis"), operator.get_input(1)
    count = len(operator.source.outputs)
    return movement.apply_split(operator.builder, value, axis, [value.dims[axis] // count] * count)


def lower_split_v(operator: Operator) -> list[Value]:
    value, sizes = operator.get_input(), operator.get_numbers(1, "size_splits")
    (axis,) = operator.get_numbers(2, "axis")
    sizes = [value.dims[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    return movement.apply_split(operator.builder, value, axis, sizes)


def apply_slices(operator: Operator, slices: dict[int, slice]) -> Value:
    """An end that was the size of its axis in the file stays the end of that axis."""
    value, old_dims = operator.get_input(), operator.get_declared_input()
    ranges = {}
    for axis, bounds in slices.items():
        if operator.has_stale_constant(0, 2) and value.dims[axis] != old_dims[axis]:
            if bounds.stop == old_dims[axis]:
                bounds = slice(bounds.start, None, bounds.step)
            elif 0 < (bounds.stop or 0) < old_dims[axis]:
                operator.raise_fixed_shape()
        ranges[axis] = range(value.dims[axis])[bounds]
    return movement.apply_slice(operator.builder, value, ranges)


def lower_slice(operator: Operator) -> Value:
    pairs = zip(operator.get_numbers(1, "begin"), operator.get_numbers(2, "size"), strict=True)
    slices = (slice(begin, None if size < 0 else begin + size) for begin, size in pairs)
    return apply_slices(operator, dict(enumerate(slices)))


def lower_strided_slice(operator: Operator) -> Value:
    """Bit i of each mask applies to entry i of begin, end and strides."""
    rank = len(operator.get_input().dims)
    roles = enumerate(("begin", "end", "strides"), 1)
    entries = list(zip(*(operator.get_numbers(*role) for role in roles), strict=True))
    names = ("Begin", "End", "Ellipsis", "NewAxis", "ShrinkAxis")
    masks = [operator.get_option(f"{name}Mask") for name in names]
    slices: dict[int, slice] = {}
    result_axes: list[int | None] = []  # None is a new axis
    axis = 0
    for index, (begin, end, step) in enumerate(entries):
        no_begin, no_end, is_ellipsis, is_new, is_shrunk = (mask >> index & 1 for mask in masks)
        if is_ellipsis:
            later = sum(not masks[3] >> item & 1 for item in range(index + 1, len(entries)))
            result_axes += range(axis, rank - later)
            axis = rank - later
        elif is_new:
            result_axes.append(None)
        else:
            end += begin if operator.get_option("Offset") else 0
            begin = None if no_begin else begin
            if is_shrunk:
                slices[axis] = slice(begin, (begin or 0) + 1 or None)
            else:
                slices[axis] = slice(begin, None if no_end else end, step)
                result_axes.append(axis)
            axis += 1
    result = apply_slices(operator, slices)
    dims = [1 if item is None else result.dims[item] for item in (*result_axes, *range(axis, rank))]
    return operator.builder.reshape(result, dims)


def lower_reverse(operator: Operator) -> Value:
    rank = len(operator.get_input().dims)
    axes = (normalize_axis(axis, rank) for axis in operator.get_numbers(1, "axis"))
    return apply_slices(operator, dict.fromkeys(axes, slice(None, None, -1)))


def lower_gather(operator: Operator) -> Value:
    if operator.get_option("BatchDims"):
        raise UnsupportedError(f"option batch_dims = {operator.get_option('BatchDims')}")
    value, indices = operator.get_inputs()
    return movement.apply_indexing(operator.builder, value, operator.get_option("Axis"), indices)


def lower_gather_nd(operator: Operator) -> Value:
    value, indices = operator.get_inputs()
    return movement.apply_nd_indexing(operator.builder, value, indices)


def lower_repeat(operator: Operator) -> Value:
    value, sizes = operator.get_input(), tuple(operator.get_numbers(1, "shape"))
    if operator.source.kind == "TILE":
        return movement.apply_tile(operator.builder, value, sizes)
    return movement.apply_expand(operator.builder, value, sizes)


def lower_pad(operator: Operator) -> Value:
    pads, mode = operator.get_numbers(1, "paddings"), "constant"
    if operator.source.kind == "MIRROR_PAD":
        is_symmetric = operator.get_option("Mode") == tflite.MirrorPadMode.SYMMETRIC
        if is_symmetric and max(pads) > 1:
            raise UnsupportedError("option mode = SYMMETRIC, by more than one element")
        mode = "edge" if is_symmetric else "reflect"
    (filler,) = operator.get_numbers(2, "constant_values") if operator.has_input(2) else [0]
    widths = dict(enumerate(zip(pads[::2], pads[1::2], strict=True)))
    return movement.apply_pad(operator.builder, operator.get_input(), widths, mode, float(filler))


def lower_blocks(operator: Operator) -> Value:
    block, to_space = operator.get_option("BlockSize"), operator.source.kind == "DEPTH_TO_SPACE"
    return movement.rearrange_blocks(
        operator.builder, operator.get_input(), block, to_space=to_space
    )


# These are exact on integers that have no scale.
COPYING_LOWERINGS: dict[str, Lowering] = {
    "CAST": lower_cast,
    "CONCATENATION": lower_concat,
    "EXPAND_DIMS": lower_expand_dims,
    "GATHER": lower_gather,
    "GATHER_ND": lower_gather_nd,
    "PACK": lower_pack,
    "RESHAPE": lower_reshape,
    "REVERSE_V2": lower_reverse,
    "SHAPE": lower_shape,
    "SLICE": lower_slice,
    "SPLIT": lower_split,
    "SPLIT_V": lower_split_v,
    "SQUEEZE": lower_squeeze,
    "STRIDED_SLICE": lower_strided_slice,
    "TRANSPOSE": lower_transpose,
    "UNPACK": lower_unpack,
    **dict.fromkeys(("BROADCAST_TO", "TILE"), lower_repeat),
    **dict.fromkeys(("DENSIFY", "DEQUANTIZE", "QUANTIZE"), lower_identity),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), lower_blocks),
    **dict.fromkeys(("MIRROR_PAD", "PAD", "PADV2"), lower_pad),
}
LOWERINGS: dict[str, Lowering] = {
    "AVERAGE_POOL_2D": partial(tflite_spatial.lower_pool, "avgpool"),
    "BATCH_MATMUL": tflite_spatial.lower_batch_matmul,
    "Convolution2DTransposeBias": tflite_spatial.lower_mediapipe_transposed_conv,
    "FULLY_CONNECTED": tflite_spatial.lower_fully_connected,
    "GELU": lower_gelu,
    "LEAKY_RELU": lower_leaky_relu,
    "MAX_POOL_2D": partial(tflite_spatial.lower_pool, "maxpool"),
    "MEAN": partial(tflite_spatial.lower_reduction, "mean"),
    "NEG": lower_neg,
    "REDUCE_MAX": partial(tflite_spatial.lower_reduction, "max"),
    "SOFTMAX": tflite_spatial.lower_softmax,
    "SUM": partial(tflite_spatial.lower_reduction, "sum"),
    "TRANSPOSE_CONV": tflite_spatial.lower_transposed_conv,
    **dict.fromkeys(("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"), tflite_spatial.lower_batch_blocks),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), tflite_spatial.lower_conv),
    **dict.fromkeys(("POW", "SQUARE"), lower_power),
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), tflite_spatial.lower_resize),
    **dict.fromkeys((*CLAMPS, *UNARY_OPERATORS), lower_activation),
    **dict.fromkeys(BINARY_OPERATORS, lower_binary),
    **dict.fromkeys(CONSTANT_FUNCTIONS, lower_constant_function),
    **COPYING_LOWERINGS,
}


def get_quantization(tensor: tflite_file.Tensor) -> Quantization | None:
    if tensor.scale is None or tensor.zero is None:
        return None
    dtype = np.dtype(tflite_file.STORED_TYPES.get(tensor.type_name, tensor.type_name))
    return Quantization.create(tensor.scale, tensor.zero, dtype)


def apply_output_type(operator: Operator, value: Value, tensor: tflite_file.Tensor) -> Value:
    if isinstance(value, View):
        if quantization := get_quantization(tensor):
            return operator.builder.quantize(value, quantization)
        if "float" not in tensor.type_name and operator.source.kind not in COPYING_LOWERINGS:
            raise UnsupportedError(f"it computes in {tensor.type_name}")
    elif value.scale is None and tensor.scale is not None and tensor.zero is not None:
        # Quantisation-aware training leaves a QUANTIZE on float weights.
        scaled = value.attach_scales(tensor.scale, tensor.zero, tensor.quantized_axis)
        assert scaled.scale is not None
        limits = np.iinfo(tensor.type_name)
        stored = np.rint(value.to_real() / scaled.scale) + scaled.zero
        return replace(scaled, values=stored.clip(limits.min, limits.max).astype(limits.dtype))
    return value


def lower_operator(operator: Operator) -> list[Value]:
    """Returns the values of the outputs. Raises UnsupportedError to leave the operator out."""
    source = operator.source
    if source.kind not in LOWERINGS:
        raise UnsupportedError("")
    result = LOWERINGS[source.kind](operator)
    results = result if isinstance(result, list) else [result]
    if activation := operator.get_option("FusedActivationFunction"):
        results = [apply_activation(operator, ACTIVATION_NAMES[activation], results[0])]
    tensors = (operator.model.tensors[index] for index in source.outputs)
    return [apply_output_type(operator, *pair) for pair in zip(results, tensors, strict=True)]
