"""The values of an ONNX graph's constants. Each is read or computed when it is first needed."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from convbench.importer.external_data import MissingDataError, read_external_data
from convbench.importer.graph import MAX_ELEMENTS, Array, Constant, UnsupportedError

NARROW_INTEGERS = {"int4": np.int8, "uint4": np.uint8, "int2": np.int8, "uint2": np.uint8}


def widen_integers(array: Array) -> Array:
    return array.astype(NARROW_INTEGERS.get(array.dtype.name, array.dtype), copy=False)


def attach_scales(
    stored: Constant, scale: Array, zero: Array | None, axis: int, block_size: int = 0
) -> Constant:
    """Takes the operands and the attributes of DequantizeLinear."""
    zero = np.zeros((), np.int8) if zero is None else widen_integers(zero)
    if block_size:
        indices = np.arange(stored.dims[axis]) // block_size
        scale, zero = (item.take(indices, axis) if item.ndim else item for item in (scale, zero))
    widened = Constant(widen_integers(stored.values), stored.name, is_missing=stored.is_missing)
    return widened.attach_scales(scale, zero, axis)


class Constants:
    def __init__(self, directory: Path, opsets: list[onnx.OperatorSetIdProto]) -> None:
        """`directory` holds the model and its external data."""
        self.directory, self.opsets = directory, opsets
        self.stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = {}
        self.producers: dict[str, onnx.NodeProto] = {}
        self.arrays: dict[str, Array | None] = {}
        self.missing_cause = ""  # of the first external tensor that could not be read

    def get_array(self, name: str) -> Array | None:
        """Returns None if the data are missing, or an operator cannot be evaluated."""
        if name not in self.arrays:
            self.arrays[name] = None
            try:
                if name in self.stored:
                    self.arrays[name] = self.read_tensor(self.stored[name])
                elif name in self.producers:
                    self.evaluate(self.producers[name])
            except MissingDataError as error:
                self.missing_cause = self.missing_cause or str(error)
        return self.arrays[name]

    def read_tensor(self, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
        if isinstance(tensor, onnx.SparseTensorProto):
            if math.prod(tensor.dims) > MAX_ELEMENTS:
                raise UnsupportedError(f"a constant has more than {MAX_ELEMENTS:,} elements")
            values, indices = map(self.read_tensor, (tensor.values, tensor.indices))
            dense = np.zeros(tuple(tensor.dims), values.dtype)
            is_flat = indices.ndim == 1
            dense[np.unravel_index(indices, dense.shape) if is_flat else tuple(indices.T)] = values
            return dense
        if tensor.data_location == tensor.EXTERNAL:
            entries = {item.key: item.value for item in tensor.external_data}
            offset, length = (int(entries.get(key, 0)) for key in ("offset", "length"))
            data = read_external_data(
                self.directory, entries["location"], offset, length, tensor.name
            )
            tensor = onnx.TensorProto(dims=tensor.dims, data_type=tensor.data_type, raw_data=data)
        return numpy_helper.to_array(tensor)

    def get_dequantized(self, node: onnx.NodeProto, stored: Constant) -> Constant | None:
        """Returns the output of the DequantizeLinear `node`, with its stored values."""
        scale = self.get_array(node.input[1])
        zero = self.get_array(node.input[2]) if any(node.input[2:]) else None
        options = {item.name: item.i for item in node.attribute}
        if scale is None:
            return None
        return attach_scales(
            stored, scale, zero, options.get("axis", 1), options.get("block_size", 0)
        )

    def evaluate(self, node: onnx.NodeProto) -> None:
        inputs = {name: self.get_array(name) for name in filter(None, node.input)}
        arrays = [array for array in inputs.values() if array is not None]
        if len(arrays) < len(inputs):
            return
        results: list[Any]
        if node.op_type == "Identity":
            results = arrays
        elif node.op_type == "DequantizeLinear":
            constant = self.get_dequantized(node, Constant(arrays[0]))
            results = [constant and constant.to_real()]
        elif node.op_type == "ConstantOfShape":  # takes no memory this way
            filler = self.read_tensor(node.attribute[0].t) if node.attribute else np.float32(0)
            results = [np.broadcast_to(filler.reshape(()), tuple(arrays[0]))]
        else:
            from onnx.reference import ReferenceEvaluator  # slow to import, and seldom needed

            body = helper.make_function("", "fold", list(inputs), node.output, [node], self.opsets)
            try:
                results = list(ReferenceEvaluator(body).run(None, inputs, attributes={}))
            except (AssertionError, LookupError, RuntimeError, TypeError, ValueError):
                return  # its readers are left out, and the summary says why
        for name, result in zip(node.output, results, strict=False):
            if isinstance(result, np.ndarray | np.generic):
                self.arrays[name] = np.asarray(result)
