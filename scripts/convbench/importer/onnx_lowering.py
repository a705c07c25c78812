"""The table of ONNX operators, and the lowering of the element-wise, copying and quantised ones."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from convbench.importer import elementwise, movement, onnx_spatial
from convbench.importer.builder import Value, normalize_axis
from convbench.importer.elementwise import create_scalar
from convbench.importer.graph import Constant, UnsupportedError
from convbench.importer.onnx_operator import RESHAPES, Operator
from convbench.importer.onnx_tensors import get_standard_form
from convbench.importer.softmax_pattern import apply_arithmetic

Lowering = Callable[[Operator], Value | list[Value]]

# The `op` of the layer, and its attributes with their defaults.
UNARY_OPERATORS: dict[str, tuple[str, dict[str, float]]] = {
    "Elu": ("elu", {"alpha": 1.0}),
    "Erf": ("erf", {}),
    "Exp": ("exp", {}),
    "HardSigmoid": ("hardsigmoid", {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": ("hardswish", {}),
    "LeakyRelu": ("leaky-relu", {"alpha": 0.01}),
    "Sigmoid": ("sigmoid", {}),
    "Tanh": ("tanh", {}),
}
# The indices of the operands, and of the output's scale. A scale and a zero point follow each.
QUANTIZED_OPERATORS: dict[str, tuple[str, slice, int]] = {
    "QLinearConv": ("Conv", slice(0, 4, 3), 6),
    "QLinearMatMul": ("MatMul", slice(0, 4, 3), 6),
    "QGemm": ("Gemm", slice(0, 4, 3), 7),
    "QLinearAdd": ("Add", slice(0, 4, 3), 6),
    "QLinearMul": ("Mul", slice(0, 4, 3), 6),
    "QLinearConcat": ("Concat", slice(2, None, 3), 0),
    **{
        f"QLinear{kind}": (kind, slice(0, 1), 3)
        for kind in ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    },
}
QUANTIZED_BIAS_INDICES = {"QLinearConv": 8, "QGemm": 6}


def lower_unary(op: str, defaults: dict[str, float], operator: Operator) -> Value:
    fields = {key: operator.get_attribute(key, default) for key, default in defaults.items()}
    return elementwise.apply_unary(operator.builder, op, operator.get_input(), **fields)


def lower_relu(operator: Operator) -> Value:
    bounds = (operator.convert_to_real(0), math.inf)
    return elementwise.apply_clamp(operator.builder, operator.get_input(), bounds)


def lower_clip(operator: Operator) -> Value:
    (least,) = map(operator.convert_to_real, operator.get_argument(1, "min", [-math.inf]))
    (most,) = map(operator.convert_to_real, operator.get_argument(2, "max", [math.inf]))
    return elementwise.apply_clamp(operator.builder, operator.get_input(), (least, most))


def lower_selu(operator: Operator) -> Value:
    result = lower_unary("elu", {"alpha": 1.6732632423543772}, operator)
    gamma = operator.get_attribute("gamma", 1.0507009873554805)
    return elementwise.apply_scale(operator.builder, result, gamma)


def lower_gelu(operator: Operator) -> Value:
    is_approximate = operator.require_attribute("approximate", "none", "tanh") == "tanh"
    return elementwise.apply_gelu(
        operator.builder, operator.get_input(), is_approximate=is_approximate
    )


def lower_swish(operator: Operator) -> Value:
    operator.require_attribute("alpha", 1.0)
    return elementwise.apply_unary(operator.builder, "silu", operator.get_input())


def lower_abs(operator: Operator) -> Value:
    return elementwise.apply_unary(operator.builder, "leaky-relu", operator.get_input(), alpha=-1.0)


def lower_neg(operator: Operator) -> Value:
    return elementwise.apply_scale(operator.builder, operator.get_input(), -1)


def lower_reciprocal(operator: Operator) -> Value:
    operands = create_scalar(1), operator.get_input()
    return elementwise.apply_binary(operator.builder, "divide", *operands)


def lower_pow(operator: Operator) -> Value:
    exponents = operator.get_argument(1, "exponent", [])
    return elementwise.apply_power(operator.builder, operator.get_input(), exponents)


def lower_binary(op: str, operator: Operator) -> Value:
    """Takes any number of operands. Before version 7, the second is aligned at an axis."""
    operands = operator.get_inputs()
    operator.ignore_attributes("broadcast")
    axis = operator.get_attribute("axis", 1 if op == "prelu" and operator.version < 7 else None)
    if axis is not None:
        rank, dims = len(operands[0].dims), operands[1].dims
        trailing = rank - normalize_axis(axis, rank) - len(dims)
        operands[1] = operator.builder.reshape(operands[1], dims + (1,) * trailing)
    return reduce(partial(apply_arithmetic, operator.builder, op), operands)


def lower_mean(operator: Operator) -> Value:
    total = lower_binary("add", operator)
    return elementwise.apply_scale(operator.builder, total, 1 / len(operator.input_names))


def lower_identity(operator: Operator) -> Value:
    return operator.get_input()


def lower_dropout(operator: Operator) -> Value:
    operator.ignore_attributes("ratio", "seed", "is_test")
    if any(operator.get_argument(2, "training_mode", [])):
        raise UnsupportedError("its input 'training_mode' is true")
    return operator.get_input()


def lower_cast(operator: Operator) -> Value:
    """The type of a network is chosen when it runs, so a cast to a float type does nothing."""
    operator.ignore_attributes("to", "saturate")
    source, target = map(operator.scope.get_dtype, (operator.input_names[0], *operator.node.output))
    view = operator.get_view()
    if source == target:
        return view
    if target.name not in ("float16", "bfloat16", "float32", "float64") or source.kind == "O":
        raise UnsupportedError(f"it converts {source} to {target}")
    if source.kind in "iu" and view.tensor.quantization:
        raise UnsupportedError("it reads stored values without their scale")
    return view


def lower_reshape(operator: Operator) -> Value:
    operator.ignore_attributes("allowzero", "axes", "axis", "shape")
    return operator.builder.reshape(operator.get_input(), operator.get_output_dims())


def lower_transpose(operator: Operator) -> Value:
    view = operator.get_view()
    order = operator.get_attribute("perm", range(len(view.dims))[::-1])
    return operator.builder.transpose(view, order)


def lower_concat(operator: Operator) -> Value:
    axis = operator.get_attribute("axis", 1)
    return movement.apply_concat(operator.builder, operator.get_inputs(), axis)


def lower_split(operator: Operator) -> list[Value]:
    operator.ignore_attributes("split", "num_outputs")
    axis = operator.get_attribute("axis", 0)
    sizes = [operator.get_output_dims(index)[axis] for index in range(len(operator.node.output))]
    return movement.apply_split(operator.builder, operator.get_input(), axis, sizes)


def lower_slice(operator: Operator) -> Value:
    view = operator.get_view()
    starts, ends = operator.get_argument(1, "starts", []), operator.get_argument(2, "ends", [])
    axes = operator.get_argument(3, "axes", list(range(len(starts))))
    steps = operator.get_argument(4, "steps", [1] * len(starts))
    ranges = {
        normalize_axis(axis, len(view.dims)): range(view.dims[axis])[start:end:step]
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return movement.apply_slice(operator.builder, view, ranges)


def lower_gather(operator: Operator) -> Value:
    axis = operator.get_attribute("axis", 0)
    return movement.apply_indexing(
        operator.builder, operator.get_input(0), axis, operator.get_input(1)
    )


def lower_gather_nd(operator: Operator) -> Value:
    operator.require_attribute("batch_dims", 0)
    return movement.apply_nd_indexing(operator.builder, operator.get_input(), operator.get_input(1))


def lower_expand(operator: Operator) -> Value:
    return movement.apply_expand(operator.builder, operator.get_view(), operator.get_output_dims())


def lower_tile(operator: Operator) -> Value:
    repeats = operator.get_argument(1, "repeats", [])
    return movement.apply_tile(operator.builder, operator.get_view(), repeats)


def lower_pad(operator: Operator) -> Value:
    view = operator.get_view()
    mode = operator.require_attribute("mode", "constant", "reflect", "edge")
    pads = operator.get_argument(1, "pads", [])
    (filler,) = operator.get_argument(2, "value", []) or [0]
    axes = operator.get_argument(3, "axes", list(range(len(view.dims))))
    widths = {
        normalize_axis(axis, len(view.dims)): (before, after)
        for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True)
    }
    return movement.apply_pad(
        operator.builder, view, widths, mode, operator.convert_to_real(filler)
    )


def lower_blocks(operator: Operator, *, to_space: bool) -> Value:
    return movement.rearrange_blocks(
        operator.builder,
        operator.get_view(),
        operator.get_attribute("blocksize"),
        to_space=to_space,
        is_channel_major=operator.require_attribute("mode", "DCR", "CRD") == "CRD",
    )


def lower_quantize(operator: Operator) -> Value:
    """QuantizeLinear and DequantizeLinear both only give their operand a scale."""
    operator.ignore_attributes("axis", "output_dtype", "saturate")
    operator.require_attribute("block_size", 0)
    node = operator.node
    stored_name = node.output[0] if node.op_type == "QuantizeLinear" else node.input[0]
    return operator.apply_scales(operator.get_view(), 1, stored_name)


def lower_quantized(operator: Operator) -> Value:
    """A QLinear operator is the float one between dequantising and quantising."""
    node = operator.node
    kind, operand_slice, output_index = QUANTIZED_OPERATORS[node.op_type]
    names = operator.input_names
    indices = range(len(names))[operand_slice]
    axis = 0 if kind == "Conv" or operator.unread_attributes.get("transB") else -1
    operator.ignore_attributes("channels_last")  # get_standard_form has checked it
    operands = []
    for index in indices:
        is_weights = kind == "Conv" and index > 0
        value = operator.get_weights(index) if is_weights else operator.get_input(index)
        operands.append(operator.apply_scales(value, index + 1, names[index], axis))
    operand_names = names[operand_slice]
    if operator.has_input(index := QUANTIZED_BIAS_INDICES.get(node.op_type, len(names))):
        scale = operator.get_weights(1).values * operator.get_weights(4).values
        scale = scale * operator.unread_attributes.get("alpha", 1)
        operands.append(operator.get_weights(index).attach_scales(scale, np.array(0), -1))
        operand_names.append(names[index])
    operator.input_names, operator.overrides = operand_names, dict(enumerate(operands))
    result = lower_single(kind, operator)
    operator.input_names, operator.overrides = names, {}
    if not operator.has_input(output_index):
        return result
    return operator.apply_scales(result, output_index, node.output[0])


def lower_integer_product(kind: str, operator: Operator) -> Value:
    """ConvInteger and MatMulInteger subtract zero points, and leave the scales to later nodes."""
    view, weights = operator.get_view(), operator.get_weights(1)
    if view.tensor.quantization:
        raise UnsupportedError("it reads stored values without their scale")
    source: Value = view
    if (zero := operator.get_optional_weights(2)) and zero.values.any():
        source = elementwise.apply_binary(operator.builder, "subtract", view, zero)
    if zero := operator.get_optional_weights(3):
        weights = weights.attach_scales(np.array(1), zero.values, 0 if kind == "Conv" else -1)
    operator.input_names = operator.input_names[:2]
    operator.overrides = {0: source, 1: Constant(weights.to_real(), weights.name)}
    return lower_single(kind, operator)


def lower_fused(kind: str, operator: Operator) -> Value:
    """ONNX Runtime's FusedConv and FusedGemm: the product, then an addend, then an activation."""
    result = lower_single(kind, operator)
    if operator.has_input(3):
        result = elementwise.apply_binary(operator.builder, "add", result, operator.get_input(3))
    activation = operator.require_attribute("activation", "", "Relu", "Clip", *UNARY_OPERATORS)
    keys: Sequence[str] = ("min", "max") if activation == "Clip" else ("alpha", "beta")
    parameters = dict(zip(keys, operator.get_attribute("activation_params", ()), strict=False))
    for key in keys:
        if (value := operator.get_attribute(f"activation_{key}")) is not None:
            parameters[key] = value
    operator.unread_attributes |= parameters
    operator.input_names, operator.overrides = operator.input_names[:1], {0: result}
    return lower_single(activation, operator) if activation else result


