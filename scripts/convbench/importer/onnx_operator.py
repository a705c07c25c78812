"""One ONNX node, as the functions that lower it see it."""

from typing import Any

import numpy as np
import onnx
from onnx import helper

from convbench.importer import onnx_constants
from convbench.importer.builder import (
    Builder,
    Unknown,
    Value,
    get_numbers,
    require_value,
    require_view,
)
from convbench.importer.graph import Constant, Dims, Quantization, UnsupportedError
from convbench.importer.layout import View
from convbench.importer.onnx_tensors import Tensors, get_attributes
from convbench.importer.sizes import UNKNOWN_SHAPE

RESHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")


def decode_text(text: str | bytes) -> str:
    """Protobuf gives bytes for a string attribute, and for a name that is not UTF-8."""
    return text.decode(errors="replace") if isinstance(text, bytes) else text


class Scope:
    """The lowered value of each tensor of the model."""

    def __init__(self, tensors: Tensors, builder: Builder) -> None:
        self.tensors, self.builder = tensors, builder
        self.values: dict[str, Value | Unknown] = {}

    def get_dtype(self, name: str) -> np.dtype[Any]:
        element = self.tensors.element.get(name) or onnx.TensorProto.FLOAT
        return helper.tensor_dtype_to_np_dtype(element)

    def get_value(self, name: str) -> Value:
        if name in self.tensors.constants:
            return self.get_constant(name)
        return require_value(self.values[name])

    def get_constant(self, name: str) -> Constant:
        """Quantised weights keep their stored values and scales."""
        data = self.tensors.data
        node = data.producers.get(name)
        source = node.input[0] if node and node.input else ""
        if node and node.op_type == "Identity":
            return self.get_constant(source)
        if node and node.op_type == "Transpose":
            order = get_attributes(node).get("perm")
            return self.get_constant(source).rearrange(lambda array: array.transpose(order))
        if node and node.op_type in RESHAPES and name in self.tensors.dims:
            dims = self.tensors.dims[name]
            return self.get_constant(source).rearrange(lambda array: array.reshape(dims))
        if node and node.op_type == "DequantizeLinear":
            if constant := data.get_dequantized(node, self.get_constant(source)):
                return constant
        elif (array := data.get_array(name)) is not None:
            return Constant(array, self.get_origin(name))
        if not data.missing_cause or name not in self.tensors.dims:
            raise UnsupportedError("a constant input cannot be evaluated")
        self.builder.graph.missing_weights = data.missing_cause
        return Constant.create_missing(self.tensors.dims[name], name, self.get_dtype(name))

    def get_origin(self, name: str) -> str:
        """Returns the name of the initializer from which the constant `name` is derived."""
        while node := self.tensors.data.producers.get(name):
            if node.op_type not in ("Cast", "Identity", "QuantizeLinear"):
                break
            name = node.input[0]
        return decode_text(name)


class Operator:
    """Records which attributes were read, so that no other is ignored."""

    def __init__(self, node: onnx.NodeProto, scope: Scope) -> None:
        self.node, self.scope, self.builder = node, scope, scope.builder
        self.version = scope.tensors.version
        self.unread_attributes = get_attributes(node)
        self.input_names = list(node.input)
        self.overrides: dict[int, Value] = {}  # by index: inputs that are already dequantised

    def get_attribute(self, name: str, default: Any = None) -> Any:
        value = self.unread_attributes.pop(name, default)
        return decode_text(value) if isinstance(value, bytes) else value

    def require_attribute(self, name: str, *supported: Any) -> Any:
        """Returns the attribute, whose default is the first of its `supported` values."""
        value = self.get_attribute(name, supported[0])
        if value not in supported:
            raise UnsupportedError(f"attribute {name} = {value}")
        return value

    def ignore_attributes(self, *names: str) -> None:
        """For attributes that do not affect the result, or only its shape, which is inferred."""
        for name in names:
            self.get_attribute(name)

    def has_input(self, index: int) -> bool:
        return any(self.input_names[index : index + 1])

    def get_input(self, index: int = 0) -> Value:
        return self.overrides.get(index) or self.scope.get_value(self.input_names[index])

    def get_inputs(self) -> list[Value]:
        return [self.get_input(index) for index in range(len(self.input_names))]

    def get_view(self) -> View:
        return require_view(self.get_input())

    def get_weights(self, index: int) -> Constant:
        return self.builder.require_weights(self.get_input(index), self.input_names[index])

    def get_optional_weights(self, index: int) -> Constant | None:
        return self.get_weights(index) if self.has_input(index) else None

    def get_argument(self, index: int, name: str, default: list[Any]) -> list[Any]:
        """Newer versions of an operator take as input `index` what was the attribute `name`."""
        if self.has_input(index):
            return get_numbers(self.get_input(index), name)
        value = self.get_attribute(name, default)
        return value if isinstance(value, list) else [value]

    def get_output_dims(self, index: int = 0) -> Dims:
        name, tensors = self.node.output[index], self.scope.tensors
        if name not in tensors.dims:
            raise UnsupportedError(tensors.unknown_causes.get(name, UNKNOWN_SHAPE))
        return tensors.dims[name]

    def convert_to_real(self, number: float) -> float:
        """For a parameter that has the type of input 0, which may hold quantised values."""
        dtype = self.scope.get_dtype(self.input_names[0])
        quantization = self.get_view().tensor.quantization
        if dtype.kind not in "iu" or not quantization:
            return float(number)
        return (number - quantization.get_zero(dtype.kind == "i")) * quantization.scale

    def apply_scales(self, value: Value, index: int, stored_name: str, axis: int = 1) -> Value:
        """Gives `value` the scale in input `index` and the zero point in the next one.

        `stored_name` is the tensor that holds its stored values.
        """
        scale, zero = self.get_weights(index), self.get_optional_weights(index + 1)
        if scale.is_missing or (zero and zero.is_missing):
            return value
        if isinstance(value, Constant):
            zeros = zero.values if zero else None
            return onnx_constants.attach_scales(value, scale.values, zeros, axis)
        dtype = zero.values.dtype if zero else self.scope.get_dtype(stored_name)
        quantization = Quantization.create(
            scale.values, zero.values if zero else np.array(0), dtype
        )
        is_input = stored_name not in self.node.output
        if is_input and value.tensor.quantization not in (None, quantization):
            raise UnsupportedError("it reads stored values with another scale than they were given")
        return self.builder.quantize(value, quantization)
