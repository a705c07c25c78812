"""Reads an ONNX model into a graph of layers."""

import math
from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from convbench.errors import CommandError
from convbench.importer import onnx_lowering
from convbench.importer.builder import Builder, Unknown
from convbench.importer.graph import Graph, UnsupportedError
from convbench.importer.onnx_operator import Operator, Scope, decode_text
from convbench.importer.onnx_tensors import Tensors, get_attributes, get_standard_form
from convbench.importer.sizes import UNKNOWN_SHAPE, Sizes, raise_unknown_shape

CONVOLUTIONS = ("Conv", "ConvInteger", "QLinearConv")
MATRIX_PRODUCTS = ("Gemm", "MatMul", "MatMulInteger", "QLinearMatMul")
# These have multiply-adds that do not follow from their shapes; "" is any custom operator.
UNCOUNTED = {
    *("", "Attention", "DeformConv", "DFT", "Einsum", "GRU", "If", "Loop", "LSTM", "RNN", "Scan"),
    "STFT",
}


def get_declared_dims(kind: onnx.TypeProto) -> list[int | None]:
    return [dim.dim_value if dim.dim_value > 0 else None for dim in kind.tensor_type.shape.dim]


def count_macs(node: onnx.NodeProto, tensors: Tensors) -> int | None:
    """For a node that is left out. Returns None if it has an unknown number."""
    kind, names = get_standard_form(node)
    inputs = [tensors.dims.get(name, ()) for name in names]
    output = tensors.dims.get(next(iter(node.output), ""), ())
    if kind in CONVOLUTIONS:
        factors = output, inputs[3 if kind == "QLinearConv" else 1][1:]
    elif kind == "ConvTranspose":
        factors = inputs[0], inputs[1][1:]
    elif kind in MATRIX_PRODUCTS:
        factors = output, inputs[0][:1] if get_attributes(node).get("transA") else inputs[0][-1:]
    else:
        return None if kind in UNCOUNTED else 0
    return math.prod(map(math.prod, factors)) if all(factors) else None


def list_inputs(node: onnx.NodeProto) -> Iterator[str]:
    """Includes the tensors that the bodies of a loop or a branch read."""
    yield from node.input
    for attribute in node.attribute:
        yield from (item.name for item in attribute.g.output)
        for inner in attribute.g.node:
            yield from list_inputs(inner)


def add_node(node: onnx.NodeProto, scope: Scope) -> None:
    builder, tensors = scope.builder, scope.tensors
    builder.name = decode_text(node.name or node.output[0])
    builder.source_type = decode_text(node.op_type)
    is_conv = get_standard_form(node)[0] in CONVOLUTIONS
    if is_conv and (cause := tensors.unknown_causes.get(node.input[0])):
        raise_unknown_shape(builder.name, cause)
    reason = "only its first output is supported"
    try:
        values = onnx_lowering.lower_operator(Operator(node, scope))
        for name, result in zip(node.output, values, strict=False):
            scope.values[name] = result
            builder.record_tensor(decode_text(name), result)
    except UnsupportedError as error:
        values, reason = [], str(error)
    remaining = [name for name in node.output[len(values) :] if name not in tensors.constants]
    if not remaining:
        return
    macs = count_macs(node, tensors)
    if macs is None and get_standard_form(node)[0] not in UNCOUNTED:
        reason = tensors.unknown_causes.get(node.output[0], UNKNOWN_SHAPE)
    inputs = [scope.values[name] for name in list_inputs(node) if name in scope.values]
    outputs = builder.leave_out(inputs, list(map(tensors.dims.get, remaining)), reason, macs)
    for name, value in zip(remaining, outputs, strict=True):
        if isinstance(value, Unknown):
            value.cause = tensors.unknown_causes.get(name, "")
        scope.values[name] = value


def load_model(path: Path) -> onnx.ModelProto:
    """Weights in files of their own are read later, and need not be there."""
    message = "it is neither an ONNX nor a TFLite model, or it is cut short"
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise CommandError(message) from error
    if not model.HasField("graph"):
        raise CommandError(message)
    if model.functions:
        from onnx.inliner import inline_local_functions

        return inline_local_functions(model)
    return model


def read_graph(path: Path, sizes: Sizes) -> Graph:
    model = load_model(path)
    stored = {tensor.name for tensor in model.graph.initializer}
    declared = {
        item.name: get_declared_dims(item.type)
        for item in model.graph.input
        if item.name not in stored
    }
    inputs = sizes.resolve_inputs(declared, channels_first=True)
    declared_inputs = {
        name: tuple(old or new for old, new in zip(declared[name], dims, strict=False)) or dims
        for name, dims in inputs.items()
    }
    original = Tensors(model, path.parent, declared_inputs) if declared_inputs != inputs else None
    tensors = Tensors(model, path.parent, inputs, original)
    builder = Builder(channels_first=True)
    scope = Scope(tensors, builder)
    scope.values = {name: builder.add_input(decode_text(name), inputs[name]) for name in inputs}
    for node in tensors.nodes:
        if not tensors.constants.issuperset(node.output):
            add_node(node, scope)
    for item in model.graph.output:
        is_constant = item.name in tensors.constants
        builder.add_output(decode_text(item.name), None if is_constant else scope.values[item.name])
    return builder.graph