def lower_single(kind: str, operator: Operator) -> Value:
    result = LOWERINGS[kind](operator)
    return result[0] if isinstance(result, list) else result


# These are exact on integers too.
COPYING_LOWERINGS: dict[str, Lowering] = {
    "Cast": lower_cast,
    "Clip": lower_clip,
    "Concat": lower_concat,
    "DepthToSpace": partial(lower_blocks, to_space=True),
    "Dropout": lower_dropout,
    "Expand": lower_expand,
    "Gather": lower_gather,
    "GatherND": lower_gather_nd,
    "GlobalMaxPool": partial(onnx_spatial.lower_global_pool, "max"),
    "Identity": lower_identity,
    "MaxPool": partial(onnx_spatial.lower_pool, "maxpool"),
    "Pad": lower_pad,
    "ReduceMax": partial(onnx_spatial.lower_reduction, "max"),
    "Relu": lower_relu,
    "Slice": lower_slice,
    "SpaceToDepth": partial(lower_blocks, to_space=False),
    "Split": lower_split,
    "Tile": lower_tile,
    "Transpose": lower_transpose,
    **dict.fromkeys(RESHAPES, lower_reshape),
}
QUANTIZED_LOWERINGS: dict[str, Lowering] = {
    "ConvInteger": partial(lower_integer_product, "Conv"),
    "DynamicQuantizeLinear": lower_identity,
    "MatMulInteger": partial(lower_integer_product, "MatMul"),
    **dict.fromkeys(("DequantizeLinear", "QuantizeLinear"), lower_quantize),
    **dict.fromkeys(("Resize", "Upsample"), onnx_spatial.lower_resize),
    **dict.fromkeys(QUANTIZED_OPERATORS, lower_quantized),
}
FLOAT_LOWERINGS: dict[str, Lowering] = {
    "Abs": lower_abs,
    "Add": partial(lower_binary, "add"),
    "AveragePool": partial(onnx_spatial.lower_pool, "avgpool"),
    "BatchNormalization": onnx_spatial.lower_batch_normalization,
    "Conv": onnx_spatial.lower_conv,
    "ConvTranspose": onnx_spatial.lower_transposed_conv,
    "Div": partial(lower_binary, "divide"),
    "FusedConv": partial(lower_fused, "Conv"),
    "FusedGemm": partial(lower_fused, "Gemm"),
    "Gelu": lower_gelu,
    "Gemm": onnx_spatial.lower_gemm,
    "GlobalAveragePool": partial(onnx_spatial.lower_global_pool, "mean"),
    "MatMul": onnx_spatial.lower_matmul,
    "Max": partial(lower_binary, "maximum"),
    "Mean": lower_mean,
    "Min": partial(lower_binary, "minimum"),
    "Mul": partial(lower_binary, "multiply"),
    "Neg": lower_neg,
    "Pow": lower_pow,
    "PRelu": partial(lower_binary, "prelu"),
    "Reciprocal": lower_reciprocal,
    "ReduceMean": partial(onnx_spatial.lower_reduction, "mean"),
    "ReduceSum": partial(onnx_spatial.lower_reduction, "sum"),
    "Selu": lower_selu,
    "Softmax": onnx_spatial.lower_softmax,
    "Sub": partial(lower_binary, "subtract"),
    "Sum": partial(lower_binary, "add"),
    "Swish": lower_swish,
    **{kind: partial(lower_unary, *entry) for kind, entry in UNARY_OPERATORS.items()},
}
LOWERINGS = COPYING_LOWERINGS | QUANTIZED_LOWERINGS | FLOAT_LOWERINGS


def lower_operator(operator: Operator) -> list[Value]:
    """Returns the values of the node's first outputs. Raises UnsupportedError to leave it out."""
    node = operator.node
    if node.op_type not in LOWERINGS or not get_standard_form(node)[0]:
        raise UnsupportedError("")
    dtype = operator.scope.get_dtype(node.output[0])
    if node.op_type in FLOAT_LOWERINGS and dtype.kind in "iub":
        raise UnsupportedError(f"it computes in {dtype}")
    result = LOWERINGS[node.op_type](operator)
    if operator.unread_attributes:
        raise UnsupportedError(f"attribute {min(operator.unread_attributes)}")
    results = result if isinstance(result, list) else [result]
    for index, value in enumerate(results):
        if value.dims != operator.get_output_dims(index):
            raise UnsupportedError(f"its output does not have the shape {list(value.dims)}")
    return results
