"""Reads a TFLite model into a graph of layers.

The file has each tensor's shape at one input size only. Lowering derives the shapes anew, and the
file's are used for the outputs of the operators that are left out.
"""

import math
from pathlib import Path

import numpy as np

from convbench.importer import tflite_file, tflite_lowering
from convbench.importer.builder import Builder, Unknown, Value
from convbench.importer.graph import Dims, Graph, UnsupportedError
from convbench.importer.layout import View
from convbench.importer.sizes import Sizes, describe_fixed_shape, raise_unknown_shape
from convbench.importer.tflite_operator import FixedShapeError, Operator

# Parts of the names of operators whose multiply-adds do not follow from their shapes.
UNCOUNTED = ("CALL", "IF", "LSTM", "RFFT2D", "RNN", "STABLEHLO", "SVDF", "WHILE")
# Unsupported operators whose output has the broadcast shape of their inputs.
ELEMENTWISE = {
    *("CAST", "CEIL", "COS", "FLOOR", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION", "LOG"),
    *("LOG_SOFTMAX", "POW", "ROUND", "RSQRT", "SIN", "SQRT", "SQUARED_DIFFERENCE"),
}


def count_macs(source: tflite_file.Operator, inputs: list[Dims], output: Dims) -> int | None:
    """For an operator that is left out. An empty shape is not known."""
    kind = source.kind
    if source.is_custom or not set(kind.split("_")).isdisjoint(UNCOUNTED):
        return None
    if kind in ("CONV_2D", "FULLY_CONNECTED"):
        factors = output, inputs[1][1:]
    elif kind == "DEPTHWISE_CONV_2D":
        factors = output, inputs[1][1:3]
    elif kind == "CONV_3D":
        factors = output, inputs[1][:-1]
    elif kind in ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"):
        factors = inputs[2], inputs[1][:-1]
    elif kind == "BATCH_MATMUL":
        factors = output, inputs[0][-2:-1] if source.options.AdjX() else inputs[0][-1:]
    else:
        return 0
    return math.prod(map(math.prod, factors)) if all(factors) else None


def leave_out(operator: Operator, error: UnsupportedError) -> list[View | Unknown]:
    source, tensors, builder = operator.source, operator.model.tensors, operator.builder
    indices = [index for index in source.inputs if index in operator.values]
    inputs = [operator.values[index] for index in indices]
    dims = [() if isinstance(value, Unknown) else value.dims for value in inputs]
    cause = next((value.cause for value in inputs if isinstance(value, Unknown)), "")
    if cause and source.kind in ("CONV_2D", "DEPTHWISE_CONV_2D"):
        raise_unknown_shape(builder.name, cause)
    output_dims: list[Dims | None] = [tensors[index].dims for index in source.outputs]
    reason = str(error)
    if cause or isinstance(error, FixedShapeError) or dims != [tensors[i].dims for i in indices]:
        if not cause and source.kind in ELEMENTWISE:
            output_dims = [np.broadcast_shapes(*dims)]
        else:
            cause = cause or describe_fixed_shape(source.kind, builder.name)
            output_dims = [None] * len(source.outputs)
    macs = count_macs(source, dims, (output_dims[0] or ()) if output_dims else ())
    outputs = builder.leave_out(inputs, output_dims, reason, macs)
    for index, value in zip(source.outputs, outputs, strict=True):
        if isinstance(value, Unknown):
            value.cause = cause
        elif (scale := tensors[index].scale) is not None and scale.size == 1:
            value.tensor.quantization = tflite_lowering.get_quantization(tensors[index])
    return outputs


def read_graph(path: Path, sizes: Sizes) -> Graph:
    model, builder = tflite_file.load_model(path), Builder(channels_first=False)
    tensors, builder.graph.missing_weights = model.tensors, model.missing_cause
    values: dict[int, Value | Unknown] = {
        index: tensor.constant for index, tensor in enumerate(tensors) if tensor.constant
    }
    indices = {tensors[index].name or str(index): index for index in model.inputs}
    declared = {
        name: [
            None if axis in tensors[index].open_axes else size
            for axis, size in enumerate(tensors[index].dims)
        ]
        for name, index in indices.items()
    }
    for name, dims in sizes.resolve_inputs(declared, channels_first=False).items():
        values[indices[name]] = value = builder.add_input(name, dims)
        value.tensor.quantization = tflite_lowering.get_quantization(tensors[indices[name]])
    for source in model.operators:
        output_name = tensors[source.outputs[0]].name if source.outputs else ""
        builder.name, builder.source_type = output_name or source.kind.lower(), source.kind
        operator = Operator(source, model, values, builder)
        try:
            values |= zip(source.outputs, tflite_lowering.lower_operator(operator), strict=True)
        except UnsupportedError as error:
            values |= zip(source.outputs, leave_out(operator, error), strict=True)
        for index in source.outputs:
            builder.record_tensor(tensors[index].name or str(index), values[index])
    for index in model.outputs:
        builder.add_output(tensors[index].name or str(index), values[index])
    return builder.graph
