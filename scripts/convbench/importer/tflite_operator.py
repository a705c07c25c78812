"""One TFLite operator, as the functions that lower it see it."""

from typing import Any, NoReturn

from convbench.importer import tflite_file
from convbench.importer.builder import (
    Builder,
    Unknown,
    Value,
    get_numbers,
    require_value,
    require_view,
)
from convbench.importer.graph import Constant, Dims, UnsupportedError
from convbench.importer.layout import View
from convbench.importer.sizes import describe_fixed_shape


class FixedShapeError(UnsupportedError):
    """A constant of the operator holds a size that is right only for the file's input size."""


class Operator:
    def __init__(
        self,
        source: tflite_file.Operator,
        model: tflite_file.Model,
        values: dict[int, Value | Unknown],
        builder: Builder,
    ) -> None:
        """`values` has the lowered value of each tensor so far, by index."""
        self.source, self.model, self.values, self.builder = source, model, values, builder
        self.options = source.options

    def get_option(self, name: str, default: Any = 0) -> Any:
        """The converter omits an options table whose fields all have their defaults."""
        return getattr(self.options, name)() if hasattr(self.options, name) else default

    def has_input(self, index: int) -> bool:
        return index < len(self.source.inputs) and self.source.inputs[index] >= 0

    def get_input(self, index: int = 0) -> Value:
        if self.source.inputs[index] not in self.values:
            raise UnsupportedError("it reads a variable")
        return require_value(self.values[self.source.inputs[index]])

    def get_inputs(self) -> list[Value]:
        return [self.get_input(index) for index in range(len(self.source.inputs))]

    def get_view(self, index: int = 0) -> View:
        return require_view(self.get_input(index))

    def get_weights(self, index: int) -> Constant:
        name = self.model.tensors[self.source.inputs[index]].name
        return self.builder.require_weights(self.get_input(index), name)

    def get_bias(self, index: int) -> Constant | None:
        if not self.has_input(index):
            return None
        return self.get_weights(index).rearrange(lambda array: array.reshape(-1))

    def get_numbers(self, index: int, role: str) -> list[Any]:
        return get_numbers(self.get_input(index), role)

    def get_declared_input(self, index: int = 0) -> Dims:
        return self.model.tensors[self.source.inputs[index]].dims

    def get_declared_output(self) -> Dims:
        return self.model.tensors[self.source.outputs[0]].dims

    def has_stale_constant(self, data_index: int, size_index: int) -> bool:
        """Whether input `data_index` has a new shape, but input `size_index` is from the file."""
        is_computed = (
            self.has_input(size_index)
            and not self.model.tensors[self.source.inputs[size_index]].constant
        )
        is_resized = self.get_input(data_index).dims != self.get_declared_input(data_index)
        return is_resized and not is_computed

    def raise_fixed_shape(self) -> NoReturn:
        raise FixedShapeError(describe_fixed_shape(self.source.kind, self.builder.name))
